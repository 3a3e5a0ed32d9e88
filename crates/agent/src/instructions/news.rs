//! Compares the files with what the model has been told, and words the difference. Everything here
//! blocks.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolyard_core::support::estimate_tokens;
use toolyard_dispatch::Session;

use super::project::Project;
use super::reader::{Reader, Seen};
use super::section::Section;
use super::told::{SITUATION_START, Told};
use super::{ProjectInstructions, Timing};
use crate::prompt::where_it_works;

const GUIDANCE: &str = include_str!("guidance.md");
/// The main instructions may take an eighth of the window, and all other folders' as much again.
const PARTS_OF_WINDOW: u64 = 8;
const MAX_TOKENS: u64 = 16_000;
const TOKENS_IF_WINDOW_UNKNOWN: u64 = 8_000;
/// With more imports than one for this many tokens, there would be little room for their texts.
const TOKENS_PER_IMPORT: usize = 128;
const MAX_FOLDERS_AT_ONCE: usize = 10;
const MORE_FOLDERS: &str =
    "More folders have instructions. You will get each one's when you next touch a file in it.";

pub(super) struct News<'a> {
    session: &'a Session,
    project: Project,
    is_user_only: bool,
    /// The room for the main instructions, in tokens.
    room: usize,
    /// Read when it is first needed, which in most turns is never.
    main: OnceCell<(Section, Seen)>,
}

impl<'a> News<'a> {
    pub(super) fn new(
        session: &'a Session,
        wanted: &ProjectInstructions,
        window: Option<u64>,
    ) -> Self {
        let room = match window {
            Some(tokens) => (tokens / PARTS_OF_WINDOW).min(MAX_TOKENS),
            None => TOKENS_IF_WINDOW_UNKNOWN,
        };
        Self {
            session,
            project: Project::of(session),
            is_user_only: wanted.is_user_only,
            room: room as usize,
            main: OnceCell::new(),
        }
    }

    /// The end of a new system prompt.
    pub(super) fn for_system_prompt(&self) -> String {
        let mut parts = vec![GUIDANCE.trim().to_owned()];
        let (main, _) = self.main();
        if !main.is_empty() {
            parts.push(main.render(self.room, false));
        }
        parts.push(self.situation());
        parts.join("\n\n")
    }

    /// The files of the main instructions, each with the reason if it is left out.
    pub(super) fn main_files(&self) -> Vec<(String, Option<&'static str>)> {
        self.main().0.files()
    }

    /// The notices that bring the model up to date.
    pub(super) fn since(&self, told: &Told, touched: &[PathBuf], timing: Timing) -> Vec<String> {
        let mut notices = Vec::new();
        let mut folders = BTreeSet::new();
        let situation = self.situation_if_new(told);
        // A new working directory may have other files.
        if timing == Timing::RunStart || situation.is_some() {
            notices.extend(situation);
            notices.extend(self.if_new(&self.main().0, told, self.room));
            folders.extend(told.folders().map(PathBuf::from));
        }
        for path in touched {
            for folder in self.project.folders_down_to(path) {
                if told.section(Some(&self.name_of(&folder))).is_none() {
                    folders.insert(folder);
                }
            }
        }

        let mut used = told.tokens_of_folders();
        let mut count = 0;
        for folder in folders {
            let Some(section) = self.read_folder(&folder) else { continue };
            let earlier = told.section(section.label.folder.as_deref());
            let others = used - earlier.map_or(0, |given| given.tokens);
            let Some(notice) = self.if_new(&section, told, self.room_beside(others)) else {
                continue;
            };
            if count == MAX_FOLDERS_AT_ONCE {
                notices.push(MORE_FOLDERS.to_owned());
                break;
            }
            count += 1;
            used = others + estimate_tokens(&notice);
            notices.push(notice);
        }
        notices
    }

    /// The notices that make up for the `lost` ones. The latest folders come first, and any that
    /// do not fit wait until a call touches them again.
    pub(super) fn again(&self, told: &Told, lost: &Told) -> Vec<String> {
        let mut notices = Vec::new();
        notices.extend(self.situation_if_new(told));
        notices.extend(self.if_new(&self.main().0, told, self.room));
        let mut used = told.tokens_of_folders();
        for folder in lost.folders().rev() {
            let Some(section) = self.read_folder(Path::new(folder)) else { continue };
            let Some(notice) = self.if_new(&section, told, self.room_beside(0)) else { continue };
            used += estimate_tokens(&notice);
            // Leave room for the next folder that the model comes to.
            if used > self.room_beside(0) {
                break;
            }
            notices.push(notice);
        }
        notices
    }

    /// The room for one folder, when the others take this many tokens. None may take it all.
    fn room_beside(&self, others: usize) -> usize {
        self.room.saturating_sub(others).min(self.room / 2)
    }

    fn if_new(&self, section: &Section, told: &Told, room: usize) -> Option<String> {
        match told.section(section.label.folder.as_deref()) {
            Some(given) if given.label == section.label => None,
            Some(_) => Some(section.render(room, true)),
            None if section.is_empty() => None,
            None => Some(section.render(room, false)),
        }
    }

    fn situation(&self) -> String {
        let mut text = where_it_works(self.session);
        if self.project.root != self.project.cwd {
            let root = self.project.root.display();
            text += &format!(" The project's root is {root}; instructions name files from there.");
        }
        let today = jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d");
        text += &format!(" The platform is {}. Today is {today}.", std::env::consts::OS);
        self.session.state().secrets.mask(&mut text);
        // `Told` finds this as the prompt's last paragraph, so it must not hold a blank line.
        text.replace('\n', "\\n")
    }

    fn situation_if_new(&self, told: &Told) -> Option<String> {
        let situation = self.situation();
        if told.knows_situation(&situation) {
            return None;
        }
        Some(format!("{SITUATION_START}{situation}"))
    }

    fn reader(&self, room: usize) -> Reader<'_> {
        Reader::new(&self.project, &self.session.state().secrets, room / TOKENS_PER_IMPORT)
    }

    /// The user's files, and the project's from its root down to the working directory.
    fn main(&self) -> &(Section, Seen) {
        self.main.get_or_init(|| {
            let mut reader = self.reader(self.room);
            reader.read_users_files();
            if !self.is_user_only {
                for folder in self.project.folders_down_to(&self.project.cwd) {
                    reader.read_folder(&folder);
                }
            }
            (Section::new(None, reader.entries), reader.seen)
        })
    }

    /// A folder's own section. It has none if it is gone, or is part of the main instructions.
    fn read_folder(&self, folder: &Path) -> Option<Section> {
        let path = self.project.root.join(folder);
        if self.project.cwd.starts_with(&path) || !path.is_dir() {
            return None;
        }
        let mut reader = self.reader(self.room_beside(0));
        if !self.is_user_only && reader.has_files(folder) {
            // Skip whatever the main instructions and the folders above this one already say.
            let mut above = self.reader(self.room_beside(0));
            above.seen = self.main().1.clone();
            for outer in self.project.folders_down_to(path.parent()?) {
                above.read_folder(&outer);
            }
            reader.seen = above.seen;
            reader.read_folder(folder);
        }
        Some(Section::new(Some(self.name_of(folder)), reader.entries))
    }

    fn name_of(&self, folder: &Path) -> String {
        let mut name = folder.display().to_string();
        self.session.state().secrets.mask(&mut name);
        name
    }
}
