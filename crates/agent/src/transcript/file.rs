//! The file: a header, then one record to a line.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde_json::Value;

const FORMAT: &str = "toolyard-conversation";
const VERSION: u64 = 1;
/// These bound the memory that some other file can take. A transcript itself may be of any size.
const MAX_HEADER_BYTES: u64 = 1 << 16;
const MAX_LINE_BYTES: u64 = 1 << 30;
/// Some editors put this at the start of a file.
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug)]
pub(super) struct Lines {
    /// The file, which stays locked while it is open. `None` after `close`.
    file: Option<File>,
    /// Where the last whole line ends.
    end: u64,
    /// Bytes that must be written before any new line: a new file's header, a missing line break,
    /// or the lines of a write that failed.
    unwritten: Vec<u8>,
}

pub(super) fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message.into())
}

impl Lines {
    /// Hands each record to `read`, which says whether the file makes sense up to there. Records after
    /// the last such place are overwritten. Nothing is written until the first `append`.
    pub(super) fn open(
        path: &Path,
        read: impl FnMut(Value) -> io::Result<bool>,
    ) -> io::Result<Self> {
        let file = open_private(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(
                ErrorKind::ResourceBusy,
                "another program has it open; end that first",
            ),
            TryLockError::Error(error) => error,
        })?;
        let (end, unwritten) = read_records(&file, read)?;
        Ok(Self { file: Some(file), end, unwritten })
    }

    /// Hands each record that has been written to `read`.
    pub(super) fn read_again(
        &mut self,
        read: impl FnMut(Value) -> io::Result<bool>,
    ) -> io::Result<()> {
        let file = self.file.as_mut().ok_or_else(closed)?;
        file.rewind()?;
        read_records(file, read)?;
        Ok(())
    }

    /// Writes after the last whole line. That overwrites a half-written line, which would otherwise
    /// end up in the middle of the file.
    pub(super) fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.unwritten.extend_from_slice(lines);
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let file = self.file.as_mut().ok_or_else(closed)?;
        file.set_len(self.end)?;
        file.seek(SeekFrom::Start(self.end))?;
        file.write_all(&self.unwritten)?;
        file.sync_data()?;
        let written = std::mem::take(&mut self.unwritten);
        self.end += written.len() as u64;
        Ok(())
    }

    pub(super) fn close(&mut self) -> io::Result<()> {
        // A child process that is just starting holds a copy of the file's descriptor. Closing ours
        // would leave the lock in place until that copy is closed too, so unlock it explicitly.
        if let Some(file) = self.file.take() {
            file.unlock()?;
        }
        Ok(())
    }
}

fn closed() -> io::Error {
    io::Error::other("it has been closed")
}

/// Returns where the last whole line ends, and what must be written there before any new line.
fn read_records(
    file: &File,
    mut read: impl FnMut(Value) -> io::Result<bool>,
) -> io::Result<(u64, Vec<u8>)> {
    let mut lines = BufReader::new(file);
    let mut line = Vec::new();
    (&mut lines).take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)?;
    let header = format!("{{\"format\":\"{FORMAT}\",\"version\":{VERSION}}}\n").into_bytes();
    // The file is new, or a crash has cut its header short.
    if line.len() < header.len() && header.starts_with(&line) {
        return Ok((0, header));
    }
    check_header(&parse(&line).unwrap_or_default())?;

    let mut position = line.len() as u64;
    let mut end = position;
    let mut ends_with_line_break = line.ends_with(b"\n");
    let mut is_whole = true;
    // A crash can leave the last line half written, so a bad line is an error only if more follow.
    let mut bad_line = None;
    for number in 2u64.. {
        line.clear();
        if (&mut lines).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let damaged = |cause: &dyn std::fmt::Display| {
            invalid(format!(
                "line {number} is damaged ({cause}); repair it, or cut it and the rest"
            ))
        };
        if !line.trim_ascii().is_empty() {
            if let Some(error) = bad_line {
                return Err(error);
            }
            match parse(&line) {
                Ok(record) => is_whole = read(record).map_err(|error| damaged(&error))?,
                Err(error) => bad_line = Some(damaged(&error)),
            }
        }
        position += line.len() as u64;
        if is_whole && bad_line.is_none() {
            end = position;
            ends_with_line_break = line.ends_with(b"\n");
        }
    }
    let unwritten = if ends_with_line_break { Vec::new() } else { b"\n".into() };
    Ok((end, unwritten))
}

fn parse(line: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line))
}

fn check_header(header: &Value) -> io::Result<()> {
    if header["format"] != FORMAT {
        return Err(invalid("it is not a saved conversation"));
    }
    if header["version"] != VERSION {
        let found = &header["version"];
        let message =
            format!("it has version {found}, and this program reads {VERSION}; upgrade it");
        return Err(io::Error::new(ErrorKind::Unsupported, message));
    }
    Ok(())
}

/// Opens the file. It and any folders that have to be created are accessible only to their owner.
fn open_private(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(invalid("it is not a regular file"));
    }
    toolyard_core::support::open_private_file(path)
}
