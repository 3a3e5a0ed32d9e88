//! Choosing the files to read, in order of precedence.

use std::path::{Path, PathBuf};

use toolyard_permissions::Source;

use super::document::Document;
use super::places::{self, LOCAL_FILE, SHARED_FILE, files_in, managed_files};
use super::store::FileStore;
use super::{Settings, SettingsFile, SettingsProblem, Trust, merge};
use crate::Mode;

/// Says which settings files to read, and how far to trust the project's.
#[derive(Debug, Clone)]
#[must_use]
pub struct SettingsLoader {
    project: PathBuf,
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
    pub(super) fn new(project: PathBuf) -> Self {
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
        let project = self.project.canonicalize().map_err(|error| {
            SettingsProblem::new(&self.project, None, format!("cannot open the project: {error}"))
        })?;
        let home = self.home.as_ref().filter(|home| !home.as_os_str().is_empty());
        let home = home.map(|home| home.canonicalize().unwrap_or_else(|_| home.clone()));
        let places = FileStore {
            project: Some(project.clone()).filter(|_| self.trust != Trust::Ignored),
            home,
        };

        #[cfg(feature = "shell")]
        toolyard_shell::ShellSandbox::remove_leftovers(&project);

        let mut settings = Settings { trust: self.trust, ..Settings::default() };
        if places.project.is_some() {
            settings.folders_above = places::folders_above(&project, places.home.as_deref());
        }
        settings.places = places;
        settings.working_directory.clone_from(&project);
        settings.searches_subfolders = self.searches_subfolders;
        settings.definition_folders.clone_from(&self.definition_folders);
        settings.environment.passed.clone_from(&self.passed);
        #[cfg(feature = "mcp")]
        {
            let mut files = self.managed.iter().map(|it| it.with_file_name("managed-mcp.json"));
            settings.mcp.managed_file = files.find(|file| file.symlink_metadata().is_ok());
        }

        let mut found = Vec::new();
        for file in self.candidates(&settings)? {
            match Document::read(&file.path)? {
                Some(document) => found.push((file, document)),
                None if file.source == Source::GivenFile => {
                    return Err(SettingsProblem::new(&file.path, None, "there is no such file"));
                }
                None => {}
            }
        }
        let mut settings =
            merge::merge(settings, &found, &project, self.mode, self.sandbox_by_default)?;
        settings.read_plugins(&self.plugins, &found)?;
        Ok(if self.keeps_sandbox_caches { with_lasting_caches(settings) } else { settings })
    }

    /// From the highest precedence to the lowest.
    fn candidates(&self, settings: &Settings) -> Result<Vec<SettingsFile>, SettingsProblem> {
        let mut all = Vec::new();
        let mut add = |paths: &[PathBuf], source, trusted| {
            all.extend(paths.iter().map(|path| SettingsFile {
                path: path.clone(),
                source,
                trusted,
            }));
        };
        for file in &self.managed {
            add(&places::drop_ins(file)?, Source::Managed, true);
            add(std::slice::from_ref(file), Source::Managed, true);
        }
        for file in self.given.iter().rev() {
            add(std::slice::from_ref(file), Source::GivenFile, true);
        }
        if let Some(project) = settings.project() {
            let is_trusted = self.trust == Trust::Trusted;
            add(&files_in(project, LOCAL_FILE), Source::Local, is_trusted);
            // In the home directory, these are the user's own.
            if settings.home() != Some(project) {
                add(&files_in(project, SHARED_FILE), Source::Project, is_trusted);
            }
            // The host has vouched for the project alone, so the rest of its repository restricts.
            for folder in &settings.folders_above {
                add(&files_in(folder, LOCAL_FILE), Source::Local, false);
                add(&files_in(folder, SHARED_FILE), Source::Project, false);
            }
            if let Some(main) = places::main_checkout(project, settings.home()) {
                add(&files_in(&main, LOCAL_FILE), Source::Local, false);
            }
        }
        if let Some(home) = settings.home() {
            add(&files_in(home, SHARED_FILE), Source::User, true);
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

#[cfg(feature = "shell")]
fn with_lasting_caches(mut settings: Settings) -> Settings {
    if let Some(home) = &settings.places.home {
        settings.sandbox.keep_caches_in(home.join(".toolyard/caches"));
    }
    settings
}

#[cfg(not(feature = "shell"))]
fn with_lasting_caches(settings: Settings) -> Settings {
    settings
}
