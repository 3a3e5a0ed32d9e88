//! Tells which new lines are old ones, kept or changed, and which were added.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{DiffOp, DiffTag};
use toolyard_core::support::lines::{self, Stretch};

use super::quotes::opens_after;
use super::straighten;

/// After this long the diff is finished coarsely: still right, but no longer minimal.
pub(super) const DIFF_TIME: Duration = Duration::from_secs(5);
/// Above this many pairs, the lines of a changed block are paired in order.
const MAX_COMPARISONS: usize = 2500;

fn compare(old: &[String], new: &[String]) -> Vec<DiffOp> {
    let old: Vec<_> = old.iter().map(String::as_str).collect();
    let new: Vec<_> = new.iter().map(String::as_str).collect();
    lines::operations(&old, &new, Instant::now() + DIFF_TIME)
}

/// The byte ranges in which two parts of a line differ, word by word. With `loose`, a curly quote
/// equals a straight one in the same position.
pub(super) fn changed_words(
    old: &str,
    new: &str,
    loose: bool,
) -> Vec<(Range<usize>, Range<usize>)> {
    let ((old_starts, old_words), (new_starts, new_words)) = (words(old, loose), words(new, loose));
    let bytes = |starts: &[usize], words: Range<usize>| starts[words.start]..starts[words.end];
    let operations = compare(&old_words, &new_words);
    let changes = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changes
        .map(|change| {
            (bytes(&old_starts, change.old_range()), bytes(&new_starts, change.new_range()))
        })
        .collect()
}

/// Where each word starts, then the end; and the words. Any other character is a word by itself.
fn words(text: &str, loose: bool) -> (Vec<usize>, Vec<String>) {
    let mut starts = Vec::new();
    let mut words = Vec::<String>::new();
    let mut previous = None::<char>;
    for (at, character) in text.char_indices() {
        let joins = character.is_ascii_alphanumeric()
            && previous.is_some_and(|previous| previous.is_ascii_alphanumeric());
        match (words.last_mut().filter(|_| joins), straighten(character)) {
            (Some(word), _) => word.push(character),
            (None, straight) => {
                starts.push(at);
                words.push(if loose && matches!(straight, '"' | '\'') {
                    format!("{straight}{}", opens_after(previous))
                } else {
                    character.into()
                });
            }
        }
        previous = Some(character);
    }
    starts.push(text.len());
    (starts, words)
}

/// For each new line, the old line that it comes from. Those ascend.
pub(super) fn origins(stretch: &Stretch<'_>) -> Vec<Option<usize>> {
    let Stretch { old, new, ops } = stretch;
    let mut origins = vec![None; new.len()];
    for (tag, olds, news) in ops.iter().map(DiffOp::as_tag_tuple) {
        let before = &old[olds.clone()];
        let after = &new[news.clone()];
        let in_order = tag != DiffTag::Replace
            || before.len() == after.len()
            || before.len().saturating_mul(after.len()) > MAX_COMPARISONS;
        if in_order {
            for (from, to) in olds.zip(news) {
                origins[to] = Some(from);
            }
        } else if before.len() < after.len() {
            for (from, to) in olds.zip(partners(before, after)) {
                origins[news.start + to] = Some(from);
            }
        } else {
            for (to, from) in news.zip(partners(after, before)) {
                origins[to] = Some(olds.start + from);
            }
        }
    }
    origins
}

/// For each of the few lines, in order, the most alike of the many.
fn partners(few: &[&str], many: &[&str]) -> Vec<usize> {
    let mut next = 0;
    let choose = |(index, line): (usize, &&str)| {
        let own = pairs(line);
        let likeness = |other: &str| {
            let other = pairs(other);
            2000 * own.intersection(&other).count() / (own.len() + other.len()).max(1)
        };
        let open = next..=many.len() - (few.len() - index);
        let best = open.max_by_key(|&at| (likeness(many[at]), Reverse(at))).unwrap_or(next);
        next = best + 1;
        best
    };
    few.iter().enumerate().map(choose).collect()
}

fn pairs(line: &str) -> HashSet<&[u8]> {
    line.as_bytes().windows(2).take(400).collect()
}

/// How many characters two lines share at their start, and then at their end.
pub(super) fn shared_ends(old: &str, new: &str) -> (usize, usize) {
    let (count, bytes) = old
        .chars()
        .zip(new.chars())
        .take_while(|(a, b)| a == b)
        .fold((0, 0), |(count, bytes), (a, _)| (count + 1, bytes + a.len_utf8()));
    let backwards = old[bytes..].chars().rev().zip(new[bytes..].chars().rev());
    (count, backwards.take_while(|(a, b)| a == b).count())
}
