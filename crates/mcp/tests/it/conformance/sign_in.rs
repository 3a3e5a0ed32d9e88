//! The scenarios in which the suite's server wants a sign-in.

use serde_json::json;
use toolyard_core::ToolSource;
use toolyard_mcp::OAuth;

use super::client::{Trial, play, try_call};
use crate::sign_in::site::Person;
use crate::support::*;

/// The suite expects this client id where it offers metadata documents. Nobody fetches it.
const METADATA_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

async fn act(trial: Trial) {
    let home = tempfile::tempdir().unwrap();
    let oauth =
        OAuth::new().home(home.path()).browser(Person).client_metadata_url(METADATA_DOCUMENT);
    let given = json!({
        "clientId": trial.context["client_id"],
        "clientSecret": trial.context["client_secret"],
    });
    let client = client(json!({"srv": {"url": trial.url, "oauth": given}}));
    let client = client.oauth(oauth).connect_timeout(PATIENCE).connect();
    client.settled().await;
    println!("  {:?}", client.status());
    let session = session(unrestricted(), &client);
    for tool in names(&session).iter().filter(|tool| tool.starts_with("mcp__")) {
        try_call(&session, tool, json!({})).await;
    }
    client.shutdown().await;
}

#[tokio::test]
#[ignore = "needs mcp-conformance"]
async fn the_scenarios_with_sign_in_pass() {
    play(|scenario| scenario.starts_with("auth/"), act).await;
}
