//! The limits on size and number that the manual and the tools' descriptions state.

use serde_json::{Value, json};

use crate::Case;
use crate::Expect::{Cut, Dropped, Refused};
use crate::samples::*;
use crate::scene::call;

#[rustfmt::skip]
pub(crate) const CASES: &[Case] = &[
    Case("Read: bytes without a range", 256 << 10, Refused("262144"), |n| read("a", word(n))),
    Case("Read: thousands of tokens", 24, Refused("25000"), |n| read("a", text(n * 4000))),
    Case("Read: characters in a line", 2000, Cut("column"), |n| read("a", word(n))),
    Case("Read: characters in a cell", 20_000, Cut("column"), |n| read("a.ipynb", notebook(1, &text(n)))),
    Case("Read: PDF pages without a choice", 10, Refused("11 pages"), |n| read("a", pdf(n))),
    Case("Read: PDF pages chosen", 20, Refused("at most 20"), |n| call(json!({"file_path": "a", "pages": format!("1-{n}")})).file("a", pdf(30))),
    Case("Read: width of an image", 2000, Cut("2001"), |n| read("a", png(n, 10))),
    Case("Read: pixels of an image", 100_000_000, Refused("100 million"), |n| read("a", gif(10_000, n.div_ceil(10_000)))),
    Case("Read: bytes of an image", 64 * MIB, Refused("64 MiB"), |n| read("a", padded(png(10, 10), n))),
    Case("Read: bytes of a PDF", 64 * MIB, Refused("64 MiB"), |n| read("a", pdf(1).replacen("xref", &(" ".repeat(n - pdf(1).len()) + "xref"), 1))),
    Case("Read: bytes of a notebook", 64 * MIB, Refused("64 MiB"), |n| read("a.ipynb", padded(notebook(1, "x"), n))),
    Case("Edit: bytes of a file", 64 * MIB, Refused("64 MiB"), |n| edit(LAST, "last", false).known("a", text(n))),
    Case("Edit: occurrences", 1_000_000, Refused("1,000,000"), |n| edit("x", "y", true).known("a", "x\n".repeat(n))),
    Case("Write: bytes", 64 * MIB, Refused("64 MiB"), |n| call(json!({"file_path": "a", "content": text(n)}))),
    Case("NotebookEdit: bytes of a file", 64 * MIB, Refused("64 MiB"), |n| call(json!({"notebook_path": "a.ipynb", "cell_id": LAST, "new_source": "y"})).known("a.ipynb", if n > 64 * MIB { notebook(1, "x").into() } else { padded(notebook(1, "x"), n) }).after_bash(format!("truncate -s {n} a.ipynb"))),
    Case("Glob: files", 100, Cut("101"), |n| call(json!({"pattern": "**/*.x"})).tree(n)),
    Case("Grep: results", 250, Cut("offset"), |n| call(json!({"pattern": LAST})).tree(n)),
    Case("Grep: characters in a line", 500, Dropped, |n| call(json!({"pattern": "^x", "output_mode": "content"})).file("a", word(n))),
    Case("Grep: MiB in a line", 255, Cut("256 MiB"), |n| call(json!({"pattern": LAST})).after_bash(format!("head -c {n}M /dev/zero | tr '\\0' x >a; echo LAST >>a"))),
    Case("Bash: bytes of a command", MIB, Refused("1 MiB"), |n| command(format!("#{}", word(n - 1)))),
    Case("Bash: characters of output", 30_000, Cut("/state/"), |n| command("cat a").file("a", text(n))),
    Case("Bash: MiB of output kept", 63, Cut("64 MiB"), |n| command(format!("head -c {} /dev/zero | tr '\\0' x", n * MIB + 1))),
    Case("Bash: jobs", 64, Refused("64 background jobs"), |n| call(job(0)).after_many(n - 1, "Bash", job)),
    Case("PowerShell: bytes of a command", MIB, Refused("1 MiB"), |n| command(format!("#{}", word(n - 1)))),
    Case("PowerShell: characters of output", 30_000, Cut("/state/"), |n| command(format!("Write-Host -NoNewline ('x' * {n})"))),
    Case("Monitor: lines in a notice", 20, Cut("1 more line"), |n| command("cat a; sleep 60").file("a", code(n)).then("Sleep", json!({"seconds": 30}))),
    Case("Monitor: bytes in a line", 500, Dropped, |n| command("cat a; sleep 60").file("a", word(n) + "\n").then("Sleep", json!({"seconds": 30}))),
    Case("Terminal: terminals", 16, Refused("16 terminals"), |n| call(terminal("echo; sleep 60")).after_many(n - 1, "Terminal", |i| json!({"action": "start", "name": i.to_string(), "command": "echo; sleep 60"}))),
    Case("Terminal: bytes sent", 64 << 10, Refused("64 KiB"), |n| call(json!({"action": "send", "name": "x", "text": text(n)})).after("Terminal", terminal("echo; cat >/dev/null"))),
    Case("Terminal: keys sent", 200, Refused("200 keys"), |n| call(json!({"action": "send", "name": "x", "keys": vec!["x"; n]})).after("Terminal", terminal("echo; cat"))),
    Case("TerminalCapture: thousands of characters", 29, Cut("left out"), |n| call(json!({"name": "x", "scrollback": 2000, "wait_for": LAST})).file("a", text(n * 1000 + 1)).after("Terminal", terminal("cat a"))),
    Case("Repl: bytes of code", MIB, Refused("1 MiB"), |n| python(format!("#{}", word(n - 1)))),
    Case("Repl: characters of output", 30_000, Cut("/state/"), |n| python(format!("print('x' * {n}, end='')"))),
    Case("LSP: results", 200, Cut("1 more"), outline),
    Case("LSP: bytes of a file", 10 * MIB, Refused("10 MiB"), |n| outline(1).file("a.x", text(n))),
    Case("LSP: characters of a hover", 10_000, Dropped, |n| call(json!({"operation": "hover", "filePath": "a.x", "line": 1, "character": 1})).file("a.x", "x").answer("textDocument/hover", json!({"contents": text(n)}))),
    Case("WebFetch: bytes of a body", 10 * MIB, Refused("10 MiB"), |n| fetch("text/plain", text(n))),
    Case("WebFetch: bytes once unpacked", 10 * MIB, Refused("10 MiB"), |n| fetch("text/plain\r\ncontent-encoding: gzip", "").file("a", text(n)).after_bash("gzip <a >>../replies/0.http")),
    Case("WebFetch: characters", 100_000, Cut("offset"), |n| fetch("text/plain", text(n))),
    Case("WebFetch: characters of a URL", 2000, Refused("2,000"), |n| call(json!({"url": format!("/{}", word(n - "http://127.0.0.1:12345/".len())), "prompt": "x"}))),
    Case("WebFetch: redirects", 10, Refused("10"), |n| (0..n).fold(call(json!({"url": "/0", "prompt": "x"})), |scene, i| scene.reply(&format!("/{i}"), &format!("302 Found\r\nlocation: /{}", i + 1), ""))),
    Case("WebFetch: PDF pages without a choice", 10, Refused("11 pages"), |n| fetch("application/pdf", pdf(n))),
    Case("WebSearch: characters of a query", 400, Refused("400"), |n| search(&word(n), 1)),
    Case("WebSearch: results", 30, Dropped, |n| search("xx", n)),
    Case("WebBrowser: thousands of characters", 29, Cut("offset"), |n| browse(format!("<p>{}", word(1000)).repeat(n))),
    Case("TaskCreate: tasks", 1000, Refused("1000 tasks"), |n| with_tasks(json!({"subject": "x", "description": "x"}), n - 1)),
    Case("TaskCreate: bytes of metadata", 10_000, Refused("10000 bytes"), |n| call(json!({"subject": "x", "description": "x", "metadata": {"x": word(n - r#"{"x":""}"#.len())}}))),
    Case("CronCreate: schedules", 50, Refused("50 schedules"), |n| call(schedule(0)).after_many(n - 1, "CronCreate", schedule)),
    Case("PushNotification: in a minute", 5, Refused("5 notifications"), |n| call(json!({"message": "x"})).after_many(n - 1, "PushNotification", |_| json!({"message": "x"}))),
    Case("RemoteTrigger: bytes of a payload", 20_000, Refused("20000 bytes"), |n| call(json!({"action": "fire", "name": "x", "payload": {"x": word(n - r#"{"x":""}"#.len())}}))),
    Case("RemoteTrigger: characters of a reply", 4000, Dropped, |n| call(json!({"action": "fire", "name": "x"})).page("/hook", "text/plain", word(n))),
    Case("SendUserFile: bytes", 64 * MIB, Refused("64 MiB"), |n| read("a", text(n))),
    Case("SubscribePR: comments", 3000, Refused("3000 items"), pull_request),
    Case("SubscribePR: items in a poll", 50, Dropped, |n| news(each(n, |i| json!({"id": i, "body": name(i, n)})))),
    Case("SubscribePR: characters of a comment", 2000, Dropped, |n| news(json!([{"id": 1, "body": word(n)}]))),
    Case("Config: characters of a value", 500, Refused("500"), |n| call(json!({"setting": "x", "value": word(n)}))),
    // The refusal is the deepest agent's, which the others pass on.
    Case("Agent: depth", 3, Cut("3 deep"), |n| call(json!({"description": "x", "prompt": format!("nest {}", n - 1)}))),
    Case("Agent: at once", 20, Refused("20"), |n| with_team(json!({"description": "x", "prompt": "x"}), n - 1)),
    Case("SendMessage: thousands of bytes", 18, Refused("19000 bytes"), |n| with_team(json!({"to": "*", "message": word(n * 1000 + 1)}), 1)),
    // These files are left out when the runtime is built.
    Case("Skill: bytes", 256 << 10, Refused("\"x\""), skill),
    Case("Workflow: steps", 100, Refused("\"x\""), workflow),
    Case("mcp__x__0: characters of a result", 50_000, Cut("/state/"), |n| mcp_call(json!([{"type": "text", "text": text(n)}]))),
    Case("mcp__x__0: MiB of a message", 31, Refused("32 MiB"), |n| mcp_call(json!([{"type": "text", "text": word(n * MIB)}]))),
    Case("mcp__x__0: files in a result", 20, Cut("left out"), |n| mcp_call(each(n, |_| json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"})))),
    Case("ListMcpResourcesTool: resources", 10_000, Dropped, |n| mcp_resources(n).then("Grep", json!({"pattern": "L.ST", "path": "../state", "output_mode": "content"}))),
];

fn job(_: usize) -> Value {
    json!({"command": "sleep 60", "run_in_background": true})
}
