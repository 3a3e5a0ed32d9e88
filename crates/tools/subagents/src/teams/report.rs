//! Getting all of a teammate's report to the lead, though a notice holds only so much.

use toolyard_core::support::OutputFile;
use toolyard_dispatch::Session;

use super::{MAX_MESSAGE_BYTES, envelope};

/// Quoting makes a text at most three times as long.
const PART_BYTES: usize = MAX_MESSAGE_BYTES / 3;

/// A long report goes into a file. If the lead cannot read files, or the file cannot be written,
/// it is sent in several notices.
pub(super) async fn deliver(lead: &Session, heading: &str, report: &str) {
    let state = lead.state();
    // Before it is cut, since half of a secret would not be recognised.
    let mut report = report.to_owned();
    state.secrets.mask(&mut report);
    if envelope("", &report).len() <= MAX_MESSAGE_BYTES {
        return state.inbox.push(envelope(heading, &report));
    }

    let parts = split(&report);
    let can_read = lead.pool().tools().iter().any(|it| it.tool().original_name() == "Read");
    if can_read && let Ok(file) = OutputFile::store(state, "report", &report).await {
        let heading = format!(
            "{heading} This is only its start; all of it is in {} , for Read or Grep.",
            file.display()
        );
        return state.inbox.push(envelope(&heading, parts.first().unwrap_or(&"")));
    }
    for (number, part) in (1..).zip(&parts) {
        let heading = format!("{heading} This is part {number} of {}.", parts.len());
        state.inbox.push(envelope(&heading, part));
    }
}

/// Parts that each fit into a notice. They end with a line, unless a line is most of one.
fn split(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > PART_BYTES {
        let most = text.floor_char_boundary(PART_BYTES);
        let line_end = text[..most].rfind('\n').filter(|end| *end > most / 2);
        let (part, rest) = text.split_at(line_end.unwrap_or(most));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}
