//! The sub-agent family, with the definitions and the limits of a set-up.

use std::path::{Path, PathBuf};

use toolyard_subagents::{Origin, PluginParts, Subagents};

use super::places::FOLDERS;
use super::plugins::Plugin;
use super::side::Side;
use super::{Settings, Trust};

impl Settings {
    /// The host's own family, with the definitions of the plugins, the project, the user and the
    /// added directories. It blocks.
    #[doc(hidden)] // `toolyard doctor` lists them.
    pub fn add_definitions(&self, family: Subagents) -> Subagents {
        // First, since each limit has the files that were read before it parsed again.
        let mut family = self.equip(self.limit(family));
        for plugin in &self.plugins {
            family = family.plugin(parts_of(plugin));
        }
        family = family.workspace_comes_next();
        for (place, origin) in self.places_of_definitions() {
            for folder in FOLDERS {
                family = family.directory(place.join(folder), origin);
            }
        }
        if self.searches_subfolders
            && let Some((project, origin)) = self.project_and_origin()
        {
            family = family.subfolders(project, &FOLDERS, origin);
        }
        family
    }

    /// In a worker, the home folder is not the user's.
    fn users_home(&self) -> Option<&Path> {
        self.home().filter(|_| self.side != Side::Worker)
    }

    fn project_and_origin(&self) -> Option<(&Path, Origin)> {
        // In the home directory, the project's files are the user's own.
        let project = self.project().filter(|project| Some(*project) != self.users_home())?;
        let is_trusted = self.trust == Trust::Trusted;
        Some((project, if is_trusted { Origin::Trusted } else { Origin::Untrusted }))
    }

    fn places_of_definitions(&self) -> Vec<(PathBuf, Origin)> {
        let mut places = Vec::new();
        places.extend(self.project_and_origin().map(|(path, origin)| (path.to_owned(), origin)));
        places.extend(self.folders_above.iter().map(|it| (it.clone(), Origin::Untrusted)));
        places.extend(self.users_home().map(|home| (home.to_owned(), Origin::Trusted)));
        if self.trust == Trust::Ignored {
            return places;
        }
        // People add a stranger's repository to have it read. They have vouched for the project alone.
        for added in self.definition_folders.iter().filter_map(|it| it.canonicalize().ok()) {
            if !places.iter().any(|(place, _)| *place == added) {
                places.push((added, Origin::Untrusted));
            }
        }
        places
    }

    /// Turns off what the settings forbid.
    pub(super) fn limit(&self, mut family: Subagents) -> Subagents {
        if self.skill_commands_disabled {
            family = family.disable_skill_commands();
        }
        if self.hook_limits.forbidden_by(false).is_some() {
            family = family.without_hooks();
        }
        if self.only_managed_rules {
            family = family.without_grants();
        }
        let http = self.hook_limits.context(false);
        family.limit_http_hooks(http.allowed_urls, http.allowed_variables)
    }

    /// Says how the family's servers and its git run on this machine.
    #[allow(unused_mut, reason = "what is changed depends on the features")]
    pub(crate) fn equip(&self, mut family: Subagents) -> Subagents {
        #[cfg(feature = "mcp")]
        if !family.has_mcp() {
            family = family.mcp(super::mcp::Connector(self.clone()));
        }
        #[cfg(feature = "shell")]
        if self.sandbox().backend().is_some() {
            family = family.beside_sandbox();
        }
        family
    }
}

fn parts_of(plugin: &Plugin) -> PluginParts {
    let mut options = Vec::new();
    // These go into text for the model.
    for option in plugin.options.iter().filter(|option| !option.is_sensitive) {
        options.push((option.key.clone(), option.value.clone()));
    }
    PluginParts {
        name: plugin.name.clone(),
        root: plugin.root.clone(),
        data: plugin.data.clone(),
        skills: plugin.skills.clone(),
        commands: plugin.commands.clone(),
        agents: plugin.agents.clone(),
        workflows: plugin.workflows.clone(),
        options,
        is_preferred: plugin.is_given,
    }
}
