//! Reads a file for the searcher.

use std::io::{self, Read};

use toolyard_core::support::ends_lines_with_cr;
use toolyard_media::{Decoder, Encoding, Kind, SNIFF_LEN, sniff};

use crate::walk::Walk;

/// As in ripgrep, a NUL byte this early makes a file binary as a whole.
pub(crate) const START_LEN: usize = 64 * 1024;
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

/// The first bytes of a file, which decide how it is read.
pub(crate) struct Start<'a>(&'a [u8]);

impl<'a> Start<'a> {
    /// Fills as much of `buffer`, which has [`START_LEN`] bytes, as the file has.
    pub(crate) fn read(file: &mut impl Read, buffer: &'a mut [u8]) -> io::Result<Self> {
        let mut len = 0;
        while len < buffer.len() {
            match file.read(&mut buffer[len..]) {
                Ok(0) => break,
                Ok(read) => len += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self(&buffer[..len]))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.len() < START_LEN
    }

    /// Without UTF-8's byte order mark.
    pub(crate) fn text(&self) -> &'a [u8] {
        self.0.strip_prefix(UTF_8_MARK).unwrap_or(self.0)
    }

    pub(crate) fn mark_len(&self) -> usize {
        self.len() - self.text().len()
    }

    /// Whether the searcher, given these bytes as they are, meets a NUL before any line. Of a longer
    /// file it takes the first three bytes by themselves, to look for a byte order mark.
    pub(crate) fn is_binary(&self) -> bool {
        let has_early_line = self.text().iter().take(3).any(|&byte| byte == b'\n');
        self.text().contains(&0) && (self.is_whole() || !has_early_line)
    }

    pub(crate) fn conversion(&self, ascii_pattern: bool) -> Conversion {
        let encoding = foreign_encoding(self.0, self.is_whole(), ascii_pattern);
        Conversion { encoding, has_cr_lines: has_cr_lines(self.text(), self.is_whole(), encoding) }
    }
}

/// What is done to a file's bytes before they are searched.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Conversion {
    encoding: Option<Encoding>,
    has_cr_lines: bool,
}

impl Conversion {
    pub(crate) fn is_none(self) -> bool {
        self.encoding.is_none() && !self.has_cr_lines
    }

    /// Whether it leaves a file alone that is all ASCII.
    pub(crate) fn keeps_ascii(self) -> bool {
        self.encoding.is_none_or(|encoding| encoding == Encoding::UTF_8) && !self.has_cr_lines
    }

    pub(crate) fn apply<'a>(self, bytes: impl Read + 'a) -> Box<dyn Read + 'a> {
        let text: Box<dyn Read> = match self.encoding {
            Some(encoding) => Box::new(Transcoded::new(bytes, encoding)),
            None => Box::new(bytes),
        };
        if self.has_cr_lines { Box::new(CrAsLf(text)) } else { text }
    }
}

/// The encoding to convert from, where the bytes as they are could not match.
///
/// An ASCII pattern is matched against the bytes of a legacy file, as ripgrep does.
fn foreign_encoding(start: &[u8], is_whole: bool, ascii_pattern: bool) -> Option<Encoding> {
    let maybe_utf16 = matches!(start, [0xfe | 0xff | 0, ..] | [_, 0, ..]);
    if ascii_pattern && !maybe_utf16 {
        return None;
    }
    // A start in plain ASCII says nothing about the rest.
    non_utf8_encoding(start)
        .or((!is_whole && !ascii_pattern && start.is_ascii()).then_some(Encoding::UTF_8))
}

pub(crate) fn non_utf8_encoding(text: &[u8]) -> Option<Encoding> {
    match sniff(text) {
        Kind::Text { encoding, .. } if encoding.name() != Encoding::UTF_8.name() => Some(encoding),
        _ => None,
    }
}

/// Whether CR ends this file's lines. Read decides that in the same way, from the same start.
fn has_cr_lines(start: &[u8], is_whole: bool, encoding: Option<Encoding>) -> bool {
    // Most files are settled here, without decoding.
    if encoding.is_none() && start.contains(&b'\n') || !start.contains(&b'\r') {
        return false;
    }
    let text = encoding.unwrap_or(Encoding::UTF_8).decode(start);
    // A CR at the very end of a start may be half of a CRLF.
    ends_lines_with_cr(if is_whole { &text } else { text.trim_end_matches('\r') })
}

/// Gives LF for each CR.
struct CrAsLf<R>(R);

impl<R: Read> Read for CrAsLf<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        for byte in &mut buffer[..len] {
            if *byte == b'\r' {
                *byte = b'\n';
            }
        }
        Ok(len)
    }
}

/// Ends early once the walk is stopped, so that a huge file does not hold it up.
pub(crate) struct Stoppable<'a, R>(pub(crate) R, pub(crate) &'a Walk);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_stopped() {
            return Err(io::Error::other("stopped"));
        }
        self.0.read(buffer)
    }
}

/// Gives UTF-8. Content that starts as ASCII is judged where it first goes beyond that.
struct Transcoded<R> {
    bytes: R,
    decoder: Option<Decoder>,
    undecided: bool,
    text: String,
    given: usize,
}

impl<R> Transcoded<R> {
    fn new(bytes: R, encoding: Encoding) -> Self {
        let undecided = encoding == Encoding::UTF_8;
        Self { bytes, decoder: Some(encoding.decoder()), undecided, text: String::new(), given: 0 }
    }
}

impl<R: Read> Read for Transcoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.text.len() {
            let mut piece = [0; 16 * 1024];
            let len = self.bytes.read(&mut piece)?;
            let Some(mut decoder) = self.decoder.take() else { return Ok(0) };
            self.text.clear();
            self.given = 0;
            if len == 0 {
                decoder.finish(&mut self.text);
            } else if self.undecided && !piece[..len].is_ascii() {
                let mut sample = piece[..len].to_vec();
                (&mut self.bytes).take(SNIFF_LEN as u64).read_to_end(&mut sample)?;
                let ascii = sample.iter().take_while(|byte| byte.is_ascii()).count();
                let legacy = non_utf8_encoding(&sample[ascii..sample.len().min(ascii + SNIFF_LEN)]);
                let legacy = legacy.filter(|encoding| !encoding.name().starts_with("UTF-"));
                let mut decoder = legacy.map_or(decoder, Encoding::decoder);
                decoder.push(&sample, &mut self.text);
                self.decoder = Some(decoder);
                self.undecided = false;
            } else {
                decoder.push(&piece[..len], &mut self.text);
                self.decoder = Some(decoder);
            }
        }
        let len = (&self.text.as_bytes()[self.given..]).read(buffer)?;
        self.given += len;
        Ok(len)
    }
}
