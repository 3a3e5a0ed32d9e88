//! Keyword ranking: a rare word counts for more than a common one, and a name for more than prose.

use std::collections::BTreeSet;

use crate::{Entry, schema};

const MAX_KEYWORDS: usize = 32;
/// Shorter words match only in full.
const MIN_PREFIX: usize = 4;

/// The tools that match any keyword. Ties keep their order.
pub(super) fn best_first(tools: Vec<Entry>, query: &str) -> impl Iterator<Item = Entry> + use<> {
    let texts: Vec<_> = tools.iter().map(Text::of).collect();
    let is_named =
        |entry: &Entry| query.split([' ', ',']).any(|word| word.eq_ignore_ascii_case(entry.name()));
    let mut scores: Vec<f64> = tools.iter().map(|e| if is_named(e) { 1e6 } else { 0.0 }).collect();
    for keyword in words(query).iter().take(MAX_KEYWORDS) {
        let weights: Vec<_> = texts.iter().map(|text| text.weight(keyword)).collect();
        let matching = weights.iter().filter(|weight| **weight > 0.0).count().max(1);
        let rarity = (1.0 + tools.len() as f64 / matching as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(tools).filter(|each| each.0 > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, entry)| entry)
}

/// A tool's words, with the weight of the place where they stand.
struct Text([(f64, BTreeSet<String>); 3]);

impl Text {
    fn of(entry: &Entry) -> Self {
        let definition = entry.neutral_definition();
        let parameters = schema::properties(&definition.schema).into_iter().flatten();
        Self([
            (3.0, words(&definition.name)),
            (1.5, words(&definition.description)),
            (0.5, parameters.flat_map(|(name, _)| words(name)).collect()),
        ])
    }

    fn weight(&self, keyword: &str) -> f64 {
        let starts = |word: &str, start: &str| start.len() >= MIN_PREFIX && word.starts_with(start);
        // Chinese and Japanese put no spaces between words.
        let is_within = |word: &str| !keyword.is_ascii() && word.contains(keyword);
        let is_akin =
            |word: &String| starts(word, keyword) || starts(keyword, word) || is_within(word);
        let in_place = |(weight, words): &(f64, BTreeSet<String>)| match words.contains(keyword) {
            true => *weight,
            false if words.iter().any(is_akin) => weight / 2.0,
            false => 0.0,
        };
        self.0.iter().map(in_place).sum()
    }
}

/// The stems of lower-case words. `getPullRequests` gives its three parts and the whole.
fn words(text: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    let mut add = |word: &str| words.insert(stem(word.to_lowercase()));
    for whole in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let mut start = 0;
        for ((at, next), previous) in whole.char_indices().skip(1).zip(whole.chars()) {
            if previous.is_lowercase() && next.is_uppercase() {
                add(&whole[start..at]);
                start = at;
            }
        }
        if start > 0 {
            add(&whole[start..]);
        }
        add(whole);
    }
    words
}

/// Removes English endings, so that `entries` meets `entry` and `deleting` meets `delete`.
fn stem(mut word: String) -> String {
    for endings in [&["s"][..], &["ing", "ed", "e"]] {
        let bare = endings.iter().find_map(|ending| word.strip_suffix(ending));
        if let Some(bare) = bare.filter(|bare| bare.len() > 2 && !word.ends_with("ss")) {
            word.truncate(bare.len());
        }
    }
    match word.strip_suffix('y') {
        Some(bare) if bare.len() > 1 => format!("{bare}i"),
        _ => word,
    }
}
