mod checker;
mod site;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use checker::{Blocklist, DomainCheck, DomainChecker, HttpChecker};
pub(crate) use site::Site;
use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{Opinion, Policy, ToolError};

use crate::ConfigError;
use crate::target::Target;

const BUILT_IN: &str = include_str!("preapproved.txt");
const VERDICT_LIFE: Duration = Duration::from_secs(5 * 60);
const MAX_VERDICTS: usize = 4096;

/// Which hosts need no prompt, and which checkers may refuse one. By default: about 80 documentation sites, and no
/// checker. Clones share the checkers' verdicts.
#[derive(Clone)]
#[must_use]
pub struct Domains {
    preapproved: Arc<[Site]>,
    checkers: Vec<Arc<dyn DomainChecker>>,
    verdicts: Arc<Mutex<HashMap<String, (bool, Instant)>>>,
}

impl Default for Domains {
    fn default() -> Self {
        let preapproved = BUILT_IN.lines().filter_map(Site::parse).collect();
        Self { preapproved, checkers: Vec::new(), verdicts: Arc::default() }
    }
}

impl Domains {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every host need a rule or a prompt. Follow it with [`Self::preapprove`] to replace the list.
    pub fn preapprove_none(mut self) -> Self {
        self.preapproved = Arc::new([]);
        self
    }

    /// Adds hosts that need no prompt, each as `example.com` or `example.com/path`. Subdomains are not included. Deny
    /// rules, ask rules and the address rule still hold.
    pub fn preapprove(
        mut self,
        entries: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, ConfigError> {
        let mut sites = self.preapproved.to_vec();
        for entry in entries {
            let entry = entry.as_ref();
            let fault = || {
                ConfigError(format!(
                    "{entry:?} is not a host; write it like example.com or example.com/docs"
                ))
            };
            sites.push(Site::parse(entry).ok_or_else(fault)?);
        }
        self.preapproved = sites.into();
        Ok(self)
    }

    /// Adds a checker. A host is fetched only if every checker agrees.
    pub fn checker(mut self, checker: impl DomainChecker + 'static) -> Self {
        self.checkers.push(Arc::new(checker));
        self.verdicts = Arc::default();
        self
    }

    pub(crate) fn is_preapproved(&self, target: &Target) -> bool {
        self.preapproved.iter().any(|site| site.holds(target.url()))
    }

    /// A tool's own layer of the decision to read `target`.
    pub(crate) fn opinion(&self, target: &Target, policy: &dyn Policy) -> Opinion {
        match target.refusal_on_sight(policy) {
            Some(reason) => Opinion::deny(reason),
            None if self.is_preapproved(target) => {
                Opinion::allow(format!("{} is pre-approved", target.host()))
            }
            None => Opinion::none(),
        }
    }

    /// Asks the checkers. A failure refuses too, but is not remembered.
    pub(crate) async fn check(&self, host: &str) -> Result<(), ToolError> {
        if self.checkers.is_empty() {
            return Ok(());
        }
        let known = lock(&self.verdicts)
            .get(host)
            .filter(|(_, at)| at.elapsed() < VERDICT_LIFE)
            .map(|(ok, _)| *ok);
        let allowed = match known {
            Some(allowed) => allowed,
            None => self.ask(host).await?,
        };
        let refusal = || {
            format!("Access to {host} is denied by this host's domain check. Use another source.")
        };
        if allowed { Ok(()) } else { Err(ToolError::denied(refusal())) }
    }

    async fn ask(&self, host: &str) -> Result<bool, ToolError> {
        let mut allowed = true;
        for checker in &self.checkers {
            allowed = allowed
                && checker.check(&DomainCheck::new(host)).await.map_err(|error| {
                    let message = format!("Access to {host} is denied because its domain check failed: {error}. Tell the user.");
                    ToolError::denied(message).with_source(error)
                })?;
        }
        let mut verdicts = lock(&self.verdicts);
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(host.to_owned(), (allowed, Instant::now()));
        Ok(allowed)
    }
}

impl std::fmt::Debug for Domains {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Domains");
        fields
            .field("preapproved", &self.preapproved.len())
            .field("checkers", &self.checkers.len())
            .finish()
    }
}
