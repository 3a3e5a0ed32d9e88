//! A workspace's project: how its settings files are fetched, and what they change for a session.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use toolyard_core::far::Service;
use toolyard_core::support::any_path;
use toolyard_core::{ChildKind, Extension, Inherit, Mode, SessionState};

use crate::error::SetupError;

/// What a project's settings change for one conversation, beside its rules and hooks.
#[derive(Debug, Default)]
pub struct ProjectTerms {
    /// In place of the runtime's [`trust_project`](crate::RuntimeBuilder::trust_project).
    pub is_trusted: bool,
    /// In place of the runtime's mode. The builder's and a snapshot's come first.
    pub mode: Option<Mode>,
    /// See [`disable_bypass`](crate::RuntimeBuilder::disable_bypass).
    pub bypass_disabled: bool,
    /// See [`disable_auto`](crate::RuntimeBuilder::disable_auto).
    pub auto_disabled: bool,
    /// More working directories, as real paths. No snapshot keeps them.
    pub directories: Vec<PathBuf>,
    /// For [`Session::warnings`](crate::Session::warnings).
    pub warnings: Vec<String>,
}

impl Extension for ProjectTerms {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl ProjectTerms {
    /// Fails if the session's project has disabled the mode.
    pub(crate) fn permit(session: &SessionState, mode: Mode) -> Result<Mode, SetupError> {
        let Some(terms) = session.extensions.get::<Self>() else { return Ok(mode) };
        match mode {
            Mode::BypassPermissions if terms.bypass_disabled => Err(SetupError::BypassDisabled),
            Mode::Auto if terms.auto_disabled => Err(SetupError::AutoDisabled),
            _ => Ok(mode),
        }
    }
}

/// Asks for the files of these names in the project, in the folders above it up to the root of its
/// repository, and in its main checkout. Every worker answers it, so that no deny rule is lost.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProjectFiles {
    /// Relative to each of those folders.
    pub names: Vec<String>,
    /// Those that are looked for in the main checkout.
    pub names_in_main_checkout: Vec<String>,
    /// Of a longer file, one byte more than this is sent.
    pub max_bytes: u64,
}

impl Service for ProjectFiles {
    const NAME: &'static str = "project_files";
    /// Those that exist, the project's own first.
    type Answer = Vec<ProjectFile>;
}

/// One file of a project.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProjectFile {
    /// The folder that it was looked for in.
    #[serde(with = "any_path")]
    pub folder: PathBuf,
    /// One of the names that were asked for.
    pub name: String,
    /// In base64, or why it cannot be read.
    content: Result<String, String>,
}

impl ProjectFile {
    /// Its content, or why it cannot be read.
    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        let content = self.content.as_ref().map_err(String::clone)?;
        BASE64_STANDARD.decode(content).map_err(|error| error.to_string())
    }
}

impl ProjectFiles {
    /// Blocks on the file system.
    pub(crate) fn read(&self, project: &Path, home: Option<&Path>) -> Vec<ProjectFile> {
        let mut places = vec![(project.to_owned(), &self.names)];
        for folder in toolyard_disk::folders_above(project, home) {
            places.push((folder, &self.names));
        }
        if let Some(main) = toolyard_disk::main_checkout(project, home) {
            places.push((main, &self.names_in_main_checkout));
        }
        let mut files = Vec::new();
        for (folder, names) in places {
            for name in names {
                let path = folder.join(name);
                if !is_absent(&path) {
                    let content = self.content_of(&path).map_err(|error| error.to_string());
                    files.push(ProjectFile { folder: folder.clone(), name: name.clone(), content });
                }
            }
        }
        files
    }

    fn content_of(&self, path: &Path) -> io::Result<String> {
        let file = toolyard_disk::open_regular(&path.canonicalize()?).map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        file.take(self.max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
        Ok(BASE64_STANDARD.encode(bytes))
    }
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}
