//! Agent types, skills, commands and workflows from the directories that the host names.

pub(crate) mod far;
mod files;
pub(crate) mod frontmatter;
mod listing;
mod shelf;
mod source;
mod subfolders;
mod variables;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::files::{Folder, MAX_FILES};
pub(crate) use self::listing::{listing, unknown, unknown_among};
use self::shelf::Shelf;
pub(crate) use self::shelf::{Found, check_name};
pub(crate) use self::source::{Definition, Kind, Source, Switches};
use self::source::{File, Order, Place};
pub(crate) use self::variables::Variables;
use crate::agent::built_in;
use crate::agent::definition::AgentType;
use crate::skill::definition::Skill;
use crate::workflow::definition::Workflow;

const SKILL_FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 20;

/// Whether a directory's files may grant anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Origin {
    /// They give only text and restrictions: no hooks, MCP servers, `allowed-tools` or inline
    /// commands. They replace no built-in or trusted definition, and their links must stay within
    /// the directory's parent.
    #[default]
    Untrusted,
    /// They may run programs.
    Trusted,
}

/// Where a plugin keeps its definitions. Each path in a list is a folder or one file.
#[doc(hidden)] // For the facade, which reads the manifest.
#[derive(Debug, Clone, Default)]
#[allow(clippy::exhaustive_structs, reason = "it is hidden, and the facade fills it in")]
pub struct PluginParts {
    pub name: String,
    pub root: PathBuf,
    /// Its lasting folder, which may not exist yet.
    pub data: PathBuf,
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub workflows: Vec<PathBuf>,
    /// The values of `${user_config.KEY}`, by key. The model may see them.
    pub options: Vec<(String, String)>,
    /// Its bare names count like those of a directory. Otherwise it gets only those that are free.
    pub is_preferred: bool,
}

/// A definition that is in use.
#[doc(hidden)] // For `toolyard doctor`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// `agent`, `skill`, `command` or `workflow`.
    pub kind: &'static str,
    /// The names that it answers to, starting with the one that the model sees.
    pub names: Vec<String>,
    pub file: PathBuf,
}

#[derive(Clone, Default)]
pub(crate) struct Library {
    pub(crate) agents: Shelf<AgentType>,
    /// With the commands.
    pub(crate) skills: Shelf<Skill>,
    pub(crate) workflows: Shelf<Workflow>,
    pub(crate) warnings: Vec<String>,
    files: Vec<Arc<File>>,
    places: usize,
    /// The number of the place before which a remote workspace's come. By default they come last.
    before_workspace: Option<usize>,
    folder_warnings: Vec<String>,
    switches: Switches,
}

impl Library {
    pub(crate) fn read(&mut self, path: &Path, origin: Origin) {
        let Some(folder) = Folder::open(path, origin == Origin::Trusted) else { return };
        let tops = [
            (Kind::Agent, PathBuf::from("agents")),
            (Kind::Skill, PathBuf::from("skills")),
            (Kind::Command, PathBuf::from("commands")),
            (Kind::Workflow, PathBuf::from("workflows")),
        ];
        self.read_place(&folder, None, None, &tops);
        self.settle();
    }

    /// Reads the skills in the folders of these `names` that the project's subfolders have.
    pub(crate) fn read_subfolders(&mut self, project: &Path, names: &[&str], origin: Origin) {
        let tops = [(Kind::Skill, PathBuf::from("skills"))];
        let before = self.files.len();
        for nested in subfolders::find(project, names, &mut self.folder_warnings) {
            if self.files.len() - before >= MAX_FILES {
                self.folder_warnings.push(format!(
                    "{} and those after it are skipped: subfolders may keep {MAX_FILES} skills",
                    nested.path.display()
                ));
                break;
            }
            let is_trusted = origin == Origin::Trusted && !nested.is_in_other_repository;
            if let Some(folder) = Folder::open_in(project, &nested.path, is_trusted) {
                self.read_place(&folder, None, Some(nested.subfolder), &tops);
            }
        }
        self.settle();
    }

    pub(crate) fn read_plugin(&mut self, mut plugin: PluginParts) {
        let Some(folder) = Folder::open(&plugin.root, true) else { return };
        let lists = [
            (Kind::Agent, &plugin.agents),
            (Kind::Skill, &plugin.skills),
            (Kind::Command, &plugin.commands),
            (Kind::Workflow, &plugin.workflows),
        ];
        let mut tops = Vec::new();
        for (kind, paths) in lists {
            for path in paths {
                let top = std::path::absolute(path).unwrap_or_else(|_| path.clone());
                // A plugin that is one skill is not searched for more.
                let own = top.join(SKILL_FILE);
                let is_one_skill = kind == Kind::Skill && top == folder.path && own.is_file();
                tops.push((kind, if is_one_skill { own } else { top }));
            }
        }
        plugin.root.clone_from(&folder.path);
        self.read_place(&folder, Some(plugin), None, &tops);
        self.settle();
    }

    /// `tops` are the paths to list, from the folder on.
    fn read_place(
        &mut self,
        folder: &Folder,
        plugin: Option<PluginParts>,
        subfolder: Option<String>,
        tops: &[(Kind, PathBuf)],
    ) {
        let place = Arc::new(Place {
            number: Order(self.places, usize::MAX),
            real_path: folder.path.canonicalize().ok(),
            is_far: false,
            is_trusted: folder.is_trusted,
            plugin,
            subfolder,
        });
        self.places += 1;
        let mut seen = HashSet::new();
        for (kind, top) in tops {
            let top = folder.path.join(top);
            let depth = if *kind == Kind::Workflow { 1 } else { MAX_DEPTH };
            let wanted = |path: &Path| is_of_kind(path, *kind);
            for path in folder.list(&top, depth, &wanted, &mut self.folder_warnings) {
                // A manifest's paths may overlap.
                if !seen.insert(path.clone()) {
                    continue;
                }
                let subfolders = folders_between(&top, &path);
                let text = folder.read(&path);
                let is_skill = *kind == Kind::Skill;
                let real_folder = if is_skill { place.real_folder_of(&path) } else { None };
                let place = place.clone();
                let file = File { kind: *kind, path, subfolders, real_folder, place, text };
                self.shelve(Arc::new(file));
            }
        }
    }

    /// Says that a remote workspace's places come after those that have been read so far.
    pub(crate) fn leave_room_for_workspace(&mut self) {
        self.before_workspace = Some(self.places);
    }

    /// Changes a switch, also for the files that have been read.
    pub(crate) fn switch(&mut self, change: impl FnOnce(&mut Switches)) {
        change(&mut self.switches);
        self.agents = Shelf::default();
        self.skills = Shelf::default();
        self.workflows = Shelf::default();
        for file in std::mem::take(&mut self.files) {
            self.shelve(file);
        }
        self.settle();
    }

    fn shelve(&mut self, file: Arc<File>) {
        let number = self.files.len();
        match file.kind {
            Kind::Agent => self.agents.add(number, &file, &self.switches),
            Kind::Skill | Kind::Command => self.skills.add(number, &file, &self.switches),
            Kind::Workflow => self.workflows.add(number, &file, &self.switches),
        }
        self.files.push(file);
    }

    fn settle(&mut self) {
        let built_in: Vec<_> = built_in::all(true).into_iter().map(|it| it.name).collect();
        let mut numbered = self.agents.settle(&built_in);
        numbered.extend(self.skills.settle(&[]));
        numbered.extend(self.workflows.settle(&[]));
        numbered.sort_by_key(|(number, _)| *number);
        self.warnings.clone_from(&self.folder_warnings);
        self.warnings.extend(numbered.into_iter().map(|(_, warning)| warning));
    }

    pub(crate) fn loaded(&self) -> Vec<Loaded> {
        fn describe<T>(found: &Found<T>) -> Loaded {
            let mut names = found.names.clone();
            names.sort_by_key(|name| *name != found.name);
            Loaded { kind: found.file.kind.name(), names, file: found.file.path.clone() }
        }
        let mut all: Vec<_> = self.agents.iter().map(describe).collect();
        all.extend(self.skills.iter().map(describe));
        all.extend(self.workflows.iter().map(describe));
        all
    }
}

/// A name as people write it in frontmatter, made into one word.
pub(crate) fn hyphenated(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join("-")
}

/// What describes a file that has no description.
pub(crate) fn first_line(body: &str) -> String {
    body.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']).to_owned()
}

fn folders_between(top: &Path, file: &Path) -> Vec<String> {
    let between = file.strip_prefix(top).ok().and_then(Path::parent).unwrap_or(Path::new(""));
    between.iter().map(|name| hyphenated(&name.to_string_lossy())).collect()
}

fn is_of_kind(path: &Path, kind: Kind) -> bool {
    let is_named = |name| path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name));
    let ends_in = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    match kind {
        Kind::Agent => ends_in("md") && !is_named("README.md"),
        Kind::Skill => is_named(SKILL_FILE),
        Kind::Command => ends_in("md"),
        Kind::Workflow => ["yaml", "yml", "json"].into_iter().any(ends_in),
    }
}
