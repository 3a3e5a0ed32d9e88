//! Anthropic Messages.

mod events;
mod request;
mod thinking;

pub(crate) use events::Events;
pub(crate) use request::body;
pub(crate) use thinking::StaleThinking;
use toolyard_core::ModelInfo;

fn is_claude(name: &str) -> bool {
    name.contains("claude-")
}

/// Other servers copy the protocol without the features that run on Anthropic's side.
pub(crate) fn info(name: &str, is_own_service: bool) -> ModelInfo {
    let generation = name.split('-').find_map(|part| part.parse::<u32>().ok());
    let is_current = generation.is_some_and(|generation| generation >= 5);
    let mut info = ModelInfo::default();
    info.name = name.to_owned();
    info.pdfs = is_claude(name);
    info.web_search = is_own_service;
    info.deferred_tools = is_own_service && is_current;
    info.context_tokens = is_claude(name).then_some(if is_current { 1_000_000 } else { 200_000 });
    info
}
