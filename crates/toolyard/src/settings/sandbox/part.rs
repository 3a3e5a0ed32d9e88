//! What counts of one file's `sandbox` section.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_permissions::Source;

use super::keys;
use super::locks::{Locks, UNTRUSTED};
use crate::settings::document::Document;
use crate::settings::{SettingsFile, SettingsProblem};

/// Without a variable that is named like this, an approved command could run another program, change
/// other files, or act on another account or cluster.
const STEERING_BEGINNINGS: &str =
    "GIT_ XDG_ LD_ DYLD_ LC_ NPM_CONFIG_ PIP_ UV_ CARGO_ CONDA_ DOCKER_";
const STEERING_ENDINGS: &str = "PATH HOME ROOT DIR PREFIX CONFIG PROFILE CONTEXT WORKSPACE _ENV \
    OPTIONS OPTS FLAGS PAGER EDITOR VISUAL SHELL";
const STEERING_NAMES: [&str; 4] = ["PWD", "LANG", "TERM", "CI"];
/// But with one of these in its name, it is a credential, such as `CARGO_REGISTRY_TOKEN`.
const CREDENTIAL_WORDS: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "_AUTH_", "CREDENTIAL"];

pub(super) struct Part<'a> {
    pub(super) file: &'a SettingsFile,
    pub(super) document: &'a Document,
    pub(super) switches: BTreeMap<&'static str, bool>,
    pub(super) lists: BTreeMap<&'static str, Vec<Value>>,
    /// What would make all of it count, if it is not trusted.
    pub(super) until_trusted: String,
    /// The keys that restrict.
    pub(super) restrictions: Vec<&'static str>,
    /// The keys that do not count, by the reason for that.
    left_out: BTreeMap<&'static str, Vec<&'static str>>,
}

impl<'a> Part<'a> {
    pub(super) fn read(
        file: &'a SettingsFile,
        document: &'a Document,
        project: &Path,
        locks: &Locks,
        warnings: &mut Vec<SettingsProblem>,
    ) -> Result<Self, SettingsProblem> {
        let mut part = Self {
            file,
            document,
            switches: BTreeMap::new(),
            lists: BTreeMap::new(),
            until_trusted: file.until_trusted(project),
            restrictions: Vec::new(),
            left_out: BTreeMap::new(),
        };
        for key in keys::OBJECTS {
            if let Err(fault) = document.typed(key, Value::as_object, "an object") {
                if key == keys::CREDENTIALS && !keys::has_entries(document, key) {
                    warnings.push(fault);
                } else {
                    part.report(fault, warnings)?;
                }
            }
        }
        part.read_switches(locks)?;
        if let Err(fault) = part.read_locks() {
            part.report(fault, warnings)?;
        }
        part.read_lists(locks, warnings)?;
        part.read_credentials(keys::CREDENTIAL_FILES, "path", warnings)?;
        part.read_credentials(keys::CREDENTIAL_VARIABLES, "name", warnings)?;
        for (reason, keys) in &part.left_out {
            let reason = match *reason {
                UNTRUSTED => format!("{UNTRUSTED} {}", part.until_trusted),
                other => other.to_owned(),
            };
            warnings.extend(part.warning(&reason, keys));
        }
        Ok(part)
    }

    /// A warning that names `keys`, if there are any.
    pub(super) fn warning(&self, reason: &str, keys: &[&str]) -> Option<SettingsProblem> {
        let names: Vec<_> = keys.iter().map(|key| keys::name(key)).collect();
        Some(self.document.problem(keys.first()?, format!("{reason}: `{}`", names.join("`, `"))))
    }

    /// The entries of a list. For a credential, that is its path or name.
    pub(super) fn texts(&self, key: &str) -> Vec<String> {
        let entries = self.lists.get(key).into_iter().flatten();
        entries.filter_map(text_of).map(str::to_owned).collect()
    }

    /// A fault in a stranger's file is only a warning, so that it cannot keep the project from opening.
    fn report(
        &self,
        fault: SettingsProblem,
        warnings: &mut Vec<SettingsProblem>,
    ) -> Result<(), SettingsProblem> {
        if self.file.trusted {
            return Err(fault);
        }
        warnings.push(fault);
        Ok(())
    }

    fn leave_out(&mut self, key: &'static str, reason: &'static str) {
        self.left_out.entry(reason).or_default().push(key);
    }

    fn flag(&self, key: &str) -> Result<Option<bool>, SettingsProblem> {
        let flag = self.document.get(key).map(bool::deserialize).transpose();
        flag.map_err(|error| self.document.problem(key, format!("`{}`: {error}", keys::name(key))))
    }

    fn read_switches(&mut self, locks: &Locks) -> Result<(), SettingsProblem> {
        for (key, strict) in keys::SWITCHES {
            let Some(given) = self.document.get(key) else { continue };
            if *given != strict
                && let Some(reason) = locks.objection(self.file, key)
            {
                self.leave_out(key, reason);
            } else if let Some(value) = self.flag(key)? {
                self.switches.insert(key, value);
            }
        }
        if self.switches.get(keys::MAY_LEAVE) == Some(&false) {
            self.restrictions.push(keys::MAY_LEAVE);
        }
        Ok(())
    }

    /// Once a file has set one of these, no other unsets it.
    fn read_locks(&mut self) -> Result<(), SettingsProblem> {
        for key in
            [keys::STRICT_ALLOWLIST, keys::MANAGED_DOMAINS_ONLY, keys::MANAGED_READ_PATHS_ONLY]
        {
            let counts = key == keys::STRICT_ALLOWLIST || self.file.source == Source::Managed;
            if counts && self.flag(key)? == Some(true) {
                self.switches.insert(key, true);
                self.restrictions.push(key);
            }
        }
        Ok(())
    }

    fn read_lists(
        &mut self,
        locks: &Locks,
        warnings: &mut Vec<SettingsProblem>,
    ) -> Result<(), SettingsProblem> {
        for key in keys::GRANTS.into_iter().chain(keys::DENIALS) {
            if !keys::has_entries(self.document, key) {
                continue;
            }
            if keys::DENIALS.contains(&key) {
                self.restrictions.push(key);
            } else if let Some(reason) = locks.objection(self.file, key) {
                self.leave_out(key, reason);
                continue;
            }
            if let Err(fault) = self.document.strings(key) {
                self.report(fault, warnings)?;
            }
            let texts = self.document.items(key).iter().filter(|entry| entry.is_string());
            self.lists.insert(key, texts.cloned().collect());
        }
        Ok(())
    }

    /// `field` is the one that says which credential an entry is about.
    fn read_credentials(
        &mut self,
        key: &'static str,
        field: &str,
        warnings: &mut Vec<SettingsProblem>,
    ) -> Result<(), SettingsProblem> {
        if let Err(fault) = self.document.typed(key, Value::as_array, "a list") {
            self.report(fault, warnings)?;
        }
        let mut entries = Vec::new();
        for (index, entry) in self.document.items(key).iter().enumerate() {
            let problem = |text: String| self.document.problem(&format!("{key}/{index}"), text);
            let text = entry.as_str().or(entry[field].as_str()).filter(|text| !text.is_empty());
            let Some(text) = text else {
                let fault = problem(format!(
                    "each entry of `{}` must be like {{\"{field}\": \"…\", \"mode\": \"deny\"}}",
                    keys::name(key)
                ));
                self.report(fault, warnings)?;
                continue;
            };
            if key == keys::CREDENTIAL_VARIABLES && !self.file.trusted && steers_programs(text) {
                warnings.push(problem(format!(
                    "`{text}` is not hidden {}, since commands would act differently without it",
                    self.until_trusted
                )));
                continue;
            }
            entries.push(json!({field: text, "mode": entry["mode"].as_str().unwrap_or("deny")}));
        }
        if !entries.is_empty() {
            self.restrictions.push(key);
            self.lists.insert(key, entries);
        }
        Ok(())
    }
}

/// An entry of a list of strings, or of credentials.
pub(super) fn text_of(entry: &Value) -> Option<&str> {
    entry.as_str().or(entry["path"].as_str()).or(entry["name"].as_str())
}

fn steers_programs(variable: &str) -> bool {
    let name = variable.to_ascii_uppercase();
    if CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) {
        return false;
    }
    STEERING_NAMES.contains(&name.as_str())
        || STEERING_BEGINNINGS.split_whitespace().any(|beginning| name.starts_with(beginning))
        || STEERING_ENDINGS.split_whitespace().any(|ending| name.ends_with(ending))
}
