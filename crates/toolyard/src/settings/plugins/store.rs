//! Claude Code's records of the plugins that it has installed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::manifest::{MARKETPLACE, Part};
use crate::settings::{Settings, SettingsProblem};

/// Reads each file once, since many plugins share one and a marketplace's can be large.
pub(super) struct Store {
    /// There is none without a home directory.
    folder: Option<PathBuf>,
    project: PathBuf,
    files: HashMap<PathBuf, Result<Option<Part>, SettingsProblem>>,
}

impl Store {
    pub(super) fn of(settings: &Settings) -> Self {
        Self {
            folder: settings.home().map(|home| home.join(".claude/plugins")),
            project: settings.working_directory.clone(),
            files: HashMap::new(),
        }
    }

    /// The lists of installed copies, by id.
    pub(super) fn installed(&mut self) -> Result<Option<Part>, SettingsProblem> {
        Ok(self.record("installed_plugins.json")?.map(|whole| whole.at("plugins")))
    }

    pub(super) fn folder_of(&mut self, id: &str) -> Result<Option<PathBuf>, SettingsProblem> {
        let Some(installed) = self.installed()? else { return Ok(None) };
        let mut copies = installed.at(id).items();
        // A copy for this project comes first, and then one for all projects.
        copies.sort_by_key(|copy| match copy.text("projectPath") {
            Some(project) if self.project.starts_with(project) => 0,
            None => 1,
            Some(_) => 2,
        });
        Ok(copies.iter().find_map(|copy| Path::new(copy.text("installPath")?).canonicalize().ok()))
    }

    /// A plugin's entry in its marketplace. Some plugins are described only there.
    pub(super) fn entry(
        &mut self,
        marketplace: &str,
        name: &str,
    ) -> Result<Option<Part>, SettingsProblem> {
        let Some(known) = self.record("known_marketplaces.json")? else { return Ok(None) };
        let Some(place) = known.at(marketplace).text("installLocation").map(PathBuf::from) else {
            return Ok(None);
        };
        let file = if place.is_file() { place } else { place.join(MARKETPLACE) };
        let Some(listing) = self.read(file)? else { return Ok(None) };
        Ok(listing.at("plugins").items().into_iter().find(|it| it.text("name") == Some(name)))
    }

    fn record(&mut self, name: &str) -> Result<Option<Part>, SettingsProblem> {
        let Some(folder) = &self.folder else { return Ok(None) };
        self.read(folder.join(name))
    }

    fn read(&mut self, file: PathBuf) -> Result<Option<Part>, SettingsProblem> {
        self.files.entry(file).or_insert_with_key(|file| Part::read(file)).clone()
    }
}
