//! The values of `${CLAUDE_SKILL_DIR}` and the like.

use std::path::Path;

use serde_json::Value;
use toolyard_dispatch::Session;

use super::source::File;

const OWN: &str = "TOOLYARD_";
const USUAL: &str = "CLAUDE_";
const OPTION: &str = "user_config.";

#[derive(Clone, Default)]
pub(crate) struct Variables(Vec<(String, String)>);

impl Variables {
    /// Those of the file's plugin, if it has one.
    pub(crate) fn of(file: &File) -> Self {
        let mut variables = Self::default();
        if let Some(plugin) = &file.place.plugin {
            variables.set_path("PLUGIN_ROOT", &plugin.root);
            variables.set_path("PLUGIN_DATA", &plugin.data);
            for (key, value) in &plugin.options {
                variables.0.push((format!("{OPTION}{key}"), value.clone()));
            }
        }
        variables
    }

    /// Sets a variable under both of its prefixes.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        for prefix in [USUAL, OWN] {
            self.0.push((format!("{prefix}{name}"), value.to_owned()));
        }
    }

    pub(crate) fn set_path(&mut self, name: &str, path: &Path) {
        self.set(name, &path.to_string_lossy());
    }

    /// Gives a variable another value, under both of its prefixes.
    pub(crate) fn replace_path(&mut self, name: &str, path: &Path) {
        self.0.retain(|(own, _)| ![USUAL, OWN].iter().any(|it| own.strip_prefix(it) == Some(name)));
        self.set_path(name, path);
    }

    /// With those that are known only in a conversation.
    pub(crate) fn in_session(&self, session: &Session) -> Self {
        let mut all = self.clone();
        all.set_path("PROJECT_DIR", &session.permissions().project_dir);
        all.set("SESSION_ID", &session.root().state().id);
        all
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn for_environment(&self) -> Vec<(String, String)> {
        self.0.iter().filter(|(name, _)| !name.starts_with(OPTION)).cloned().collect()
    }

    /// The name in a leading `${NAME}`, if it could be one of these variables.
    pub(crate) fn name_at_start(text: &str) -> Option<&str> {
        let rest = text.strip_prefix("${")?;
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))?;
        let is_ours = [USUAL, OWN, OPTION].iter().any(|prefix| rest.starts_with(prefix));
        (is_ours && rest[end..].starts_with('}')).then_some(&rest[..end])
    }

    /// Puts in what `write` makes of each value, given the result so far. Values are not searched
    /// for further variables.
    pub(crate) fn fill_with(
        &self,
        text: &str,
        mut write: impl FnMut(&str, &str) -> String,
    ) -> String {
        let mut filled = String::new();
        let mut done = 0;
        for (at, _) in text.match_indices("${") {
            if let Some(name) = Self::name_at_start(&text[at..])
                && let Some(value) = self.get(name)
            {
                filled += &text[done..at];
                filled += &write(&filled, value);
                done = at + name.len() + "${}".len();
            }
        }
        filled + &text[done..]
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        self.fill_with(text, |_, value| value.to_owned())
    }

    pub(crate) fn fill_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.fill(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.fill_json(field)),
            _ => {}
        }
    }
}
