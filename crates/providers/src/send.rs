//! Sends a request until a reply begins. After a temporary fault it is sent again as it was, and
//! after a refusal it is changed first.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::time::timeout;
use toolyard_core::wire::Protocol;
use toolyard_core::{ModelError, ModelErrorKind, ModelRequest, ModelStream};

use crate::failure::Failure;
use crate::lessons::Lessons;
use crate::outgoing::Outgoing;
use crate::remedy::{self, Remedy};
use crate::reply::Reply;
use crate::truncation::TruncationCheck;
use crate::{CredentialRequest, Provider, Thinking, history};

/// How many times one request may be changed after a refusal.
const MAX_REMEDIES: usize = 6;

/// The attempts at one request.
pub(crate) struct Sending<'a> {
    provider: &'a Provider,
    request: &'a ModelRequest,
    /// Kept out of errors: servers echo a key that they refuse.
    secrets: Vec<String>,
    /// The changes made after refusals. They are remembered only if the server then answers.
    remedies: Vec<Remedy>,
    retries: u32,
    has_renewed_credential: bool,
}

impl<'a> Sending<'a> {
    pub(crate) fn new(provider: &'a Provider, request: &'a ModelRequest) -> Self {
        Self {
            provider,
            request,
            secrets: provider.secrets.clone(),
            remedies: Vec::new(),
            retries: 0,
            has_renewed_credential: false,
        }
    }

    pub(crate) async fn run(
        mut self,
        on_retry: &(dyn Fn(ModelError, Duration) + Sync),
    ) -> Result<ModelStream, ModelError> {
        let provider = self.provider;
        let mut lessons = provider.memory.recall();
        let mut was_refused = false;
        loop {
            let headers = match self.headers(CredentialRequest { was_refused }).await {
                Ok(headers) => headers,
                Err(failure) => return Err(failure.into_error(&self.secrets)),
            };
            let outgoing = self.outgoing(&lessons);
            let failure = match self.attempt(&outgoing, headers).await {
                Ok(reply) => return Ok(self.succeed(reply)),
                Err(failure) => failure,
            };

            was_refused = failure.kind() == ModelErrorKind::Authentication;
            if was_refused && provider.credential.is_some() && !self.has_renewed_credential {
                self.has_renewed_credential = true;
                continue;
            }
            let protocol = provider.api().dialect().protocol();
            if self.remedies.len() < MAX_REMEDIES
                && let Some(remedy) = remedy::find(&failure, &outgoing, protocol, &self.remedies)
            {
                lessons.add(&remedy.lessons);
                self.remedies.push(remedy);
                continue;
            }

            let wait = failure.wait_before_retry(self.retries);
            let error = failure.into_error(&self.secrets);
            let Some(wait) = wait else { return Err(error) };
            if self.retries >= provider.retries {
                return Err(error);
            }
            tracing::warn!(?wait, "the model will be asked again: {error}");
            on_retry(error, wait);
            tokio::time::sleep(wait).await;
            self.retries += 1;
        }
    }

    /// The host's headers, with a credential from its callback if it has given one.
    async fn headers(&mut self, need: CredentialRequest) -> Result<HeaderMap, Failure> {
        let mut headers = self.provider.headers.clone();
        let Some(source) = &self.provider.credential else { return Ok(headers) };
        let refuse = |cause: &dyn std::fmt::Display| {
            let message = format!("no credential could be had: {cause}");
            Failure::new(ModelErrorKind::Authentication, message)
        };
        let patience = self.provider.http.start_timeout;
        let credential = timeout(patience, source(need))
            .await
            .map_err(|_| refuse(&format!("the callback gave none in {patience:?}")))?
            .map_err(|error| refuse(&error))?;
        self.secrets.push(credential.secret().to_owned());

        let vendor = self.provider.api().vendor();
        // Remove any fixed key. Sent beside a token, it could get the request refused, or its own
        // account charged.
        if let Some(name) = vendor.key_header {
            headers.remove(name);
        }
        credential.add_to(&mut headers, vendor).map_err(|error| refuse(&error))?;
        Ok(headers)
    }

    /// The request's effort is only a wish, so it is never sent where it is known to be refused.
    fn effort(&self) -> Option<&'a str> {
        let provider = self.provider;
        let protocol = provider.api().dialect().protocol();
        let refuses_it = protocol == Protocol::Chat
            && provider.facts.tools_need_responses
            && provider.is_own_service();
        match self.request.effort.as_deref().filter(|_| !refuses_it) {
            Some("xhigh" | "max") if protocol != Protocol::Anthropic => Some("high"),
            Some(wish) => Some(wish),
            None => provider.effort.as_deref(),
        }
    }

    fn outgoing<'b>(&self, lessons: &'b Lessons) -> Outgoing<'b>
    where
        'a: 'b,
    {
        let provider = self.provider;
        let request = self.request;
        let api = provider.api();
        let mut history = history::mended(&request.messages, api.demands(&provider.name));
        let filter = history::Filter {
            protocol: api.dialect().protocol(),
            takes_images: provider.takes_images(lessons),
            lessons,
        };
        for message in &mut history {
            filter.apply(message);
        }
        let has_system = !request.system.trim().is_empty();
        let can_think = provider.facts.thinking != Thinking::Never;
        Outgoing {
            model: &provider.name,
            facts: provider.facts,
            is_own_service: provider.is_own_service(),
            system: if has_system { Some(&request.system) } else { None },
            tools: &request.tools,
            history,
            max_tokens: request.max_tokens.or(provider.max_tokens),
            effort: if can_think { self.effort() } else { None },
            shows_thinking: provider.shows_thinking,
            host_fields: &provider.fields,
            lessons,
        }
    }

    async fn attempt(
        &self,
        outgoing: &Outgoing<'_>,
        mut headers: HeaderMap,
    ) -> Result<Reply, Failure> {
        let provider = self.provider;
        let api = provider.api();
        let body = api.body(outgoing)?;
        for (name, value) in api.headers(&body) {
            // Added beside any value of the host's, since the header may list several.
            headers.append(name, HeaderValue::from_static(value));
        }
        let response = provider.http.post(provider.url()?, headers, body.to_string()).await?;
        let mut reply = Reply::begin(response, api.decoder(), &provider.http).await?;
        reply.holds_calls = api.may_take_back_calls(&body);
        reply.truncation = TruncationCheck::new(outgoing, &provider.has_warned_of_truncation);
        Ok(reply)
    }

    fn succeed(self, mut reply: Reply) -> ModelStream {
        for remedy in &self.remedies {
            self.provider.memory.keep(&remedy.lessons);
        }
        let mut warnings: Vec<_> =
            self.remedies.iter().filter_map(|remedy| remedy.warning).collect();
        warnings.dedup();
        for warning in warnings {
            reply.warn_first(warning.to_owned());
        }
        reply.into_stream(self.secrets)
    }
}
