//! Holds the browser to the rules: each connection through a proxy, and each navigation through DevTools.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use toolyard_core::{Access, HostAccess, Policy, Verdict};
use toolyard_net::Pinned;
use url::Url;

use crate::target::{Target, explain};
use crate::{Domains, Network, lock};

pub(super) struct Gate {
    domains: Domains,
    network: Network,
    /// That of the latest call.
    policy: Mutex<Arc<dyn Policy>>,
    /// Hosts that a call was approved for, perhaps only once.
    approved: Mutex<HashSet<String>>,
}

impl Gate {
    pub(super) fn new(domains: Domains, network: Network, policy: Arc<dyn Policy>) -> Self {
        Self { domains, network, policy: Mutex::new(policy), approved: Mutex::default() }
    }

    pub(super) fn set_policy(&self, policy: Arc<dyn Policy>) {
        *lock(&self.policy) = policy;
    }

    /// The list may approve just a part of a host, so it approves nothing beyond itself.
    pub(super) fn approve(&self, target: &Target) {
        if !self.domains.is_preapproved(target) {
            lock(&self.approved).insert(target.host().to_owned());
        }
    }

    /// For any request: the deny rules and the address rule. Blocks.
    pub(super) fn connection(&self, host: &str, port: u16) -> Result<Pinned, String> {
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let policy = lock(&self.policy).clone();
        if policy.check(&Access::Host(HostAccess::new(&host, port, "/"))) == Verdict::Deny {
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
        let approved =
            self.domains.is_preapproved(&target) || lock(&self.approved).contains(target.host());
        match policy.check(&target.access()) {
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
