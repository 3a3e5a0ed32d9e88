//! Old content, kept in the session's state folder.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::any_path;
use toolyard_core::{BoxError, StateDir, check_format_version};

use crate::Fingerprint;
use crate::error::{Error, ErrorKind, Fault};

/// The part of the state folder that has old content.
pub const FOLDER: &str = "checkpoints";
pub(super) const BLOCK: u64 = 4096;
const PLAIN: u64 = 1;
const SCRAMBLED: u64 = 2;

/// A file of one line of JSON that names the original, followed by its bytes. In version 2 they are
/// [scrambled](scramble).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stored {
    #[serde(with = "any_path")]
    pub(super) file: PathBuf,
    pub(super) content: Fingerprint,
    /// `None` once the file has been dropped.
    pub(super) size: Option<u64>,
}

impl Stored {
    pub(super) fn write(
        content: &[u8],
        fingerprint: Fingerprint,
        original: &Path,
        state_dir: &StateDir,
        call_id: &str,
    ) -> Result<Self, NotWritten> {
        let header = json!({ "version": PLAIN, "path": original.to_string_lossy() });
        let header = format!("{header}\n");
        let file = write_file(state_dir, call_id, &[header.as_bytes(), content])?;
        Ok(Self { file, content: fingerprint, size: Some(content.len() as u64) })
    }

    /// For content that the model may not have seen. It is not synced: a command can remove
    /// thousands of files, and has not waited for the disk itself.
    pub(super) fn write_scrambled(
        mut content: Vec<u8>,
        fingerprint: Fingerprint,
        original: &Path,
        state_dir: &StateDir,
        call_id: &str,
    ) -> io::Result<Self> {
        scramble(&mut content, fingerprint);
        let header = json!({ "version": SCRAMBLED, "path": original.to_string_lossy() });
        let (path, mut file) = state_dir.create_file(FOLDER, call_id)?;
        let written = file.write_all(format!("{header}\n").as_bytes());
        written
            .and_then(|()| file.write_all(&content))
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Self { file: path, content: fingerprint, size: Some(content.len() as u64) })
    }

    /// Whether it has made room for newer content. Another session empties the file if it needs to.
    pub(super) fn has_expired(&self) -> bool {
        self.size.is_none() || fs::metadata(&self.file).is_ok_and(|found| found.len() == 0)
    }

    /// The room that it takes on the disk, near enough: even a small file takes a whole block.
    pub(super) fn room(&self) -> u64 {
        self.size.map_or(0, |size| (size / BLOCK + 1) * BLOCK)
    }

    pub(super) fn read(&self, original: &Path) -> Result<Vec<u8>, Error> {
        if self.has_expired() {
            return Err(Fault::from(ErrorKind::Expired).at(original));
        }
        let read = || -> Result<Vec<u8>, BoxError> {
            let mut content = fs::read(&self.file)?;
            let header_end = content.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            let header: Value = serde_json::from_slice(&content[..header_end]).unwrap_or_default();
            let is_scrambled = header["version"] == SCRAMBLED;
            check_format_version(&header, if is_scrambled { SCRAMBLED } else { PLAIN })?;
            content.drain(..header_end);
            if is_scrambled {
                scramble(&mut content, self.content);
            }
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

/// Doing it twice gives the content back. It is no encryption, but it means that a search or a `cat`
/// which reaches the state folder cannot show the model a file that its rules hide.
fn scramble(content: &mut [u8], fingerprint: Fingerprint) {
    let mut hasher = blake3::Hasher::new_derive_key("toolyard checkpoint, version 2");
    let mut stream = hasher.update(fingerprint.as_bytes()).finalize_xof();
    let mut mask = [0; 4096];
    for piece in content.chunks_mut(mask.len()) {
        stream.fill(&mut mask[..piece.len()]);
        for (byte, mask) in piece.iter_mut().zip(&mask) {
            *byte ^= mask;
        }
    }
}

/// Why a file of the state folder was not written.
pub(super) struct NotWritten {
    pub(super) cause: io::Error,
    /// How many more bytes it needed, at least.
    pub(super) missing: u64,
}

impl From<io::Error> for NotWritten {
    fn from(cause: io::Error) -> Self {
        Self { cause, missing: 1 }
    }
}

/// Writes and syncs a new file among the checkpoints. A failure leaves no part of it.
pub(super) fn write_file(
    state_dir: &StateDir,
    name: &str,
    parts: &[&[u8]],
) -> Result<PathBuf, NotWritten> {
    let (path, mut file) = state_dir.create_file(FOLDER, name)?;
    let outcome = parts.iter().try_for_each(|part| file.write_all(part));
    if let Err(cause) = outcome.and_then(|()| file.sync_all()) {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let written = file.metadata().map_or(0, |metadata| metadata.len());
        let _ = fs::remove_file(&path);
        return Err(NotWritten { cause, missing: (length as u64).saturating_sub(written).max(1) });
    }
    Ok(path)
}
