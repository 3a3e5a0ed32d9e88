//! What a conversation's confined commands share.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{ChildKind, Context, Extension, Inherit, PrivateFiles, ToolError};
use toolyard_sandbox::SharedSpace;

use super::enclosure::{self, Enclosure};
use crate::git;
use crate::run::{Environment, not_started};

/// Folders in the session's state.
const CACHES: &str = "caches";
const MOUNT_POINTS: &str = "mounts";

/// One for each back end in use, since each tool is given its sandbox separately.
#[derive(Debug, Default)]
struct Spaces(Mutex<Vec<Arc<SharedSpace>>>);

impl Extension for Spaces {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// The conversation's space, which its first confined command makes. Blocks.
pub(super) fn shared_space(
    enclosure: &Enclosure,
    environment: &Environment,
    cx: &Context,
) -> Result<Arc<SharedSpace>, ToolError> {
    let spaces = cx.extension::<Spaces>();
    let mut spaces = lock(&spaces.0);
    if let Some(space) = spaces.iter().find(|space| space.backend() == enclosure.sandbox.backend())
    {
        return Ok(Arc::clone(space));
    }
    for directory in cx.directories().iter() {
        toolyard_sandbox::remove_leftovers(directory);
    }

    let state = &cx.session().state_dir;
    let tmp = state.create_folder(&PrivateFiles::tmp_folder(cx.session())).map_err(not_started)?;
    let mount_points = state.create_folder(MOUNT_POINTS).map_err(not_started)?;
    #[cfg(unix)]
    state.remove_abandoned();
    let variables = environment.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let open = |caches: &Path| {
        SharedSpace::new(&enclosure.sandbox, &tmp, &mount_points, caches, &variables)
    };
    // Sessions that are confined to roots may belong to different people, who must share nothing.
    let cache_root = enclosure.configured.cache_root.as_ref().filter(|_| !enclosure.is_rooted);
    let lasting = cache_root.and_then(|root| {
        let space = open(&root.join(folder_name(&git::project_of(cx.cwd())))).ok()?;
        let root = root.clone();
        // Removing a large cache takes seconds, which the command need not wait for.
        let _ = std::thread::Builder::new().spawn(move || SharedSpace::remove_old_caches(&root));
        Some(space)
    });
    let space = match lasting {
        Some(space) => space,
        None => open(&state.path().join(CACHES)).map_err(enclosure::not_started)?,
    };
    cx.extension::<PrivateFiles>().add_layers(space.layered_caches());
    let space = Arc::new(space);
    spaces.push(Arc::clone(&space));
    Ok(space)
}

/// The project's name, for a person who looks, and a hash of its path.
fn folder_name(project: &Path) -> PathBuf {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    let hash = blake3::hash(project.as_os_str().as_encoded_bytes()).to_hex();
    format!("{name}-{hash:.16}").into()
}
