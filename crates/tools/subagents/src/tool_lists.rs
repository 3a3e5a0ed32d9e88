//! Warning of a list of tools in which no entry names a tool, as in a file made for another program.

use std::path::Path;

use toolyard_core::AnyTool;
use toolyard_registry::Registry;

use crate::agent::selection::names;
use crate::library::Library;

const NO_TOOLS: &str = "the agent will have none";
const NO_RESTRICTION: &str = "it restricts nothing";

pub(crate) fn warnings(library: &Library, registry: &Registry) -> Vec<String> {
    let tools: Vec<_> = registry.catalogue().map(|(tool, _)| tool).collect();
    let is_tool = |entry: &str| tools.iter().any(|tool| names(entry, tool));
    // Unlike an agent's list, a rule minds the letter case.
    let is_rule = |entry: &str| {
        let name = entry.split('(').next().unwrap_or(entry);
        let has_it =
            |tool: &&AnyTool| tool.name() == name || tool.aliases().iter().any(|it| it == name);
        name.contains('*') || tools.iter().any(has_it)
    };
    let mut warnings = Vec::new();
    for found in library.agents.iter() {
        let path = &found.file.path;
        let selection = &found.definition.tools;
        let only = selection.only.as_deref().unwrap_or_default();
        warnings.extend(check(path, "tools", only, is_tool, NO_TOOLS));
        warnings.extend(check(path, "disallowedTools", &selection.except, is_tool, NO_RESTRICTION));
    }
    for found in library.skills.iter() {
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
    if entries.is_empty() || entries.iter().any(|it| it.starts_with("mcp__") || is_known(it)) {
        return None;
    }
    Some(format!(
        "{}: `{key}` names no tool that there is ({}), so {outcome}; use names such as Read or Bash",
        file.display(),
        entries.join(", ")
    ))
}
