//! What a host can set on a provider.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use toolyard_core::{BoxError, ModelInfo};

use crate::{ConfigError, Credential, CredentialRequest, ModelTable, Provider, endpoint};

impl Provider {
    /// Talks to another server, such as Ollama, vLLM or llama.cpp. `/v1` may be left off.
    ///
    /// # Errors
    ///
    /// If the text is not an `http` or `https` URL.
    pub fn with_base_url(mut self, url: &str) -> Result<Self, ConfigError> {
        self.base_url = Some(endpoint::parse_base(url)?);
        // What was learnt of one server says nothing of another.
        self.http.forget_client();
        self.memory = Arc::default();
        self.has_warned_of_truncation = Arc::default();
        Ok(self)
    }

    /// Sets the API key.
    ///
    /// # Errors
    ///
    /// If the key holds characters that an HTTP header cannot carry.
    pub fn with_key(mut self, key: &str) -> Result<Self, ConfigError> {
        let key = Credential::key(key);
        key.add_to(&mut self.headers, self.given_api.vendor())?;
        self.secrets.push(key.secret().to_owned());
        Ok(self)
    }

    /// Gets the credential from a callback, in place of a fixed key: for tokens that expire.
    ///
    /// The callback runs before every request, so it should keep its token for as long as that
    /// lasts. If the server refuses the token, the callback is told so and the request is sent once
    /// more. If the callback fails, or takes longer than the [start
    /// timeout](Self::with_start_timeout), so does the request.
    ///
    /// ```
    /// use toolyard_providers::{Credential, Provider};
    ///
    /// let model = Provider::gemini("gemini-3.8-flash").with_credential(|_| async {
    ///     let token = tokio::fs::read_to_string("/run/secrets/token").await?;
    ///     Ok(Credential::bearer(&token))
    /// });
    /// ```
    pub fn with_credential<F, Fut>(mut self, callback: F) -> Self
    where
        F: Fn(CredentialRequest) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Credential, BoxError>> + Send + 'static,
    {
        self.credential = Some(Arc::new(move |request| Box::pin(callback(request))));
        self
    }

    /// Sets a header of every request, such as `anthropic-beta`. `Debug` never shows its value.
    ///
    /// # Errors
    ///
    /// If the name or the value holds characters that an HTTP header cannot carry.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, ConfigError> {
        let refuse = || ConfigError::Header { what: format!("the header {name:?}") };
        let header = HeaderName::try_from(name).map_err(|_| refuse())?;
        let mut sent = HeaderValue::try_from(value).map_err(|_| refuse())?;
        sent.set_sensitive(true);
        let holds_secret =
            ["auth", "key", "token"].iter().any(|word| header.as_str().contains(word));
        // The secret is the last word, as in `Bearer TOKEN`.
        if holds_secret && let Some(secret) = value.split_whitespace().last() {
            self.secrets.push(secret.to_owned());
        }
        self.headers.insert(header, sent);
        Ok(self)
    }

    /// Sets a field of every request's body, such as `temperature` or `thinking`. Null removes one
    /// that a server does not accept.
    pub fn with_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Sets the longest reply, for requests that do not. By default Anthropic's protocol asks for
    /// 32,000 tokens, or the model's limit if that is lower, or 4,096 if that is unknown. The other
    /// protocols set no limit.
    pub fn with_max_tokens(mut self, tokens: u32) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Sets how many times a request is sent again after a temporary fault. The default is 2.
    pub fn with_retries(mut self, retries: u32) -> Self {
        self.retries = retries;
        self
    }

    /// Sets how long the server may stay silent before its reply has begun. The default is 15
    /// minutes, since a local server may have a model to load and a long prompt to read.
    pub fn with_start_timeout(mut self, timeout: Duration) -> Self {
        self.http.start_timeout = timeout;
        self
    }

    /// Sets how long the server may stay silent within a reply. The default is 10 minutes, since
    /// some servers send a call only when they have all of it.
    pub fn with_stall_timeout(mut self, timeout: Duration) -> Self {
        self.http.stall_timeout = timeout;
        self
    }

    /// Sets how hard the model thinks: `low`, `medium`, `high`, or any other level that its API
    /// has. `none` turns thinking off where it can be. A model that is known not to think ignores
    /// this.
    pub fn with_effort(mut self, effort: &str) -> Self {
        self.effort = Some(effort.trim().to_lowercase());
        self
    }

    /// Asks for summaries of the model's thinking, where its API hides that otherwise. They come as
    /// [`ThinkingDelta`](toolyard_core::ModelEvent::ThinkingDelta). This does not make a model think.
    pub fn with_thinking_shown(mut self) -> Self {
        self.shows_thinking = true;
        self
    }

    /// Sets the model's window, where the table does not know it or knows it wrongly.
    pub fn with_context_tokens(mut self, tokens: u64) -> Self {
        self.context_tokens = Some(tokens);
        self
    }

    /// Looks the model up in this table, in place of the built-in one.
    pub fn with_models(mut self, table: &ModelTable) -> Self {
        self.facts = table.get(&self.name);
        self
    }

    /// Replaces what [`Model::info`](toolyard_core::Model::info) says, which otherwise comes from
    /// the [table](ModelTable) and the server.
    pub fn with_info(mut self, info: ModelInfo) -> Self {
        self.info = Some(info);
        self
    }
}
