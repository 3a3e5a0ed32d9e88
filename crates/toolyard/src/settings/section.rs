//! Reading a value from the trusted files.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toolyard_permissions::Source;

use super::document::{Document, child};
use super::{Settings, SettingsFile, SettingsProblem, Trust};

/// One value of one file.
#[derive(Clone)]
pub(super) struct Section<'a> {
    pub(super) file: &'a SettingsFile,
    pub(super) document: &'a Document,
    pub(super) pointer: String,
}

impl<'a> Section<'a> {
    /// The value in each trusted file that has it, from the highest precedence to the lowest.
    pub(super) fn all(
        found: &'a [(SettingsFile, Document)],
        pointer: &'a str,
    ) -> impl DoubleEndedIterator<Item = Self> {
        let having = found.iter().filter(|(file, it)| file.trusted && it.get(pointer).is_some());
        having.map(|(file, document)| Self { file, document, pointer: pointer.to_owned() })
    }

    pub(super) fn at(&self, key: &str) -> Self {
        Self { pointer: child(&self.pointer, key), ..self.clone() }
    }

    pub(super) fn get<T>(
        &self,
        read: impl FnOnce(&'a Value) -> Option<T>,
        expected: &str,
    ) -> Result<Option<T>, SettingsProblem> {
        self.document.typed(&self.pointer, read, expected)
    }

    pub(super) fn text(&self) -> Result<Option<&'a str>, SettingsProblem> {
        self.get(Value::as_str, "a string")
    }

    /// The members of an object, but for comments.
    pub(super) fn members(&self) -> Result<Vec<(&'a str, Self)>, SettingsProblem> {
        let keys = self.get(Value::as_object, "an object")?.into_iter().flat_map(Map::keys);
        Ok(keys.filter(|key| *key != "//").map(|key| (key.as_str(), self.at(key))).collect())
    }

    pub(super) fn problem(&self, message: impl std::fmt::Display) -> SettingsProblem {
        self.document.problem(&self.pointer, message)
    }

    /// These sections are toolyard's own, so any other key is a mistake.
    pub(super) fn check_keys(
        &self,
        known: &[&str],
        settings: &mut Settings,
    ) -> Result<(), SettingsProblem> {
        for (key, member) in self.members()?.iter().filter(|(key, _)| !known.contains(key)) {
            let warning = format!("the key `{key}` is ignored; use `{}`", known.join("`, `"));
            settings.warnings.push(member.problem(warning));
        }
        Ok(())
    }

    /// A path that is absolute, under `~`, or relative to the project.
    pub(super) fn path(
        &self,
        project: &Path,
        settings: &mut Settings,
    ) -> Result<Option<PathBuf>, SettingsProblem> {
        let is_path = |value: &'a Value| value.as_str().filter(|text| !text.trim().is_empty());
        let Some(given) = self.get(is_path, "a path")?.map(Path::new) else { return Ok(None) };
        if let Ok(rest) = given.strip_prefix("~") {
            let home = settings.home().ok_or_else(|| self.problem("there is no home directory"))?;
            return Ok(Some(home.join(rest)));
        }
        if given.is_relative() && !settings.side.has_the_project() {
            let warning = "a path inside the project is ignored, since that is in a remote \
                           workspace; give an absolute one";
            settings.warnings.push(self.problem(warning));
            return Ok(None);
        }
        // A file for all projects must not let a stranger's checkout supply the content, or a link.
        let is_vouched_for =
            settings.trust == Trust::Trusted || self.file.source == Source::GivenFile;
        if given.is_relative() && !is_vouched_for {
            let warning = "a path inside the project is ignored until the project is trusted";
            settings.warnings.push(self.problem(warning));
            return Ok(None);
        }
        Ok(Some(project.join(given)))
    }
}
