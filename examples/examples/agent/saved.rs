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
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let matching = entries.filter_map(|entry| {
        let (name, found) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        let is_wanted = name.strip_suffix(".jsonl")? == wanted || wanted == "latest";
        (is_wanted && found.len() > 0).then_some((found.modified().ok()?, entry.path()))
    });
    let missing = || format!("--resume {wanted}: {} has no such conversation", folder.display());
    Ok(matching.max().ok_or_else(missing)?.1)
}
