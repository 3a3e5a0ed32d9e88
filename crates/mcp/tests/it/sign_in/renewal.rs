use toolyard_core::ToolSource;
use toolyard_mcp::ServerState;

use super::*;

#[tokio::test]
async fn a_refused_token_is_renewed_and_no_call_fails_or_runs_twice() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (client, session) = start(site.servers(), home.oauth()).await;
    site.state().access.clear();
    assert_eq!(answer(&session, "echo").await, RAN);
    assert_eq!(site.state().calls, 1);
    // The server calls itself by its bare origin, which must not gain a slash.
    assert!(site.state().token_requests.iter().all(|form| form["resource"] == site.origin));

    // A call that is pending outlasts even a refusal that nothing cures.
    let gate = site.gate.write().await;
    let other = crate::support::session(unrestricted(), &client);
    let refused = async {
        eventually(|| site.state().calls == 2).await;
        let refused = answer(&other, "write").await;
        drop(gate);
        refused
    };
    let (slow, refused) = tokio::join!(answer(&session, "slow"), refused);
    assert_eq!(slow, RAN);
    assert!(refused.contains("`toolyard login srv`"), "{refused}");
}

#[tokio::test]
async fn a_token_that_has_expired_is_never_sent() {
    let site = Site::new().await;
    site.state().life = Some(3600);
    let home = Home::signed_in(&site).await;
    let mut stored: Value = serde_json::from_str(&home.stored()).unwrap();
    stored["servers"][site.url()]["tokens"]["received_at"] = json!(1);
    std::fs::write(home.file(), stored.to_string()).unwrap();
    site.state().bearers.clear();

    let (_client, session) = start(site.servers(), home.oauth()).await;
    assert_eq!(answer(&session, "echo").await, RAN);
    assert!(site.state().bearers.iter().all(|bearer| bearer != "Bearer access-token-1"));
}

#[tokio::test]
async fn processes_that_share_a_refresh_token_spend_it_once() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let mut clients = Vec::new();
    for _ in 0..4 {
        clients.push(start(site.servers(), home.oauth()).await);
    }
    for round in 1..=3 {
        site.state().access.clear();
        let calls = clients.iter().map(|(_, session)| answer(session, "echo"));
        assert_eq!(futures_util::future::join_all(calls).await, [RAN; 4]);
        assert_eq!(site.state().token_requests.len(), 1 + round);
    }
}

#[tokio::test]
async fn an_outage_of_the_issuer_keeps_the_refresh_token_and_asks_nobody() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (client, session) = start(site.servers(), home.oauth().browser(Person)).await;
    site.state().access.clear();
    site.state().issuer_is_down = true;
    let failed = answer(&session, "echo").await;
    assert!(failed.contains("HTTP 503") && failed.contains("try again soon"), "{failed}");

    site.state().issuer_is_down = false;
    assert_eq!(answer(&session, "echo").await, RAN);
    assert_eq!(site.state().authorizations.len(), 1);
    assert!(matches!(client.status()[0].state, ServerState::Connected { .. }));
}

#[tokio::test]
async fn a_renewal_is_stored_although_its_call_and_its_client_have_ended() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (client, session) = start(site.servers(), home.oauth()).await;
    site.state().access.clear();
    let gate = site.gate.write().await;
    tokio::select! {
        early = answer(&session, "echo") => panic!("{early}"),
        () = eventually(|| site.state().token_requests.len() == 2) => {}
    }
    tokio::join!(client.shutdown(), async { drop(gate) });
    assert!(home.stored().contains("refresh-token-2"));
}

#[tokio::test]
async fn a_sign_in_elsewhere_revives_a_running_client() {
    let site = Site::new().await;
    let home = Home::new();
    let (client, session) = start(site.servers(), home.oauth()).await;
    let status = client.status().remove(0);
    assert_eq!(status.state, ServerState::NeedsAuth);
    assert_eq!(status.advice.unwrap(), "needs a sign-in; run `toolyard login srv`");

    home.log_in(&site.servers()).await.unwrap();
    eventually(|| client.status()[0].tool_count > 0).await;
    client.settled().await;
    assert_eq!(answer(&session, "echo").await, RAN);

    site.state().access.clear();
    site.state().refresh.clear();
    let refused = answer(&session, "echo").await;
    assert!(refused.contains("`toolyard login srv`"), "{refused}");
    assert_eq!(client.status()[0].state, ServerState::NeedsAuth);
    home.log_in(&site.servers()).await.unwrap();
    assert_eq!(answer(&session, "echo").await, RAN);
    assert_eq!(client.status()[0].advice, None);
}
