//! A `SKILL.md` file.

use std::path::{Path, PathBuf};

use toolyard_core::Verdict;

use super::body::Body;
use crate::agent::definition::check_rule;
use crate::library::{Definition, Source, frontmatter, hyphenated};

const HARMLESS_FIELDS: &[&str] =
    &["author", "compatibility", "license", "metadata", "tags", "user-invocable", "version"];

#[derive(Clone)]
pub(crate) struct Skill {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) folder: PathBuf,
    pub(super) body: Body,
    pub(super) grants: Vec<String>,
    /// Its author wants only a person to start it.
    pub(super) is_hidden: bool,
}

impl Definition for Skill {
    fn parse(text: &str, source: &mut Source<'_>) -> Result<(String, Self), String> {
        let (mut fields, text) = frontmatter::split(text)?;
        if text.is_empty() {
            return Err("it has no instructions".to_owned());
        }
        let folder = source.path.parent().unwrap_or(Path::new("")).to_owned();
        let folder_name = || folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = hyphenated(&fields.text("name")?.unwrap_or_else(folder_name));

        let first_line =
            || text.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']).to_owned();
        let mut description = fields.text("description")?.unwrap_or_else(first_line);
        description.extend(fields.text("when_to_use")?.map(|when| format!(" {when}")));
        description.extend(fields.text("argument-hint")?.map(|hint| format!(" Arguments: {hint}")));

        let grants = fields.list("allowed-tools")?.filter(|_| source.may_grant("`allowed-tools`"));
        for rule in grants.iter().flatten() {
            if let Some(warning) = check_rule(Verdict::Allow, rule)? {
                source.warn(warning);
            }
        }
        let body = Body::parse(text, &fields.list("arguments")?.unwrap_or_default(), source)?;
        let is_hidden = fields.flag("disable-model-invocation")?;
        fields.warn_of_the_rest(HARMLESS_FIELDS, source);
        let grants = grants.unwrap_or_default();
        Ok((name.clone(), Self { name, description, folder, body, grants, is_hidden }))
    }
}

impl Skill {
    pub(super) fn heading(&self) -> String {
        format!("The skill {}, whose files are in {}:\n\n", self.name, self.folder.display())
    }

    /// Its text for an agent's system prompt, where it runs and grants nothing.
    pub(crate) fn preloaded(&self) -> String {
        self.heading() + &self.body.without_running(&self.folder)
    }
}
