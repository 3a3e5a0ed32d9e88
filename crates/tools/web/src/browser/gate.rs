//! Holds the browser to the rules: each connection through a proxy, and each navigation through DevTools.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolyard_core::{Access, HostAccess, Mode, Policy, Verdict};
use toolyard_net::Pinned;
use url::Url;

use crate::target::{Target, explain};
use crate::{Domains, Network, lock};

pub(super) struct Gate {
    domains: Domains,
    network: Network,
    /// That of the latest call.
    policy: Mutex<Arc<dyn Policy>>,
    approved: Mutex<Approved>,
}

/// What calls were approved for, perhaps only once.
#[derive(Default)]
struct Approved {
    /// For each host: whether that was for all of it, and not only through the list, which may cover just a part.
    hosts: HashMap<String, bool>,
    latest: String,
}

impl Gate {
    pub(super) fn new(domains: Domains, network: Network, policy: Arc<dyn Policy>) -> Self {
        Self { domains, network, policy: Mutex::new(policy), approved: Mutex::default() }
    }

    pub(super) fn set_policy(&self, policy: Arc<dyn Policy>) {
        *lock(&self.policy) = policy;
    }

    pub(super) fn approve(&self, target: &Target) {
        let mut approved = lock(&self.approved);
        *approved.hosts.entry(target.host().to_owned()).or_default() |=
            !self.domains.is_preapproved(target);
        approved.latest = target.host().to_owned();
    }

    /// `dontAsk` denies what it would ask about, even the host that the list has just let through.
    fn verdict(&self, host: &str, access: &Access) -> Verdict {
        let policy = lock(&self.policy).clone();
        match policy.check(access) {
            Verdict::Deny
                if policy.mode() == Mode::DontAsk && lock(&self.approved).latest == host =>
            {
                Verdict::Ask
            }
            verdict => verdict,
        }
    }

    /// For any request: the deny rules and the address rule. Blocks.
    pub(super) fn connection(&self, host: &str, port: u16) -> Result<Pinned, String> {
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let policy = lock(&self.policy).clone();
        if self.verdict(&host, &Access::Host(HostAccess::new(&host, port, "/"))) == Verdict::Deny {
            return Err(format!("Access to {host} is denied."));
        }
        self.network
            .pin(&host, port, policy.allow_rule_names_host(&host))
            .map_err(|error| explain(&error))
    }

    /// For a document in any tab or frame: what WebFetch would ask of its URL.
    pub(super) async fn navigation(&self, url: &str) -> Result<(), String> {
        let target = Target::new(Url::parse(url).map_err(|error| error.to_string())?)?;
        let policy = lock(&self.policy).clone();
        if let Some(refusal) = target.refusal_on_sight(&*policy) {
            return Err(refusal);
        }
        let whole_host = lock(&self.approved).hosts.get(target.host()).copied();
        let approved =
            whole_host.is_some_and(|whole| whole || self.domains.is_preapproved(&target));
        match self.verdict(target.host(), &target.access()) {
            Verdict::Allow => {}
            Verdict::Ask if approved => {}
            Verdict::Ask => {
                return Err("That site has not been approved. Use navigate to ask for it.".into());
            }
            _ => return Err(format!("Access to {} is denied.", target.host())),
        }
        self.domains.check(target.host()).await.map_err(|error| error.to_string())
    }
}
