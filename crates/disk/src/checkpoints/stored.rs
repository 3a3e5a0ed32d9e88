//! Old content, kept in the session's state folder.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_core::{BoxError, SessionState, check_format_version};

use crate::Fingerprint;
use crate::error::{Error, ErrorKind, Fault};

pub(super) const FOLDER: &str = "checkpoints";
const VERSION: u64 = 1;

/// A file of one line of JSON that names the original, followed by its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stored {
    file: PathBuf,
    pub(super) content: Fingerprint,
    /// `None` once the file has been dropped.
    pub(super) size: Option<u64>,
}

impl Stored {
    pub(super) fn write(
        content: &[u8],
        original: &Path,
        session: &SessionState,
        call_id: &str,
    ) -> Result<Self, Error> {
        let write = || -> Result<PathBuf, BoxError> {
            session.budget.charge_stored_bytes(content.len() as u64)?;
            let (path, mut file) = session.state_dir.create_file(FOLDER, call_id)?;
            let header = json!({ "version": VERSION, "path": original.to_string_lossy() });
            file.write_all(format!("{header}\n").as_bytes())
                .and_then(|()| file.write_all(content))
                .and_then(|()| file.sync_all())
                .inspect_err(|_| drop(fs::remove_file(&path)))?;
            Ok(path)
        };
        let file = write().map_err(|cause| {
            let text = format!(
                "not changed, since no checkpoint could be stored ({cause}). Tell the user."
            );
            Fault::from(io::Error::other(text)).at(original)
        })?;
        Ok(Self { file, content: Fingerprint::of(content), size: Some(content.len() as u64) })
    }

    pub(super) fn read(&self, original: &Path) -> Result<Vec<u8>, Error> {
        if self.size.is_none() {
            return Err(Fault::from(ErrorKind::Expired).at(original));
        }
        let read = || -> Result<Vec<u8>, BoxError> {
            let mut content = fs::read(&self.file)?;
            let header_end = content.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            let header = serde_json::from_slice(&content[..header_end]).unwrap_or_default();
            check_format_version(&header, VERSION)?;
            content.drain(..header_end);
            if Fingerprint::of(&content) != self.content {
                return Err("it is damaged".into());
            }
            Ok(content)
        };
        read().map_err(|cause| {
            let text = format!("its checkpoint {} cannot be used: {cause}", self.file.display());
            Fault::from(io::Error::other(text)).at(original)
        })
    }

    /// Removes the copy.
    pub(super) fn discard(&mut self) {
        self.size = None;
        let _ = fs::remove_file(&self.file);
    }
}
