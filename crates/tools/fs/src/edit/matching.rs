//! Finds `old_string` in a file's text: exactly, and then more loosely.

use std::collections::BTreeSet;

use memchr::memmem;
use toolyard_disk::MAX_FILE_BYTES;

use crate::text::{Folded, Rewrite, Splicer, ends_lines_with_cr, explain_miss, straighten};

const MAX_REPLACEMENTS: usize = 1_000_000;
const MAX_LISTED_LINES: usize = 20;

/// What an API may show a model, and what the file has.
const SHORT_TAGS: [(&str, &str); 10] = [
    ("<fnr>", "<function_results>"),
    ("</fnr>", "</function_results>"),
    ("<n>", "<name>"),
    ("</n>", "</name>"),
    ("<e>", "<error>"),
    ("</e>", "</error>"),
    ("<s>", "<system>"),
    ("</s>", "</system>"),
    ("\n\nH:", "\n\nHuman:"),
    ("\n\nA:", "\n\nAssistant:"),
];

/// What a match had to overlook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Looseness {
    quotes: bool,
    tags: bool,
}

impl Looseness {
    /// `None` for an exact match.
    pub(super) fn describe(self) -> Option<&'static str> {
        match (self.quotes, self.tags) {
            (false, false) => None,
            (true, false) => Some("curly quotes counted as straight ones"),
            (false, true) => Some("shortened tags were restored in both strings"),
            (true, true) => {
                Some("curly quotes counted as straight ones, and shortened tags were restored")
            }
        }
    }
}

pub(super) struct Replacement {
    pub(super) count: usize,
    pub(super) looseness: Looseness,
}

/// Makes the splices for the replacement of `old`, which is not empty. The error is for the model.
pub(super) fn replace(
    text: &str,
    old: &str,
    new: &str,
    all: bool,
    splicer: &mut Splicer<'_>,
) -> Result<Replacement, String> {
    let exact = Folded::line_endings(text);
    let mut old = old.replace("\r\n", "\n");
    let mut new = exact.with_same_endings(new).into_owned();
    if ends_lines_with_cr(text) {
        old = old.replace('\r', "\n");
        new = new.replace('\r', "\n");
    }

    for (tags, quotes) in [(false, false), (false, true), (true, false), (true, true)] {
        let looseness = Looseness { quotes, tags };
        let restore = |text: &str| if tags { restore_tags(text) } else { text.to_owned() };
        let meant_old = restore(&old);
        let meant_new = restore(&new);
        if tags && meant_old == old {
            break;
        }
        let straightened = quotes.then(|| Folded::line_endings_and_quotes(text));
        let folded = straightened.as_ref().unwrap_or(&exact);
        let needle: String =
            if quotes { meant_old.chars().map(straighten).collect() } else { meant_old.clone() };
        let starts = occurrences(&folded.text, &needle, all && looseness.describe().is_none());
        if starts.is_empty() {
            continue;
        }
        check_count(&folded.text, &starts, looseness, all)?;
        if starts.len().saturating_mul(meant_new.len()) as u64 > MAX_FILE_BYTES {
            return Err("The file would be over the limit of 64 MiB. Replace less.".to_owned());
        }

        let rewrite = Rewrite::new(text, folded, &meant_old, &meant_new);
        let rewrite = if quotes { rewrite.keeping_quote_style() } else { rewrite };
        for &start in &starts {
            rewrite.splice(start..start + needle.len(), splicer)?;
        }
        return Ok(Replacement { count: starts.len(), looseness });
    }
    let explanation = explain_miss(&exact.text, &old, "old_string");
    Err(format!("old_string was not found, so nothing was changed. {explanation}"))
}

fn restore_tags(text: &str) -> String {
    SHORT_TAGS.iter().fold(text.to_owned(), |text, (short, long)| text.replace(short, long))
}

/// Where uniqueness matters, an occurrence that overlaps the only other one counts too.
fn occurrences(text: &str, needle: &str, all: bool) -> Vec<usize> {
    let mut starts: Vec<_> =
        memmem::find_iter(text.as_bytes(), needle).take(MAX_REPLACEMENTS + 1).collect();
    if let ([only], false) = (&starts[..], all) {
        let from = only + 1;
        starts
            .extend(memmem::find(&text.as_bytes()[from..], needle.as_bytes()).map(|at| from + at));
    }
    starts
}

fn check_count(
    text: &str,
    starts: &[usize],
    looseness: Looseness,
    all: bool,
) -> Result<(), String> {
    let count = starts.len();
    if count > MAX_REPLACEMENTS {
        return Err("old_string occurs over 1,000,000 times, which is the limit. Make it longer."
            .to_owned());
    }
    match looseness.describe() {
        _ if count == 1 => Ok(()),
        None if all => Ok(()),
        None => Err(format!(
            "old_string occurs {count} times, on {}. Add surrounding text to make it unique, or \
             set replace_all to change every one.",
            list_lines(text, starts)
        )),
        Some(how) => Err(format!(
            "old_string does not occur exactly. It matches loosely ({how}) {count} times, on {}, \
             and a loose match must be unique. Copy the file's exact characters, or add \
             surrounding text.",
            list_lines(text, starts)
        )),
    }
}

fn list_lines(text: &str, starts: &[usize]) -> String {
    let mut line = 1;
    let mut counted_to = 0;
    let mut lines = BTreeSet::new();
    for &start in starts {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted_to..start]).count();
        counted_to = start;
        lines.insert(line);
    }
    let listed: Vec<_> = lines.iter().take(MAX_LISTED_LINES).map(usize::to_string).collect();
    match lines.len() {
        1 => format!("line {line}"),
        2..=MAX_LISTED_LINES => format!("lines {}", listed.join(", ")),
        more => format!("lines {} and {} more", listed.join(", "), more - MAX_LISTED_LINES),
    }
}
