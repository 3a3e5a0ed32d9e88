use std::time::Duration;

use reqwest::Url;
use toolyard_core::{BoxError, async_trait};
use toolyard_mcp::{AuthRequest, Authorizer, Browser, SignInPage};

use super::site::visit;
use super::*;

fn scopes_asked(site: &Site) -> Vec<String> {
    site.state().authorizations.iter().map(|asked| asked["scope"].clone()).collect()
}

/// Takes longer than a call may.
struct Dawdler;

#[async_trait]
impl Browser for Dawdler {
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
        tokio::time::sleep(Duration::from_secs(4)).await;
        Person.open(page).await
    }
}

#[tokio::test]
async fn more_scope_is_granted_during_a_call_whose_clock_stands_still() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let servers = json!({"srv": {"url": site.url(), "timeout": 3000}});
    let (_client, session) = start(servers, home.oauth().browser(Dawdler)).await;
    assert_eq!(answer(&session, "write").await, RAN);
    assert_eq!(scopes_asked(&site), ["read", "read write"]);
}

#[tokio::test]
async fn a_call_that_waits_for_a_connections_sign_in_does_not_time_out() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let servers = json!({"srv": {"url": site.url(), "timeout": 3000}});
    let (client, session) = start(servers, home.oauth().browser(Dawdler)).await;
    site.state().access.clear();
    site.state().refresh.clear();
    let call = async {
        eventually(|| client.status()[0].advice.is_some()).await;
        answer(&session, "echo").await
    };
    assert_eq!(tokio::join!(client.reconnect("srv"), call).1, RAN);
    assert_eq!(scopes_asked(&site).len(), 2);
}

#[tokio::test]
async fn a_server_cannot_ask_for_more_scope_without_end() {
    let site = Site::new().await;
    let home = Home::new();
    let (_client, session) = start(site.servers(), home.oauth().browser(Person)).await;
    for _ in 0..2 {
        let refused = answer(&session, "greedy").await;
        assert!(refused.contains("wants the scope"), "{refused}");
        assert_eq!(scopes_asked(&site).len(), 1 + 3);
    }
    assert_eq!(answer(&session, "echo").await, RAN);
}

#[tokio::test]
async fn the_next_login_asks_for_the_scope_that_an_unattended_call_lacked() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (_client, session) = start(site.servers(), home.oauth()).await;
    assert_ne!(answer(&session, "write").await, RAN);
    home.log_in(&site.servers()).await.unwrap();
    assert_eq!(answer(&session, "write").await, RAN);
}

#[tokio::test]
async fn a_refusal_in_a_later_round_leads_to_a_sign_in_and_repeats_nothing() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (_client, session) = start(site.servers(), home.oauth()).await;
    let refused = answer(&session, "late").await;
    assert!(refused.contains("part of the way") && refused.contains("toolyard login"), "{refused}");
    home.log_in(&site.servers()).await.unwrap();
    assert_eq!(answer(&session, "late").await, RAN);

    let home = Home::signed_in(&site).await;
    let (_client, session) = start(site.servers(), home.oauth().browser(Person)).await;
    site.state().calls = 0;
    let refused = answer(&session, "late").await;
    assert!(refused.contains("part of the way") && !refused.contains("login"), "{refused}");
    assert_eq!(site.state().calls, 1);
    assert_eq!(answer(&session, "late").await, RAN);
}

#[tokio::test]
async fn the_entrys_client_port_and_scopes_are_used() {
    let site = Site::new().await;
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let oauth = json!({"clientId": "mine", "client_secret": "hush", "callbackPort": port, "scopes": ["read", "list"]});
    let servers = json!({"srv": {"url": site.url(), "oauth": oauth}});
    assert_eq!(McpConfig::from_json(&servers).unwrap().warnings(), [""; 0]);
    let home = Home::new();
    let (_client, session) = start(servers, home.oauth().browser(Person)).await;
    site.state().access.clear();
    assert_eq!(answer(&session, "echo").await, RAN);
    let refused = answer(&session, "write").await;
    assert!(refused.contains("`oauth.scopes`"), "{refused}");

    assert_eq!(scopes_asked(&site), ["read list"]);
    let state = site.state();
    assert_eq!(
        state.authorizations[0]["redirect_uri"],
        format!("http://localhost:{port}/callback")
    );
    assert!(state.token_requests.iter().all(|form| form["authorization"] == "Basic bWluZTpodXNo"));
}

#[tokio::test]
async fn the_entry_can_name_the_authorization_servers_metadata() {
    let (site, issuer) = (Site::new().await, Site::new().await);
    let metadata = format!("{}/.well-known/oauth-authorization-server", issuer.origin);
    let servers = json!({"srv": {"url": site.url(), "oauth": {"authServerMetadataUrl": metadata}}});
    Home::new().log_in(&servers).await.unwrap();
    assert_eq!((scopes_asked(&site).len(), scopes_asked(&issuer).len()), (0, 1));
}

#[tokio::test]
async fn a_stored_client_secret_goes_to_no_other_issuer() {
    let (site, other) = (Site::new().await, Site::new().await);
    let home = Home::new();
    let entry = |oauth: Value| json!({"srv": {"url": site.url(), "oauth": oauth}});
    home.log_in(&entry(json!({"clientId": "mine", "clientSecret": "hush"}))).await.unwrap();
    home.log_in(&entry(json!({"clientId": "mine"}))).await.unwrap();
    assert_eq!(site.state().token_requests[1]["authorization"], "Basic bWluZTpodXNo");

    other.state().metadata = json!({"issuer": site.origin});
    let metadata = format!("{}/.well-known/oauth-authorization-server", other.origin);
    let moved = entry(json!({"clientId": "mine", "authServerMetadataUrl": metadata}));
    let error = home.log_in(&moved).await.unwrap_err();
    assert!(error.to_string().contains("sign out of it first"), "{error}");
    assert!(other.state().token_requests.is_empty());
}

/// Hands back the URL at which a browser elsewhere ended, with this added to it.
struct Remote(&'static str);

#[async_trait]
impl Browser for Remote {
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
        Ok(visit(&page.url).await?.map(|url| url + self.0))
    }
}

#[tokio::test]
async fn a_host_can_hand_back_the_url_but_only_that_of_this_sign_in() {
    let site = Site::new().await;
    let config = McpConfig::from_json(&site.servers()).unwrap();
    let home = Home::new();
    let oauth = home.oauth().redirect_url("https://app.test/back");
    for (ending, complaint) in
        [("x", "not the whole URL"), ("&error=access_denied", "access_denied")]
    {
        let error =
            oauth.clone().browser(Remote(ending)).sign_in(&config, "srv").await.unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
    assert!(site.state().token_requests.is_empty());
    oauth.browser(Remote("\n")).sign_in(&config, "srv").await.unwrap();
    assert!(home.stored().contains("access-token-1"));
}

/// Before signing in, leaves one connection to the redirect's port silent and sends a stray request.
struct Untidy;

#[async_trait]
impl Browser for Untidy {
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
        let back = Url::parse(&visit(&page.url).await?.unwrap())?;
        let _silent = tokio::net::TcpStream::connect(("127.0.0.1", back.port().unwrap())).await?;
        visit(back.join("?code=stale&state=other")?.as_str()).await?;
        visit(back.as_str()).await
    }
}

#[tokio::test]
async fn stray_requests_do_not_spoil_a_sign_in() {
    let site = Site::new().await;
    let home = Home::new();
    let (_client, session) = start(site.servers(), home.oauth().browser(Untidy)).await;
    assert_eq!(answer(&session, "echo").await, RAN);
}

#[tokio::test]
async fn faulty_metadata_is_refused_before_any_page_is_shown() {
    let site = Site::new().await;
    for (metadata, complaint) in [
        (json!({"authorization_endpoint": "file:///page"}), "not an https URL"),
        (json!({"code_challenge_methods_supported": null}), "PKCE"),
        (json!({"registration_endpoint": null}), "`clientId`"),
    ] {
        site.state().metadata = metadata;
        let error = Home::new().log_in(&site.servers()).await.unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
    assert!(site.state().authorizations.is_empty());
}

#[tokio::test]
async fn a_code_does_not_follow_a_redirect() {
    let (site, other) = (Site::new().await, Site::new().await);
    site.state().metadata = json!({
        "token_endpoint": format!("{}/moved", site.origin),
        "moved_to": format!("{}/token", other.origin),
    });
    Home::new().log_in(&site.servers()).await.unwrap_err();
    assert!(other.state().token_requests.is_empty());
}

struct Given;

#[async_trait]
impl Authorizer for Given {
    async fn token(&self, _: AuthRequest) -> Result<Option<String>, BoxError> {
        Ok(Some("the-hosts-token".into()))
    }
}

#[tokio::test]
async fn an_authorizer_comes_before_a_person_and_its_token_is_masked() {
    let site = Site::new().await;
    site.state().access.insert("the-hosts-token".into(), "read".into());
    let home = Home::new();
    let client =
        client(site.servers()).oauth(home.oauth().browser(Person)).authorizer(Given).connect();
    client.settled().await;
    assert_eq!(answer(&session(unrestricted(), &client), "echo").await, RAN);
    assert!(site.state().authorizations.is_empty());
}

#[tokio::test]
async fn the_command_in_the_advice_is_safe_to_paste() {
    let site = Site::new().await;
    for (name, command) in [
        ("a b; c", "`toolyard login 'a b; c'`"),
        ("--trust", "`toolyard login -- --trust`"),
        ("a\nb", "`toolyard login SERVER`"),
    ] {
        let (client, _) = start(json!({name: {"url": site.url()}}), Home::new().oauth()).await;
        let advice = client.status().remove(0).advice.unwrap();
        assert!(advice.ends_with(command), "{advice}");
    }
}
