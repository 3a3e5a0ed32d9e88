//! The audit log.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::error::SetupError;
use toolyard_core::support::{lock, spawn_blocking};

const FORMAT_VERSION: u32 = 1;
/// How long to wait for another process to finish its line.
const LOCK_WAIT: Duration = Duration::from_millis(200);

/// A JSON Lines file of permission decisions.
#[derive(Debug, Clone)]
pub(crate) struct AuditLog(Arc<Mutex<LogFile>>);

#[derive(Debug)]
struct LogFile {
    writer: File,
    /// `None` for a pipe, a device, or a file that this user may only write.
    reader: Option<File>,
    last_write_failed: bool,
}

impl AuditLog {
    pub(crate) fn open(path: &Path) -> Result<Self, SetupError> {
        let mut options = OpenOptions::new();
        options.append(true).create(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let refused =
            |cause| SetupError::Path { path: path.to_owned(), role: "the audit log", cause };
        let writer = options.open(path).map_err(refused)?;
        let is_regular = writer.metadata().map_err(refused)?.is_file();
        let reader = if is_regular { File::open(path).ok() } else { None };
        Ok(Self(Arc::new(Mutex::new(LogFile { writer, reader, last_write_failed: false }))))
    }

    /// Appends an object, in one write so that processes sharing the file do not mix their lines.
    pub(crate) async fn append(&self, mut record: Value) -> io::Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        record["version"] = FORMAT_VERSION.into();
        record["time_ms"] = u64::try_from(now.as_millis()).unwrap_or(u64::MAX).into();
        let file = self.0.clone();
        spawn_blocking(move || lock(&file).append(&record)).await?
    }
}

impl LogFile {
    /// A full disk or a kill, in any process, can leave the file in the middle of a line. That line
    /// is ended first, so that it does not spoil this one.
    fn append(&mut self, record: &Value) -> io::Result<()> {
        self.wait_for_other_writers();
        let is_torn = self.ends_within_a_line().unwrap_or(self.last_write_failed);
        let line = if is_torn { format!("\n{record}\n") } else { format!("{record}\n") };
        let written = self.writer.write_all(line.as_bytes());
        self.last_write_failed = written.is_err();
        let _ = self.writer.unlock();
        written
    }

    /// Another process's line looks torn while it is being written. If the lock cannot be had, the
    /// worst that can follow from that is an empty line.
    fn wait_for_other_writers(&self) {
        let started = Instant::now();
        while matches!(self.writer.try_lock(), Err(TryLockError::WouldBlock))
            && started.elapsed() < LOCK_WAIT
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// `None` if the file cannot be read.
    fn ends_within_a_line(&mut self) -> Option<bool> {
        let reader = self.reader.as_mut()?;
        let Some(last) = reader.metadata().ok()?.len().checked_sub(1) else { return Some(false) };
        let mut byte = [0];
        reader.seek(SeekFrom::Start(last)).ok()?;
        reader.read_exact(&mut byte).ok()?;
        Some(byte != *b"\n")
    }
}
