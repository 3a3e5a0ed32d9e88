//! Reads a file as Grep would, and makes the signatures of its text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;

use super::grams::Distinct;
use super::signatures::Signature;
use crate::source::{START_LEN, Start};

/// A chunk goes on to the end of the line in which it reaches this length.
const CHUNK_LEN: u64 = 64 * 1024;
/// These two keep the builder's own memory small. They are also far below the sizes at which Grep
/// gives up on a file, which it has to find out for itself.
const MAX_LINE_LEN: u64 = 4 << 20;
const MAX_SIGNATURE_BYTES: usize = 8 << 20;
pub(super) const MAX_FILE_LEN: u64 = 64 << 20;

pub(super) struct Chunk<S> {
    pub(super) signature: S,
    /// Where it lies in the file. `None` if Grep has to convert the file, and so must read it all.
    pub(super) place: Option<Range<u32>>,
}

/// What the index knows of what is in a file. `S` is a signature, or the slot that one is stored in.
pub(super) enum Content<S> {
    Text(Box<[Chunk<S>]>),
    /// Grep finds a NUL byte before it has searched anything.
    Binary,
    /// Only reading it can say what Grep makes of it.
    Unusual,
}

pub(super) struct Signer {
    start: Vec<u8>,
    chunk: Vec<u8>,
    distinct: Distinct,
}

/// One way of reading a file, cut into chunks.
struct Signed {
    chunks: Vec<Chunk<Signature>>,
    is_ascii: bool,
}

impl Signer {
    pub(super) fn new() -> Self {
        Self { start: vec![0; START_LEN], chunk: Vec::new(), distinct: Distinct::new() }
    }

    pub(super) fn sign(&mut self, file: &File) -> Content<Signature> {
        self.try_to_sign(file).unwrap_or(Content::Unusual)
    }

    /// Grep may read a file in one way for an ASCII pattern, and in another way for the rest. The
    /// chunks of both are kept.
    fn try_to_sign(&mut self, mut file: &File) -> io::Result<Content<Signature>> {
        let start = Start::read(&mut file, &mut self.start)?;
        let for_ascii = start.conversion(true);
        let for_others = start.conversion(false);
        if for_ascii.is_none() && for_others.is_none() && start.is_binary() {
            return Ok(Content::Binary);
        }
        let text = for_ascii.apply(start.text().chain(file));
        let first = sign_text(text, start.mark_len(), &mut self.chunk, &mut self.distinct)?;
        let mut chunks = first.chunks;
        let reads_alike = for_others == for_ascii || for_others.keeps_ascii() && first.is_ascii;
        if !reads_alike {
            file.seek(io::SeekFrom::Start(start.len() as u64))?;
            let text = for_others.apply(start.text().chain(file));
            chunks.extend(sign_text(text, 0, &mut self.chunk, &mut self.distinct)?.chunks);
        }
        if !reads_alike || !for_ascii.is_none() {
            chunks.iter_mut().for_each(|chunk| chunk.place = None);
        }
        Ok(Content::Text(chunks.into()))
    }
}

/// `offset` is where the text starts in its file.
fn sign_text(
    text: impl Read,
    offset: usize,
    chunk: &mut Vec<u8>,
    distinct: &mut Distinct,
) -> io::Result<Signed> {
    let mut text = BufReader::new(text);
    let mut signed = Signed { chunks: Vec::new(), is_ascii: true };
    let mut signature_bytes = 0;
    let mut start = offset;
    loop {
        chunk.clear();
        (&mut text).take(CHUNK_LEN).read_to_end(chunk)?;
        let rest_of_line = (&mut text).take(MAX_LINE_LEN).read_until(b'\n', chunk)?;
        if chunk.is_empty() {
            return Ok(signed);
        }
        let end = start + chunk.len();
        let is_too_large = rest_of_line as u64 == MAX_LINE_LEN
            || signature_bytes > MAX_SIGNATURE_BYTES
            || end as u64 > MAX_FILE_LEN;
        if is_too_large || chunk.contains(&0) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let signature = Signature::of(distinct.grams_of(chunk));
        signature_bytes += signature.bytes();
        signed.is_ascii &= chunk.is_ascii();
        signed.chunks.push(Chunk { signature, place: Some(start as u32..end as u32) });
        start = end;
    }
}
