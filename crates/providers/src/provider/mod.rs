mod settings;
mod spec;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Map, Value};
use toolyard_core::wire::Protocol;
use toolyard_core::{
    Model, ModelError, ModelErrorKind, ModelInfo, ModelRequest, ModelStream, async_trait,
};

pub use self::spec::model;
use crate::anthropic::Anthropic;
use crate::api::Api;
use crate::chat::Chat;
use crate::credential::CredentialSource;
use crate::failure::Failure;
use crate::gemini::Gemini;
use crate::http::Http;
use crate::lessons::{Lesson, Lessons, Memory};
use crate::responses::Responses;
use crate::send::Sending;
use crate::{ModelFacts, ModelTable, endpoint};

const DEFAULT_RETRIES: u32 = 2;

/// A model behind an HTTP API. One value can serve many conversations at once.
///
/// Choose the protocol with a constructor, such as [`anthropic`](Self::anthropic) or
/// [`openai`](Self::openai), or let [`from_spec`](Self::from_spec) choose it from a name. Then
/// change what you need with the `with_` methods. Nothing is sent until the model is asked.
///
/// ```
/// use toolyard_core::{Dialect, Model};
/// use toolyard_providers::Provider;
///
/// let model = Provider::openai_responses("gpt-6-sol")
///     .with_key("made-up-key")?
///     .with_effort("high")
///     .with_thinking_shown();
/// assert_eq!(model.info().dialect, Dialect::OpenAiResponses);
/// # Ok::<(), toolyard_providers::ConfigError>(())
/// ```
///
/// A provider is a [`Model`], so give it to a runtime's builder, or ask it directly:
///
/// ```no_run
/// use toolyard_core::{BoxError, Model, ModelRequest};
/// use toolyard_providers::Provider;
///
/// #[tokio::main]
/// async fn main() -> Result<(), BoxError> {
///     let model = Provider::openai("qwen3").with_base_url("http://localhost:11434")?;
///     let reply = model.complete(&ModelRequest::new("Be brief.", "What is a monad?")).await?;
///     println!("{}", reply.message.text());
///     Ok(())
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Provider {
    /// The protocol that the host named. Requests go over [`api`](Self::api), which may differ.
    given_api: &'static dyn Api,
    /// It was named as `openai/NAME`, which leaves the choice of protocol open.
    may_choose_responses: bool,
    pub(crate) name: String,
    /// `None` for the vendor's own service.
    base_url: Option<Url>,
    pub(crate) http: Http,
    pub(crate) headers: HeaderMap,
    /// The keys and tokens in `headers`, which are masked in errors.
    pub(crate) secrets: Vec<String>,
    pub(crate) credential: Option<CredentialSource>,
    pub(crate) facts: ModelFacts,
    info: Option<ModelInfo>,
    context_tokens: Option<u64>,
    pub(crate) retries: u32,
    pub(crate) max_tokens: Option<u32>,
    pub(crate) effort: Option<String>,
    pub(crate) shows_thinking: bool,
    pub(crate) fields: Map<String, Value>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) has_warned_of_truncation: Arc<AtomicBool>,
}

impl Provider {
    /// The model of this name, over Anthropic Messages. It has no key until it is given one.
    pub fn anthropic(name: impl Into<String>) -> Self {
        let mut provider = Self::new(&Anthropic, name.into());
        provider.headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        provider
    }

    /// The model of this name, over OpenAI Chat Completions. It has no key until it is given one.
    pub fn openai(name: impl Into<String>) -> Self {
        Self::new(&Chat, name.into())
    }

    /// The model of this name, over OpenAI Responses. The server stores nothing: each request holds
    /// the whole history. It has no key until it is given one.
    pub fn openai_responses(name: impl Into<String>) -> Self {
        Self::new(&Responses, name.into())
    }

    /// The model of this name, over Gemini's own API. It has no key until it is given one.
    pub fn gemini(name: impl Into<String>) -> Self {
        Self::new(&Gemini, name.into())
    }

    fn new(api: &'static dyn Api, name: String) -> Self {
        Self {
            given_api: api,
            may_choose_responses: false,
            facts: ModelTable::new().get(&name),
            name,
            base_url: None,
            http: Http::new(),
            headers: HeaderMap::new(),
            secrets: Vec::new(),
            credential: None,
            info: None,
            context_tokens: None,
            retries: DEFAULT_RETRIES,
            max_tokens: None,
            effort: None,
            shows_thinking: false,
            fields: Map::new(),
            memory: Arc::default(),
            has_warned_of_truncation: Arc::default(),
        }
    }

    pub(crate) fn api(&self) -> &'static dyn Api {
        if self.chooses_responses() { &Responses } else { self.given_api }
    }

    /// Whether requests go to the protocol's own vendor, and not to a gateway or a local server.
    pub(crate) fn is_own_service(&self) -> bool {
        let Some(url) = &self.base_url else { return true };
        let own = self.given_api.vendor().host;
        // OpenAI's regions are subdomains.
        url.host_str().is_some_and(|host| host == own || host.ends_with(&format!(".{own}")))
    }

    pub(crate) fn url(&self) -> Result<Url, Failure> {
        let api = self.api();
        let base = match &self.base_url {
            Some(base) => base.clone(),
            None => endpoint::parse_base(&format!("https://{}", api.vendor().host))
                .map_err(|error| Failure::new(ModelErrorKind::Request, error.to_string()))?,
        };
        Ok(endpoint::resolve(&base, api, &self.name))
    }

    pub(crate) fn takes_images(&self, lessons: &Lessons) -> bool {
        let is_claimed = match &self.info {
            Some(info) => info.images,
            None => self.facts.images,
        };
        is_claimed && !lessons.has(&Lesson::NoImages)
    }

    fn info_from_facts(&self) -> ModelInfo {
        let mut info = ModelInfo::default();
        info.name.clone_from(&self.name);
        info.dialect = self.api().dialect();
        info.context_tokens = self.facts.context_tokens;
        info.max_output_tokens = self.facts.max_output_tokens;
        // Other servers copy a protocol without the features that run on its vendor's side.
        let protocol = info.dialect.protocol();
        info.pdfs = self.facts.pdfs && (protocol != Protocol::Chat || self.is_own_service());
        let is_anthropic_itself = protocol == Protocol::Anthropic && self.is_own_service();
        info.web_search = is_anthropic_itself;
        info.deferred_tools = is_anthropic_itself && self.facts.deferred_tools;
        info
    }
}

#[async_trait]
impl Model for Provider {
    fn info(&self) -> ModelInfo {
        let mut info = self.info.clone().unwrap_or_else(|| self.info_from_facts());
        info.context_tokens = self.context_tokens.or(info.context_tokens);
        info.images = self.takes_images(&self.memory.recall());
        info
    }

    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
        self.stream_reporting_retries(request, &|_, _| {}).await
    }

    async fn stream_reporting_retries(
        &self,
        request: &ModelRequest,
        on_retry: &(dyn Fn(ModelError, Duration) + Sync),
    ) -> Result<ModelStream, ModelError> {
        Sending::new(self, request).run(on_retry).await
    }
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let url = self.url().map(|url| endpoint::display(&url)).unwrap_or_default();
        f.debug_struct("Provider")
            .field("api", &self.api().dialect())
            .field("name", &self.name)
            .field("url", &url)
            .finish_non_exhaustive()
    }
}
