//! The directory that carries over from one command to the next.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::host::ShellLocator;
use toolyard_core::support::lock;
use toolyard_core::{
    BoxError, ChildKind, Context, Extension, Inbox, Inherit, SessionState, StateDir, ToolError,
};

const FORMAT_VERSION: u64 = 1;
const LONGEST_REPORT: u64 = 32 << 10;

/// Where a session's shells are. Its methods block on the file system.
#[derive(Debug, Default)]
pub(crate) struct ShellDirectory(Mutex<Option<Moved>>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Moved {
    /// The session's own directory at the time. When that changes, the shell follows it.
    from: PathBuf,
    to: PathBuf,
}

impl Extension for ShellDirectory {
    const SAVED_AS: Option<&'static str> = Some("toolyard.shell_directory");

    fn inherit(kind: ChildKind) -> Inherit {
        if kind == ChildKind::Fork { Inherit::Copied } else { Inherit::Fresh }
    }

    fn save(&self) -> Value {
        let moved = serde_json::to_value(&*lock(&self.0)).unwrap_or_default();
        json!({ "moved": moved, "version": FORMAT_VERSION })
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(Deserialize::deserialize(&saved["moved"])?)))
    }

    /// Otherwise a `cd` from before a worktree was entered would count again once it is left.
    fn moved_to(&self, cwd: &Path, _: &Inbox) {
        lock(&self.0).take_if(|moved| moved.from != cwd);
    }

    fn rewind(&self, earlier: Option<Self>) {
        *lock(&self.0) = lock(&earlier.unwrap_or_default().0).take();
    }
}

/// The directory in which a command was meant to run cannot be used.
#[derive(Debug)]
pub(crate) struct Lost {
    directory: PathBuf,
    why: &'static str,
}

impl ShellDirectory {
    /// Whether the shell may be elsewhere than in the session's directory. This one does not block.
    pub(crate) fn has_moved(cx: &Context) -> bool {
        lock(&cx.extension::<Self>().0).as_ref().is_some_and(|moved| moved.to != moved.from)
    }

    /// Where a `cd` has taken the shells of a session that is in `cwd`. This one does not block.
    fn moved(session: &SessionState, cwd: &Path) -> Option<PathBuf> {
        let moved = lock(&session.extensions.get::<Self>()?.0).clone()?;
        (moved.from == cwd).then_some(moved.to)
    }

    fn show_to_hooks(cx: &Context) {
        cx.session().extensions.insert(ShellLocator(Self::moved));
    }

    /// Where the next command starts.
    pub(crate) fn current(cx: &Context) -> Result<PathBuf, Lost> {
        Self::show_to_hooks(cx);
        let directory = Self::moved(cx.session(), cx.cwd()).unwrap_or_else(|| cx.cwd().to_owned());
        let why = if !directory.is_dir() {
            "no longer exists"
        } else if directory == cx.cwd() {
            return Ok(directory);
        } else if !directory.canonicalize().is_ok_and(|real| real == directory) {
            "has been replaced by a link"
        } else if !cx.directories().contains(&directory) {
            "is no longer in a working directory"
        } else {
            return Ok(directory);
        };
        Err(Lost { directory, why })
    }

    /// Goes back to the session's directory, and tells the model why its command did not run.
    pub(crate) fn reset(lost: &Lost, cx: &Context) -> ToolError {
        *lock(&cx.extension::<Self>().0) = None;
        let directory = lost.directory.display();
        let why = lost.why;
        let home = cx.cwd().display();
        ToolError::failed(if lost.directory == cx.cwd() {
            format!("The command was not run: the working directory {home} {why}. Tell the user.")
        } else {
            format!(
                "The command was not run: the shell's directory {directory} {why}. The shell has \
                 been reset to {home}; send the command again if it makes sense there."
            )
        })
    }

    /// Moves to where a shell that began in `start` says that it ended. Returns a note for the
    /// model if that is not where the next command will start.
    pub(crate) fn follow(report: &Report, start: &Path, cx: &Context) -> Option<String> {
        let Some(end) = report.read() else {
            return Some(format!("The next command starts in {}.", start.display()));
        };
        Self::show_to_hooks(cx);
        let inside = cx.directories().contains(&end);
        let note = (!inside).then(|| {
            let end = end.display();
            let home = cx.cwd().display();
            format!("{end} is outside the working directories, so the shell was reset to {home}.")
        });
        *lock(&cx.extension::<Self>().0) = inside.then(|| Moved { from: cx.cwd().into(), to: end });
        note
    }
}

/// The file in which a shell leaves its last directory. A confined command can write there, so its
/// content is only ever a claim.
#[derive(Debug)]
pub(crate) struct Report(PathBuf);

impl Report {
    pub(crate) fn create(state: &StateDir, confined: bool) -> std::io::Result<Self> {
        // An unconfined shell must not write where a confined job could put a link.
        let folder = if confined { StateDir::COMMANDS_TMPDIR } else { "shell" };
        Ok(Self(state.create_file(folder, "shell-directory")?.0))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    fn read(&self) -> Option<PathBuf> {
        let mut text = String::new();
        let file = toolyard_disk::open_regular(&self.0).ok()?;
        file.take(LONGEST_REPORT).read_to_string(&mut text).ok()?;
        let directory = Path::new(text.strip_suffix('\n')?);
        // One that has gone already is kept, so that the next call says so.
        directory.is_absolute().then(|| directory.canonicalize().unwrap_or(directory.to_owned()))
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        // It is in the session's own folder, so nothing is lost if it stays.
        let _ = std::fs::remove_file(&self.0);
    }
}
