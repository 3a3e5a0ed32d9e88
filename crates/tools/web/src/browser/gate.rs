//! Holds the browser to the rules: each connection through a proxy, and each navigation through DevTools.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{Access, HostAccess, Policy, Verdict};
use toolyard_net::{Destination, OuterProxies, Route};
use url::Url;

use crate::target::{Target, explain};
use crate::{Domains, Network};

pub(super) struct Gate {
    domains: Domains,
    network: Network,
    outer_proxies: OuterProxies,
    /// That of the latest call.
    policy: Mutex<Arc<dyn Policy>>,
    /// The hosts that calls were approved for, perhaps only once. For each: whether that was for
    /// all of it, and not only through the list, which may cover just a part.
    approved: Mutex<HashMap<String, bool>>,
}

impl Gate {
    pub(super) fn new(domains: Domains, network: Network, policy: Arc<dyn Policy>) -> Self {
        let outer_proxies = network.outer_proxies();
        let policy = Mutex::new(policy);
        Self { domains, network, outer_proxies, policy, approved: Mutex::default() }
    }

    pub(super) fn set_policy(&self, policy: Arc<dyn Policy>) {
        *lock(&self.policy) = policy;
    }

    pub(super) fn approve(&self, target: &Target) {
        *lock(&self.approved).entry(target.host().to_owned()).or_default() |=
            !self.domains.is_preapproved(target);
    }

    /// For any request: the deny rules and the address rule. Blocks.
    pub(super) fn connection(&self, destination: &Destination) -> Result<Route, String> {
        let Destination { host, port, .. } = destination;
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let policy = lock(&self.policy).clone();
        if policy.check_vouched(&Access::Host(HostAccess::new(&host, *port, "/"))) == Verdict::Deny
        {
            return Err(format!("Access to {host} is denied."));
        }
        let found = self.network.pin(&host, *port, policy.allow_rule_names_host(&host));
        self.outer_proxies.route(destination, found).map_err(|error| explain(&error))
    }

    /// For a document in any tab or frame: what WebFetch would ask of its URL.
    pub(super) async fn navigation(&self, url: &str) -> Result<(), String> {
        let target = Target::new(Url::parse(url).map_err(|error| error.to_string())?)?;
        let policy = lock(&self.policy).clone();
        if let Some(refusal) = target.refusal_on_sight(&*policy) {
            return Err(refusal);
        }
        let whole_host = lock(&self.approved).get(target.host()).copied();
        let approved =
            whole_host.is_some_and(|whole| whole || self.domains.is_preapproved(&target));
        let access = target.access();
        if policy.check_vouched(&access) == Verdict::Deny {
            return Err(format!("Access to {} is denied.", target.host()));
        }
        if !approved && policy.check(&access) != Verdict::Allow {
            return Err("That site has not been approved. Use navigate to ask for it.".into());
        }
        self.domains.check(target.host()).await.map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use toolyard_core::{Context, Mode, NoInput, build_tool};
    use toolyard_test::ToolBench;

    use super::*;

    /// Pinning connects to nothing.
    #[tokio::test]
    async fn where_nobody_is_asked_a_page_keeps_its_assets_and_deny_rules_hold() {
        let probe = build_tool("Probe", |_: NoInput, cx: Context| async move {
            let network = Network::new().resolver(|_| vec![[11, 0, 0, 1].into()]);
            let gate = Gate::new(Domains::new(), network, cx.policy());
            gate.approve(&Target::parse("https://page.test")?);
            let mut passed = Vec::new();
            for host in ["page.test", "assets.test"] {
                let navigates = gate.navigation(&format!("https://{host}")).await.is_ok();
                let destination = Destination { host: host.into(), port: 443, is_tunnel: true };
                passed.push([gate.connection(&destination).is_ok(), navigates]);
            }
            Ok(passed)
        });
        let bench = ToolBench::builder().tool(probe.harmless()).runtime(|r| r.mode(Mode::DontAsk));
        let bench = bench.build().unwrap();
        let passed = async || bench.call("Probe", serde_json::json!({})).await.text();
        assert_eq!(passed().await, "[[true,true],[true,false]]");
        bench.session().add_rule(Verdict::Deny, "WebFetch(domain:page.test)").unwrap();
        assert_eq!(passed().await, "[[false,false],[true,false]]");
    }
}
