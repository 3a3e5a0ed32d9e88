//! The paths that a session's calls have touched.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{Access, BoxError, Extension, Extent, SessionState, check_format_version};

/// Bounds the record if nobody takes from it.
const MAX_PATHS: usize = 1_000;
/// No file system takes a longer one, but a remote worker may declare it.
const MAX_PATH_BYTES: usize = 32 << 10;

/// The real paths that permitted calls have declared, since they were last taken. They are recorded
/// only in a session that has this extension, and saved because a suspended turn may be resumed in
/// another process.
#[doc(hidden)] // For `toolyard-agent`, which looks for instructions in their folders.
#[derive(Debug, Default)]
pub struct TouchedPaths(Mutex<BTreeSet<PathBuf>>);

impl TouchedPaths {
    /// Empties the record, and returns what it held.
    pub fn take(&self) -> Vec<PathBuf> {
        std::mem::take(&mut *lock(&self.0)).into_iter().collect()
    }

    pub(crate) fn record(session: &SessionState, accesses: &[Access]) {
        if !accesses.is_empty()
            && let Some(touched) = session.extensions.get::<Self>()
        {
            add(&mut lock(&touched.0), accesses);
        }
    }
}

fn add(paths: &mut BTreeSet<PathBuf>, accesses: &[Access]) {
    for access in accesses {
        if let Access::Run(run) = access {
            add(paths, &run.operands);
        } else if let Some(path) = access.path()
            && path.extent() != Extent::Unknown
            && paths.len() < MAX_PATHS
            && path.resolved().as_os_str().len() <= MAX_PATH_BYTES
        {
            paths.insert(path.resolved().to_owned());
        }
    }
}

impl Extension for TouchedPaths {
    const SAVED_AS: Option<&'static str> = Some("toolyard.touched_paths");

    fn save(&self) -> Value {
        let paths = lock(&self.0);
        // JSON cannot hold a path that is not Unicode.
        let storable: Vec<_> = paths.iter().filter_map(|path| path.to_str()).collect();
        json!({"version": 1, "paths": storable})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        check_format_version(saved, 1)?;
        Ok(Self(Mutex::new(serde_json::from_value(saved["paths"].clone())?)))
    }

    fn rewind(&self, earlier: Option<Self>) {
        *lock(&self.0) = earlier.unwrap_or_default().take().into_iter().collect();
    }
}
