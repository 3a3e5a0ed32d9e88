//! The agent types that need no file.

use super::definition::AgentType;
use super::manual;
use super::selection::Selection;

pub(crate) const GENERAL: &str = "general-purpose";

pub(crate) fn all(with_extras: bool) -> Vec<AgentType> {
    let mut all = vec![
        general(),
        reader("Explore", include_str!("prompts/explore.md")),
        reader("Plan", include_str!("prompts/plan.md")),
    ];
    if with_extras {
        all.extend(extras());
    }
    all
}

pub(crate) fn general() -> AgentType {
    from_text(GENERAL, include_str!("prompts/general.md"))
}

pub(crate) fn extras() -> [AgentType; 3] {
    let only = |tools: &[&str]| Selection { only: Some(owned(tools)), except: Vec::new() };
    [
        AgentType {
            tools: without_editors(),
            ..from_text("verification", include_str!("prompts/verification.md"))
        },
        AgentType {
            tools: only(&[manual::NAME, "Read", "Grep", "Glob"]),
            has_manual: true,
            ..reader("toolyard-guide", include_str!("prompts/guide.md"))
        },
        AgentType {
            tools: only(&["Read", "Edit", "Write"]),
            ..from_text("statusline-setup", include_str!("prompts/status_line.md"))
        },
    ]
}

/// Permissions keep it from changing anything. The editors are left out only to save tokens.
fn reader(name: &str, text: &str) -> AgentType {
    AgentType { read_only: true, tools: without_editors(), ..from_text(name, text) }
}

fn without_editors() -> Selection {
    Selection { only: None, except: owned(&["Edit", "Write", "NotebookEdit"]) }
}

/// The first line of `text` is the description, and the rest is the prompt.
fn from_text(name: &str, text: &str) -> AgentType {
    let (description, prompt) = text.split_once('\n').unwrap_or_default();
    AgentType {
        name: name.to_owned(),
        description: description.trim().to_owned(),
        prompt: prompt.trim().to_owned(),
        ..AgentType::default()
    }
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}
