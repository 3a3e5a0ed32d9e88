//! Authorization servers that bend the standards, in ways that users have met.

use toolyard_core::{BoxError, async_trait};
use toolyard_mcp::{Browser, SignInPage};

use super::*;

type Quirk = fn(&mut u16, &mut Value);

#[tokio::test]
async fn odd_answers_with_tokens_are_taken_when_signing_in_and_when_renewing() {
    let quirks: [Quirk; 5] = [
        |status, _| *status = 201,
        |_, answer| answer["expires_in"] = json!("3600"),
        |_, answer| answer["expires_in"] = json!(3600.5),
        |_, answer| answer["token_type"] = Value::Null,
        |_, answer| answer["scope"] = json!(["read"]),
    ];
    for quirk in quirks {
        let site = Site::new().await;
        site.state().life = Some(3600);
        site.state().quirk = Some(quirk);
        let home = Home::signed_in(&site).await;
        let (_client, session) = start(site.servers(), home.oauth()).await;
        site.state().access.clear();
        assert_eq!(answer(&session, "echo").await, RAN);
        let stored = home.stored();
        assert!(stored.contains("refresh-token-2") && stored.contains(r#""expires_in": 3600"#));
    }
}

#[tokio::test]
async fn an_empty_refresh_token_does_not_replace_the_old_one() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (_client, session) = start(site.servers(), home.oauth()).await;
    site.state().quirk = Some(|_, answer| answer["refresh_token"] = json!(""));
    site.state().access.clear();
    assert_eq!(answer(&session, "echo").await, RAN);
    assert!(home.stored().contains("refresh-token-1"));
}

#[tokio::test]
async fn a_refused_renewal_needs_a_sign_in_however_it_is_worded_and_an_outage_does_not() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (_client, session) = start(site.servers(), home.oauth()).await;
    site.state().access.clear();
    site.state().refresh.clear();
    let cases: [(Quirk, &str); 6] = [
        (|status, it| (*status, *it) = (200, json!({"error": "bad_token"})), "needs a sign-in"),
        (|status, it| (*status, *it) = (404, json!({"message": "No such"})), "No such); run"),
        (|status, it| (*status, *it) = (401, Value::Null), "needs a sign-in"),
        (|status, it| (*status, *it) = (403, Value::Null), "try again soon"),
        (|status, it| (*status, *it) = (429, json!({"error": "slow"})), "try again soon"),
        (|_, it| *it = json!({"error": "temporarily_unavailable"}), "try again soon"),
    ];
    for (quirk, advice) in cases {
        site.state().quirk = Some(quirk);
        let failed = answer(&session, "echo").await;
        assert!(failed.contains(advice), "{failed}");
        assert!(home.stored().contains("refresh-token-1"));
    }
}

#[tokio::test]
async fn a_secret_that_is_refused_in_the_header_goes_into_the_form() {
    let site = Site::new().await;
    site.state().posted_secret = Some("a+b &c:d");
    let entry = |secret| json!({"srv": {"url": site.url(), "oauth": {"clientId": "mine", "clientSecret": secret}}});
    let home = Home::new();
    home.log_in(&entry("a+b &c:d")).await.unwrap();
    site.state().access.clear();

    // One project's wrong secret does not cost the others their sign-in.
    let (wrong, _) = start(entry("wrong"), home.oauth()).await;
    let advice = wrong.status().remove(0).advice.unwrap();
    assert!(advice.contains("invalid_client"), "{advice}");
    site.state().token_requests.clear();
    let (_client, session) = start(entry("a+b &c:d"), home.oauth()).await;
    assert_eq!(answer(&session, "echo").await, RAN);
    assert_eq!(site.state().token_requests.len(), 1);
}

#[tokio::test]
async fn the_remedy_that_is_named_for_faulty_metadata_works() {
    let site = Site::new().await;
    for metadata in [
        json!({"issuer": "https://elsewhere.test"}),
        json!({"issuer": null}),
        json!({"code_challenge_methods_supported": null}),
    ] {
        site.state().metadata = metadata;
        let home = Home::new();
        let error = home.log_in(&site.servers()).await.unwrap_err().to_string();
        let (_, url) =
            error.split_once("`oauth.authServerMetadataUrl` in its entry to ").expect(&error);
        let servers = json!({"srv": {"url": site.url(), "oauth": {"authServerMetadataUrl": url}}});
        home.log_in(&servers).await.unwrap();
        let (_client, session) = start(servers, home.oauth()).await;
        site.state().access.clear();
        assert_eq!(answer(&session, "echo").await, RAN);
    }
}

/// Opens nothing, and ends the sign-in with the page's parameters that ask for a refresh token.
struct Onlooker;

#[async_trait]
impl Browser for Onlooker {
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
        let mut all: Vec<_> = page.url.split(['?', '&']).collect();
        all.retain(|it| it.starts_with("prompt=") || it.starts_with("access_type="));
        Err(format!("[{}]", all.join(" ")).into())
    }
}

#[tokio::test]
async fn each_issuer_is_asked_for_a_refresh_token_in_its_own_way() {
    let site = Site::new().await;
    let config = McpConfig::from_json(&site.servers()).unwrap();
    for (page, offered, expected) in [
        ("https://id.test/auth", "read", "[]"),
        ("https://id.test/auth", "offline_access", "[prompt=consent]"),
        ("https://id.test/auth?prompt=login", "offline_access", "[prompt=login]"),
        ("https://login.microsoftonline.com/auth", "offline_access", "[]"),
        ("https://accounts.google.com/auth", "read", "[access_type=offline prompt=consent]"),
    ] {
        site.state().metadata =
            json!({"authorization_endpoint": page, "scopes_supported": [offered]});
        let home = Home::new();
        let error = home.oauth().browser(Onlooker).sign_in(&config, "srv").await.unwrap_err();
        assert!(error.to_string().ends_with(expected), "{page}: {error}");
    }
}
