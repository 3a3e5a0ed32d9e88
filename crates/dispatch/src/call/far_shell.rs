//! Where the shell of a remote workspace is, for the `cwd` that hooks are told. It comes with the
//! worker's answers about each call.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use toolyard_core::host::ShellLocator;
use toolyard_core::support::lock;
use toolyard_core::{Extension, SessionState};

use crate::state::session::SessionInner;

/// The session's directory, and where a `cd` has led from there.
#[derive(Default)]
struct LastHeard(Mutex<Option<(PathBuf, PathBuf)>>);

impl Extension for LastHeard {}

/// In the worker. `None` unless a `cd` has left the session's directory.
pub(crate) fn find(session: &SessionInner) -> Option<PathBuf> {
    let locator = session.state.extensions.get::<ShellLocator>()?;
    (locator.0)(&session.state, &session.directories().cwd)
}

/// On the host.
pub(crate) fn note(session: &SessionInner, found: Option<&Path>) {
    let extensions = &session.state.extensions;
    let moved = found.map(|found| (session.directories().cwd.clone(), found.to_owned()));
    *lock(&extensions.get_or_default::<LastHeard>().0) = moved;
    extensions.insert(ShellLocator(last_heard));
}

fn last_heard(session: &SessionState, cwd: &Path) -> Option<PathBuf> {
    let (from, to) = lock(&session.extensions.get::<LastHeard>()?.0).clone()?;
    (from == cwd).then_some(to)
}
