//! Where the list is stored.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toolyard_core::{BoxError, ChildKind, Context, Extension, Inherit, SessionState, ToolError};

use super::list::{List, Task};

const FORMAT_VERSION: u64 = 1;

/// The session extension that says where the task list is. Sub-agents and teammates share it, and
/// so does any process that names the same file: each change is made under the file's lock.
///
/// The default is `tasks/list.json` in the session's state folder. A snapshot does not hold this
/// extension, so give it to a restored session again.
#[derive(Debug, Clone, Default)]
pub struct TaskBoard {
    file: Option<PathBuf>,
}

impl Extension for TaskBoard {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl TaskBoard {
    /// A list in this file, which is created when the first task is.
    pub fn at(file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()) }
    }

    /// The tasks, oldest first. Blocks on the file system.
    pub fn tasks(&self, session: &SessionState) -> Result<Vec<Task>, BoxError> {
        Ok(self.read(session).map_err(ToolError::into_failure)?.tasks)
    }

    fn file(&self, session: &SessionState) -> Result<PathBuf, ToolError> {
        match &self.file {
            Some(file) => Ok(file.clone()),
            None => match session.state_dir.create_folder("tasks") {
                Ok(folder) => Ok(folder.join("list.json")),
                Err(error) => Err(ToolError::failed(format!(
                    "The task list cannot be kept in {}: {error}. Tell the user.",
                    session.state_dir.path().display()
                ))),
            },
        }
    }

    pub(super) fn read(&self, session: &SessionState) -> Result<List, ToolError> {
        let file = self.file(session)?;
        let mut bytes = Vec::new();
        if file.try_exists()? {
            let opened = toolyard_disk::open_regular(&file.canonicalize()?)?;
            opened.take(toolyard_disk::MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        }
        parse(&file, &bytes)
    }

    /// Stores all of `change`, or nothing if it fails.
    pub(super) fn change<T>(
        &self,
        cx: &Context,
        change: impl Fn(&mut List) -> Result<T, ToolError>,
    ) -> Result<T, ToolError> {
        let file = self.file(cx.session())?;
        let mut outcome = None;
        toolyard_disk::update_private(&file, |old| {
            // The wait for the lock may have outlasted the call, whose result then says "stopped".
            cx.cancellation().check()?;
            let mut list = parse(&file, old.unwrap_or_default())?;
            outcome = Some(change(&mut list)?);
            Ok::<_, ToolError>(serde_json::to_vec_pretty(&list)?)
        })?;
        outcome.ok_or_else(|| ToolError::failed("The task list was not changed. Try again."))
    }
}

fn parse(file: &Path, bytes: &[u8]) -> Result<List, ToolError> {
    let unusable = |cause: &dyn std::fmt::Display| {
        ToolError::failed(format!(
            "The task list {} cannot be used, and was left as it is: {cause}. Tell the user.",
            file.display()
        ))
    };
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        let mut empty = List::default();
        empty.version = FORMAT_VERSION;
        return Ok(empty);
    }
    let json: Value = serde_json::from_slice(bytes).map_err(|error| unusable(&error))?;
    toolyard_core::check_format_version(&json, FORMAT_VERSION).map_err(|why| unusable(&why))?;
    serde_json::from_value(json).map_err(|error| unusable(&error))
}
