//! Opening a conversation in a worker: its state folder, its runtime and its mirror.

use std::path::{Path, PathBuf};

use toolyard_core::support::spawn_blocking;
use toolyard_core::{BoxError, Extension};
use toolyard_dispatch::disk::Checkpoints;
use toolyard_dispatch::workspace::Place;
use toolyard_dispatch::{Mirror, Runtime};

use super::state_folder::StateFolder;
use super::{Runtimes, Setup, Worker, news};
use crate::protocol::{Open, Saved};

/// What a conversation has until it ends.
pub(super) struct Opened {
    pub(super) mirror: Mirror,
    pub(super) place: Place,
    pub(super) folder: StateFolder,
    /// Set if it was built for this conversation.
    pub(super) own_runtime: Option<Runtime>,
    /// The state that the host has.
    pub(super) saved: Saved,
}

pub(super) async fn open(worker: Worker, open: Box<Open>) -> Result<Opened, BoxError> {
    let Worker { runtimes, state_root } = worker;
    let finding = spawn_blocking(move || {
        let named = open.opening.state_dir.as_deref().map(locate);
        StateFolder::open(&state_root, named.as_deref(), &open).map(|folder| (folder, open))
    });
    let (folder, open) = finding.await??;
    folder.lock(open.is_reconnect).await;

    let opening = spawn_blocking(move || match open_mirror(&runtimes, &open, &folder) {
        Ok((mirror, place, own_runtime)) => {
            restore(&mirror, &open, &folder);
            Ok(Opened { mirror, place, folder, own_runtime, saved: open.saved })
        }
        Err(error) => {
            if open.is_new() {
                let _ = folder.close(false);
            }
            Err(error)
        }
    });
    opening.await?
}

/// Blocks on the file system, as all below do.
fn locate(folder: &Path) -> PathBuf {
    Mirror::locate(folder, std::env::home_dir().as_deref())
}

fn open_mirror(
    runtimes: &Runtimes,
    open: &Open,
    folder: &StateFolder,
) -> Result<(Mirror, Place, Option<Runtime>), BoxError> {
    let (runtime, own_runtime) = match runtimes {
        Runtimes::Shared(runtime) => (runtime.clone(), None),
        Runtimes::PerSession(make) => {
            let runtime = make(&Setup {
                cwd: &locate(&open.opening.cwd),
                from_host: &open.setup,
                undoes_commands: open.opening.undoes_commands,
                is_reconnect: open.is_reconnect,
            })?;
            (runtime.clone(), Some(runtime))
        }
    };
    let (mirror, place) = Mirror::open(&runtime, &open.opening, folder.path())?;
    Ok((mirror, place, own_runtime))
}

fn restore(mirror: &Mirror, open: &Open, folder: &StateFolder) {
    let mut saved = open.saved.clone();
    if let Some(checkpoints) = folder.take_over().filter(|_| open.is_reconnect)
        && let Some(key) = Checkpoints::SAVED_AS
        && (saved.extensions.is_object() || saved.extensions.is_null())
    {
        saved.extensions[key] = checkpoints;
    }
    let state = mirror.state();
    news::restore(state, &saved);
    open.exports.apply(state);
    // A worker that was killed may have left a change half made.
    for report in Checkpoints::recover(state) {
        state.inbox.push(report);
    }
}
