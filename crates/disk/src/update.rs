use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use crate::dir::Audience;
use crate::error::{Error, ErrorKind, Fault};
use crate::lock::ALL_HOLDERS;
use crate::locked::LockedFile;

/// Replaces a file with what `change` makes of its content (`None` if it does not exist yet).
///
/// Links are followed and kept, and parents are created. No concurrent update is lost: if someone
/// else creates or changes the file meanwhile, `change` runs again. If it returns the content as it
/// was, nothing is written. See [`LockedFile::replace`] for the guarantees.
pub fn update<E: From<Error>>(
    path: impl AsRef<Path>,
    change: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    update_for(Audience::Umask, path.as_ref(), change)
}

/// Like [`update`], but on Unix a new file and its new parents are open to their owner alone.
pub fn update_private<E: From<Error>>(
    path: impl AsRef<Path>,
    change: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    update_for(Audience::Owner, path.as_ref(), change)
}

fn update_for<E: From<Error>>(
    audience: Audience,
    path: &Path,
    mut change: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    let real_path = std::path::absolute(path)
        .and_then(|path| resolve(&path))
        .map_err(|error| Fault::from(error).at(path))?;
    let started = Instant::now();
    loop {
        let mut file = LockedFile::open(&real_path)?;
        file.audience = audience;
        let content = change(file.content())?;
        if file.content() == Some(&content) {
            return Ok(());
        }
        match file.replace(&content) {
            Err(error) if error.kind() == ErrorKind::Changed && started.elapsed() < ALL_HOLDERS => {
            }
            outcome => return Ok(outcome?),
        }
    }
}

/// `canonicalize` for a path whose end may not exist. That call reports a loop of links itself.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
            let parent = resolve(parent)?;
            match fs::read_link(path) {
                Ok(target) => resolve(&parent.join(target)),
                Err(_) => Ok(parent.join(name)),
            }
        }
        (outcome, ..) => outcome,
    }
}
