//! One server's sign-in: what is stored for it, and what stands in its way.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use serde_json::json;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::timeout;
use toolyard_core::Secrets;
use toolyard_core::support::{clip_to_line, lock};

use super::grant::Grant;
use super::network::Network;
use super::{OAuth, SignInError};
use crate::client::auth::keep_secret;
use crate::client::config::{Endpoint, Entry, SignInSettings};
use crate::client::http::parse_url;

/// Longer than one renewal can take, so that waiting for another process's is enough.
const LOCK_TIME: Duration = Duration::from_secs(45);
const STORE_TIME: Duration = Duration::from_secs(20);
const MAX_CAUSE_CHARS: usize = 600;

pub(in crate::client) struct Account {
    pub(super) oauth: OAuth,
    pub(super) name: String,
    /// The key in the store. A name would not do, since any project can reuse it.
    pub(super) url: Url,
    pub(super) settings: SignInSettings,
    pub(super) network: Arc<Network>,
    pub(super) secrets: Secrets,
    pub(super) state: Mutex<State>,
    /// Held while the stored grant is being changed.
    pub(super) turn: Arc<tokio::sync::Mutex<()>>,
    /// Held while a person is asked.
    pub(super) asking: tokio::sync::Mutex<()>,
    pub(super) is_asking: watch::Sender<bool>,
}

#[derive(Default)]
pub(super) struct State {
    /// Present from a request that was refused until a call gets through.
    pub(super) refusal: Option<Refusal>,
    /// How many requests have been refused.
    refusals: u64,
    /// How often a person has been asked.
    pub(super) prompts: u64,
    /// How often they have been asked for more scope since a call last got through.
    pub(super) step_ups: u8,
    /// A renewed grant that the store did not take, with the access token that it replaces.
    pub(super) unsaved: Option<(String, Grant)>,
}

pub(super) struct Refusal {
    /// The sign-in that the server was not content with, if there was one.
    pub(super) grant_id: Option<String>,
    pub(super) challenge: String,
    pub(super) cause: Option<String>,
    /// The tokens could not be renewed for a reason that may pass, so a sign-in is not called for.
    pub(super) is_outage: bool,
}

/// The right to change the stored grant.
pub(super) struct Turn {
    _among_processes: Box<dyn Send>,
    _in_this_process: OwnedMutexGuard<()>,
}

impl Account {
    /// Fails, with the reason, for a server to which nobody signs in.
    pub(in crate::client) fn new(
        oauth: &OAuth,
        name: &str,
        entry: &Entry,
        secrets: &Secrets,
    ) -> Result<Arc<Self>, String> {
        let Endpoint::Http { url, headers } = &entry.endpoint else {
            return Err("it is a stdio server, which gets its keys from `env` in its entry".into());
        };
        if entry.has_authorization() {
            return Err("its entry has an Authorization header; remove that to sign in".into());
        }
        if entry.sign_in.is_off {
            return Err("`oauth` in its entry is switched off, or has a fault".into());
        }
        let mut url = parse_url(url)?;
        url.set_fragment(None);
        if let Some(secret) = &entry.sign_in.client_secret {
            keep_secret(secrets, secret);
        }
        Ok(Arc::new(Self {
            oauth: oauth.clone(),
            name: name.to_owned(),
            settings: entry.sign_in.clone(),
            network: Arc::new(Network::new(&url, headers, entry.sign_in.metadata_url.as_deref())),
            secrets: secrets.clone(),
            state: Mutex::default(),
            turn: lock(&oauth.turns).entry(url.to_string()).or_default().clone(),
            asking: tokio::sync::Mutex::default(),
            is_asking: watch::Sender::new(false),
            url,
        }))
    }

    /// The stored grant, unless the entry now names another client.
    pub(super) async fn load(&self) -> Result<Option<Grant>, String> {
        let record = in_time(STORE_TIME, self.oauth.store.load(self.url.as_str())).await?;
        let Some(record) = record else { return Ok(None) };
        let mut grant = Grant::parse(record)?;
        grant.keep_secret(&self.secrets);
        if let Some((replaced, newer)) = &lock(&self.state).unsaved
            && grant.tokens.as_ref().is_some_and(|tokens| tokens.access == *replaced)
        {
            grant = newer.clone();
        }
        let is_ours = self.settings.client_id.as_ref().is_none_or(|id| *id == grant.client.id);
        Ok(is_ours.then_some(grant))
    }

    pub(super) async fn save(&self, grant: Option<&Grant>, _: &mut Turn) -> Result<(), String> {
        let record = grant.map(|grant| json!(grant));
        in_time(STORE_TIME, self.oauth.store.save(self.url.as_str(), record)).await
    }

    pub(super) async fn take_turn(&self) -> Result<Turn, String> {
        let both = async {
            let in_this_process = self.turn.clone().lock_owned().await;
            let among_processes = self.oauth.store.lock(self.url.as_str()).await?;
            Ok(Turn { _among_processes: among_processes, _in_this_process: in_this_process })
        };
        in_time(LOCK_TIME, both).await
    }

    /// Waits until no change of the stored grant is under way.
    pub(in crate::client) async fn finish(&self) {
        let _ = timeout(STORE_TIME, self.turn.lock()).await;
    }

    pub(super) fn note_refusal(&self, refusal: Refusal) {
        let mut state = lock(&self.state);
        state.refusal = Some(refusal);
        state.refusals += 1;
    }

    pub(in crate::client) fn refusals(&self) -> u64 {
        lock(&self.state).refusals
    }

    /// The last refusal's challenge, if that came after so many others.
    pub(in crate::client) fn challenge_after(&self, refusals: u64) -> Option<String> {
        let state = lock(&self.state);
        let refusal = state.refusal.as_ref().filter(|_| state.refusals > refusals)?;
        Some(refusal.challenge.clone())
    }

    pub(in crate::client) fn note_answer(&self) {
        let mut state = lock(&self.state);
        state.refusal = None;
        state.step_ups = 0;
    }

    /// Why the tokens cannot be renewed just now, if that is what the last refusal came from.
    pub(in crate::client) fn outage(&self) -> Option<String> {
        let state = lock(&self.state);
        let cause = state.refusal.as_ref().filter(|it| it.is_outage)?.cause.as_ref()?;
        Some(format!("its token could not be renewed: {}", self.fit_to_show(cause)))
    }

    /// What the user can do about the last refusal, as the end of a sentence about the server.
    pub(in crate::client) fn advice(&self) -> Option<String> {
        let state = lock(&self.state);
        let refusal = state.refusal.as_ref()?;
        let cause = refusal.cause.as_ref().map(|cause| format!(" ({})", self.fit_to_show(cause)));
        let cause = cause.unwrap_or_default();
        let remedy = match self.oauth.has_default_store {
            true => format!("run `{}`", login_command(&self.name)),
            false => "sign in to it".to_owned(),
        };
        Some(match refusal.is_outage {
            true => format!(
                "has a token that could not be renewed{cause}; try again soon, and if that lasts, {remedy}"
            ),
            false => format!("needs a sign-in{cause}; {remedy}"),
        })
    }

    pub(super) fn error(&self, cause: String) -> SignInError {
        SignInError { server: self.name.clone(), cause: self.fit_to_show(&cause) }
    }

    /// A cause may quote a server, and goes to a terminal or to the model.
    pub(super) fn fit_to_show(&self, cause: &str) -> String {
        let mut cause = cause.to_owned();
        self.secrets.mask(&mut cause);
        // Some servers have a key in their URL.
        if let Some(query) = self.url.query().filter(|query| !query.is_empty()) {
            cause = cause.replace(&format!("?{query}"), "");
        }
        clip_to_line(&cause.replace(char::is_control, " "), MAX_CAUSE_CHARS)
    }
}

async fn in_time<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, toolyard_core::BoxError>>,
) -> Result<T, String> {
    match timeout(limit, work).await {
        Ok(done) => done.map_err(|error| error.to_string()),
        Err(_) => Err(format!("the store of tokens was busy for {limit:?}")),
    }
}

/// A project chooses its servers' names, and a person will paste this into a shell.
fn login_command(name: &str) -> String {
    let is_showable = !name.contains(|c: char| c.is_control() || c == '`');
    let Some(quoted) = shlex::try_quote(name).ok().filter(|_| is_showable) else {
        return "toolyard login SERVER".into();
    };
    let separator = if name.starts_with('-') { "-- " } else { "" };
    format!("toolyard login {separator}{quoted}")
}
