use std::sync::Arc;

use toolyard_core::Model;

use crate::{ConfigError, Provider};

/// The model that `anthropic/NAME` or `openai/NAME` stands for, as [`Provider::from_spec`] sets it
/// up.
pub fn model(spec: &str, base_url: Option<&str>) -> Result<Arc<dyn Model>, ConfigError> {
    Ok(Arc::new(Provider::from_spec(spec, base_url)?))
}

impl Provider {
    /// The provider for `anthropic/NAME` or `openai/NAME`.
    ///
    /// The key comes from `ANTHROPIC_API_KEY` or `OPENAI_API_KEY`; nothing else in this crate reads
    /// them. With a base URL no key is needed, but one that is set is sent there.
    pub fn from_spec(spec: &str, base_url: Option<&str>) -> Result<Self, ConfigError> {
        from_spec(spec, base_url, |variable| std::env::var(variable).ok())
    }
}

fn from_spec(
    spec: &str,
    base_url: Option<&str>,
    read: impl Fn(&str) -> Option<String>,
) -> Result<Provider, ConfigError> {
    let (mut provider, variable) = match spec.trim().split_once('/').filter(|(_, n)| !n.is_empty())
    {
        Some(("anthropic", name)) => (Provider::anthropic(name), "ANTHROPIC_API_KEY"),
        Some(("openai", name)) => (Provider::openai(name), "OPENAI_API_KEY"),
        _ => return Err(ConfigError::Spec { spec: spec.to_owned() }),
    };
    if let Some(url) = base_url {
        provider = provider.with_base_url(url)?;
    }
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
    fn a_name_may_hold_slashes() {
        let provider = from_spec("openai/Qwen/Qwen3-8B", Some("http://localhost:1"), |_| None);
        assert_eq!(provider.unwrap().info().name, "Qwen/Qwen3-8B");
    }

    #[test]
    fn other_specs_are_refused() {
        for spec in ["", "gpt", "openai/", "gemini/x"] {
            let error = from_spec(spec, None, |_| None).unwrap_err();
            assert_eq!(error, ConfigError::Spec { spec: spec.into() });
        }
    }
}
