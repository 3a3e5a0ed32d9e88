//! Keeps a Bloom signature of each chunk of text. It can say that a gram is certainly not there.
//!
//! Signatures of the same length are stored 64 to a block, by bit: word `n` of a block holds bit `n`
//! of each. Reading a few words therefore answers for 64 chunks.

use super::grams::Gram;
use super::need::Need;

const SLOTS_PER_BLOCK: u32 = u64::BITS;
const SHORTEST: usize = 256;
/// A chunk with more variety than this can hold, such as base64, is ruled out less often.
const LONGEST: usize = 128 * 1024;

/// The bits of one chunk.
pub(super) struct Signature(Vec<u64>);

impl Signature {
    pub(super) fn of(grams: &[Gram]) -> Self {
        let weight: usize = grams.iter().map(|gram| gram.weight() as usize).sum();
        // A Bloom filter does best with about half its bits set. Lengths go up in steps of a
        // quarter, so that few blocks are part empty.
        let mut len = SHORTEST;
        while len < weight + weight / 6 && len < LONGEST {
            len = (len + len / 4).next_multiple_of(64);
        }
        let mut words = vec![0; len / 64];
        for gram in grams {
            for bit in gram.bits(len) {
                words[bit / 64] |= 1 << (bit % 64);
            }
        }
        Self(words)
    }

    fn len(&self) -> usize {
        self.0.len() * 64
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

/// Where a signature is stored.
#[derive(Clone, Copy)]
pub(super) struct Slot(u32);

impl Slot {
    fn block(self) -> usize {
        (self.0 / SLOTS_PER_BLOCK) as usize
    }

    fn mask(self) -> u64 {
        1 << (self.0 % SLOTS_PER_BLOCK)
    }
}

#[derive(Default)]
struct Block {
    /// Empty while no slot is in use.
    words: Vec<u64>,
    used: u64,
}

impl Block {
    /// A bit for each slot whose chunk may have the gram.
    fn may_have(&self, gram: Gram) -> u64 {
        gram.bits(self.words.len()).fold(self.used, |slots, bit| slots & self.words[bit])
    }
}

#[derive(Default)]
pub(super) struct Signatures {
    blocks: Vec<Block>,
    bytes: usize,
}

impl Signatures {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// `None` if storing it would take them past `max_bytes`.
    pub(super) fn insert(&mut self, signature: &Signature, max_bytes: usize) -> Option<Slot> {
        let has_room = |block: &Block| block.words.len() == signature.len() && block.used != !0;
        let number = match self.blocks.iter().rposition(has_room) {
            Some(number) => number,
            None => self.add_block(signature.len(), max_bytes)?,
        };
        let first = u32::try_from(number).ok()?.checked_mul(SLOTS_PER_BLOCK)?;
        let block = &mut self.blocks[number];
        let slot = Slot(first + block.used.trailing_ones());
        block.used |= slot.mask();
        // Every word is written, since the slot may have been another chunk's.
        for (words, bits) in block.words.chunks_exact_mut(64).zip(&signature.0) {
            for (nth, word) in words.iter_mut().enumerate() {
                *word = (*word & !slot.mask()) | ((bits >> nth & 1) * slot.mask());
            }
        }
        Some(slot)
    }

    fn add_block(&mut self, len: usize, max_bytes: usize) -> Option<usize> {
        let bytes = self.bytes + len * size_of::<u64>();
        if bytes > max_bytes {
            return None;
        }
        self.bytes = bytes;
        let unused = self.blocks.iter().position(|block| block.words.is_empty());
        let number = unused.unwrap_or(self.blocks.len());
        if unused.is_none() {
            self.blocks.push(Block::default());
        }
        self.blocks[number].words = vec![0; len];
        Some(number)
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        let block = &mut self.blocks[slot.block()];
        block.used &= !slot.mask();
        if block.used == 0 {
            self.bytes -= size_of_val(block.words.as_slice());
            block.words = Vec::new();
        }
    }

    pub(super) fn sieve<'a>(&'a self, need: &'a Need) -> Sieve<'a> {
        Sieve { signatures: self, need, answers: vec![None; self.blocks.len()] }
    }
}

/// Says which chunks may have what one pattern needs.
pub(super) struct Sieve<'a> {
    signatures: &'a Signatures,
    need: &'a Need,
    /// For each block that has been asked about, a bit for each slot that passes.
    answers: Vec<Option<u64>>,
}

impl Sieve<'_> {
    pub(super) fn passes(&mut self, slot: Slot) -> bool {
        let block = &self.signatures.blocks[slot.block()];
        let ask = || self.need.met_by(block.used, &|gram| block.may_have(gram));
        *self.answers[slot.block()].get_or_insert_with(ask) & slot.mask() != 0
    }

    /// Whether the chunks may have it between them, as for a match that spans lines.
    pub(super) fn passes_together(&self, slots: impl Iterator<Item = Slot> + Clone) -> bool {
        let blocks = &self.signatures.blocks;
        let in_any = |gram| {
            let has_it = |slot: Slot| blocks[slot.block()].may_have(gram) & slot.mask() != 0;
            u64::from(slots.clone().any(has_it))
        };
        self.need.met_by(1, &in_any) != 0
    }
}
