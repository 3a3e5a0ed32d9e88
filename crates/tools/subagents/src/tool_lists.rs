//! Warning of a list of tools in which no entry names a tool, as in a file made for another program.

use std::path::Path;

use toolyard_core::AnyTool;
use toolyard_dispatch::SessionBuilder;
use toolyard_registry::Registry;

use crate::agent::selection::names;
use crate::library::Library;
use crate::library::far::{Definitions, own_library};

/// Each is compared with every tool, and a worker chooses both.
const MAX_ENTRIES: usize = 100;
const NO_TOOLS: &str = "the agent will have none";
const NO_RESTRICTION: &str = "it restricts nothing";

pub(crate) fn warnings(library: &Library, registry: &Registry) -> Vec<String> {
    let tools: Vec<_> = registry.catalogue().map(|(tool, _)| tool).collect();
    warnings_of(library, &tools, false)
}

impl Definitions {
    /// The warnings for a session that has been [given them](Self::add_to_session). It blocks.
    pub fn tool_list_warnings(session: &SessionBuilder) -> Vec<String> {
        let Some(library) = own_library(session.state()) else { return Vec::new() };
        warnings_of(&library, &Vec::from_iter(&session.known_tools()), true)
    }
}

/// Of the files that are a remote workspace's, or of the others.
fn warnings_of(library: &Library, tools: &[&AnyTool], is_far: bool) -> Vec<String> {
    let is_tool = |entry: &str| tools.iter().any(|tool| names(entry, tool));
    // Unlike an agent's list, a rule minds the letter case.
    let is_rule = |entry: &str| {
        let name = entry.split('(').next().unwrap_or(entry);
        let has_it =
            |tool: &&AnyTool| tool.name() == name || tool.aliases().iter().any(|it| it == name);
        name.contains('*') || tools.iter().any(has_it)
    };
    let mut warnings = Vec::new();
    for found in library.agents.iter().filter(|it| it.file.place.is_far == is_far) {
        let path = &found.file.path;
        let selection = &found.definition.tools;
        let only = selection.only.as_deref().unwrap_or_default();
        warnings.extend(check(path, "tools", only, is_tool, NO_TOOLS));
        warnings.extend(check(path, "disallowedTools", &selection.except, is_tool, NO_RESTRICTION));
    }
    for found in library.skills.iter().filter(|it| it.file.place.is_far == is_far) {
        let denials = &found.definition.denials;
        warnings.extend(check(
            &found.file.path,
            "disallowed-tools",
            denials,
            is_rule,
            NO_RESTRICTION,
        ));
    }
    warnings
}

fn check(
    file: &Path,
    key: &str,
    entries: &[String],
    is_known: impl Fn(&str) -> bool,
    outcome: &str,
) -> Option<String> {
    // Servers list their tools only later.
    if !(1..=MAX_ENTRIES).contains(&entries.len())
        || entries.iter().any(|it| it.starts_with("mcp__") || is_known(it))
    {
        return None;
    }
    Some(format!(
        "{}: `{key}` names no tool that there is ({}), so {outcome}; use names such as Read or Bash",
        file.display(),
        entries.join(", ")
    ))
}
