use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;

use super::Entry;
use super::table::Compiled;
use crate::pattern::fold;

/// Up to this many keys, trying each is quicker than building an automaton.
const FEW_KEYS: usize = 12;

/// Patterns, each filed under a piece of text that all its matches contain. One pass over a text
/// finds the few that are worth trying, however many there are.
#[derive(Debug, Clone)]
pub(crate) struct Index<P> {
    shelves: Vec<Shelf<P>>,
    shelf_of_key: HashMap<String, usize>,
    /// Patterns with no fixed text, such as `*`.
    unfiled: Vec<Compiled<P>>,
    /// Built on first use, so that adding rules one by one stays cheap.
    finder: OnceLock<Option<AhoCorasick>>,
}

#[derive(Debug, Clone)]
struct Shelf<P> {
    key: String,
    patterns: Vec<Compiled<P>>,
}

impl<P> Default for Index<P> {
    fn default() -> Self {
        Self {
            shelves: Vec::new(),
            shelf_of_key: HashMap::new(),
            unfiled: Vec::new(),
            finder: OnceLock::new(),
        }
    }
}

impl<P> Index<P> {
    /// Files a pattern under the least used of its fixed pieces, preferring a long one.
    pub(crate) fn insert(&mut self, pieces: Vec<String>, pattern: P, entry: &Arc<Entry>) {
        let compiled = Compiled { pattern, entry: Arc::clone(entry) };
        let load =
            |key: &str| self.shelf_of_key.get(key).map(|&at| self.shelves[at].patterns.len());
        let key = (pieces.iter().filter(|piece| !piece.is_empty()))
            .map(|piece| fold(piece).into_owned())
            .min_by_key(|key| (key.len() < 3, load(key), std::cmp::Reverse(key.len())));
        let Some(key) = key else { return self.unfiled.push(compiled) };
        let at = *self.shelf_of_key.entry(key).or_insert_with_key(|key| {
            self.shelves.push(Shelf { key: key.clone(), patterns: Vec::new() });
            self.shelves.len() - 1
        });
        self.shelves[at].patterns.push(compiled);
        self.finder = OnceLock::new();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shelves.is_empty() && self.unfiled.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Compiled<P>> {
        self.shelves.iter().flat_map(|shelf| &shelf.patterns).chain(&self.unfiled)
    }

    /// Visits every pattern that might match `text`, in whatever letter case.
    pub(crate) fn candidates<'a>(&'a self, text: &str, mut visit: impl FnMut(&'a Compiled<P>)) {
        self.unfiled.iter().for_each(&mut visit);
        if self.shelves.is_empty() {
            return;
        }
        let text = fold(text);
        let Some(finder) = self.finder() else {
            let present = self.shelves.iter().filter(|shelf| text.contains(&shelf.key));
            return present.flat_map(|shelf| &shelf.patterns).for_each(visit);
        };
        let mut present: Vec<usize> =
            finder.find_overlapping_iter(&*text).map(|found| found.pattern().as_usize()).collect();
        present.sort_unstable();
        present.dedup();
        present.into_iter().flat_map(|at| &self.shelves[at].patterns).for_each(visit);
    }

    fn finder(&self) -> Option<&AhoCorasick> {
        if self.shelves.len() <= FEW_KEYS {
            return None;
        }
        let keys = self.shelves.iter().map(|shelf| &shelf.key);
        self.finder.get_or_init(|| AhoCorasick::new(keys).ok()).as_ref()
    }
}
