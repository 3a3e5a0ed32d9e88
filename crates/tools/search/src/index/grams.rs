//! A gram is a run of four bytes within a line, in lower case. Text and patterns are both cut into
//! grams, and text that lacks one of a pattern's cannot match it.

pub(super) const GRAM_LEN: usize = 4;
/// Grams are told apart by a hash of this many bits, so that a table of them all fits in the cache.
const HASH_BITS: u32 = 22;
/// How many bits of a signature a gram sets. More bits make a false match rarer.
const BITS_SET: u32 = 4;

/// The lowest bit of its hash says whether it holds a space or a tab.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gram(u32);

impl Gram {
    /// How many bits it sets. One with a space is seldom all that a pattern has, so it gets one.
    pub(super) fn weight(self) -> u32 {
        if self.0 & 1 == 1 { 1 } else { BITS_SET }
    }

    /// The bits that it sets in a signature of `len` bits.
    pub(super) fn bits(self, len: usize) -> impl Iterator<Item = usize> {
        let mixed = (u64::from(self.0) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let first = (mixed >> 32) as u32;
        let step = mixed as u32 | 1;
        (0..self.weight()).map(move |nth| {
            let hash = first.wrapping_add(nth.wrapping_mul(step));
            ((u64::from(hash) * len as u64) >> 32) as usize
        })
    }
}

/// Gives each gram of a text, as often as it occurs.
pub(super) fn each_gram(text: &[u8], mut take: impl FnMut(Gram)) {
    // Each of these holds something about the last four bytes.
    let mut bytes = 0u32;
    let mut blanks = 0u32;
    let mut line_ends = u32::MAX;
    for &byte in text {
        bytes = bytes << 8 | u32::from(byte.to_ascii_lowercase());
        blanks = blanks << 8 | u32::from(matches!(byte, b' ' | b'\t'));
        line_ends = line_ends << 8 | u32::from(matches!(byte, b'\n' | b'\r'));
        if line_ends == 0 {
            let hash = bytes.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS);
            take(Gram(hash & !1 | u32::from(blanks != 0)));
        }
    }
}

/// Finds the different grams of one text after another.
pub(super) struct Distinct {
    /// A bit for each possible gram. All are clear between two texts.
    seen: Vec<u64>,
    found: Vec<Gram>,
}

impl Distinct {
    pub(super) fn new() -> Self {
        Self { seen: vec![0; (1 << HASH_BITS) / 64], found: Vec::new() }
    }

    pub(super) fn grams_of(&mut self, text: &[u8]) -> &[Gram] {
        if self.found.len() < text.len() {
            self.found.resize(text.len(), Gram::default());
        }
        let mut count = 0;
        each_gram(text, |gram| {
            let word = &mut self.seen[gram.0 as usize / 64];
            let bit = 1 << (gram.0 % 64);
            // Writing every gram, and keeping only the new ones, spares a branch that no processor
            // could predict.
            self.found[count] = gram;
            count += usize::from(*word & bit == 0);
            *word |= bit;
        });
        for gram in &self.found[..count] {
            self.seen[gram.0 as usize / 64] = 0;
        }
        &self.found[..count]
    }
}
