//! How much one side may send the other.

use std::io;

use serde::Serialize;

const MIB: usize = 1 << 20;
/// Parsed, an object takes about as much memory as this many other values.
const OBJECT_WEIGHT: usize = 8;
/// Most messages fit, so that they are written with one allocation.
const USUAL_LENGTH: usize = 1024;

/// The limits in one direction.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    /// The bytes of one message.
    pub(super) length: usize,
    /// The JSON values in one message. Small ones take 90 times their length once they are parsed.
    pub(super) values: usize,
    /// The bytes that may wait for the stream.
    pub(super) queued: usize,
}

impl Limits {
    /// Many calls may each answer with a PDF at once, which costs only the worker's memory.
    pub(super) const TO_HOST: Self =
        Self { length: 64 * MIB, values: 2_000_000, queued: 1024 * MIB };
    /// A file of 64 MiB fits even if each of its bytes is escaped. A worker trusts its host.
    pub(super) const TO_WORKER: Self =
        Self { length: 160 * MIB, values: usize::MAX, queued: 320 * MIB };

    /// `message` as a line.
    pub(super) fn encode(&self, message: &impl Serialize) -> Result<Vec<u8>, SendError> {
        let mut line = Bounded { bytes: Vec::with_capacity(USUAL_LENGTH), limit: self.length };
        if let Err(error) = serde_json::to_writer(&mut line, message) {
            return Err(if error.is_io() { SendError::TooLarge } else { SendError::NotJson });
        }
        let mut line = line.bytes;
        if self.has_too_many_values(&line) {
            return Err(SendError::TooLarge);
        }
        line.push(b'\n');
        Ok(line)
    }

    /// Counts without parsing. What is not JSON may be miscounted, but only from where parsing stops.
    pub(super) fn has_too_many_values(&self, json: &[u8]) -> bool {
        if json.len() <= self.values / OBJECT_WEIGHT {
            return false;
        }
        let mut values = 0;
        let mut rest = json;
        while let Some((byte, after)) = rest.split_first() {
            rest = after;
            match byte {
                b'"' => rest = after_string(rest),
                b'{' => values += OBJECT_WEIGHT,
                b'[' | b',' | b':' => values += 1,
                _ => {}
            }
            if values > self.values {
                return true;
            }
        }
        false
    }
}

/// What follows the string whose opening quote came just before `rest`.
fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

/// Why a message was not sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SendError {
    /// The link is still open.
    #[error(
        "it is too large for the link, which carries {} MiB at a time to the workspace, and {} MiB \
         or {} JSON values back",
        Limits::TO_WORKER.length / MIB,
        Limits::TO_HOST.length / MIB,
        Limits::TO_HOST.values
    )]
    TooLarge,
    /// The link is still open.
    #[error("it cannot be written as JSON, as happens with a path that is not UTF-8")]
    NotJson,
    #[error("the link is closed")]
    Closed,
}

/// Fails as soon as the limit is passed, so that the rest is not written out in vain.
struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
}

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes)?;
        Ok(bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
