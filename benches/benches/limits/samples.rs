//! Inputs of a given size.

use serde_json::{Value, json};

use crate::scene::{Scene, call};

/// Marks the end of an input, so that a result shows whether the tool got that far.
pub(crate) const LAST: &str = "LAST";
pub(crate) const MIB: usize = 1 << 20;

pub(crate) fn each<T, All: FromIterator<T>>(count: usize, item: impl Fn(usize) -> T) -> All {
    (0..count).map(item).collect()
}

/// A name for each of `count` things.
pub(crate) fn name(i: usize, count: usize) -> String {
    if i + 1 == count { LAST.to_owned() } else { format!("item{i}") }
}

/// One word.
pub(crate) fn word(bytes: usize) -> String {
    "x".repeat(bytes - LAST.len()) + LAST
}

/// Lines of a thousand bytes.
pub(crate) fn text(bytes: usize) -> String {
    let lines = (bytes - LAST.len()) / 1000;
    ("x".repeat(999) + "\n").repeat(lines) + &word(bytes - lines * 1000)
}

pub(crate) fn code(lines: usize) -> String {
    each(lines, |i| format!("    let {} = compute({i}, \"old\");\n", name(i, lines)))
}

pub(crate) fn html(sections: usize) -> String {
    each(sections, |i| {
        let title = name(i, sections);
        format!(
            "<h2>{title}</h2><p>Some <b>text</b> and a <a href='/{i}'>link</a>.<ul><li>One<li>Two</ul>\
             <table><tr><th>A<th>B<tr><td>1<td>2</table><pre>let x = {i};</pre>"
        )
    })
}

pub(crate) fn notebook(cells: usize, source: &str) -> String {
    let cell = |i| json!({"id": name(i, cells), "cell_type": "code", "metadata": {}, "source": source, "outputs": [], "execution_count": null});
    let cells: Value = each(cells, cell);
    format!("{:#}", json!({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells}))
}

pub(crate) fn pdf(pages: usize) -> String {
    let kids: String = each(pages, |i| format!("{} 0 R ", 3 + 2 * i));
    let font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {pages}/MediaBox[0 0 600 800]{font}>>"),
    ];
    for i in 0..pages {
        let lines = "(A line of text on the page) Tj 0 -14 Td ".repeat(40);
        let content = format!("BT /F 12 Tf 50 750 Td {lines}({}) Tj ET", name(i, pages));
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", 4 + 2 * i));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (i, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", i + 1);
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!(
        "{file}xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n"
    )
}

pub(crate) fn png(width: usize, height: usize) -> Vec<u8> {
    let shade = |x, y| image::Luma([(x / 8 + y / 8) as u8]);
    let mut file = std::io::Cursor::new(Vec::new());
    // Should this fail, the file is no image, and so the case fails.
    let _ = image::GrayImage::from_fn(width as u32, height as u32, shade)
        .write_to(&mut file, image::ImageFormat::Png);
    file.into_inner()
}

/// One dot on a canvas of this size.
pub(crate) fn gif(width: usize, height: usize) -> Vec<u8> {
    let [width, height] = [width, height].map(|side| (side as u16).to_le_bytes());
    let rest = b"\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    [&b"GIF89a"[..], &width, &height, rest].concat()
}

pub(crate) fn padded(file: impl Into<Vec<u8>>, bytes: usize) -> Vec<u8> {
    let mut file = file.into();
    file.resize(bytes, b' ');
    file
}

pub(crate) fn read(path: &str, bytes: impl Into<Vec<u8>>) -> Scene {
    call(json!({"file_path": path})).file(path, bytes)
}

pub(crate) fn edit(old: &str, new: &str, all: bool) -> Scene {
    call(json!({"file_path": "a", "old_string": old, "new_string": new, "replace_all": all}))
}

pub(crate) fn command(command: impl Into<String>) -> Scene {
    call(json!({"command": command.into()}))
}

pub(crate) fn fetch(kind: &str, body: impl AsRef<[u8]>) -> Scene {
    call(json!({"url": "/0", "prompt": "x"})).page("/0", kind, body)
}

/// The browser is running already.
pub(crate) fn browse(page: String) -> Scene {
    call(json!({"action": "navigate", "url": "/0"}))
        .page("/0", "text/html", page)
        .after("WebBrowser", json!({"action": "navigate", "url": "/1"}))
}

pub(crate) fn search(query: &str, hits: usize) -> Scene {
    let hit = |i| json!({"title": name(i, hits), "url": format!("https://example.invalid/{i}"), "content": "x".repeat(200)});
    let reply = json!({"results": each::<_, Value>(hits, hit)});
    call(json!({"query": query})).page("/search", "application/json", reply.to_string())
}

/// The interpreter is running already.
pub(crate) fn python(code: String) -> Scene {
    call(json!({"language": "python", "code": code}))
        .after("Repl", json!({"language": "python", "code": "1"}))
}

pub(crate) fn terminal(command: &str) -> Value {
    json!({"action": "start", "name": "x", "command": command})
}

pub(crate) fn outline(symbols: usize) -> Scene {
    let symbol = |i| json!({"name": name(i, symbols), "kind": 12, "selectionRange": {"start": {"line": i, "character": 8}}});
    call(json!({"operation": "documentSymbol", "filePath": "a.x"}))
        .answer("textDocument/documentSymbol", each(symbols, symbol))
        .file("a.x", code(symbols))
}

/// A list in which each task waits for the one before.
pub(crate) fn with_tasks(input: Value, count: usize) -> Scene {
    let task = |i: usize| {
        let before = Vec::from_iter((i > 0).then(|| i.to_string()));
        json!({"id": (i + 1).to_string(), "subject": name(i, count), "description": "x".repeat(200), "status": "pending", "blockedBy": before, "metadata": {}})
    };
    let list = json!({"version": 1, "lastId": count, "tasks": each::<_, Value>(count, task), "claims": {}});
    call(input).file("../state/tasks/list.json", list.to_string())
}

pub(crate) fn schedule(_: usize) -> Value {
    json!({"cron": "0 0 1 1 *", "prompt": word(200)})
}

/// Teammates that never answer.
pub(crate) fn with_team(input: Value, mates: usize) -> Scene {
    let mate = |i| json!({"description": "x", "prompt": "wait", "name": format!("mate{i}")});
    call(input).after("TeamCreate", json!({"team_name": "x"})).after_many(mates, "Agent", mate)
}

pub(crate) fn skill(bytes: usize) -> Scene {
    let head = "---\ndescription: x\n---\n";
    call(json!({"skill": "x"}))
        .file(".toolyard/skills/x/SKILL.md", head.to_owned() + &text(bytes - head.len()))
}

pub(crate) fn workflow(steps: usize) -> Scene {
    let steps: Value =
        each(steps, |i| json!({"tool": "Glob", "input": {"pattern": name(i, steps)}}));
    let file = json!({"version": 1, "description": "x", "steps": steps});
    call(json!({"name": "x"})).file(".toolyard/workflows/x.json", file.to_string())
}

/// A pull request whose comments come in pages of a hundred.
pub(crate) fn pull_request(comments: usize) -> Scene {
    let pull = json!({"state": "open", "head": {"sha": "a"}}).to_string();
    let scene = call(json!({"repository": "x/x", "number": 1}))
        .page("/repos/x/x/pulls/1", "application/json", pull)
        .page("/repos/x/x/commits/a/check-runs", "application/json", r#"{"check_runs": []}"#)
        .page("/repos/x/x/commits/a/status", "application/json", r#"{"statuses": []}"#);
    let path = |first: usize| format!("/repos/x/x/issues/1/comments{}", "+".repeat(first / 100));
    (0..comments).step_by(100).fold(scene, |scene, first| {
        let end = comments.min(first + 100);
        let page: Value =
            (first..end).map(|i| json!({"id": i, "body": name(i, comments)})).collect();
        let link = format!("200 OK\r\nlink: <{}>; rel=\"next\"", path(end));
        scene.reply(&path(first), if end < comments { &link } else { "200 OK" }, page.to_string())
    })
}

/// Comments that come after the subscription.
pub(crate) fn news(comments: Value) -> Scene {
    pull_request(0)
        .page("/new", "application/json", comments.to_string())
        .then("Bash", json!({"command": "cd ../replies && mkdir -p repos/x/x/issues/1 && mv new.http repos/x/x/issues/1/comments.http"}))
        .then("Sleep", json!({"seconds": 30}))
}

pub(crate) fn mcp_call(content: Value) -> Scene {
    call(json!({})).answer("tools/call", json!({"content": content}))
}

pub(crate) fn mcp_resources(count: usize) -> Scene {
    let resources: Value =
        each(count, |i| json!({"uri": format!("x:{i}"), "name": name(i, count)}));
    call(json!({})).answer("resources/list", json!({"resources": resources}))
}
