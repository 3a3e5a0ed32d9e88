//! Compiles Grep's pattern.

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use toolyard_core::ToolError;

use super::GrepInput;

pub(super) fn compile(input: &GrepInput) -> Result<RegexMatcher, ToolError> {
    let multiline = input.multiline == Some(true);
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(input.ignore_case == Some(true)).multi_line(true);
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
    let tolerant = multiline.then(|| builder.build(&allow_crlf(&input.pattern)).ok()).flatten();
    Ok(tolerant.unwrap_or(matcher))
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
