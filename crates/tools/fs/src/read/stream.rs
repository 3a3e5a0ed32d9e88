//! Reads a file block by block, hashing and decoding it on the way.

use std::io::Read;

use toolyard_core::ToolError;
use toolyard_disk::{Fingerprint, FingerprintBuilder, MAX_FILE_BYTES};
use toolyard_media::{Encoding, SNIFF_LEN};

use super::lines::Pager;
use super::load::Request;
use crate::text::{Assumed, ends_lines_with_cr, is_undecided, sniff_later_block};

pub(super) struct Stream<'a, R> {
    source: R,
    request: &'a Request<'a>,
    /// What the file system says, which for a file in `/proc` is 0.
    pub(super) size: u64,
    position: u64,
    block: Vec<u8>,
    /// What [`feed`](Self::feed) has taken the encoding to be.
    pub(super) assumed: Assumed,
    /// Dropped for a file too large to change, which then need not be read to its end.
    hasher: Option<FingerprintBuilder>,
}

impl<'a, R: Read> Stream<'a, R> {
    /// Reads the first block.
    pub(super) fn start(source: R, size: u64, request: &'a Request<'a>) -> Result<Self, ToolError> {
        let hasher = (size <= MAX_FILE_BYTES).then(FingerprintBuilder::default);
        let mut stream = Self {
            source,
            request,
            size,
            position: 0,
            block: Vec::with_capacity(SNIFF_LEN),
            assumed: Assumed::ASCII,
            hasher,
        };
        stream.top_up()?;
        Ok(stream)
    }

    pub(super) fn block(&self) -> &[u8] {
        &self.block
    }

    pub(super) fn is_hashing(&self) -> bool {
        self.hasher.is_some()
    }

    pub(super) fn fingerprint(&self) -> Option<Fingerprint> {
        self.hasher.as_ref().map(FingerprintBuilder::finish)
    }

    /// Moves to the next block; false at the end.
    pub(super) fn advance(&mut self) -> Result<bool, ToolError> {
        let was_last = self.block.len() < SNIFF_LEN;
        self.block.clear();
        if !was_last {
            self.top_up()?;
        }
        Ok(!self.block.is_empty())
    }

    fn top_up(&mut self) -> Result<(), ToolError> {
        if self.request.cx.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let kept = self.block.len();
        let mut rest = (&mut self.source).take((SNIFF_LEN - kept) as u64);
        self.position +=
            rest.read_to_end(&mut self.block).map_err(|error| self.request.failed(error))? as u64;
        match &mut self.hasher {
            Some(hasher) if self.position <= MAX_FILE_BYTES => hasher.push(&self.block[kept..]),
            _ => self.hasher = None,
        }
        Ok(())
    }

    fn decide(&mut self, sniffed: Encoding) -> Encoding {
        self.assumed = Assumed::of(sniffed, &self.block, self.request.path, self.request.cx);
        self.assumed.encoding
    }

    /// Gives the pager the text, from the first block on. Returns whether that was all of it.
    pub(super) fn feed(&mut self, sniffed: Encoding, pager: &mut Pager) -> Result<bool, ToolError> {
        let mut undecided = is_undecided(sniffed, &self.block);
        let encoding = if undecided { sniffed } else { self.decide(sniffed) };
        // A CR at the very end of a first block may be half of a CRLF.
        let start = encoding.decode(&self.block);
        let is_all = self.block.len() < SNIFF_LEN;
        let lone_cr =
            ends_lines_with_cr(if is_all { &start } else { start.trim_end_matches('\r') });
        let mut text = String::new();
        let push = |text: &mut String, pager: &mut Pager| {
            if lone_cr {
                *text = text.replace('\r', "\n");
            }
            pager.push(text);
            text.clear();
        };

        let mut decoder = encoding.decoder();
        loop {
            if undecided && !self.block.is_ascii() {
                let ascii = self.block.iter().take_while(|byte| byte.is_ascii()).count();
                decoder.push(self.block.drain(..ascii).as_slice(), &mut text);
                self.top_up()?;
                decoder = self.decide(sniff_later_block(&self.block)).decoder();
                undecided = false;
            }
            decoder.push(&self.block, &mut text);
            push(&mut text, pager);
            if !self.advance()? {
                decoder.finish(&mut text);
                push(&mut text, pager);
                return Ok(true);
            }
            if pager.is_complete() && !self.is_hashing() {
                return Ok(false);
            }
        }
    }
}
