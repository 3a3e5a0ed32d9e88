//! What a plugin's `plugin.json`, and its entry in a marketplace, say about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::settings::document::{Document, child};
use crate::settings::{Settings, SettingsProblem};

pub(super) const MANIFEST: &str = ".claude-plugin/plugin.json";
pub(super) const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// One value in one file.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) document: Arc<Document>,
    pub(super) pointer: String,
}

impl Part {
    /// A whole file, if there is one.
    pub(super) fn read(path: &Path) -> Result<Option<Self>, SettingsProblem> {
        let whole = |document| Self { document: Arc::new(document), pointer: String::new() };
        Ok(Document::read(path)?.map(whole))
    }

    pub(super) fn at(&self, key: &str) -> Self {
        Self { document: self.document.clone(), pointer: child(&self.pointer, key) }
    }

    pub(super) fn value(&self) -> &Value {
        self.document.get(&self.pointer).unwrap_or(&Value::Null)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.value().get(key)?.as_str()
    }

    /// The items of a list. Any other value stands for a list of one.
    pub(super) fn items(&self) -> Vec<Self> {
        match self.value() {
            Value::Null => Vec::new(),
            Value::Array(items) => (0..items.len()).map(|at| self.at(&at.to_string())).collect(),
            _ => vec![self.clone()],
        }
    }

    pub(super) fn problem(&self, message: impl std::fmt::Display) -> SettingsProblem {
        self.document.problem(&self.pointer, message)
    }
}

/// A plugin that has been found, and is not loaded yet.
pub(super) struct Manifest {
    pub(super) name: String,
    pub(super) root: PathBuf,
    /// `name@marketplace`, as the settings call it.
    pub(super) id: String,
    /// Its own file and its entry in a marketplace, as far as it has them.
    pub(super) sources: Vec<Part>,
    pub(super) usual_places: UsualPlaces,
    /// The administrator has switched it on.
    pub(super) is_managed: bool,
    /// It is loaded unless `enabledPlugins` says otherwise.
    pub(super) is_on_by_default: bool,
}

/// Which of the parts in the usual places are the plugin's. Several plugins can share one folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UsualPlaces {
    All,
    AllButSkills,
    None,
}

impl Manifest {
    /// A plugin that has only what its entry in a marketplace lists.
    pub(super) fn listed_by(entry: Part, root: PathBuf, marketplace: &str) -> Self {
        let name = entry.text("name").unwrap_or_default();
        Self {
            name: legal_name(name),
            id: format!("{name}@{marketplace}"),
            root,
            is_on_by_default: entry.value()["defaultEnabled"] != false,
            sources: vec![entry],
            usual_places: UsualPlaces::None,
            is_managed: false,
        }
    }

    /// Whether it has this name, by itself or in its marketplace.
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name == legal_name(name) || self.id.rsplit_once('@').is_some_and(|(it, _)| it == name)
    }

    /// The items of this field in each source.
    pub(super) fn field(&self, key: &str) -> Vec<Part> {
        self.sources.iter().flat_map(|source| source.at(key).items()).collect()
    }

    /// Where a kind of part lies unless the manifest says otherwise, if anything is there.
    pub(super) fn usual_place(&self, name: &str) -> Option<PathBuf> {
        let path = self.root.join(name);
        let is_its_own = match self.usual_places {
            UsualPlaces::All => true,
            UsualPlaces::AllButSkills => name != "skills",
            UsualPlaces::None => false,
        };
        (is_its_own && path.symlink_metadata().is_ok()).then_some(path)
    }

    /// The file or folder that an item names.
    pub(super) fn path(&self, item: &Part) -> Result<PathBuf, SettingsProblem> {
        let given = item.value().as_str();
        let given = given.ok_or_else(|| item.problem("this is left out; it must be a path"))?;
        let relative = given.strip_prefix("${CLAUDE_PLUGIN_ROOT}/").unwrap_or(given);
        // Components drop each `.`, so that two spellings of a path are equal.
        let path: PathBuf = self.root.join(relative).components().collect();
        match path.canonicalize() {
            Ok(_) => Ok(path),
            Err(error) => Err(item.problem(format!("`{given}` is left out: {error}"))),
        }
    }
}

impl Settings {
    /// The plugin in `root`. It needs no manifest, and one that is faulty only warns.
    pub(super) fn manifest_in(
        &mut self,
        root: PathBuf,
        marketplace: &str,
        entry: Option<Part>,
    ) -> Manifest {
        let own = Part::read(&root.join(MANIFEST)).map_err(|mut problem| {
            problem.message.push_str(
                "; only the plugin's parts in the usual places are loaded, so any restriction in \
                 this file is not enforced",
            );
            problem
        });
        let mut sources: Vec<_> = self.or_warn(own).into_iter().collect();
        sources.extend(entry.clone());
        let folder_name = root.file_name().unwrap_or_default().to_string_lossy();
        let mut names = sources.iter().filter_map(|it| it.text("name"));
        let name = names.find(|name| !name.trim().is_empty()).unwrap_or(&folder_name);
        let listed_name = entry.as_ref().and_then(|it| it.text("name")).unwrap_or(name);
        let default = sources.iter().rev().find_map(|it| it.value()["defaultEnabled"].as_bool());
        Manifest {
            is_on_by_default: default.unwrap_or(true),
            id: format!("{listed_name}@{marketplace}"),
            name: legal_name(name),
            root,
            sources,
            usual_places: UsualPlaces::All,
            is_managed: false,
        }
    }
}

/// A name goes into permission rules and paths, where most other characters mean something.
pub(super) fn legal_name(name: &str) -> String {
    name.trim().replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "-")
}
