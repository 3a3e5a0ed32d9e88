//! A composite font's own encoding: how its strings divide into codes, and which glyph each draws.

use std::collections::BTreeMap;

use lopdf::Object;

use super::unicode_map::{code, sections};

/// The format allows no more.
const MAX_CODE_RANGES: usize = 100;

/// The default is the usual one: a code has two bytes, and is its glyph's number.
#[derive(Default)]
pub(super) struct CodeMap {
    /// For each range of codes, the lowest and highest value of each byte.
    ranges: Vec<Vec<(u8, u8)>>,
    /// By the first code of a run: its last code, and its first glyph.
    runs: BTreeMap<u32, (u32, u32)>,
}

impl CodeMap {
    pub(super) fn parse(program: &[u8]) -> Self {
        let mut map = Self::default();
        for (kind, items) in sections(&String::from_utf8_lossy(program)) {
            let (pairs, triples) = (items.as_chunks().0.iter(), items.as_chunks().0.iter());
            match kind {
                "codespacerange" => map.ranges.extend(pairs.filter_map(byte_ranges)),
                "cidchar" => map.runs.extend(pairs.filter_map(|[only, to]| run(only, only, to))),
                "cidrange" => {
                    map.runs.extend(triples.filter_map(|[first, last, to]| run(first, last, to)));
                }
                _ => {}
            }
        }
        map.ranges.truncate(MAX_CODE_RANGES);
        map
    }

    /// How many bytes the first code of a string has.
    pub(super) fn code_len(&self, string: &[u8]) -> usize {
        let fits = |range: &&Vec<(u8, u8)>| {
            range.iter().zip(string).all(|(&(low, high), byte)| (low..=high).contains(byte))
        };
        self.ranges.iter().find(fits).or(self.ranges.first()).map_or(2, Vec::len)
    }

    pub(super) fn glyph(&self, code: u32) -> u32 {
        match self.runs.range(..=code).next_back() {
            Some((first, &(last, glyph))) if code <= last => glyph.saturating_add(code - first),
            _ => code,
        }
    }
}

fn byte_ranges([low, high]: &[Object; 2]) -> Option<Vec<(u8, u8)>> {
    let bytes = low.as_str().ok()?.iter().zip(high.as_str().ok()?);
    let ranges: Vec<_> = bytes.map(|(&low, &high)| (low, high)).collect();
    (1..=4).contains(&ranges.len()).then_some(ranges)
}

fn run(first: &Object, last: &Object, glyph: &Object) -> Option<(u32, (u32, u32))> {
    let glyph = u32::try_from(glyph.as_i64().ok()?).ok()?;
    Some((code(first.as_str().ok()?), (code(last.as_str().ok()?), glyph)))
}
