//! The instructions of a remote session: the project's are read in the workspace, and the user's
//! on the host. What the worker sends is only text. No path in it is opened here.

mod memory;
mod service;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolyard_core::far::Elsewhere;
use toolyard_core::support::{clip_to_line, lock};
use toolyard_core::{Cancellation, Secrets};
use toolyard_dispatch::Session;

use self::memory::{Memory, Remembered};
pub use self::service::serve_workspace;
use self::service::{Findings, ReadInstructions};
use super::Timing;
use super::entry::{Entry, Why};
use super::files::{Files, Place, TOKENS_PER_IMPORT};
use super::news::{name_of, situation};
use super::on_disk::{OnDisk, Whose};
use super::project::Project;
use super::reader::MAX_NAME_CHARS;
use super::told::Told;

const PATIENCE: Duration = Duration::from_secs(60);
/// After so many, only the start of a run asks again.
const MAX_FAILURES_IN_A_ROW: u32 = 3;
/// A section's files that are no imports: those of this many folders.
const MAX_OWN_FILES: usize = 60;
const MAX_PATH_BYTES: usize = 1_024;
const MAX_PATH_PARTS: usize = 48;
const MAX_PLATFORM_CHARS: usize = 30;
const ON_THE_HOST: &str = " (on the user's machine, where your tools cannot read it)";

/// What a workspace has sent for one occasion.
pub(super) struct Sent {
    place: Place,
    /// The project's part of the main instructions.
    main: Option<Vec<Entry>>,
    folders: BTreeMap<PathBuf, Vec<Entry>>,
    /// For the person, if it has sent nothing.
    pub(super) warning: Option<String>,
}

/// One occasion on which a workspace may have to be asked.
pub(super) struct Inquiry<'a> {
    pub(super) session: &'a Session,
    pub(super) workspace: &'a Elsewhere,
    pub(super) is_user_only: bool,
    pub(super) room: usize,
    pub(super) told: &'a Told,
    pub(super) stop: &'a Cancellation,
}

impl Inquiry<'_> {
    /// The main instructions, and these folders'.
    pub(super) async fn main_and(&self, folders: &Told) -> Sent {
        self.ask(Some(folders), Vec::new()).await
    }

    /// What `News::since` needs. The paths of earlier turns that got no answer join `touched`.
    pub(super) async fn since(&self, touched: &mut Vec<PathBuf>, timing: Timing) -> Sent {
        let remembered = self.session.state().extensions.get_or_default::<Remembered>();
        let (wants_main, doubtful) = {
            let mut memory = lock(&remembered.0);
            touched.append(&mut memory.unanswered);
            touched.retain(|path| !self.is_user_only && is_of_ordinary_size(path));
            touched.sort();
            touched.dedup();

            let place = self.last_place(&memory);
            let has_given_up = memory.failures_in_a_row >= MAX_FAILURES_IN_A_ROW;
            let wants_main = timing == Timing::RunStart
                || memory.place.is_none()
                || !self.told.knows_situation(&situation(self.session, &place));
            let is_told =
                |folder: &Path| self.told.section(Some(&name_of(self.session, folder))).is_some();
            let mut doubtful = touched.clone();
            doubtful.retain(|path| wants_main || memory.may_have_news(path, &place, is_told));
            if timing != Timing::RunStart && (has_given_up || !wants_main && doubtful.is_empty()) {
                return Sent { place, main: None, folders: BTreeMap::new(), warning: None };
            }
            (wants_main, doubtful)
        };
        self.ask(wants_main.then_some(self.told), doubtful).await
    }

    /// With `main_and`, it asks for the main instructions and for those folders' too.
    async fn ask(&self, main_and: Option<&Told>, touched: Vec<PathBuf>) -> Sent {
        let question = ReadInstructions {
            is_user_only: self.is_user_only,
            room: self.room,
            wants_main: main_and.is_some(),
            folders: main_and.into_iter().flat_map(Told::folders).map(PathBuf::from).collect(),
            touched,
        };
        let answer = self.stop.run(self.workspace.ask_within(PATIENCE, &question)).await;
        let remembered = self.session.state().extensions.get_or_default::<Remembered>();
        let mut memory = lock(&remembered.0);
        let mut warning = None;
        match answer {
            Some(Ok(findings)) => return self.take_in(findings, question.wants_main, &mut memory),
            Some(Err(error)) => {
                memory.failures_in_a_row += 1;
                let mut text = format!("The project's instructions were not read. {error}");
                self.session.state().secrets.mask(&mut text);
                warning = (memory.failures_in_a_row == 1).then(|| clip_to_line(&text, 1_000));
            }
            None => {}
        }
        memory.unanswered = question.touched;

        // What the model has been given stays in force.
        let mut main = None;
        if question.wants_main && self.told.section(None).is_none() {
            let name = "the project's instructions".to_owned();
            let missing =
                (!self.is_user_only).then_some(Entry::LeftOut { name, why: Why::NotSent });
            main = Some(Vec::from_iter(missing));
        }
        Sent { place: self.last_place(&memory), main, folders: BTreeMap::new(), warning }
    }

    fn take_in(&self, findings: Findings, has_main: bool, memory: &mut Memory) -> Sent {
        let cwd = self.session.directories().cwd.clone();
        let root = if cwd.starts_with(&findings.root) { findings.root } else { cwd.clone() };
        let platform = Some(clip_to_line(&findings.platform, MAX_PLATFORM_CHARS));
        let place = Place { root, cwd, platform };
        memory.place = Some(place.clone());
        memory.failures_in_a_row = 0;
        if has_main {
            memory.forget_folders();
        }

        let mut folders = BTreeMap::new();
        for folder in findings.folders {
            memory.note(&folder);
            if let Some(entries) = folder.entries {
                folders.insert(folder.path, self.bounded(entries));
            }
        }
        Sent { place, main: has_main.then(|| self.bounded(findings.main)), folders, warning: None }
    }

    /// The texts are cut to size when they are rendered, but every name is shown.
    fn bounded(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        let most =
            if self.is_user_only { 0 } else { self.room / TOKENS_PER_IMPORT + MAX_OWN_FILES };
        entries.truncate(most);
        for entry in &mut entries {
            mask(entry, &self.session.state().secrets);
        }
        entries
    }

    /// If the session has moved since the workspace last answered, its root is not known.
    fn last_place(&self, memory: &Memory) -> Place {
        let cwd = self.session.directories().cwd.clone();
        match &memory.place {
            Some(place) if place.cwd == cwd => place.clone(),
            other => {
                let platform = other.as_ref().and_then(|place| place.platform.clone());
                Place { root: cwd.clone(), cwd, platform }
            }
        }
    }
}

fn mask(entry: &mut Entry, secrets: &Secrets) {
    if let Entry::File { text, .. } = entry {
        secrets.mask(text);
    }
    let name = entry.name_mut();
    secrets.mask(name);
    // It may be shown in a terminal.
    *name = clip_to_line(name, MAX_NAME_CHARS).replace(char::is_control, " ");
}

/// Each of a path's folders is looked at, so a huge one from the worker would take much memory.
fn is_of_ordinary_size(path: &Path) -> bool {
    path.as_os_str().len() <= MAX_PATH_BYTES && path.components().count() <= MAX_PATH_PARTS
}

/// What the workspace has sent, after the user's own files.
pub(super) struct OnBothSides<'a> {
    pub(super) session: &'a Session,
    pub(super) sent: Sent,
    pub(super) room: usize,
}

impl Files for OnBothSides<'_> {
    fn place(&self) -> Place {
        self.sent.place.clone()
    }

    fn main(&self) -> Option<Vec<Entry>> {
        let projects = self.sent.main.as_ref()?;
        let mut entries = users_entries(self.session, self.room);
        for entry in projects {
            let text = entry.text();
            if text.is_empty() || !entries.iter().any(|earlier| earlier.text() == text) {
                entries.push(entry.clone());
            }
        }
        Some(entries)
    }

    fn folder(&self, folder: &Path) -> Option<Vec<Entry>> {
        self.sent.folders.get(folder).cloned()
    }
}

/// The user's own files on the host. It blocks.
fn users_entries(session: &Session, room: usize) -> Vec<Entry> {
    let whose = Whose { users: true, projects: false };
    let files = OnDisk::new(Project::of_user(session), session, whose, room);
    let mut entries = files.main().unwrap_or_default();
    for entry in &mut entries {
        entry.name_mut().push_str(ON_THE_HOST);
    }
    entries
}
