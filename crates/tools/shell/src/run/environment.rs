//! The environment of a command.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use toolyard_core::Context;

use super::writable::Writable;

/// Nobody is there to page, edit or answer.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("AWS_PAGER", ""),
    ("SYSTEMD_PAGER", ""),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
];

/// With these, a line would not be read as its analysis says.
const SHELL_STATE: &[&str] = &[
    "BASH_COMPAT",
    "BASH_ENV",
    "BASHOPTS",
    "CDPATH",
    "EXECIGNORE",
    "GLOBIGNORE",
    "IFS",
    "NULLCMD",
    "OLDPWD",
    "POSIXLY_CORRECT",
    "POSIX_PEDANTIC",
    "PS4",
    "PWD",
    "READNULLCMD",
    "SHELLOPTS",
    "_POSIX2_VERSION",
];

/// The analysis takes these for numbers, but a shell may inherit any text in them.
const NUMBERS: &[&str] =
    &["BASHPID", "EPOCHSECONDS", "EUID", "LINENO", "PPID", "RANDOM", "SECONDS", "SRANDOM", "UID"];

/// These name code that every program loads, the shell included.
const LIBRARIES: &[&str] = &[
    "DYLD_FALLBACK_FRAMEWORK_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
    "DYLD_INSERT_LIBRARIES",
    "DYLD_LIBRARY_PATH",
    "GCONV_PATH",
    "LD_AUDIT",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
];

/// In place of an empty or missing `PATH`, with which a shell searches the current directory.
const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// Whether commands never get this variable, because it changes how a shell reads a line.
pub(crate) fn withholds_variable(name: &str) -> bool {
    SHELL_STATE.contains(&name) || name.starts_with("BASH_FUNC_")
}

fn names_libraries(name: &OsStr) -> bool {
    LIBRARIES.iter().any(|each| name == *each)
}

#[derive(Debug, Clone)]
pub(crate) struct Environment {
    variables: Vec<(OsString, OsString)>,
    /// The names that settings or hooks have given another value than the host would.
    overlaid: Vec<OsString>,
}

impl Environment {
    pub(crate) fn new(cx: &Context, directory: &Path) -> Self {
        let policy = cx.session().child_env_policy();
        let mut variables = policy.current();
        variables.retain(|(name, value)| {
            let name = name.to_string_lossy();
            let is_number = value.as_encoded_bytes().iter().all(u8::is_ascii_digit);
            !withholds_variable(&name)
                && !UNATTENDED.iter().any(|(fixed, _)| name == *fixed)
                && (is_number && !value.is_empty() || !NUMBERS.contains(&&*name))
        });
        let mut overlaid = Vec::new();
        if policy != cx.session().env_policy {
            let hosts = cx.session().env_policy.current();
            let changed = variables.iter().filter(|variable| !hosts.contains(variable));
            overlaid.extend(changed.map(|(name, _)| name.clone()));
        }

        variables.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
        variables.push(("PWD".into(), directory.into()));
        let mut this = Self { variables, overlaid };
        this.spell_out_home();
        this
    }

    pub(crate) fn get(&self, wanted: &str) -> Option<&OsStr> {
        self.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.remove(&[name]);
        self.variables.push((name.into(), value.into()));
    }

    pub(crate) fn remove(&mut self, names: &[&str]) {
        self.variables.retain(|(other, _)| !names.iter().any(|name| other == name));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The variables that settings or hooks have set.
    pub(crate) fn overlaid(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.iter().filter(|(name, _)| self.overlaid.iter().any(|each| each == name))
    }

    /// Whether a variable names libraries, so that planning any command will look at the disk.
    pub(crate) fn names_libraries(&self) -> bool {
        self.iter().any(|(name, _)| names_libraries(name))
    }

    /// What `~` means to the shell, which need not be what it means to the session.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.get("HOME").map(Path::new).filter(|home| home.is_absolute())
    }

    pub(super) fn search_path(&self) -> Vec<PathBuf> {
        self.get("PATH").into_iter().flat_map(split_paths).collect()
    }

    fn set_search_path(&mut self, folders: Vec<PathBuf>) {
        // Windows spells the name otherwise, and is left as it is.
        if cfg!(unix) || self.get("PATH").is_some() {
            let joined = join_paths(folders).ok().filter(|path| !path.is_empty());
            self.set("PATH", joined.unwrap_or(SYSTEM_PATH.into()));
        }
    }

    /// Bash expands `~/bin` on `PATH`, so that is no relative entry.
    fn spell_out_home(&mut self) {
        let mut folders = self.search_path();
        let Some(home) = self.home() else { return };
        if !folders.iter().any(|folder| folder.starts_with("~")) {
            return;
        }
        for folder in &mut folders {
            if let Ok(rest) = folder.strip_prefix("~") {
                *folder = home.join(rest);
            }
        }
        self.set_search_path(folders);
    }

    /// Takes `.` and the like off `PATH`, so that a file in the project cannot pass for `ls`.
    pub(crate) fn drop_relative_search_paths(&mut self) {
        let mut folders = self.search_path();
        folders.retain(|folder| folder.is_absolute());
        self.set_search_path(folders);
    }

    /// Starts the relative entries of `PATH` at `directory`, so that what they find is known whatever
    /// `cd` follows. As they were written they come last, where they can hide no other program.
    pub(super) fn anchor_search_paths(&mut self, directory: &Path) {
        let folders = self.search_path();
        let Some(last) = folders.iter().rposition(|folder| folder.is_absolute()) else { return };
        let (early, late) = folders.split_at(last);
        let mut anchored: Vec<PathBuf> =
            early.iter().map(|folder| directory.join(folder).components().collect()).collect();
        anchored.extend_from_slice(late);
        anchored.extend(early.iter().filter(|folder| folder.is_relative()).cloned());
        if anchored != folders {
            self.set_search_path(anchored);
        }
    }

    /// Takes the folders that the model can write off `PATH`. Blocks on the file system.
    pub(crate) fn drop_writable_search_paths(&mut self, writable: &Writable) {
        let mut folders = self.search_path();
        folders.retain(|folder| !writable.holds(folder));
        self.set_search_path(folders);
    }

    /// Keeps programs from loading libraries that the model can write. Blocks on the file system, if
    /// a variable [names any](Self::names_libraries).
    pub(super) fn drop_writable_libraries(&mut self, writable: &Writable, only_overlaid: bool) {
        self.variables.retain_mut(|(name, value)| {
            if !names_libraries(name) || only_overlaid && !self.overlaid.contains(name) {
                return true;
            }
            let lists_files = name == "LD_PRELOAD" || name == "LD_AUDIT";
            let is_separator = |c| c == ':' || if lists_files { c == ' ' } else { c == ';' };
            let text = value.to_string_lossy();
            let mut entries: Vec<&str> = text.split(is_separator).collect();
            let count = entries.len();
            // A bare name is looked up among the other libraries.
            entries.retain(|entry| {
                lists_files && !entry.contains('/') || !writable.holds(Path::new(entry))
            });
            let is_any_left = !entries.is_empty();
            if entries.len() < count {
                *value = entries.join(":").into();
            }
            is_any_left
        });
    }
}
