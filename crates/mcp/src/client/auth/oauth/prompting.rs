//! When a refusal leads to a person being asked to sign in.

use std::convert::Infallible;
use std::time::Duration;

use rmcp::transport::auth::WWWAuthenticateParams;
use toolyard_core::Context;
use toolyard_core::support::lock;

use super::Account;
use super::grant::{Grant, Issuer};
use super::relay::Relay;
use crate::client::clock::pause_while;

/// How often a person is asked for more scope while no call gets through.
const MAX_STEP_UPS: u8 = 3;
/// How often the store is looked at while a server waits for a sign-in.
const WATCH_PAUSE: Duration = Duration::from_secs(1);

impl Account {
    /// The scopes that a challenge demands, if it says that the token has too few.
    pub(in crate::client) fn missing_scopes(&self, challenge: Option<&str>) -> Option<Vec<String>> {
        let challenge = WWWAuthenticateParams::parse(challenge?, &self.url);
        let scopes = challenge.scope.as_deref().unwrap_or_default().split_whitespace();
        challenge.is_insufficient_scope().then(|| scopes.map(str::to_owned).collect())
    }

    /// Whether the server now names another issuer than that of its tokens, and a person could sign
    /// in there. That counts as a step up.
    pub(in crate::client) async fn has_moved(&self, challenge: Option<&str>) -> bool {
        let (Some(_), Ok(Some(grant))) = (&self.oauth.browser, self.load().await) else {
            return false;
        };
        let relay = Relay::new(&self.network, None);
        let Ok((_, metadata)) = self.discover(challenge, &relay).await else { return false };
        Issuer::of(&metadata).id != grant.issuer.id && self.count_step_up()
    }

    /// Tries to satisfy a server that has refused a request. Says whether to send it again.
    pub(in crate::client) async fn meet(
        &self,
        challenge: Option<&str>,
        cx: Option<&Context>,
    ) -> bool {
        if self.outage().is_some() {
            return false;
        }
        if self.has_new_grant().await {
            return true;
        }
        let prompts_before = lock(&self.state).prompts;
        let missing = self.missing_scopes(challenge);
        if let Some(missing) = &missing
            && let Err(cause) = self.want_scopes(missing).await
        {
            self.explain(cause);
            return false;
        }
        if self.oauth.browser.is_none() {
            return false;
        }
        let asking = async {
            let _alone = self.asking.lock().await;
            // Calls that were refused together share one sign-in, and its failure too.
            if lock(&self.state).prompts != prompts_before {
                return self.has_new_grant().await;
            }
            if missing.is_some() && !self.count_step_up() {
                return false;
            }
            let _shown = Asking::new(self);
            let signed_in = tokio::select! {
                biased;
                signed_in = self.sign_in(challenge) => signed_in,
                () = self.stored_anew() => Ok(()),
            };
            lock(&self.state).prompts += 1;
            signed_in.map_err(|cause| self.explain(cause)).is_ok()
        };
        match cx {
            Some(cx) => cx.with_person(asking).await,
            None => asking.await,
        }
    }

    /// Notes the scopes for the next sign-in, which may be in another process. Fails if no sign-in
    /// would get them.
    async fn want_scopes(&self, missing: &[String]) -> Result<(), String> {
        let names = missing.join(" ");
        let pinned = &self.settings.scopes;
        if !pinned.is_empty() && missing.iter().any(|scope| !pinned.contains(scope)) {
            return Err(format!("it wants the scope {names:?}; add that to `oauth.scopes` first"));
        }
        self.explain(format!("it wants the scope {names:?}"));
        let mut turn = self.take_turn().await?;
        let Some(mut grant) = self.load().await? else { return Ok(()) };
        if missing.iter().all(|scope| grant.scopes.contains(scope)) {
            return Err(format!("the last one did not satisfy it, with the scope {names:?}"));
        }
        for scope in missing {
            if !grant.wanted_scopes.contains(scope) {
                grant.wanted_scopes.push(scope.clone());
            }
        }
        self.save(Some(&grant), &mut turn).await
    }

    fn count_step_up(&self) -> bool {
        let mut state = lock(&self.state);
        state.step_ups = state.step_ups.saturating_add(1);
        state.step_ups <= MAX_STEP_UPS
    }

    fn explain(&self, cause: String) {
        if let Some(refusal) = &mut lock(&self.state).refusal {
            refusal.cause = Some(cause);
        }
    }

    /// Whether the store holds another sign-in than the one that was refused.
    pub(in crate::client) async fn has_new_grant(&self) -> bool {
        let Ok(Some(Grant { id, tokens: Some(_), .. })) = self.load().await else { return false };
        let state = lock(&self.state);
        state.refusal.as_ref().is_some_and(|refusal| refusal.grant_id.as_ref() != Some(&id))
    }

    pub(in crate::client) async fn stored_anew(&self) {
        loop {
            tokio::time::sleep(WATCH_PAUSE).await;
            if self.has_new_grant().await {
                return;
            }
        }
    }

    /// Keeps a call's clock still whenever a person is being asked, for as long as it is polled.
    pub(in crate::client) async fn stop_the_clock(&self, cx: &Context) -> Infallible {
        pause_while(cx, &self.is_asking, |is_asking| *is_asking).await
    }
}

/// Says that a person is being asked, until it is dropped.
struct Asking<'a>(&'a Account);

impl<'a> Asking<'a> {
    fn new(account: &'a Account) -> Self {
        account.is_asking.send_replace(true);
        Self(account)
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.is_asking.send_replace(false);
    }
}
