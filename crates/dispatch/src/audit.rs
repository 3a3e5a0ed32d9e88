//! The audit log.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::error::SetupError;
use toolyard_core::support::lock;

const FORMAT_VERSION: u32 = 1;

/// A JSON Lines file of permission decisions.
#[derive(Debug, Clone)]
pub(crate) struct AuditLog(Arc<Mutex<File>>);

impl AuditLog {
    pub(crate) fn open(path: &Path) -> Result<Self, SetupError> {
        let mut options = OpenOptions::new();
        options.append(true).create(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let refused =
            |cause| SetupError::Path { path: path.to_owned(), role: "the audit log", cause };
        Ok(Self(Arc::new(Mutex::new(options.open(path).map_err(refused)?))))
    }

    /// Appends an object, in one write so that processes sharing the file do not mix their lines.
    pub(crate) async fn append(&self, mut record: Value) -> io::Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        record["version"] = FORMAT_VERSION.into();
        record["time_ms"] = u64::try_from(now.as_millis()).unwrap_or(u64::MAX).into();
        let file = self.0.clone();
        tokio::task::spawn_blocking(move || lock(&file).write_all(format!("{record}\n").as_bytes()))
            .await?
    }
}
