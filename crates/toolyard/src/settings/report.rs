//! What was loaded, for a person to read.

use super::Settings;
use crate::Verdict;

impl Settings {
    /// All that the files and plugins have brought, and the keys that had no effect and no
    /// warning. Each row is a kind and a text. Rules and commands are quoted, so mask
    /// [secrets](Self::secrets) in it. It blocks.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn report(&self) -> Vec<(&'static str, String)> {
        let mut rows = Vec::new();
        for (file, keys) in self.files.iter().zip(&self.keys) {
            let trust = if file.trusted { "trusted" } else { "not trusted" };
            rows.push(("ok", format!("{} ({}, {trust})", file.path.display(), file.source)));
            for (heading, keys) in [
                ("read", &keys.read),
                ("without meaning here", &keys.meaningless),
                ("unknown, and ignored", &keys.unknown),
            ] {
                if !keys.is_empty() {
                    rows.push(("", format!("  {heading}: {}", keys.join(", "))));
                }
            }
        }
        for (verdict, rule, source) in self.rules.iter() {
            let kind = match verdict {
                Verdict::Allow => "allow",
                Verdict::Ask => "ask",
                _ => "deny",
            };
            rows.push((kind, format!("{rule} ({source})")));
        }
        rows.extend(self.directories.iter().map(|it| ("folder", it.display().to_string())));
        rows.extend(self.environment.set.keys().map(|name| ("env", format!("{name} is set"))));
        rows.extend(self.environment.passed.iter().map(|it| ("env", format!("{it} is passed"))));
        for plugin in &self.plugins {
            rows.push(("plugin", format!("{}: {}", plugin.name, plugin.root.display())));
        }
        for id in self.plugins_that_are_off() {
            rows.push(("off", format!("the plugin {id}, which `enabledPlugins` can switch on")));
        }
        rows.extend(self.status_line.iter().map(|command| ("status", command.clone())));
        rows.extend(self.hooks.list().into_iter().map(|hook| ("hook", hook)));
        rows.extend(self.language_servers.iter().map(|name| ("lsp", name.clone())));
        rows
    }
}
