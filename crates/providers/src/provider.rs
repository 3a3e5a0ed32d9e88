use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value};
use toolyard_core::{Model, ModelError, ModelInfo, ModelRequest, ModelStream, async_trait};

use crate::anthropic::{self, StaleThinking};
use crate::failure::Failure;
use crate::http::Http;
use crate::reply::{Decoder, Reply};
use crate::{ConfigError, endpoint, openai};

const DEFAULT_RETRIES: u32 = 2;

/// A model behind an HTTP API. One value can serve many conversations at once.
#[derive(Clone)]
#[must_use]
pub struct Provider {
    api: Api,
    name: String,
    info: Option<ModelInfo>,
    http: Http,
    retries: u32,
    max_tokens: Option<u32>,
    fields: Map<String, Value>,
    stale_thinking: Arc<StaleThinking>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Api {
    Anthropic,
    OpenAi,
}

impl Api {
    fn own_host(self) -> &'static str {
        match self {
            Self::Anthropic => "api.anthropic.com",
            Self::OpenAi => "api.openai.com",
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Anthropic => "/messages",
            Self::OpenAi => "/chat/completions",
        }
    }
}

impl Provider {
    /// The model of this name, over Anthropic Messages. It has no key until it is given one.
    pub fn anthropic(name: impl Into<String>) -> Self {
        let mut provider = Self::new(Api::Anthropic, name.into());
        provider.http.headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        provider
    }

    /// The model of this name, over OpenAI Chat Completions. It has no key until it is given one.
    pub fn openai(name: impl Into<String>) -> Self {
        Self::new(Api::OpenAi, name.into())
    }

    fn new(api: Api, name: String) -> Self {
        Self {
            api,
            name,
            info: None,
            http: Http::new(format!("https://{}/v1{}", api.own_host(), api.path())),
            retries: DEFAULT_RETRIES,
            max_tokens: None,
            fields: Map::new(),
            stale_thinking: Arc::default(),
        }
    }

    /// Talks to another server, such as Ollama, vLLM or llama.cpp. `/v1` may be left off.
    pub fn with_base_url(mut self, url: &str) -> Result<Self, ConfigError> {
        self.http.set_url(endpoint::resolve(url, self.api.path())?);
        Ok(self)
    }

    /// Sets the API key.
    pub fn with_key(mut self, key: &str) -> Result<Self, ConfigError> {
        let key = key.trim();
        self.http.secrets.push(key.to_owned());
        let with_key = match self.api {
            Api::Anthropic => self.with_header("x-api-key", key),
            Api::OpenAi => self.with_header("authorization", &format!("Bearer {key}")),
        };
        with_key.map_err(|_| ConfigError::Header { what: "the API key".into() })
    }

    /// Sets a header of every request, such as `anthropic-beta`. `Debug` never shows its value.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, ConfigError> {
        let refuse = || ConfigError::Header { what: format!("the header {name:?}") };
        let header = HeaderName::try_from(name).map_err(|_| refuse())?;
        let mut sent = HeaderValue::try_from(value).map_err(|_| refuse())?;
        sent.set_sensitive(true);
        if ["auth", "key", "token"].iter().any(|word| header.as_str().contains(word)) {
            self.http.secrets.extend(value.split_whitespace().last().map(str::to_owned));
        }
        self.http.headers.insert(header, sent);
        Ok(self)
    }

    /// Sets a field of every request's body, such as `temperature` or `thinking`. Null removes one
    /// that a server does not accept.
    pub fn with_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Sets the longest reply, for requests that do not. By default Anthropic's protocol asks for
    /// 32,000 tokens from a Claude model and 4,096 from any other, and OpenAI's sets no limit.
    pub fn with_max_tokens(mut self, tokens: u32) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Sets how often a request is sent again after a passing fault. The default is 2.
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

    /// Replaces what [`Model::info`] says, which is otherwise judged from the name and the server.
    pub fn with_info(mut self, info: ModelInfo) -> Self {
        self.info = Some(info);
        self
    }

    fn is_own_service(&self) -> bool {
        self.http.url().is_ok_and(|url| url.host_str() == Some(self.api.own_host()))
    }

    fn body(&self, request: &ModelRequest) -> Vec<u8> {
        let max_tokens = request.max_tokens.or(self.max_tokens);
        let mut body = match self.api {
            Api::Anthropic => {
                anthropic::body(&self.name, request, max_tokens, &self.stale_thinking)
            }
            Api::OpenAi => openai::body(&self.name, request, max_tokens, self.is_own_service()),
        };
        if let Value::Object(fields) = &mut body {
            fields.extend(self.fields.clone());
            fields.retain(|_, value| !value.is_null());
        }
        body.to_string().into_bytes()
    }

    async fn attempt(&self, request: &ModelRequest) -> Result<Reply, Failure> {
        let decoder: Box<dyn Decoder> = match self.api {
            Api::Anthropic => Box::<anthropic::Events>::default(),
            Api::OpenAi => Box::<openai::Chunks>::default(),
        };
        let response = self.http.post(self.body(request)).await?;
        Reply::begin(response, decoder, &self.http).await
    }
}

#[async_trait]
impl Model for Provider {
    fn info(&self) -> ModelInfo {
        self.info.clone().unwrap_or_else(|| match self.api {
            Api::Anthropic => anthropic::info(&self.name, self.is_own_service()),
            Api::OpenAi => openai::info(&self.name),
        })
    }

    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
        let (mut retried, mut stripped) = (0, false);
        loop {
            let failure = match self.attempt(request).await {
                Ok(reply) => return Ok(reply.into_stream()),
                Err(failure) => failure,
            };
            let wait = failure.wait_before_retry(retried).filter(|_| retried < self.retries);
            let error = failure.into_error(&self.http.secrets);
            if !stripped && self.stale_thinking.learn_from(&error, request) {
                tracing::warn!("the history has changed, so its thinking is left out from now on");
                stripped = true;
                continue;
            }
            let Some(wait) = wait else { return Err(error) };
            tracing::warn!(?wait, "the model will be asked again: {error}");
            tokio::time::sleep(wait).await;
            retried += 1;
        }
    }
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let url = self.http.url().map(|url| endpoint::display(&url)).unwrap_or_default();
        let mut fields = f.debug_struct("Provider");
        fields.field("api", &self.api).field("name", &self.name).field("url", &url);
        fields.finish_non_exhaustive()
    }
}
