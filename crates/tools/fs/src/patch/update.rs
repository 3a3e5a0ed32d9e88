//! Applies the hunks of one file to its content.

use std::ops::Range;

use super::place::{Cursor, Placed};
use super::section::{Hunk, Line};
use crate::change::Plan;
use crate::text::{Document, Folded, Rewrite, Splicer};

/// So many doubtful hunks of one file are named.
const MAX_NOTES: usize = 10;

/// New lines in place of old ones. Either side may have none.
struct Run<'a> {
    removed: Range<usize>,
    added: Vec<&'a str>,
}

/// The error is for the model.
pub(super) fn apply(document: &Document<'_>, hunks: &[Hunk]) -> Result<Plan, String> {
    let folded = Folded::line_endings(&document.text);
    let mut cursor = Cursor::new(&folded.text);
    let mut final_newline = folded.text.is_empty() || folded.text.ends_with('\n');
    let mut splicer = Splicer::new(document);
    let mut runs = Vec::new();
    let mut notes = Vec::new();
    for (hunk, number) in hunks.iter().zip(1..) {
        splicer.check_cancellation()?;
        let placed = cursor
            .place(hunk, number == hunks.len())
            .map_err(|problem| format!("Hunk {number} does not fit. {problem}"))?;
        if add_runs(&placed, &mut runs) == cursor.line_count() {
            final_newline = hunk.final_newline.unwrap_or(final_newline);
        }
        if !placed.doubts.is_empty() {
            let doubts = placed.doubts.join(", and ");
            notes.push(format!("Hunk {number} landed at line {}, but {doubts}.", placed.start + 1));
        }
    }
    if notes.len() > MAX_NOTES {
        let more = notes.split_off(MAX_NOTES).len();
        notes.push(format!("The places of {more} later hunks are in doubt too."));
    }

    let line_count = cursor.line_count();
    drop(cursor); // It holds copies of the text.
    for run in &runs {
        let ends_with_break = final_newline || run.removed.end < line_count;
        let (old, new) = replacement(run, &folded, ends_with_break);
        Rewrite::new(&document.text, &folded, &folded.text[old.clone()], &new)
            .splice(old, &mut splicer)?;
    }
    let mut plan = Plan::spliced(document, splicer)?;
    plan.notes.append(&mut notes);
    Ok(plan)
}

/// Returns the line after the hunk's last.
fn add_runs<'a>(placed: &Placed<'a>, runs: &mut Vec<Run<'a>>) -> usize {
    let mut at = placed.start;
    for line in placed.lines {
        let change = match line {
            Line::Kept(_) => {
                at += 1;
                continue;
            }
            Line::Removed(_) => Run { removed: at..at + 1, added: Vec::new() },
            Line::Added(text) => Run { removed: at..at, added: vec![text] },
        };
        at = change.removed.end;
        match runs.last_mut() {
            Some(run) if run.removed.end == change.removed.start => {
                run.removed.end = at;
                run.added.extend(change.added);
            }
            _ => runs.push(change),
        }
    }
    at
}

/// The folded range that a run replaces, and its new text. Both begin with the line break above
/// the run, for two reasons. Added lines take the style of that break (LF or CRLF). And in a file
/// without a final line break, adding or removing the last line adds or removes that very break.
fn replacement(
    run: &Run<'_>,
    folded: &Folded<'_>,
    ends_with_break: bool,
) -> (Range<usize>, String) {
    let length = folded.text.len();
    let ending_above = |line: usize| {
        let above = line.checked_sub(1)?;
        Some(folded.line_end(above).unwrap_or(length))
    };
    let start = ending_above(run.removed.start);
    let end = ending_above(run.removed.end).map_or(0, |ending| length.min(ending + 1));
    let mut lines = run.added.clone();
    if start.is_some() {
        lines.insert(0, "");
    }
    if ends_with_break {
        lines.push("");
    }
    (start.unwrap_or(0)..end, lines.join("\n"))
}
