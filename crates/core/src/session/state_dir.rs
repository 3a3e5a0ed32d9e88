use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::PathAccess;
use crate::support::{lock, random_id};

const MAX_STEM_CHARS: usize = 100;

/// A session's private folder, for large results, job output and checkpoints. It is created when
/// it is first needed, and only its user can enter it. Clones share it.
#[derive(Debug, Clone)]
pub struct StateDir(Arc<Folder>);

#[derive(Debug)]
struct Folder {
    path: PathBuf,
    temporary: bool,
    created: Mutex<bool>,
}

impl StateDir {
    /// The folder of results too long to show. The model may read it without asking.
    pub const RESULTS: &str = "tool-results";
    /// The folder of job output. The model may read it without asking.
    pub const JOBS: &str = "jobs";
    /// What confined commands have as `$TMPDIR`. The model may read it without asking.
    #[doc(hidden)] // For `toolyard-shell` and `toolyard-dispatch`.
    pub const COMMANDS_TMPDIR: &str = "tmp";

    /// A fresh folder, which is removed when its last clone is dropped.
    #[doc(hidden)] // For `toolyard-dispatch`; a host names the folder on its `SessionBuilder`.
    pub fn temporary() -> Self {
        let name = format!("toolyard-{:.20}", random_id());
        Self::new(std::env::temp_dir().join(name), true)
    }

    /// A folder that is kept, as a session that will be restored needs.
    #[doc(hidden)] // For `toolyard-dispatch`; a host names the folder on its `SessionBuilder`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self::new(path.into(), false)
    }

    fn new(path: PathBuf, temporary: bool) -> Self {
        let mut located = PathAccess::tree(std::path::absolute(&path).unwrap_or(path));
        located.resolve(Path::new(""), None);
        let path = located.resolved().to_owned();
        Self(Arc::new(Folder { path, temporary, created: Mutex::new(false) }))
    }

    /// Its real path. It may not exist yet.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Creates a private folder inside it, unless that exists. Blocks on the file system.
    ///
    /// # Errors
    ///
    /// If the folder cannot be created.
    pub fn create_folder(&self, name: &str) -> io::Result<PathBuf> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let mut created = lock(&self.0.created);
        // Other users can write in the temporary directory. This fails if the folder is already
        // there, because one of them must have made it.
        if self.0.temporary && !*created {
            builder.create(self.path())?;
            *created = true;
        }
        let folder = self.path().join(name);
        builder.recursive(true).create(&folder)?;
        Ok(folder)
    }

    /// Creates the private file `<folder>/<stem>.txt`. The stem may be any text: it cannot steer
    /// the path, and if the name is taken another is chosen. Blocks on the file system.
    ///
    /// # Errors
    ///
    /// If the folder or the file cannot be created.
    pub fn create_file(&self, folder: &str, stem: &str) -> io::Result<(PathBuf, File)> {
        let folder = self.create_folder(folder)?;
        let keep = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let stem: String = stem.chars().take(MAX_STEM_CHARS).map(keep).collect();
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut path = folder.join(format!("{stem}.txt"));
        loop {
            match options.open(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    path = folder.join(format!("{stem}-{:.8}.txt", random_id()));
                }
                opened => return Ok((path, opened?)),
            }
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if *lock(&self.created)
            && let Err(error) = remove_all(&self.path)
        {
            tracing::warn!(path = %self.path.display(), %error, "the state folder was not removed");
        }
    }
}

/// A command may have left read-only folders, from which nothing can be removed.
fn remove_all(folder: &Path) -> io::Result<()> {
    if std::fs::remove_dir_all(folder).is_err() {
        open_up(folder);
        std::fs::remove_dir_all(folder)?;
    }
    Ok(())
}

fn open_up(folder: &Path) {
    let mut waiting = vec![folder.to_owned()];
    while let Some(folder) = waiting.pop() {
        // What cannot be opened shows as an error of the removal.
        #[cfg(unix)]
        let _ =
            std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                waiting.push(entry.path());
            }
        }
    }
}
