//! Where the host's own commands run while the session is elsewhere.
//!
//! The session's directories are the worker's word. On this machine the same path may be another
//! project, or any folder whose `./guard.sh` the worker would like to have run.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use toolyard_core::far::{Elsewhere, Service};
use toolyard_core::{ChildKind, Extension, Inherit};

use crate::HookSession;

const FOLDER: &str = "hooks-directory";

/// A folder's device and inode.
type Identity = Option<(u64, u64)>;

/// Asks which folder the project is.
#[derive(Debug, Serialize, Deserialize)]
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct IdentifyProject;

impl Service for IdentifyProject {
    const NAME: &'static str = "identify_project";
    type Answer = Identity;
}

impl IdentifyProject {
    /// In the worker.
    pub async fn answer(self, session: &HookSession) -> Identity {
        let project = session.project_dir.clone();
        spawn_blocking(move || identify(&project)).await.ok()?
    }
}

/// What the worker has answered.
#[derive(Default)]
struct Project(OnceLock<Identity>);

impl Extension for Project {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// The session with a folder of this machine in place of its directories.
pub(crate) async fn session_in_it(
    session: &HookSession,
    workspace: &Elsewhere,
) -> io::Result<HookSession> {
    let folder = match shared_folder(session, workspace).await {
        Some(folder) => folder,
        None => {
            let state_dir = session.state.state_dir.clone();
            spawn_blocking(move || state_dir.create_folder(FOLDER)).await??
        }
    };
    Ok(HookSession { cwd: folder.clone(), project_dir: folder, ..session.clone() })
}

/// This program's own working directory, if the session works in that very folder. The worker's
/// answer is only compared, so a lie cannot choose any other.
async fn shared_folder(session: &HookSession, workspace: &Elsewhere) -> Option<PathBuf> {
    let find = || std::env::current_dir().ok().map(|own| (identify(&own), own));
    let (identity, own) = spawn_blocking(find).await.ok()??;
    if identity.is_none() || own != session.cwd || own != session.project_dir {
        return None;
    }
    let project = session.state.extensions.get_or_default::<Project>();
    if project.0.get().is_none() {
        let answer = workspace.ask(&IdentifyProject).await.ok()?;
        project.0.get_or_init(|| answer);
    }
    (project.0.get() == Some(&identity)).then_some(own)
}

#[cfg(unix)]
fn identify(folder: &Path) -> Identity {
    use std::os::unix::fs::MetadataExt;
    folder.metadata().ok().map(|found| (found.dev(), found.ino()))
}

#[cfg(not(unix))]
fn identify(_: &Path) -> Identity {
    None
}
