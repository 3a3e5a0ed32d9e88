//! Where conversations are saved: under the home directory, which the model may not write to.

use std::path::{Component, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use toolyard::BoxError;

/// The file for a new conversation in `project`, or for the one that `resume` names.
pub(crate) fn file(home: &Path, project: &Path, resume: Option<&str>) -> Result<PathBuf, BoxError> {
    // A folder for each project, since a conversation's approvals hold only there.
    let mut folder = home.join(".toolyard/conversations");
    let project = project.canonicalize()?;
    folder.extend(project.components().filter(|part| matches!(part, Component::Normal(_))));
    let Some(wanted) = resume else {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        return Ok(folder.join(format!("{now}-{}.jsonl", std::process::id())));
    };
    match find(&folder, wanted) {
        Some(file) => Ok(file),
        None => {
            Err(format!("--resume {wanted}: {} has no such conversation", folder.display()).into())
        }
    }
}

/// The conversation with this id, or the newest one for `latest`. Empty files do not count.
fn find(folder: &Path, wanted: &str) -> Option<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().ok()? {
        let Ok(entry) = entry else { continue };
        let Ok(name) = entry.file_name().into_string() else { continue };
        let Some(id) = name.strip_suffix(".jsonl") else { continue };
        if (id == wanted || wanted == "latest")
            && let Ok(metadata) = entry.metadata()
            && metadata.len() > 0
            && let Ok(modified) = metadata.modified()
        {
            found.push((modified, entry.path()));
        }
    }
    let (_, newest) = found.into_iter().max()?;
    Some(newest)
}
