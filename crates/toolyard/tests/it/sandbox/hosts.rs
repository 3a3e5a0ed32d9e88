//! Whose domains and rules open a host to commands.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use toolyard::EnvPolicy;
use toolyard_core::{Answer, BoxError, PermissionRequest, Prompter, async_trait};

use super::*;

const HOSTS: [&str; 7] =
    ["managed", "managed-rule", "user", "user-rule", "project", "project-rule", "asked"];

struct Agreeable;

#[async_trait]
impl Prompter for Agreeable {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        Ok(Answer::allow())
    }
}

/// The address of a proxy that answers for every host itself.
fn outer_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            (&client).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    url
}

/// The hosts that a command reaches, if `file` also has `network`.
async fn reached_with(file: &str, network: Value, asks: bool) -> Vec<String> {
    let machine = Machine::new();
    for (path, host) in [(MANAGED, "managed"), (USER, "user"), (PROJECT, "project")] {
        let mut network = if path == file { network.clone() } else { json!({}) };
        network["allowedDomains"] = json!([format!("{host}.invalid")]);
        let credentials = json!({"envVars": [{"name": "ALL_PROXY", "mode": "deny"}]});
        let settings = json!({
            "sandbox": {"enabled": true, "network": network, "credentials": credentials},
            "permissions": {"allow": [format!("WebFetch(domain:{host}-RULE.invalid)")]},
        });
        machine.write(path, settings.to_string());
    }
    let variables = EnvPolicy::only(["PATH"]).set("ALL_PROXY", outer_proxy());
    let runtime = Runtime::builder().settings(&machine.load(Trust::Trusted)).default_tools();
    let runtime = runtime.env_policy(variables).build().unwrap();
    let mut session = runtime.session_builder(machine.path("project"));
    if asks {
        session = session.prompter(Agreeable);
    }
    reached(&machine, &session.build().unwrap(), "curl -f http://$f.invalid/", &HOSTS).await
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn locks_narrow_the_lists_the_rules_and_the_prompts() {
    let managed_only = json!({"allowManagedDomainsOnly": true});
    assert_eq!(reached_with(USER, managed_only.clone(), true).await, HOSTS);
    assert_eq!(reached_with(MANAGED, managed_only, true).await, HOSTS[..2]);
    let strict = json!({"strictAllowlist": true});
    assert_eq!(reached_with(USER, strict.clone(), true).await, HOSTS[..4]);
    assert_eq!(reached_with(PROJECT, strict, true).await, HOSTS[..6]);
    assert_eq!(reached_with(USER, json!({}), false).await, HOSTS[..6]);
}
