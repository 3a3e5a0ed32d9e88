//! A session's folder in the workspace, for its large results, job output and checkpoints.
//!
//! It outlives a lost link, so that the next worker can still undo. The functions here block.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::time::Instant;
use toolyard_core::StateDir;
use toolyard_core::support::{create_private_folder, open_private_file, random_id};

use crate::protocol::Open;

const PREFIX: &str = "toolyard-workspace-";
/// Each worker that uses the folder holds a shared lock on this file. It is not empty if the host
/// may restore the session later, and its time says when it was last in use.
const IN_USE: &str = ".in-use";
/// The checkpoints as they were when a worker lost its host, which may have missed the last.
const LEFT_BEHIND: &str = "last-checkpoints.json";

/// Names the worker that opened the folder last.
const NEWEST: &str = ".newest";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEPT_AFTER_A_LOST_LINK: Duration = DAY.saturating_mul(7);
const KEPT_FOR_A_SNAPSHOT: Duration = DAY.saturating_mul(30);
/// The earlier worker takes 15 seconds to miss its host, and 10 to end its jobs.
const WAIT_FOR_EARLIER_WORKER: Duration = Duration::from_secs(30);

pub(super) struct StateFolder {
    path: PathBuf,
    /// Where [`IN_USE`] and [`LEFT_BEHIND`] are. In a folder that the host has named, which several
    /// conversations may share, this is a subfolder, and the rest is never removed.
    own: PathBuf,
    in_use: File,
    /// This worker's name for [`NEWEST`].
    name: String,
}

impl StateFolder {
    /// Unless the host has `named` a folder, one is made in `root`.
    pub(super) fn open(root: &Path, named: Option<&Path>, open: &Open) -> Result<Self, String> {
        let parent = named.unwrap_or(root);
        let own = parent.join(format!("{PREFIX}{}", open.folder));
        match claim(&own, open) {
            Ok(in_use) => {
                Ok(Self { path: named.unwrap_or(&own).to_owned(), own, in_use, name: random_id() })
            }
            Err(error) => {
                Err(format!("cannot make a state folder in {}: {error}", parent.display()))
            }
        }
    }

    /// Marks the folder as in use. After a lost link the earlier worker may not have noticed yet, and
    /// still be running a command, so this first waits for it. It does not block.
    pub(super) async fn lock(&self, is_reconnect: bool) {
        let started = Instant::now();
        while is_reconnect
            && matches!(self.in_use.try_lock(), Err(fs::TryLockError::WouldBlock))
            && started.elapsed() < WAIT_FOR_EARLIER_WORKER
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // Where there are no locks, only its age keeps the folder from being swept.
        let _ = self.in_use.unlock();
        let _ = self.in_use.try_lock_shared();
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Returns what the last worker gave to [`leave`](Self::leave). One that has not left by now
    /// leaves nothing, since its checkpoints would later take the place of newer ones.
    pub(super) fn take_over(&self) -> Option<Value> {
        let _ = fs::write(self.own.join(NEWEST), &self.name);
        let file = self.own.join(LEFT_BEHIND);
        let left = serde_json::from_slice(&fs::read(&file).ok()?).ok();
        // Read a second time, it would be older than what the host has.
        fs::remove_file(file).ok().and(left)
    }

    /// For a worker that has lost its host.
    pub(super) fn leave(self, checkpoints: Option<Value>) -> io::Result<()> {
        let newest = fs::read_to_string(self.own.join(NEWEST));
        if let Some(checkpoints) = checkpoints
            && newest.is_ok_and(|newest| newest == self.name)
        {
            fs::write(self.own.join(LEFT_BEHIND), checkpoints.to_string())?;
        }
        self.in_use.set_modified(SystemTime::now())
    }

    /// For a session that has ended.
    pub(super) fn close(self, keeps_state: bool) -> io::Result<()> {
        if keeps_state && self.own == self.path {
            return self.leave(None);
        }
        drop(self.in_use);
        StateDir::remove_folder(&self.own)
    }
}

/// The temporary directory. A container may lack it, or have it read-only.
pub(super) fn default_root() -> PathBuf {
    #[cfg(unix)]
    {
        use rustix::fs::Access;

        let mut places = vec![std::env::temp_dir()];
        places.extend(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
        places.extend(std::env::home_dir().map(|home| home.join(".cache")));
        places.push("/".into());
        for place in places {
            if rustix::fs::access(&place, Access::WRITE_OK | Access::EXEC_OK).is_ok() {
                return place;
            }
        }
    }
    std::env::temp_dir()
}

/// Makes a conversation's own folder if it is missing, and opens its [`IN_USE`] file.
fn claim(own: &Path, open: &Open) -> io::Result<File> {
    if !open.folder.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(io::Error::other("its name is not a plain one"));
    }
    create_private_folder(own)?;
    if !StateDir::is_this_users(own) {
        return Err(io::Error::other(format!("{} is not this user's own", own.display())));
    }
    let mut in_use = open_private_file(&own.join(IN_USE))?;
    if open.keeps_state {
        in_use.write_all(b"kept")?;
    }
    in_use.set_modified(SystemTime::now())?;
    Ok(in_use)
}

/// Removes this user's folders that no host has come back for, on a thread of its own.
pub(super) fn start_sweep(root: PathBuf) {
    let thread = std::thread::Builder::new().name("toolyard-sweep".into());
    // Without a thread, the folders wait for the next worker.
    let _ = thread.spawn(move || sweep(&root));
}

fn sweep(root: &Path) {
    for entry in root.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && StateDir::is_this_users(&path)
            && let Ok(mut in_use) = File::open(path.join(IN_USE))
            && has_expired(&mut in_use).unwrap_or(false)
            && in_use.try_lock().is_ok()
            && let Err(error) = StateDir::remove_folder(&path)
        {
            tracing::warn!(path = %path.display(), %error, "an old state folder was not removed");
        }
    }
}

fn has_expired(in_use: &mut File) -> io::Result<bool> {
    let is_kept = in_use.read(&mut [0])? > 0;
    let age = in_use.metadata()?.modified()?.elapsed().unwrap_or_default();
    Ok(age > if is_kept { KEPT_FOR_A_SNAPSHOT } else { KEPT_AFTER_A_LOST_LINK })
}
