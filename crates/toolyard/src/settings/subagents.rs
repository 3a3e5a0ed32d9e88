//! The sub-agent family, with the definitions and the limits of a set-up.

use toolyard_subagents::{Origin, PluginParts, Subagents};

use super::places::FOLDERS;
use super::plugins::Plugin;
use super::{Settings, Trust};

impl Settings {
    /// The host's own family, with the definitions of the plugins, the project and the user. It
    /// blocks.
    #[doc(hidden)] // `toolyard doctor` lists them.
    pub fn add_definitions(&self, mut family: Subagents) -> Subagents {
        for plugin in &self.plugins {
            family = family.plugin(parts_of(plugin));
        }
        let mut places = Vec::new();
        // In the home directory, the project's files are the user's own.
        if let Some(project) = self.project().filter(|project| Some(*project) != self.home()) {
            let is_trusted = self.trust == Trust::Trusted;
            places.push((project, if is_trusted { Origin::Trusted } else { Origin::Untrusted }));
        }
        places.extend(self.folders_above.iter().map(|it| (it.as_path(), Origin::Untrusted)));
        places.extend(self.home().map(|home| (home, Origin::Trusted)));
        for (place, origin) in places {
            for folder in FOLDERS {
                family = family.directory(place.join(folder), origin);
            }
        }
        self.limit(family)
    }

    fn limit(&self, mut family: Subagents) -> Subagents {
        if self.skill_commands_disabled {
            family = family.disable_skill_commands();
        }
        if self.hook_limits.forbidden_by(false).is_some() {
            family = family.without_hooks();
        }
        if self.only_managed_rules {
            family = family.without_grants();
        }
        #[cfg(feature = "mcp")]
        if !family.has_mcp() {
            family = family.mcp(super::mcp::Connector(self.clone()));
        }
        #[cfg(feature = "shell")]
        if self.sandbox().backend().is_some() {
            family = family.beside_sandbox();
        }
        let http = self.hook_limits.context(false);
        family.limit_http_hooks(http.allowed_urls, http.allowed_variables)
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
