//! The options that name models, and the providers that they make.

use std::env;
use std::ffi::OsStr;
use std::num::NonZeroU64;
use std::sync::Arc;

use toolyard::providers::Provider;
use toolyard::tools::subagents::Subagents;
use toolyard::{BoxError, Model};

/// Local servers are given placeholders such as `x` or `ollama`, which are ordinary text.
const MIN_KEY_TO_MASK: usize = 16;

#[derive(Debug, clap::Args)]
pub(crate) struct ModelOptions {
    /// The model for `run`, auto mode and the tools that need one. PROVIDER is anthropic, openai,
    /// openai-responses or gemini
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// The model's server, in place of the provider's own
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// How hard the model thinks: low, medium, high, or another level that its API has
    #[arg(long, value_name = "LEVEL", requires = "model", value_parser = level)]
    effort: Option<String>,
    /// The model's window, where toolyard does not know it or knows it wrongly
    #[arg(long, value_name = "TOKENS", requires = "model")]
    context_window: Option<NonZeroU64>,
    /// Another model that sub-agents can ask for by name; repeatable
    #[arg(long, value_name = "NAME=PROVIDER/MODEL", requires = "model")]
    agent_model: Vec<String>,
}

impl ModelOptions {
    pub(crate) fn names_a_model(&self) -> bool {
        self.model.is_some()
    }

    /// The model of `--model`.
    pub(crate) fn main_model(&self) -> Result<Option<Arc<dyn Model>>, BoxError> {
        let Some(spec) = &self.model else { return Ok(None) };
        let mut provider = Provider::from_spec(spec, self.base_url.as_deref())?;
        if let Some(effort) = &self.effort {
            provider = provider.with_effort(effort);
        }
        if let Some(tokens) = self.context_window {
            provider = provider.with_context_tokens(tokens.get());
        }
        Ok(Some(Arc::new(provider)))
    }

    pub(crate) fn add_agent_models(&self, mut family: Subagents) -> Result<Subagents, BoxError> {
        let main_key = self.model.as_deref().and_then(Provider::key_variable);
        for option in &self.agent_model {
            let malformed = || format!("--agent-model {option} must be NAME=PROVIDER/MODEL");
            let (name, spec) = option.split_once('=').ok_or_else(malformed)?;
            // One provider's key must not go to another's server.
            let shares_key = Provider::key_variable(spec) == main_key;
            let base_url = self.base_url.as_deref().filter(|_| shares_key);
            family = family.model(name.trim(), toolyard::providers::model(spec, base_url)?);
        }
        Ok(family)
    }

    /// The keys of these models, which no result may show.
    pub(crate) fn keys(&self) -> Vec<String> {
        let of_agents = self.agent_model.iter().filter_map(|option| option.split_once('='));
        let specs = of_agents.map(|(_, spec)| spec).chain(self.model.as_deref());
        let keys = specs.filter_map(|spec| env::var(Provider::key_variable(spec)?).ok());
        keys.filter(|key| key.len() >= MIN_KEY_TO_MASK).collect()
    }
}

/// Whether a variable's value holds the key of any provider, in use or not.
pub(crate) fn is_a_key(value: &OsStr) -> bool {
    let value = value.to_string_lossy();
    let names =
        ["anthropic/x", "openai/x", "gemini/x"].into_iter().filter_map(Provider::key_variable);
    let mut keys = names.flat_map(env::var);
    keys.any(|key| key.trim().len() >= MIN_KEY_TO_MASK && value.contains(key.trim()))
}

fn level(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("give a level, such as high") } else { Ok(text.to_owned()) }
}
