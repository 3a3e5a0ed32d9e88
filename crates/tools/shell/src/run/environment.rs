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

/// With these, a shell would not do what the analysis of its command says.
const SHELL_STATE: &[&str] =
    &["BASH_ENV", "SHELLOPTS", "BASHOPTS", "CDPATH", "GLOBIGNORE", "OLDPWD", "PWD"];

/// These change less, so the host may pass them on. Settings and hooks may not set them.
const HOSTS_ONLY: &[&str] = &[
    "BASH_COMPAT",
    "EXECIGNORE",
    "IFS",
    "NULLCMD",
    "POSIXLY_CORRECT",
    "POSIX_PEDANTIC",
    "PS4",
    "READNULLCMD",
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

/// Whether settings and hooks cannot give commands this variable, because it changes how a shell
/// reads a line.
pub(crate) fn withholds_variable(name: &str) -> bool {
    is_shell_state(name) || HOSTS_ONLY.contains(&name)
}

fn is_shell_state(name: &str) -> bool {
    SHELL_STATE.contains(&name) || name.starts_with("BASH_FUNC_")
}

fn may_be_overlaid(name: &str, value: &OsStr) -> bool {
    let is_number = !value.is_empty() && value.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    !withholds_variable(name) && (is_number || !NUMBERS.contains(&name))
}

#[derive(Debug, Clone)]
pub(crate) struct Environment {
    variables: Vec<(OsString, OsString)>,
    /// The names that settings or hooks have given another value than the host would.
    overlaid: Vec<OsString>,
    /// The host's own `PATH`, if there is any overlay.
    hosts_search_path: Vec<PathBuf>,
}

impl Environment {
    pub(crate) fn new(cx: &Context, directory: &Path) -> Self {
        let policy = cx.session().child_env_policy();
        let mut variables = policy.current();
        variables.retain(|(name, _)| {
            !is_shell_state(&name.to_string_lossy())
                && !UNATTENDED.iter().any(|(fixed, _)| name == fixed)
        });
        let mut this = Self { variables, overlaid: Vec::new(), hosts_search_path: Vec::new() };
        if policy != cx.session().env_policy {
            this.compare_with(&cx.session().env_policy.current());
        }
        this.variables.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
        this.variables.push(("PWD".into(), directory.into()));
        this
    }

    /// Notes what differs from the host's variables, and leaves out what may not.
    fn compare_with(&mut self, hosts: &[(OsString, OsString)]) {
        if let Some((_, path)) = hosts.iter().find(|(name, _)| name == "PATH") {
            self.hosts_search_path = split_paths(path).collect();
            if self.get("PATH").is_none() {
                self.set("PATH", SYSTEM_PATH);
            }
        }
        for variable in std::mem::take(&mut self.variables) {
            let (name, value) = &variable;
            if !hosts.contains(&variable) {
                if !may_be_overlaid(&name.to_string_lossy(), value) {
                    continue;
                }
                self.overlaid.push(name.clone());
            }
            self.variables.push(variable);
        }
        if self.has_overlaid_search_path() {
            self.spell_out_home();
        }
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

    /// Whether settings or hooks have set anything. If not, there is nothing to check.
    pub(crate) fn is_overlaid(&self) -> bool {
        !self.overlaid.is_empty()
    }

    pub(super) fn has_overlaid_search_path(&self) -> bool {
        self.overlaid.iter().any(|name| name == "PATH")
    }

    /// What `~` means to the shell, which need not be what it means to the session.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.get("HOME").map(Path::new).filter(|home| home.is_absolute())
    }

    pub(super) fn search_path(&self) -> Vec<PathBuf> {
        self.get("PATH").into_iter().flat_map(split_paths).collect()
    }

    /// The folders that settings or hooks have put on `PATH`, or have moved ahead of another.
    pub(super) fn added_search_paths(&self) -> Vec<PathBuf> {
        if !self.has_overlaid_search_path() {
            return Vec::new();
        }
        let mut earlier = Vec::new();
        let mut added = Vec::new();
        for folder in self.search_path() {
            let hosts = &self.hosts_search_path;
            let position = hosts.iter().position(|each| *each == folder);
            let is_in_place = position.is_some_and(|position| {
                hosts[..position].iter().all(|each| each.is_relative() || earlier.contains(each))
            });
            if !is_in_place {
                added.push(folder.clone());
            }
            earlier.push(folder);
        }
        added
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

    /// The same for the [added](Self::added_search_paths) folders alone.
    pub(super) fn drop_added_writable_search_paths(&mut self, writable: &Writable) {
        let added = self.added_search_paths();
        if !added.is_empty() {
            let mut folders = self.search_path();
            folders.retain(|folder| !(added.contains(folder) && writable.holds(folder)));
            self.set_search_path(folders);
        }
    }

    /// Keeps settings and hooks from making programs load libraries that the model can write. Blocks
    /// on the file system.
    pub(super) fn drop_writable_libraries(&mut self, writable: &Writable) {
        self.variables.retain_mut(|(name, value)| {
            if !LIBRARIES.iter().any(|each| name == each) || !self.overlaid.contains(name) {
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
