//! Compares the files with what the model has been told, and words the difference. Everything here
//! blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolyard_core::support::estimate_tokens;
use toolyard_dispatch::Session;

use super::Timing;
use super::files::{Files, Place};
use super::project::folders_down_to;
use super::section::Section;
use super::told::{SITUATION_START, Told};
use crate::prompt::where_it_works;

const GUIDANCE: &str = include_str!("guidance.md");
const MAX_FOLDERS_AT_ONCE: usize = 10;
const MORE_FOLDERS: &str =
    "More folders have instructions. You will get each one's when you next touch a file in it.";

pub(super) struct News<'a> {
    session: &'a Session,
    files: &'a dyn Files,
    place: Place,
    /// The room for the main instructions, in tokens.
    room: usize,
}

impl<'a> News<'a> {
    pub(super) fn new(session: &'a Session, files: &'a dyn Files, room: usize) -> Self {
        Self { session, files, place: files.place(), room }
    }

    /// The end of a new system prompt.
    pub(super) fn for_system_prompt(&self) -> String {
        let mut parts = vec![GUIDANCE.trim().to_owned()];
        if let Some(main) = self.main().filter(|main| !main.is_empty()) {
            parts.push(main.render(self.room, false));
        }
        parts.push(situation(self.session, &self.place));
        parts.join("\n\n")
    }

    /// The notices that bring the model up to date.
    pub(super) fn since(&self, told: &Told, touched: &[PathBuf], timing: Timing) -> Vec<String> {
        let mut notices = Vec::new();
        let mut folders = BTreeSet::new();
        let situation = self.situation_if_new(told);
        // A new working directory may have other files.
        if timing == Timing::RunStart || situation.is_some() {
            notices.extend(situation);
            notices.extend(self.main_if_new(told));
            folders.extend(told.folders().map(PathBuf::from));
        }
        for path in touched {
            for folder in folders_down_to(&self.place.root, path) {
                if told.section(Some(&name_of(self.session, &folder))).is_none() {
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
        notices.extend(self.main_if_new(told));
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

    fn situation_if_new(&self, told: &Told) -> Option<String> {
        let situation = situation(self.session, &self.place);
        if told.knows_situation(&situation) {
            return None;
        }
        Some(format!("{SITUATION_START}{situation}"))
    }

    pub(super) fn main(&self) -> Option<Section> {
        Some(Section::new(None, self.files.main()?))
    }

    fn main_if_new(&self, told: &Told) -> Option<String> {
        self.if_new(&self.main()?, told, self.room)
    }

    fn read_folder(&self, folder: &Path) -> Option<Section> {
        let entries = self.files.folder(folder)?;
        Some(Section::new(Some(name_of(self.session, folder)), entries))
    }
}

/// What the model is told of its directory, its platform and the date.
pub(super) fn situation(session: &Session, place: &Place) -> String {
    let mut text = where_it_works(session);
    if place.root != place.cwd {
        let root = place.root.display();
        text += &format!(" The project's root is {root}; instructions name files from there.");
    }
    if let Some(platform) = &place.platform {
        text += &format!(" The platform is {platform}.");
    }
    text += &format!(" Today is {}.", jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d"));
    session.state().secrets.mask(&mut text);
    // `Told` finds this as the prompt's last paragraph, so it must not hold a blank line.
    text.replace('\n', "\\n")
}

/// A folder as its section's tag has it.
pub(super) fn name_of(session: &Session, folder: &Path) -> String {
    let mut name = folder.display().to_string();
    session.state().secrets.mask(&mut name);
    name
}
