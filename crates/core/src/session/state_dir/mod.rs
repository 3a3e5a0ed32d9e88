mod removal;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use crate::PathAccess;
use crate::support::{lock, random_id};

const MAX_STEM_CHARS: usize = 100;
const TEMPORARY_PREFIX: &str = "toolyard-";
const TEMPORARY_ID_DIGITS: usize = 20;
/// A temporary folder's process keeps this file locked. It is empty until it has been locked.
const IN_USE: &str = ".temporary";

/// A session's private folder, for large results, job output and checkpoints. It is created when
/// it is first needed, and only its user can enter it. Clones share it.
#[derive(Debug, Clone)]
pub struct StateDir(Arc<Folder>);

#[derive(Debug)]
struct Folder {
    path: PathBuf,
    temporary: bool,
    /// Once a temporary folder has been created, its [`IN_USE`] file.
    created: Mutex<Option<File>>,
}

impl StateDir {
    /// The folder of results too long to show. The model may read it without asking.
    pub const RESULTS: &str = "tool-results";
    /// The folder of job output. The model may read it without asking.
    pub const JOBS: &str = "jobs";
    /// What confined commands have as `$TMPDIR`. The model may read it without asking.
    #[doc(hidden)] // For `toolyard-shell` and `toolyard-dispatch`.
    pub const COMMANDS_TMPDIR: &str = "tmp";

    /// The records of calls that are changing files, or were killed while they did.
    #[doc(hidden)] // For `toolyard-disk`.
    pub const UNFINISHED: &str = "unfinished";

    /// A fresh folder, which is removed when its last clone is dropped.
    #[doc(hidden)] // For `toolyard-dispatch`; a host names the folder on its `SessionBuilder`.
    pub fn temporary() -> Self {
        let name = format!("{TEMPORARY_PREFIX}{:.TEMPORARY_ID_DIGITS$}", random_id());
        Self::new(std::env::temp_dir().join(name), true)
    }

    /// A folder that is kept, as a session that will be restored needs.
    #[doc(hidden)] // For `toolyard-dispatch`; a host names the folder on its `SessionBuilder`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let kept = Self::new(path.into(), false);
        // A host may go on in the temporary folder of a killed process, which must then stay.
        if removal::has_temporary_name(kept.path()) {
            let _ = std::fs::remove_file(kept.path().join(IN_USE));
        }
        kept
    }

    fn new(path: PathBuf, temporary: bool) -> Self {
        let mut located = PathAccess::tree(std::path::absolute(&path).unwrap_or(path));
        located.resolve(Path::new(""), None);
        let path = located.resolved().to_owned();
        Self(Arc::new(Folder { path, temporary, created: Mutex::new(None) }))
    }

    /// Its real path. It may not exist yet.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Whether it goes with its session.
    #[doc(hidden)] // For a remote workspace, whose own folder lasts as long.
    pub fn is_temporary(&self) -> bool {
        self.0.temporary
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
        if self.0.temporary && created.is_none() {
            // First, because abandoned folders may be what has filled the disk.
            Self::start_sweep();
            builder.create(self.path())?;
            let in_use = File::create(self.path().join(IN_USE));
            let in_use = in_use.inspect_err(|_| drop(std::fs::remove_dir(self.path())))?;
            if in_use.try_lock().is_ok() {
                // If this fails, the folder merely outlives a kill.
                let _ = in_use.set_len(1);
            }
            *created = Some(in_use);
        }
        let folder = self.path().join(name);
        builder.recursive(true).create(&folder)?;
        Ok(folder)
    }

    /// Removes this user's temporary folders whose processes were killed. Blocks on the file system.
    #[doc(hidden)] // For `toolyard-shell`, whose commands may leave much there.
    pub fn remove_abandoned(&self) {
        removal::sweep(&std::env::temp_dir());
    }

    /// Whether a folder belongs to this user, and is no link. Blocks on the file system.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn is_this_users(path: &Path) -> bool {
        removal::is_own_folder(path)
    }

    /// Removes a state folder, also where its commands have made parts of it read-only. Blocks on
    /// the file system.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn remove_folder(path: &Path) -> io::Result<()> {
        removal::remove_all(path)
    }

    /// Does the same as `remove_abandoned` on a thread of its own, the first time that a process calls it.
    #[doc(hidden)] // For the binary, which does not wait until it needs a folder.
    pub fn start_sweep() {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            let thread = std::thread::Builder::new().name("toolyard-sweep".into());
            // Without a thread, the folders wait for the next process.
            let _ = thread.spawn(|| removal::sweep(&std::env::temp_dir()));
        });
    }

    /// This user's temporary folders, of any process, that have a record in
    /// [`UNFINISHED`](Self::UNFINISHED). Blocks on the file system.
    #[doc(hidden)] // For `toolyard-disk`.
    pub fn with_unfinished_changes() -> Vec<PathBuf> {
        let folders = removal::temporary_folders(&std::env::temp_dir());
        folders.into_iter().filter(|folder| removal::has_unfinished_change(folder)).collect()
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
        if lock(&self.created).take().is_some()
            && let Err(error) = removal::remove_all(&self.path)
        {
            tracing::warn!(path = %self.path.display(), %error, "the state folder was not removed");
        }
    }
}
