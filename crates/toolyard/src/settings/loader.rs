//! Choosing the files to read, in order of precedence.

use std::path::{Path, PathBuf};

use toolyard_permissions::Source;

use super::document::Document;
use super::places::{LOCAL_FILE, SHARED_FILE, files_in, managed_files};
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
    managed: Vec<PathBuf>,
    given: Vec<PathBuf>,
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
            managed,
            given: Vec::new(),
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
        self
    }

    /// Sets the administrator's file, in place of this machine's. With `None`, none is read.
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

        let mut found = Vec::new();
        for (source, path) in self.candidates(&places) {
            let is_the_projects = matches!(source, Source::Local | Source::Project);
            let trusted = !is_the_projects || self.trust == Trust::Trusted;
            match Document::read(&path)? {
                Some(document) => found.push((SettingsFile { path, source, trusted }, document)),
                None if source == Source::GivenFile => {
                    return Err(SettingsProblem::new(&path, None, "there is no such file"));
                }
                None => {}
            }
        }
        let blank = Settings { places, trust: self.trust, ..Settings::default() };
        let settings = merge::merge(blank, &found, &project, self.mode, self.sandbox_by_default)?;
        Ok(if self.keeps_sandbox_caches { with_lasting_caches(settings) } else { settings })
    }

    /// From the highest precedence to the lowest.
    fn candidates(&self, places: &FileStore) -> Vec<(Source, PathBuf)> {
        let mut all = Vec::new();
        all.extend(self.managed.iter().map(|path| (Source::Managed, path.clone())));
        all.extend(self.given.iter().rev().map(|path| (Source::GivenFile, path.clone())));
        if let Some(project) = &places.project {
            all.extend(files_in(project, LOCAL_FILE).map(|path| (Source::Local, path)));
            // In the home directory, these are the user's own.
            if places.home.as_ref() != Some(project) {
                all.extend(files_in(project, SHARED_FILE).map(|path| (Source::Project, path)));
            }
        }
        if let Some(home) = &places.home {
            all.extend(files_in(home, SHARED_FILE).map(|path| (Source::User, path)));
        }
        all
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
