//! Where the host's own commands run while the session is elsewhere.
//!
//! The session's directories are the worker's word. On this machine the same path may be another
//! project, or any folder whose `./guard.sh` the worker would like to have run.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use toolyard_core::far::{Elsewhere, Service};
use toolyard_core::support::{any_path, random_id, spawn_blocking};
use toolyard_core::{ChildKind, Extension, Inherit};

use crate::HookSession;

const FOLDER: &str = "hooks-directory";

/// A folder's device and inode.
type Identity = Option<(u64, u64)>;

/// Asks which folder the project is.
#[derive(Debug, Serialize, Deserialize)]
pub struct IdentifyProject {
    /// A file in the host's private folder, which the worker makes if it can.
    #[serde(with = "any_path")]
    proof: PathBuf,
}

impl Service for IdentifyProject {
    const NAME: &'static str = "identify_project";
    type Answer = Identity;
}

impl IdentifyProject {
    /// In the worker.
    pub async fn answer(self, session: &HookSession) -> Identity {
        let project = session.project_dir.clone();
        let answering = move || File::create_new(&self.proof).ok().and(identify(&project));
        spawn_blocking(answering).await.ok()?
    }
}

/// Whether the project is this program's own directory, and no wall stands round the worker.
#[derive(Default)]
struct IsShared(OnceLock<bool>);

impl Extension for IsShared {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// The session with a folder of this machine in place of its directories.
pub(crate) async fn session_in_it(
    session: &HookSession,
    workspace: &Elsewhere,
) -> io::Result<HookSession> {
    let state_dir = session.state.state_dir.clone();
    let private = spawn_blocking(move || state_dir.create_folder(FOLDER)).await??;
    let folder = shared_folder(session, workspace, &private).await.unwrap_or(private);
    Ok(HookSession { cwd: folder.clone(), project_dir: folder, ..session.clone() })
}

/// This program's own working directory, if the session works in that very folder, and the worker
/// can write the `private` one just as well.
///
/// The same inode is not enough. A container with the project mounted has it too, and could plant
/// a script or a `.git/config` there for the host's hooks to run.
async fn shared_folder(
    session: &HookSession,
    workspace: &Elsewhere,
    private: &Path,
) -> Option<PathBuf> {
    let find = || std::env::current_dir().ok().map(|own| (identify(&own), own));
    let (identity, own) = spawn_blocking(find).await.ok()??;
    if identity.is_none() || own != session.cwd || own != session.project_dir {
        return None;
    }
    let is_shared = session.state.extensions.get_or_default::<IsShared>();
    if is_shared.0.get().is_none() {
        let question = IdentifyProject { proof: private.join(random_id()) };
        let answer = workspace.ask(&question).await.ok()?;
        let removed = spawn_blocking(move || std::fs::remove_file(question.proof)).await.ok()?;
        is_shared.0.get_or_init(|| removed.is_ok() && answer == identity);
    }
    (is_shared.0.get() == Some(&true)).then_some(own)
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
