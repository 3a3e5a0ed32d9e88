use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use toolyard_core::support::spawn_blocking;
use toolyard_core::{BoxError, async_trait};

use crate::{FileDelivery, UserFile};

const MAX_NAMESAKES: u32 = 10_000;

/// Puts each file in a folder, whole or not at all, and private to the user. It never replaces one:
/// a second `report.csv` becomes `report-2.csv`.
#[derive(Debug, Clone)]
pub struct Outbox(PathBuf);

impl Outbox {
    /// This folder, which is created when it is needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    fn put(&self, file: &UserFile) -> io::Result<PathBuf> {
        std::fs::create_dir_all(&self.0)?;
        let mut copy = tempfile::NamedTempFile::new_in(&self.0)?;
        copy.write_all(&file.bytes)?;
        copy.as_file().sync_all()?;
        // A file named like `.envrc` must not become one that other programs obey.
        let name = Path::new(&file.name).file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_prefix('.').map_or_else(|| name.to_string(), |it| format!("_{it}"));
        let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
        for number in 1..=MAX_NAMESAKES {
            let name =
                if number == 1 { name.clone() } else { format!("{stem}-{number}{extensions}") };
            let path = self.0.join(name);
            match copy.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => copy = taken.file,
                Err(failed) => return Err(failed.error),
            }
        }
        Err(io::Error::other("it has too many files of that name"))
    }
}

#[async_trait]
impl FileDelivery for Outbox {
    async fn deliver(&self, file: UserFile) -> Result<String, BoxError> {
        let outbox = self.clone();
        match spawn_blocking(move || outbox.put(&file)).await? {
            Ok(path) => Ok(path.display().to_string()),
            Err(error) => Err(format!("the outbox {} failed: {error}", self.0.display()).into()),
        }
    }
}
