//! Compiles Grep's pattern.

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;
use toolyard_core::ToolError;

use super::GrepInput;

pub(crate) struct Pattern {
    pub(super) matcher: RegexMatcher,
    /// What the matcher was compiled from.
    text: String,
    ignores_case: bool,
    pub(crate) spans_lines: bool,
}

impl Pattern {
    /// Reads it as the matcher did, which also puts it in a group.
    pub(crate) fn parse(&self) -> Option<Hir> {
        let mut parser = ParserBuilder::new();
        parser.utf8(false).case_insensitive(self.ignores_case).multi_line(true).crlf(true);
        parser.dot_matches_new_line(self.spans_lines);
        parser.build().parse(&format!("(?:{})", self.text)).ok()
    }
}

pub(super) fn compile(input: &GrepInput) -> Result<Pattern, ToolError> {
    let multiline = input.multiline == Some(true);
    let ignores_case = input.ignore_case == Some(true);
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(ignores_case).multi_line(true);
    // `$` also matches before CRLF, while lines still end at LF alone.
    builder.crlf(true).line_terminator((!multiline).then_some(b'\n'));
    builder.dot_matches_new_line(multiline);
    let matcher = builder.build(&input.pattern).map_err(|error| {
        ToolError::invalid(match error.kind() {
            ErrorKind::NotAllowed(_) => {
                "`pattern` holds a line break. Set `multiline` to true to match across lines."
                    .into()
            }
            _ => format!(
                "`pattern` is not a valid regular expression:\n{error}\nPut a backslash before a \
                 literal `(`, `[`, `{{` or `*`. Look-around and backreferences are not supported."
            ),
        })
    })?;
    let pattern = |matcher, text| Pattern { matcher, text, ignores_case, spans_lines: multiline };
    if multiline {
        let tolerant = allow_crlf(&input.pattern);
        if let Ok(matcher) = builder.build(&tolerant) {
            return Ok(pattern(matcher, tolerant));
        }
    }
    Ok(pattern(matcher, input.pattern.clone()))
}

/// Lets each line break in a pattern match CRLF as well, since Read shows the two alike.
fn allow_crlf(pattern: &str) -> String {
    const BREAK: &str = r"(?:\r?\n)";
    if pattern.contains("(?x") {
        return pattern.to_owned(); // Its line breaks are layout.
    }
    let mut tolerant = String::new();
    let mut open_classes = 0usize;
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('n') if open_classes == 0 => tolerant.push_str(BREAK),
                escaped => tolerant.extend(std::iter::once('\\').chain(escaped)),
            },
            '\n' if open_classes == 0 => tolerant.push_str(BREAK),
            _ => {
                let first_in_class = tolerant.ends_with('[') && !tolerant.ends_with("\\[")
                    || tolerant.ends_with("[^");
                let closes = character == ']' && !first_in_class;
                open_classes += usize::from(character == '[');
                open_classes = open_classes.saturating_sub(usize::from(closes));
                tolerant.push(character);
            }
        }
    }
    tolerant
}
