//! The environment of a command.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use toolyard_core::Context;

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

#[derive(Debug, Clone)]
pub(crate) struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    pub(crate) fn new(cx: &Context, directory: &Path) -> Self {
        let mut variables = cx.child_env();
        variables.retain(|(name, _)| {
            !SHELL_STATE.iter().any(|state| name == state)
                && !UNATTENDED.iter().any(|(fixed, _)| name == fixed)
                && !name.as_encoded_bytes().starts_with(b"BASH_FUNC_")
        });
        variables.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
        variables.push(("PWD".into(), directory.into()));
        Self(variables)
    }

    pub(crate) fn get(&self, wanted: &str) -> Option<&OsStr> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_os_str())
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.retain(|(other, _)| other != name);
        self.0.push((name.into(), value.into()));
    }

    pub(crate) fn remove(&mut self, names: &[&str]) {
        self.0.retain(|(other, _)| !names.iter().any(|name| other == name));
    }

    /// Takes `.` and the like off `PATH`, so that a file in the project cannot pass for `ls`.
    pub(crate) fn drop_relative_search_paths(&mut self) {
        for (_, value) in self.0.iter_mut().filter(|(name, _)| name == "PATH") {
            let absolute = join_paths(split_paths(value).filter(|folder| folder.is_absolute()));
            // An empty `PATH` means the current directory too.
            *value =
                absolute.ok().filter(|path| !path.is_empty()).unwrap_or("/usr/bin:/bin".into());
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }
}
