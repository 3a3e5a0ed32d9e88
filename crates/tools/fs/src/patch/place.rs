//! Decides where in a file a hunk belongs.

use super::lines::{Lines, Pass};
use super::parse::{Hunk, Line};
use crate::text::{clip, explain_miss};

/// Moves down a file, hunk by hunk.
pub(super) struct Cursor<'a> {
    text: &'a str,
    lines: Lines<'a>,
    /// The first line that no hunk has used.
    at: usize,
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
        Self { text, lines: Lines::new(text), at: 0 }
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
        loop {
            let wanted: Vec<&str> = lines.iter().filter_map(Line::before).collect();
            let mut doubts = Vec::new();
            let start = match wanted.is_empty() {
                true => Some(self.without_context(hunk, &scope, is_last, &mut doubts)?),
                false => self.find(&wanted, &scope, hunk.at_end, &mut doubts),
            };
            if let Some(start) = start {
                self.at = start + wanted.len();
                return Ok(Placed { start, lines, doubts });
            }
            if lines.last() != Some(&Line::Kept(String::new())) {
                return Err(self.miss(&wanted));
            }
            while let [rest @ .., Line::Kept(last)] = lines
                && last.is_empty()
            {
                lines = rest;
            }
        }
    }

    fn scope(&self, hunk: &Hunk) -> Result<Scope, String> {
        let mut scope = Scope { from: self.at, header: None };
        for header in &hunk.headers {
            // A header that has been passed is that of the previous hunk's function or class.
            let passed = scope.header.map_or(0, |outer| outer + 1)..scope.from;
            let ahead = scope.from..self.line_count();
            let found = Pass::ALL.into_iter().find_map(|pass| {
                let above = self.lines.last(&[header], passed.clone(), pass);
                above.or_else(|| self.lines.first(&[header], ahead.clone(), pass))
            });
            match found {
                Some(line) => scope = Scope { from: scope.from.max(line + 1), header: Some(line) },
                // Models also write a mere label there, or a unified diff's line numbers.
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
        let is_appended = is_last && scope.header.is_none();
        Ok(if is_appended { self.line_count() } else { scope.from })
    }

    fn find(
        &self,
        wanted: &[&str],
        scope: &Scope,
        at_end: bool,
        doubts: &mut Vec<String>,
    ) -> Option<usize> {
        let end = self.line_count();
        let first_from = |from: usize| {
            let found = |pass| Some((self.lines.first(wanted, from..end, pass)?, pass));
            Pass::ALL.into_iter().find_map(found)
        };
        // Models often repeat the header as the hunk's first line.
        let earliest = scope.header.map_or(self.at, |header| header.max(self.at));
        let last_lines = end.saturating_sub(wanted.len()).max(earliest);
        let as_last_lines = if at_end { first_from(last_lines) } else { None };
        let (start, pass) =
            as_last_lines.or_else(|| first_from(scope.from)).or_else(|| first_from(earliest))?;

        if let Some(ignored) = pass.ignores() {
            doubts.push(format!("it matches only if {ignored} is ignored"));
        }
        if as_last_lines.is_some() {
            return Some(start);
        }
        if at_end {
            doubts.push("that is not the end of the file".to_owned());
        }
        let other = self.lines.first(wanted, earliest..end, pass).filter(|&line| line != start);
        if let Some(other) = other.or_else(|| self.lines.first(wanted, start + 1..end, pass)) {
            doubts.push(format!("it also matches at line {}", other + 1));
        }
        Some(start)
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

fn header_miss(header: &str) -> String {
    format!(
        "`@@ {}` is not a line of the file, or not one below the `@@` line before it. Copy a whole \
         line, or place the hunk by a few kept lines.",
        clip(header, 200)
    )
}
