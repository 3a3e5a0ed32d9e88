//! Fetching a far project's settings files. No path here is opened on this machine.

use std::path::Path;

use toolyard_core::far::Elsewhere;
use toolyard_dispatch::workspace::{ProjectFile, ProjectFiles};
use toolyard_permissions::Source;

use super::services::printable;
use crate::settings::document::Document;
use crate::settings::places::{FOLDERS, LOCAL_FILE, SHARED_FILE};
use crate::settings::{SettingsFile, SettingsProblem, Trust};

/// For all of them together. Parsed, a file takes many times its size.
const MAX_MIB: u64 = 2;
const MAX_FILES: usize = 256;
/// Each entry may become a rule or a warning, with a copy of its file's path.
const MAX_ENTRIES: usize = 20_000;
const MAX_PATH_BYTES: usize = 1_024;

fn names(file: &str) -> Vec<String> {
    FOLDERS.iter().map(|folder| format!("{folder}/{file}")).collect()
}

/// The files as the worker sends them.
pub(super) async fn fetch(
    workspace: &Elsewhere,
    project: &Path,
    trust: Trust,
) -> Result<Vec<ProjectFile>, SettingsProblem> {
    if trust == Trust::Ignored {
        return Ok(Vec::new());
    }
    let question = ProjectFiles {
        names: [names(LOCAL_FILE), names(SHARED_FILE)].concat(),
        names_in_main_checkout: names(LOCAL_FILE),
        max_bytes: MAX_MIB << 20,
    };
    workspace.ask(&question).await.map_err(|error| {
        let cause = format!("its settings cannot be read: {}", printable(error.message()));
        SettingsProblem::new(project, None, cause)
    })
}

/// From the highest precedence to the lowest. The host says whose each is, and whether it is trusted.
pub(super) fn parse(
    files: &[ProjectFile],
    project: &Path,
    trust: Trust,
) -> Result<Vec<(SettingsFile, Document)>, SettingsProblem> {
    if files.len() > MAX_FILES {
        let cause = format!("it has over {MAX_FILES} settings files");
        return Err(SettingsProblem::new(project, None, cause));
    }
    let mut found = Vec::new();
    let mut size = 0;
    let mut entries = 0;
    for file in files {
        let path = file.folder.join(&file.name);
        let fault = |cause: String| SettingsProblem::new(&path, None, cause);
        if path.as_os_str().len().max(project.as_os_str().len()) > MAX_PATH_BYTES {
            return Err(fault(format!("its path is over {MAX_PATH_BYTES} bytes long")));
        }
        let bytes = file.bytes().map_err(|why| fault(format!("it cannot be read: {why}")))?;
        size += bytes.len();
        entries += bytes.iter().filter(|byte| **byte == b',').count();
        if size as u64 > MAX_MIB << 20 || entries > MAX_ENTRIES {
            return Err(fault(format!(
                "a workspace's settings may have {MAX_MIB} MiB and {MAX_ENTRIES} entries in all"
            )));
        }
        let document = Document::parse(&path, &bytes)?;
        let source = if file.name.ends_with(LOCAL_FILE) { Source::Local } else { Source::Project };
        // The host has vouched for the project alone, so the rest of its repository restricts.
        let trusted = trust == Trust::Trusted && file.folder == project;
        found.push((SettingsFile { path, source, trusted }, document));
    }
    Ok(found)
}
