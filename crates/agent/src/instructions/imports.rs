//! Finds the `@path` imports in a Markdown text.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// What may stand between white space and the `@`, as in `(@notes.md)`.
const OPENERS: &[char] = &['(', '[', '*', '_', '"', '\''];
/// Chinese and Japanese put no space around these, and neither need a table's cells.
const SEPARATORS: &[char] =
    &['|', '。', '，', '、', '；', '：', '！', '？', '（', '）', '「', '」'];
/// What may follow a path without being part of it.
const CLOSERS: &[char] = &[')', ']', '*', '_', '"', '\'', '.', ',', ';', ':', '!', '?'];

/// Each word that may be an import, without its `@`, in order. Some will be names of people or
/// packages, and only the file system can tell those from paths.
pub(super) fn find(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    if !text.contains('@') {
        return paths;
    }
    let mut from = 0;
    for quoted in code_and_comments(text) {
        if let Some(prose) = text.get(from..quoted.start) {
            find_in_prose(prose, &mut paths);
        }
        from = from.max(quoted.end);
    }
    find_in_prose(text.get(from..).unwrap_or_default(), &mut paths);
    paths
}

/// Whether the author surely meant a file, so that its absence is worth a remark.
pub(super) fn is_surely_a_path(word: &str) -> bool {
    word.ends_with(".md") || ["./", "../", "~/"].iter().any(|start| word.starts_with(start))
}

fn code_and_comments(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => ranges.push(range),
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
                let html = text.get(range.clone()).unwrap_or_default();
                if html.trim_start().starts_with("<!--") {
                    ranges.push(range);
                }
            }
            _ => {}
        }
    }
    ranges
}

fn find_in_prose(prose: &str, paths: &mut Vec<String>) {
    // A space in a path is written with a backslash before it. Hide those while splitting.
    let prose = prose.replace("\\ ", "\0");
    for word in prose.split(|c: char| c.is_whitespace() || SEPARATORS.contains(&c)) {
        let Some(rest) = word.trim_start_matches(OPENERS).strip_prefix('@') else { continue };
        // The path ends before a `#section`, or the target of a `[@path](link)`.
        let end = rest.find('#').or(rest.find("](")).unwrap_or(rest.len());
        let path = rest[..end].trim_end_matches(CLOSERS);
        // On Windows, merely resolving such a path would contact the host that it names.
        let is_network_path = path.chars().take_while(|c| matches!(c, '/' | '\\')).count() > 1;
        if path.contains(char::is_alphanumeric) && !is_network_path {
            paths.push(path.replace('\0', " "));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn imports_are_found_in_prose_and_never_in_code() {
        let text = "See @README and (@docs/a_b.md), **@b.md**. Mail me@example.com @ noon @//share.\n\
            - @my\\ notes.md#top [@c.md](c.md) `@span.md` `` a ` @double.md ``\n\n\
            ```\n@fenced.md\n```\n\n    @indented.md\n\n<!-- @comment.md -->\n\n\
            <rules>\n@~/é.md\n</rules>\n";
        assert_eq!(find(text), ["README", "docs/a_b.md", "b.md", "my notes.md", "c.md", "~/é.md"]);
        assert_eq!(find("见：@zh.md。然后 |@a.md|"), ["zh.md", "a.md"]);
    }
}
