//! Choosing the files to read, in order of precedence.

use std::path::{Path, PathBuf};

use toolyard_permissions::Source;

use super::document::Document;
use super::places::{self, LOCAL_FILE, SHARED_FILE, files_in, managed_files};
use super::side::{ForWorkspaces, Side};
use super::store::FileStore;
use super::{Settings, SettingsFile, SettingsProblem, Trust, merge};
use crate::Mode;

/// Says which settings files to read, and how far to trust the project's.
#[derive(Debug, Clone)]
#[must_use]
pub struct SettingsLoader {
    /// `None` if each session has its own, in a remote workspace.
    project: Option<PathBuf>,
    trust: Trust,
    home: Option<PathBuf>,
    /// The user's settings file, if Claude Code has been told to keep it elsewhere.
    moved_user_file: Option<PathBuf>,
    managed: Vec<PathBuf>,
    given: Vec<PathBuf>,
    plugins: Vec<PathBuf>,
    searches_subfolders: bool,
    definition_folders: Vec<PathBuf>,
    passed: Vec<String>,
    mode: Option<Mode>,
    sandbox_by_default: bool,
    keeps_sandbox_caches: bool,
}

impl SettingsLoader {
    pub(super) fn new(project: Option<PathBuf>) -> Self {
        let (home, managed) = (std::env::home_dir(), managed_files());
        Self {
            project,
            trust: Trust::default(),
            home,
            moved_user_file: places::moved_user_file(),
            managed,
            given: Vec::new(),
            plugins: Vec::new(),
            searches_subfolders: false,
            definition_folders: Vec::new(),
            passed: Vec::new(),
            mode: None,
            sandbox_by_default: false,
            keeps_sandbox_caches: false,
        }
    }

    /// Sets how far the project is trusted. By default it can only restrict.
    pub fn trust(mut self, trust: Trust) -> Self {
        self.trust = trust;
        self
    }

    /// Sets the home directory, in place of this user's. With `None`, no user settings are read.
    pub fn home(mut self, home: Option<&Path>) -> Self {
        self.home = home.map(Path::to_owned);
        self.moved_user_file = None;
        self
    }

    /// Sets the administrator's file, in place of this machine's. With `None`, none is read.
    /// `managed-settings.d` and `managed-mcp.json` are looked for beside it.
    pub fn managed_file(mut self, file: Option<&Path>) -> Self {
        self.managed = file.map(Path::to_owned).into_iter().collect();
        self
    }

    /// Adds a trusted file, which must exist. It comes after the managed file, and before those
    /// that were added earlier and those that are found.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.given.push(path.into());
        self
    }

    /// Adds a trusted plugin folder, which must exist, with all its parts. A marketplace's folder
    /// brings each plugin that lies in it.
    pub fn plugin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plugins.push(folder.into());
        self
    }

    /// Also reads the skills that the project's subfolders keep, as a monorepo's packages do. The
    /// project is then searched each time that a runtime is built.
    pub fn skills_in_subfolders(mut self) -> Self {
        self.searches_subfolders = true;
        self
    }

    /// Reads the skills, commands and agents of an added directory, as untrusted.
    #[doc(hidden)] // For `--add-dir`. A host has `Subagents::directory`.
    pub fn definitions_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.definition_folders.push(folder.into());
        self
    }

    /// Lets commands, hooks and servers inherit a variable although its name looks like a secret,
    /// as the key `passEnv` does.
    pub fn pass_env(mut self, name: impl Into<String>) -> Self {
        self.passed.push(name.into());
        self
    }

    /// Chooses the mode as a command line does: only the managed file overrides it.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Turns the sandbox on where it works, unless a trusted file turns it off.
    pub fn sandbox_by_default(mut self) -> Self {
        self.sandbox_by_default = true;
        self
    }

    /// Keeps what confined commands cache, such as npm's downloads, in `~/.toolyard/caches`. By
    /// default it goes with the conversation's state.
    pub fn keep_sandbox_caches(mut self) -> Self {
        self.keeps_sandbox_caches = true;
        self
    }

    /// Reads the files. It blocks, and tries the sandbox if they turn it on. It first removes any
    /// placeholders that a killed sandbox has left in the project.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or has a fault in a part that counts. Going on without it could
    /// drop a deny rule.
    pub fn load(self) -> Result<Settings, SettingsProblem> {
        let home = places::real_home(self.home.as_deref());
        let mut settings = match &self.project {
            Some(project) => Settings::start(project, home, self.trust)?,
            None => {
                let places = FileStore { project: None, home };
                Settings { side: Side::Host, trust: self.trust, places, ..Settings::default() }
            }
        };
        settings.searches_subfolders = self.searches_subfolders;
        settings.environment.passed.clone_from(&self.passed);
        #[cfg(feature = "mcp")]
        {
            settings.mcp.managed_file = places::managed_servers(&self.managed);
        }
        let found = Document::read_all(self.candidates(&settings)?)?;
        if settings.side == Side::Host {
            settings.for_workspaces = ForWorkspaces {
                found: found.as_slice().into(),
                mode: self.mode,
                passed: self.passed,
                definition_folders: self.definition_folders,
                sandbox_by_default: self.sandbox_by_default,
                keeps_sandbox_caches: self.keeps_sandbox_caches,
                ..ForWorkspaces::default()
            };
        } else {
            settings.definition_folders = self.definition_folders;
        }

        let project = settings.working_directory.clone();
        let mut settings =
            merge::merge(settings, &found, &project, self.mode, self.sandbox_by_default)?;
        settings.read_plugins(&self.plugins, &found)?;
        if self.keeps_sandbox_caches {
            settings.keep_sandbox_caches();
        }
        Ok(settings)
    }

    /// From the highest precedence to the lowest.
    fn candidates(&self, settings: &Settings) -> Result<Vec<SettingsFile>, SettingsProblem> {
        let mut all = Vec::new();
        all.extend(listed(places::with_drop_ins(&self.managed)?, Source::Managed, true));
        all.extend(listed(self.given.iter().rev().cloned(), Source::GivenFile, true));
        all.extend(settings.project_files());
        if let Some(home) = settings.home() {
            all.extend(listed(files_in(home, SHARED_FILE), Source::User, true));
        }
        // Nothing keeps the model from writing in a folder of any name, so this file only restricts.
        if let Some(path) = self.moved_user_file.clone()
            && !all.iter().any(|file| file.path == path)
        {
            all.push(SettingsFile { path, source: Source::User, trusted: false });
        }
        Ok(all)
    }
}

impl Settings {
    /// The settings of a project on this machine, before any file has been read.
    pub(super) fn start(
        project: &Path,
        home: Option<PathBuf>,
        trust: Trust,
    ) -> Result<Self, SettingsProblem> {
        let project = project.canonicalize().map_err(|error| {
            SettingsProblem::new(project, None, format!("cannot open the project: {error}"))
        })?;
        #[cfg(feature = "shell")]
        toolyard_shell::ShellSandbox::remove_leftovers(&project);

        let mut settings = Self { trust, ..Self::default() };
        if trust != Trust::Ignored {
            settings.folders_above = toolyard_disk::folders_above(&project, home.as_deref());
            settings.places.project = Some(project.clone());
        }
        settings.places.home = home;
        settings.working_directory = project;
        Ok(settings)
    }

    /// The files that the project may have, from the highest precedence to the lowest.
    pub(super) fn project_files(&self) -> Vec<SettingsFile> {
        let mut all = Vec::new();
        let Some(project) = self.project() else { return all };
        let is_trusted = self.trust == Trust::Trusted;
        all.extend(listed(files_in(project, LOCAL_FILE), Source::Local, is_trusted));
        // In the home directory, these are the user's own. A worker's home is not the user's.
        if self.home() != Some(project) || self.side == Side::Worker {
            all.extend(listed(files_in(project, SHARED_FILE), Source::Project, is_trusted));
        }
        // The host has vouched for the project alone, so the rest of its repository restricts.
        for folder in &self.folders_above {
            all.extend(listed(files_in(folder, LOCAL_FILE), Source::Local, false));
            all.extend(listed(files_in(folder, SHARED_FILE), Source::Project, false));
        }
        if let Some(main) = toolyard_disk::main_checkout(project, self.home()) {
            all.extend(listed(files_in(&main, LOCAL_FILE), Source::Local, false));
        }
        all
    }

    pub(super) fn keep_sandbox_caches(&mut self) {
        #[cfg(feature = "shell")]
        if let Some(home) = &self.places.home {
            self.sandbox.keep_caches_in(home.join(".toolyard/caches"));
        }
    }
}

fn listed(
    paths: impl IntoIterator<Item = PathBuf>,
    source: Source,
    trusted: bool,
) -> impl Iterator<Item = SettingsFile> {
    paths.into_iter().map(move |path| SettingsFile { path, source, trusted })
}
