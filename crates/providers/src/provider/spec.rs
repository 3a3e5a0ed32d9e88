//! A provider from a name such as `openai/gpt-6-sol`.

use std::sync::Arc;

use toolyard_core::{Dialect, Model};

use crate::{ConfigError, Provider, Thinking};

/// Fields that only Chat Completions has. A host that sets one expects that protocol.
const CHAT_FIELDS: &[&str] = &[
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "max_completion_tokens",
    "max_tokens",
    "modalities",
    "n",
    "prediction",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "verbosity",
    "web_search_options",
];

/// The model that `PROVIDER/NAME` stands for, as [`Provider::from_spec`] sets it up.
///
/// # Errors
///
/// As [`Provider::from_spec`].
pub fn model(spec: &str, base_url: Option<&str>) -> Result<Arc<dyn Model>, ConfigError> {
    Ok(Arc::new(Provider::from_spec(spec, base_url)?))
}

impl Provider {
    /// The provider for `anthropic/NAME`, `openai/NAME`, `openai-responses/NAME` or `gemini/NAME`.
    ///
    /// `openai/NAME` speaks Chat Completions, except on OpenAI's own service for a model that takes
    /// tools only over Responses. [`Model::info`] has the dialect that was chosen.
    ///
    /// The key comes from the [variable](Self::key_variable) of that provider; nothing else in this
    /// crate reads it. With a base URL no key is needed, but one that is set is sent there.
    ///
    /// # Errors
    ///
    /// If the text names no provider, the base URL is not valid, or a needed key is missing.
    pub fn from_spec(spec: &str, base_url: Option<&str>) -> Result<Self, ConfigError> {
        from_spec(spec, base_url, |variable| std::env::var(variable).ok())
    }

    /// The environment variable that [`from_spec`](Self::from_spec) reads for `PROVIDER/NAME`:
    /// `ANTHROPIC_API_KEY`, `OPENAI_API_KEY` or `GEMINI_API_KEY`. Make its value a secret of the
    /// session, so that no result shows it. `None` if the text names no provider.
    pub fn key_variable(spec: &str) -> Option<&'static str> {
        let provider = without_key(spec)?;
        Some(provider.given_api.vendor().key_variable)
    }

    pub(super) fn chooses_responses(&self) -> bool {
        if !self.may_choose_responses || !self.facts.tools_need_responses {
            return false;
        }
        let thinks = self.facts.thinking == Thinking::ByDefault
            || self.effort.as_ref().is_some_and(|effort| effort != "none");
        thinks && self.is_own_service() && !self.is_set_up_for_chat()
    }

    fn is_set_up_for_chat(&self) -> bool {
        let has_chat_endpoint = self
            .base_url
            .as_ref()
            .is_some_and(|url| url.path().trim_end_matches('/').ends_with("/chat/completions"));
        has_chat_endpoint
            || self.info.as_ref().is_some_and(|info| info.dialect != Dialect::OpenAiResponses)
            || self.fields.keys().any(|name| CHAT_FIELDS.contains(&name.as_str()))
    }
}

fn without_key(spec: &str) -> Option<Provider> {
    let (prefix, name) = spec.trim().split_once('/')?;
    if name.is_empty() {
        return None;
    }
    match prefix {
        "anthropic" => Some(Provider::anthropic(name)),
        "openai" => Some(Provider { may_choose_responses: true, ..Provider::openai(name) }),
        "openai-responses" => Some(Provider::openai_responses(name)),
        "gemini" => Some(Provider::gemini(name)),
        _ => None,
    }
}

fn from_spec(
    spec: &str,
    base_url: Option<&str>,
    read: impl Fn(&str) -> Option<String>,
) -> Result<Provider, ConfigError> {
    let mut provider = without_key(spec).ok_or_else(|| ConfigError::Spec { spec: spec.into() })?;
    if let Some(url) = base_url {
        provider = provider.with_base_url(url)?;
    }
    let variable = provider.given_api.vendor().key_variable;
    match read(variable).filter(|key| !key.trim().is_empty()) {
        Some(key) => provider.with_key(&key),
        None if base_url.is_some() => Ok(provider),
        None => Err(ConfigError::MissingKey { variable }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_needed_only_without_a_base_url() {
        let missing = from_spec("openai/x", None, |_| Some(" ".into())).unwrap_err();
        assert_eq!(missing, ConfigError::MissingKey { variable: "OPENAI_API_KEY" });
        assert!(from_spec("openai/x", Some("http://localhost:1"), |_| None).is_ok());
    }

    #[test]
    fn each_provider_reads_only_its_own_variable() {
        let read = |name: &str| (name == "ANTHROPIC_API_KEY").then(|| "made-up".to_owned());
        assert!(from_spec("anthropic/x", None, read).is_ok());
        assert!(from_spec("openai/x", None, read).is_err());
    }

    #[test]
    fn openai_means_responses_only_where_tools_need_it() {
        let openai = |name: &str, base_url| {
            from_spec(&format!("openai/{name}"), base_url, |_| Some("made-up".into())).unwrap()
        };
        let url = |provider: Provider| provider.url().unwrap().to_string();
        for provider in [
            openai("gpt-6.1-sol", None),
            openai("gpt-5.6", Some("https://api.openai.com/v1")),
            openai("gpt-5.5-pro-2026-04-23", None).with_field("service_tier", "flex"),
            openai("gpt-5.4", None).with_effort("high"),
        ] {
            assert_eq!(provider.info().dialect, Dialect::OpenAiResponses);
            assert_eq!(url(provider), "https://api.openai.com/v1/responses");
        }
        for provider in [
            openai("gpt-4.1", None).with_effort("high"),
            openai("gpt-5.4", None),
            openai("gpt-5.4", None).with_effort("none"),
            openai("gpt-6-sol", Some("http://localhost:1")),
            openai("gpt-6-sol", Some("https://api.openai.com/v1/chat/completions")),
            openai("gpt-5.6", None).with_field("reasoning_effort", "none"),
            Provider::openai("gpt-6-sol"),
        ] {
            assert_eq!(provider.info().dialect, Dialect::OpenAi, "{provider:?}");
            assert!(url(provider).ends_with("/v1/chat/completions"));
        }
    }

    #[test]
    fn a_name_may_hold_slashes() {
        let provider = from_spec("openai/Qwen/Qwen3-8B", Some("http://localhost:1"), |_| None);
        assert_eq!(provider.unwrap().info().name, "Qwen/Qwen3-8B");
    }

    #[test]
    fn other_specs_are_refused() {
        for spec in ["", "gpt", "openai/", "mistral/x"] {
            let error = from_spec(spec, None, |_| None).unwrap_err();
            assert_eq!(error, ConfigError::Spec { spec: spec.into() });
        }
    }
}
