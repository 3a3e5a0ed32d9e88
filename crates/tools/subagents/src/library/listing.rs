//! Telling the model which definitions there are, in bounded space.

use std::cmp::Reverse;

use toolyard_core::ToolError;
use toolyard_core::support::{clip_to_line, fair_share};

const MAX_DESCRIPTION_CHARS: usize = 1_024;
/// What the descriptions in one tool's list share, since every request carries them.
const MAX_LIST_CHARS: usize = 16_000;
/// With more than this, a description's share would be too short to say anything.
const MAX_DESCRIBED: usize = 160;
/// What the names of the others share.
const MAX_OTHERS_CHARS: usize = 8_000;
const MAX_ERROR_CHARS: usize = 2_000;
const MAX_MATCHES: usize = 10;

/// Names and descriptions as a list for a tool's description.
pub(crate) fn listing<'a>(items: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() {
        return "There are none.".to_owned();
    }
    let (described, others) = items.split_at(items.len().min(MAX_DESCRIBED));
    let sizes = described.iter().map(|(_, about)| about.chars().count().min(MAX_DESCRIPTION_CHARS));
    let share = fair_share(sizes.collect(), MAX_LIST_CHARS).min(MAX_DESCRIPTION_CHARS);
    let mut text = lines(described, share);
    if !others.is_empty() {
        let names: Vec<_> = others.iter().map(|(name, _)| *name).collect();
        text += &format!(
            "\n\nThere are {} more. To search them all, give a few words in place of a name. \
             Their names: {}",
            others.len(),
            clip_to_line(&names.join(", "), MAX_OTHERS_CHARS)
        );
    }
    text
}

fn lines(items: &[(&str, &str)], share: usize) -> String {
    let line = |(name, about): &(&str, &str)| format!("- {name}: {}", clip_to_line(about, share));
    items.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The error for a name that nothing has.
pub(crate) fn unknown<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> ToolError {
    let next = match known.collect::<Vec<_>>().join(", ") {
        all if all.is_empty() => "None is defined, so do the work another way.".to_owned(),
        all => format!("Use one of: {}.", clip_to_line(&all, MAX_ERROR_CHARS)),
    };
    none_named(kind, name, &next)
}

/// The same, but if there are too many names to give, it describes those that fit the words best.
pub(crate) fn unknown_among<'a>(
    kind: &str,
    words: &str,
    items: impl Iterator<Item = (&'a str, &'a str)>,
) -> ToolError {
    let mut items: Vec<_> = items.collect();
    let size: usize = items.iter().map(|(name, _)| name.len() + 2).sum();
    if size <= MAX_ERROR_CHARS && items.len() <= MAX_DESCRIBED {
        return unknown(kind, words, items.iter().map(|(name, _)| *name));
    }
    let wanted = clip_to_line(words, 200).to_lowercase();
    items.retain(|item| score(&wanted, item) > 0);
    items.sort_by_cached_key(|item| Reverse(score(&wanted, item)));
    items.truncate(MAX_MATCHES);
    if items.is_empty() {
        return none_named(kind, words, "None has those words either. Try others, or do without.");
    }
    none_named(kind, words, &format!("These are closest:\n{}", lines(&items, 300)))
}

fn score(wanted: &str, (name, about): &(&str, &str)) -> usize {
    let name = name.to_lowercase();
    let about = about.to_lowercase();
    let words = wanted.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1);
    words.map(|word| 2 * usize::from(name.contains(word)) + usize::from(about.contains(word))).sum()
}

fn none_named(kind: &str, name: &str, next: &str) -> ToolError {
    ToolError::invalid(format!("There is no {kind} named {:?}. {next}", clip_to_line(name, 100)))
}
