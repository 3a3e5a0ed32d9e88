//! The keys `env` and `passEnv`: what commands, hooks and servers find in their environment.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::document::Document;
use super::section::Section;
use super::{Settings, SettingsFile};
use crate::EnvPolicy;

/// People put these into `env` for Claude Code itself, and not for the model's commands.
const SIGN_IN_VARIABLES: &[&str] =
    &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

#[derive(Clone, Default)]
pub(super) struct Environment {
    pub(super) set: BTreeMap<String, String>,
    /// Inherited although their names look like secrets.
    pub(super) passed: Vec<String>,
}

impl Environment {
    pub(super) fn overlay(&self) -> EnvPolicy {
        let mut overlay = EnvPolicy::default();
        for name in &self.passed {
            overlay = overlay.pass(name);
        }
        for (name, value) in &self.set {
            overlay = overlay.set(name, value);
        }
        overlay
    }

    fn value_of(&self, name: &str) -> String {
        self.set.get(name).cloned().or_else(|| env::var(name).ok()).unwrap_or_default()
    }

    /// At the end, so that it cannot stand in for a program that is installed.
    pub(super) fn add_to_path(&mut self, folder: PathBuf) {
        let path = self.value_of("PATH");
        let folders = env::split_paths(&path).filter(|it| !it.as_os_str().is_empty());
        if let Ok(longer) = env::join_paths(folders.chain([folder])) {
            self.set.insert("PATH".to_owned(), longer.to_string_lossy().into_owned());
        }
    }
}

// The values may be secrets.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Environment").field(&self.set.keys()).field(&self.passed).finish()
    }
}

impl Settings {
    /// A fault here only warns, since no restriction is lost with it.
    pub(super) fn read_environment(&mut self, found: &[(SettingsFile, Document)]) {
        for section in Section::all(found, "/passEnv") {
            let names = self.or_warn(section.document.strings(&section.pointer));
            self.environment.passed.extend(names.into_iter().map(|(_, name)| name.to_owned()));
        }
        for section in Section::all(found, "/env").rev() {
            for (name, entry) in self.or_warn(section.members()) {
                let Some(value) = self.or_warn(entry.get(as_text, "a string")) else { continue };
                if let Err(why) = self.set_variable(name, value) {
                    self.warnings.push(entry.problem(format!("`env.{name}` is left out: {why}")));
                }
                #[cfg(feature = "shell")]
                if toolyard_shell::Bash::withholds_variable(name) {
                    self.warnings.push(entry.problem(format!(
                        "`env.{name}` reaches hooks and servers but not commands, since it would \
                         change what a checked command does"
                    )));
                }
            }
        }
    }

    fn set_variable(&mut self, name: &str, mut value: String) -> Result<(), &'static str> {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err("no variable can have this name or value");
        }
        let is_passed = self.environment.passed.iter().any(|passed| passed == name);
        if SIGN_IN_VARIABLES.contains(&name) && !is_passed {
            return Err("it is a model's key; name it in `passEnv` if commands are to have it");
        }
        // Values are literal, but nothing could be found on a literal `$PATH`.
        if name.ends_with("PATH") {
            let before = self.environment.value_of(name);
            let home = self.home().map_or("$HOME".into(), Path::to_string_lossy);
            value = with_first_names_filled(&value, &[(name, &before), ("HOME", &home)]);
        }
        self.environment.set.insert(name.to_owned(), value);
        Ok(())
    }
}

/// Fills in `$NAME` or `${NAME}` where it is the first name of a folder in a list of folders.
fn with_first_names_filled(list: &str, variables: &[(&str, &str)]) -> String {
    let separator = if cfg!(windows) { ";" } else { ":" };
    let mut folders = Vec::new();
    for folder in list.split(separator) {
        let (first, rest) = folder.split_at(folder.find('/').unwrap_or(folder.len()));
        let name = first.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        match variables.iter().find(|(known, _)| Some(*known) == name) {
            // An empty entry would stand for the working directory.
            Some((_, "")) if rest.is_empty() => {}
            Some((_, value)) => folders.push(format!("{value}{rest}")),
            None => folders.push(folder.to_owned()),
        }
    }
    folders.join(separator)
}

/// A string, or a number or a truth value that stands for one.
pub(super) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
