//! Decides where in a file a hunk belongs.

use toolyard_core::support::clip;

use super::lines::{Lines, Pass};
use super::section::{Hunk, Line};
use crate::text::explain_miss;

/// Moves down a file, hunk by hunk.
pub(super) struct Cursor<'a> {
    text: &'a str,
    lines: Lines<'a>,
    /// The first line that no hunk has used.
    at: usize,
    /// The previous hunk changed nothing, so it was given to show where the next one goes.
    is_after_anchor: bool,
}

/// Where a hunk belongs.
pub(super) struct Placed<'h> {
    pub(super) start: usize,
    /// The hunk's lines, without any at the end that only parted it from the next.
    pub(super) lines: &'h [Line],
    /// Why the model should check the place, as the end of a sentence.
    pub(super) doubts: Vec<String>,
}

/// What a hunk's `@@` lines come to.
struct Scope {
    /// Where the search begins.
    from: usize,
    /// The line of the last header.
    header: Option<usize>,
}

impl<'a> Cursor<'a> {
    /// `text` has LF endings.
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, lines: Lines::new(text), at: 0, is_after_anchor: false }
    }

    pub(super) fn line_count(&self) -> usize {
        self.lines.count()
    }

    /// The error is for the model.
    pub(super) fn place<'h>(
        &mut self,
        hunk: &'h Hunk,
        is_last: bool,
    ) -> Result<Placed<'h>, String> {
        let scope = self.scope(hunk)?;
        let mut lines = hunk.lines.as_slice();
        let mut doubts = Vec::new();
        let start = if old_side(lines).is_empty() {
            self.without_context(hunk, &scope, is_last, &mut doubts)?
        } else {
            let mut found = self.find(&old_side(lines), &scope, hunk.at_end);
            if found.is_none() && !old_side(without_last_blanks(lines)).is_empty() {
                lines = without_last_blanks(lines);
                found = self.find(&old_side(lines), &scope, hunk.at_end);
            }
            let (start, pass) = found.ok_or_else(|| self.miss(&old_side(lines)))?;
            doubts = self.doubts(hunk, lines, &scope, start, pass);
            start
        };
        self.at = start + old_side(lines).len();
        self.is_after_anchor = lines.iter().all(|line| matches!(line, Line::Kept(_)));
        Ok(Placed { start, lines, doubts })
    }

    fn scope(&self, hunk: &Hunk) -> Result<Scope, String> {
        let mut scope = Scope { from: self.at, header: None };
        for header in &hunk.headers {
            // Two hunks in one function repeat its header, so look above the cursor first.
            let passed = scope.header.map_or(0, |outer| outer + 1)..scope.from;
            let ahead = scope.from..self.line_count();
            let found = Pass::ALL.into_iter().find_map(|pass| {
                let above = self.lines.last(&[header], passed.clone(), pass);
                above.or_else(|| self.lines.first(&[header], ahead.clone(), pass))
            });
            match found {
                Some(line) => scope = Scope { from: scope.from.max(line + 1), header: Some(line) },
                // Models also write a mere label there.
                None if hunk.headers.len() == 1 => {}
                None => return Err(header_miss(header)),
            }
        }
        Ok(scope)
    }

    fn without_context(
        &self,
        hunk: &Hunk,
        scope: &Scope,
        is_last: bool,
        doubts: &mut Vec<String>,
    ) -> Result<usize, String> {
        if hunk.at_end || self.line_count() == 0 {
            return Ok(self.line_count());
        }
        if let (Some(header), None) = (hunk.headers.first(), scope.header) {
            return Err(header_miss(header));
        }
        doubts.push("it has no kept or removed line to place it".to_owned());
        let is_appended = is_last && scope.header.is_none() && !self.is_after_anchor;
        Ok(if is_appended { self.line_count() } else { scope.from })
    }

    fn find(&self, wanted: &[&str], scope: &Scope, at_end: bool) -> Option<(usize, Pass)> {
        let end = self.line_count();
        let first_from = |from: usize| {
            let found = |pass| Some((self.lines.first(wanted, from..end, pass)?, pass));
            Pass::ALL.into_iter().find_map(found)
        };
        // Models often repeat the header as the hunk's first line.
        let earliest = scope.header.map_or(self.at, |header| header.max(self.at));
        let last_lines = end.saturating_sub(wanted.len()).max(earliest);
        let as_last_lines = if at_end { first_from(last_lines) } else { None };
        as_last_lines.or_else(|| first_from(scope.from)).or_else(|| first_from(earliest))
    }

    /// Why `lines`, found at `start`, may have been meant for another place.
    fn doubts(
        &self,
        hunk: &Hunk,
        lines: &[Line],
        scope: &Scope,
        start: usize,
        pass: Pass,
    ) -> Vec<String> {
        let mut doubts = Vec::new();
        let wanted = old_side(lines);
        let end = self.line_count();
        if let Some(ignored) = pass.ignores() {
            doubts.push(format!("it matches only if {ignored} is ignored"));
        }
        if !hunk.headers.is_empty() && scope.header.is_none() {
            doubts.push("its `@@` line is not in the file".to_owned());
        }
        if hunk.at_end {
            if start + wanted.len() == end {
                return doubts;
            }
            doubts.push("that is not the end of the file".to_owned());
        }
        // Above `start` the hunk did not match, but it may have been meant to: with a slip in its
        // spacing, with a blank line that was not meant as context, or out of order.
        let mut essence = old_side(without_last_blanks(lines));
        if essence.is_empty() {
            essence.clone_from(&wanted);
        }
        let above = self.widest_start(hunk)..start + essence.len() - 1;
        let above = self.lines.first(&essence, above, Pass::LOOSEST);
        if let Some(other) = above.or_else(|| self.lines.first(&wanted, start + 1..end, pass)) {
            doubts.push(format!("it could also be meant for line {}", other + 1));
        }
        doubts
    }

    /// The first line that the hunk's headers can be taken to mean, whatever hunks came before.
    fn widest_start(&self, hunk: &Hunk) -> usize {
        let mut start = None;
        for header in &hunk.headers {
            let below = start.map_or(0, |outer| outer + 1)..self.line_count();
            start = self.lines.first(&[header], below, Pass::LOOSEST).or(start);
        }
        start.unwrap_or(self.at)
    }

    fn miss(&self, wanted: &[&str]) -> String {
        let anywhere = |pass| self.lines.last(wanted, 0..self.line_count(), pass);
        if let Some(line) = Pass::ALL.into_iter().find_map(anywhere) {
            return format!(
                "Its lines are at line {}, which is above its `@@` line or not below the previous \
                 hunk. Give hunks in the file's order, and join those that share lines.",
                line + 1
            );
        }
        let wanted = wanted.join("\n");
        let mut problem = explain_miss(self.text, &wanted, "the hunk");
        if self.text.contains(&wanted) {
            problem.push_str(" A hunk's lines must be whole lines.");
        }
        problem
    }
}

/// The kept and removed lines.
fn old_side(lines: &[Line]) -> Vec<&str> {
    lines.iter().filter_map(Line::before).collect()
}

/// Blank lines at a hunk's end may be context, or may only part it from the next.
fn without_last_blanks(mut lines: &[Line]) -> &[Line] {
    while let [rest @ .., Line::Kept(last)] = lines
        && last.is_empty()
    {
        lines = rest;
    }
    lines
}

fn header_miss(header: &str) -> String {
    format!(
        "`@@ {}` is not a line of the file, or not one below the `@@` line before it. Copy a whole \
         line, or place the hunk by a few kept lines.",
        clip(header, 200)
    )
}
