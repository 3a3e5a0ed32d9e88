//! The file: a header, then one record to a line.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde_json::Value;

const FORMAT: &str = "toolyard-conversation";
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub(super) struct Lines {
    /// Locked; `None` once it is closed.
    file: Option<File>,
    /// Where the last whole line ends.
    end: u64,
    /// Lines that a failed write left over, which go before any others.
    unwritten: Vec<u8>,
}

pub(super) fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message.into())
}

impl Lines {
    /// Hands each record to `read`. Nothing is written until the first `append`.
    pub(super) fn open(
        path: &Path,
        mut read: impl FnMut(Value) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut file = open_private(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(
                ErrorKind::ResourceBusy,
                "another program has it open; end that first",
            ),
            TryLockError::Error(error) => error,
        })?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let header = format!("{{\"format\":\"{FORMAT}\",\"version\":{VERSION}}}\n").into_bytes();
        if header.starts_with(&bytes) {
            return Ok(Self { file: Some(file), end: 0, unwritten: header });
        }

        let mut end = 0;
        for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
            let damaged = |cause: &dyn std::fmt::Display| {
                invalid(format!(
                    "line {} is damaged ({cause}); repair it, or cut it and the rest",
                    index + 1
                ))
            };
            let json = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
            match serde_json::from_slice::<Value>(json) {
                first if index == 0 => check_header(&first.unwrap_or_default())?,
                Ok(record) => read(record).map_err(|error| damaged(&error))?,
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) if bytes[end + line.len()..].trim_ascii().is_empty() => break,
                Err(error) => return Err(damaged(&error)),
            }
            end += line.len();
        }
        let unwritten = if bytes[..end].ends_with(b"\n") { Vec::new() } else { b"\n".into() };
        Ok(Self { file: Some(file), end: end as u64, unwritten })
    }

    /// Writes over any torn line, so that it never ends up in the middle.
    pub(super) fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.unwritten.extend_from_slice(lines);
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let file = self.file.as_mut().ok_or_else(|| io::Error::other("it has been closed"))?;
        file.set_len(self.end)?;
        file.seek(SeekFrom::Start(self.end))?;
        file.write_all(&self.unwritten)?;
        file.sync_data()?;
        self.end += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }

    pub(super) fn close(&mut self) -> io::Result<()> {
        // A child process that is just starting shares the lock, so closing alone may not free it.
        self.file.take().map_or(Ok(()), |file| file.unlock())
    }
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

fn open_private(path: &Path) -> io::Result<File> {
    match path.metadata() {
        Ok(found) if !found.is_file() => return Err(invalid("it is not a regular file")),
        Ok(found) if found.len() > MAX_BYTES => return Err(invalid("it is over 1 GiB")),
        _ => {}
    }
    let (mut folders, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    path.parent().map(|parent| folders.recursive(true).create(parent)).transpose()?;
    options.read(true).write(true).create(true).truncate(false).open(path)
}
