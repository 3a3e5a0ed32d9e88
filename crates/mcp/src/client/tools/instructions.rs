//! A server's `instructions`, as the model gets them.

use toolyard_core::support::clip_bytes;

pub(in crate::client) const MAX_BYTES: usize = 4096;

/// Every line is quoted, so that the server cannot end the quotation and go on in another's voice.
pub(in crate::client) fn marked(server: &str, instructions: &str) -> Option<String> {
    let bounded = clip_bytes(instructions.trim(), MAX_BYTES);
    if bounded.is_empty() {
        return None;
    }
    let heading = include_str!("instructions.md").trim_end();
    let mut marked = heading.replace("{server}", &format!("{server:?}"));
    let ends_line = |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
    for line in bounded.split(ends_line).filter(|line| !line.trim().is_empty()) {
        marked.push_str("\n> ");
        marked.push_str(line);
    }
    Some(marked)
}
