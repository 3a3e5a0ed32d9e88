//! The worker's side: it reads the project's files, and sends them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolyard_core::far::Service;
use toolyard_core::support::{any_path, fair_share};
use toolyard_core::{Context, ToolError};
use toolyard_dispatch::{RuntimeBuilder, Session};

use crate::instructions::entry::Entry;
use crate::instructions::files::Files;
use crate::instructions::on_disk::{OnDisk, Whose};
use crate::instructions::project::{Project, folders_down_to};

/// Several times what a prompt has room for.
const MAX_SECTION_BYTES: usize = 512 * 1024;
const MAX_ANSWER_BYTES: usize = 8 << 20;
/// A folder with more entries is not listed.
const MAX_LISTED: usize = 5_000;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ReadInstructions {
    pub(super) is_user_only: bool,
    /// The room for the main instructions, in tokens.
    pub(super) room: usize,
    pub(super) wants_main: bool,
    /// Relative to the project's root.
    #[serde(with = "any_path::list")]
    pub(super) folders: Vec<PathBuf>,
    /// Real paths. The folders that lead to each are wanted too.
    #[serde(with = "any_path::list")]
    pub(super) touched: Vec<PathBuf>,
}

impl Service for ReadInstructions {
    const NAME: &'static str = "instructions";
    type Answer = Findings;
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Findings {
    #[serde(with = "any_path")]
    pub(super) root: PathBuf,
    pub(super) platform: String,
    pub(super) main: Vec<Entry>,
    pub(super) folders: Vec<Folder>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Folder {
    /// Relative to the root.
    #[serde(with = "any_path")]
    pub(super) path: PathBuf,
    /// See [`Files::folder`].
    pub(super) entries: Option<Vec<Entry>>,
    /// The names of its subfolders that have instructions, unless it is too large to list. They
    /// spare the host a question for each other path in it.
    pub(super) with_files: Option<Vec<String>>,
}

/// Lets a worker with this runtime read a project's instructions for its host's agents.
#[doc(hidden)] // For the facade.
pub fn serve_workspace(builder: RuntimeBuilder) -> RuntimeBuilder {
    builder.service(|question: ReadInstructions, cx: Context| async move {
        let session = Session::of(&cx).ok_or_else(ToolError::cancelled)?;
        cx.blocking(move |_| Ok(question.answer(&session))).await
    })
}

impl ReadInstructions {
    fn answer(self, session: &Session) -> Findings {
        // The home folder here is not the user's.
        let whose = Whose { users: false, projects: !self.is_user_only };
        let files = OnDisk::new(Project::of(session), session, whose, self.room);
        let place = files.place();
        let mut wanted = BTreeSet::from_iter(self.folders);
        let mut main = Vec::new();
        if self.wants_main {
            main = shortened(files.main().unwrap_or_default());
            wanted.extend(folders_down_to(&place.root, &place.cwd));
        }
        for path in &self.touched {
            wanted.extend(folders_down_to(&place.root, path));
        }

        let mut folders = Vec::new();
        let mut bytes = 0;
        for path in wanted {
            let real = place.root.join(&path);
            if bytes > MAX_ANSWER_BYTES || real.is_file() {
                continue;
            }
            let entries = files.folder(&path).map(shortened);
            bytes += entries.iter().flatten().map(|entry| entry.text().len()).sum::<usize>();
            let with_files = subfolders_with_files(&files, &real, &path);
            folders.push(Folder { path, entries, with_files });
        }
        Findings { root: place.root, platform: place.platform.unwrap_or_default(), main, folders }
    }
}

fn subfolders_with_files(files: &OnDisk, real: &Path, folder: &Path) -> Option<Vec<String>> {
    let mut names = Vec::new();
    if !files.may_list(real) {
        return Some(names);
    }
    for (count, entry) in real.read_dir().into_iter().flatten().flatten().enumerate() {
        if count == MAX_LISTED {
            return None;
        }
        let name = entry.file_name();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && files.has_files(&folder.join(&name))
        {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Some(names)
}

/// Cuts off what the host would cut anyway.
fn shortened(mut entries: Vec<Entry>) -> Vec<Entry> {
    let sizes = entries.iter().map(|entry| entry.text().len()).collect();
    let share = fair_share(sizes, MAX_SECTION_BYTES);
    for entry in &mut entries {
        if let Entry::File { text, is_whole, .. } = entry
            && text.len() > share
        {
            text.truncate(text.floor_char_boundary(share));
            *is_whole = false;
        }
    }
    entries
}
