//! Compares what a Markdown parser finds in the result with what another HTML parser finds in the page.

use std::path::PathBuf;
use std::process::Command;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::json;

use crate::server::{Response, Server};
use crate::{local, web_fetch};

const RUST: &str = "std/index std/vec/struct.Vec std/option/index std/result/enum.Result std/iter/trait.Iterator \
    std/fmt/index std/primitive.str std/collections/index std/macro.println std/keyword.impl std/sync/struct.Mutex \
    book/ch02-00-guessing-game-tutorial book/ch04-01-what-is-ownership book/ch10-03-lifetime-syntax \
    book/appendix-02-operators reference/attributes reference/items/traits reference/macros-by-example \
    reference/type-layout cargo/reference/manifest cargo/reference/features cargo/commands/cargo-build nomicon/ffi \
    rustdoc/write-documentation/documentation-tests error_codes/E0308";
const PYTHON: &str = "tutorial/classes tutorial/controlflow tutorial/errors tutorial/introduction library/argparse \
    library/asyncio-task library/collections library/dataclasses library/datetime library/functions library/itertools \
    library/json library/logging library/os library/pathlib library/re library/sqlite3 library/stdtypes library/typing \
    reference/datamodel reference/lexical_analysis howto/descriptor faq/programming c-api/typeobj whatsnew/3.11";

/// Each heading and code block, as its HTML tag and its text.
type Outline = Vec<(String, String)>;

#[tokio::test]
#[ignore = "needs python3, python3-doc and the toolchain's rust-docs"]
async fn every_heading_and_code_block_of_fifty_pages_is_kept() {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let rust_docs =
        PathBuf::from(String::from_utf8(sysroot).unwrap().trim()).join("share/doc/rust/html");
    for (root, names) in [(rust_docs, RUST), (PathBuf::from("/usr/share/doc/python3/html"), PYTHON)]
    {
        let pages: Vec<_> = names.split_whitespace().map(|name| format!("{name}.html")).collect();
        let oracle = Command::new("python3")
            .args(["-c", include_str!("outline.py")])
            .args(&pages)
            .current_dir(&root)
            .output();
        let expected: Vec<Outline> = serde_json::from_slice(&oracle.unwrap().stdout).unwrap();
        let html_bytes: u64 =
            pages.iter().map(|page| root.join(page).metadata().unwrap().len()).sum();
        let server = Server::start(move |path| {
            Response::html(std::fs::read(root.join(&path[1..])).unwrap())
        })
        .await;

        let mut markdown_bytes = 0;
        for (page, expected) in pages.iter().zip(&expected) {
            let markdown = whole(&server.url(&format!("/{page}"))).await;
            markdown_bytes += markdown.len();
            let mut kept = outline(&markdown).into_iter().map(comparable);
            assert!(!expected.is_empty(), "{page}");
            for wanted in expected.iter().cloned().map(comparable) {
                assert!(kept.any(|each| each == wanted), "{page} lost {wanted:?}");
            }
        }
        let (code, headings): (Vec<_>, Vec<_>) =
            expected.iter().flatten().partition(|(tag, _)| tag == "pre");
        let (pages, headings, code) = (pages.len(), headings.len(), code.len());
        println!(
            "{pages} pages, {headings} headings, {code} code blocks: {html_bytes} bytes became {markdown_bytes}"
        );
    }
}

async fn whole(url: &str) -> String {
    let (bench, mut markdown, mut offset) = (local(web_fetch()), String::new(), Some(0));
    while let Some(from) = offset {
        let result =
            bench.call("WebFetch", json!({"url": url, "prompt": "?", "offset": from})).await;
        let length = result.data["characters"].as_u64().unwrap();
        offset = result.data["next_offset"].as_u64();
        markdown.extend(result.text().chars().take((offset.unwrap_or(length) - from) as usize));
    }
    markdown
}

fn outline(markdown: &str) -> Outline {
    let (mut found, mut within) = (Outline::new(), false);
    for event in Parser::new(markdown) {
        let started = match event {
            Event::Start(Tag::Heading { level, .. }) => Some(level.to_string()),
            Event::Start(Tag::CodeBlock(_)) => Some("pre".to_owned()),
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) if within => {
                found.last_mut().unwrap().1 += &text;
                continue;
            }
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock) => None,
            _ => continue,
        };
        within = started.is_some();
        found.extend(started.map(|tag| (tag, String::new())));
    }
    found
}

/// Code keeps every character and its indentation. A heading keeps its level, letters and digits.
fn comparable((tag, text): (String, String)) -> (String, String) {
    let text = match tag.as_str() {
        "pre" => text.trim_start_matches('\n').trim_end().to_owned(),
        _ => without_targets(&text).chars().filter(|c| c.is_alphanumeric()).collect(),
    };
    (tag, text)
}

/// The parser takes `<Self::[Item](url)>` for an autolink, and so leaves the link inside it as text.
fn without_targets(text: &str) -> String {
    let mut parts = text.split("](http");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |kept, part| kept + part.split_once(')').unwrap().1)
}
