use std::fs;
use std::sync::{Arc, Mutex};

use toolyard_core::{BoxError, async_trait};
use toolyard_mcp::{ServerState, TokenStore};

use super::*;

const SAMPLE: &str = include_str!("../../stored/credentials.json");

#[tokio::test]
async fn the_stored_sample_is_renewed_and_keeps_all_else() {
    let site = Site::new().await;
    site.state().refresh.insert("sample-refresh-token".into(), "read".into());
    let home = Home::new();
    let sample = SAMPLE.replace("https://one.example.com", &site.origin);
    fs::create_dir_all(home.file().parent().unwrap()).unwrap();
    fs::write(home.file(), &sample).unwrap();
    let (_client, session) = start(site.servers(), home.oauth()).await;
    assert_eq!(answer(&session, "echo").await, RAN);
    assert_eq!(site.state().token_requests[0]["client_secret"], "sample-client-secret");

    let stored: Value = serde_json::from_str(&home.stored()).unwrap();
    let mut expected: Value = serde_json::from_str(&sample).unwrap();
    expected["servers"][site.url()]["tokens"] = stored["servers"][site.url()]["tokens"].clone();
    assert_eq!(stored, expected);
}

#[cfg(unix)]
#[tokio::test]
async fn the_file_is_private_and_a_sign_out_empties_it() {
    use std::os::unix::fs::PermissionsExt;

    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&home.file()), mode(home.file().parent().unwrap())), (0o600, 0o700));

    let (_client, session) = start(site.servers(), home.oauth()).await;
    let config = McpConfig::from_json(&site.servers()).unwrap();
    assert!(home.oauth().sign_out(&config, "srv").await.unwrap());
    assert!(!home.oauth().sign_out(&config, "srv").await.unwrap());
    assert!(!home.stored().contains("token"));
    assert!(answer(&session, "echo").await.contains("toolyard login"));
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_reported_and_left_alone() {
    let site = Site::new().await;
    let home = Home::new();
    fs::create_dir_all(home.file().parent().unwrap()).unwrap();
    for (content, complaint) in [
        (&SAMPLE[..200], "is damaged"),
        (r#"{"version": 1, "servers": "a-token"}"#, "is damaged"),
        (r#"{"version": 2}"#, "newer toolyard"),
    ] {
        fs::write(home.file(), content).unwrap();
        let error = home.log_in(&site.servers()).await.unwrap_err().to_string();
        assert!(error.contains(complaint) && !error.contains("a-token"), "{error}");
        let (client, _) = start(site.servers(), home.oauth()).await;
        assert!(client.status().remove(0).advice.unwrap().contains(complaint));
        assert_eq!(home.stored(), content);
    }
}

#[tokio::test]
async fn a_token_goes_only_to_its_own_url_and_never_replaces_an_entrys_header() {
    let (site, other) = (Site::new().await, Site::new().await);
    let home = Home::signed_in(&site).await;
    let (client, _) = start(other.servers(), home.oauth()).await;
    assert_eq!(client.status()[0].state, ServerState::NeedsAuth);
    assert!(other.state().bearers.iter().all(String::is_empty));

    for (field, value, sent) in [
        ("headers", json!({"authorization": "Bearer own"}), "Bearer own"),
        ("oauth", json!(false), ""),
        ("oauth", json!({"callbackPort": "eighty"}), ""),
        ("oauth", json!({"clientId": "another"}), ""),
    ] {
        site.state().bearers.clear();
        let (client, _) =
            start(json!({"srv": {"url": site.url(), field: value}}), home.oauth()).await;
        assert_eq!(client.status()[0].state, ServerState::NeedsAuth);
        assert!(site.state().bearers.iter().all(|bearer| bearer == sent));
    }
}

#[tokio::test]
async fn a_session_masks_tokens_that_come_after_it_began() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    let (client, caller) = start(site.servers(), home.oauth()).await;
    let bystander = session(unrestricted(), &client);
    site.state().access.clear();
    assert_eq!(answer(&caller, "echo").await, RAN);
    let mut text = "access-token-1 access-token-2 refresh-token-2".to_owned();
    bystander.state().secrets.mask(&mut text);
    assert_eq!(text, "[secret] [secret] [secret]");
}

/// Takes the first record, and no later one.
#[derive(Clone, Default)]
struct FullDisk(Arc<Mutex<Option<Value>>>);

#[async_trait]
impl TokenStore for FullDisk {
    async fn load(&self, _: &str) -> Result<Option<Value>, BoxError> {
        Ok(self.0.lock().unwrap().clone())
    }

    async fn save(&self, _: &str, record: Option<Value>) -> Result<(), BoxError> {
        let mut stored = self.0.lock().unwrap();
        if stored.is_some() {
            return Err("the disk is full".into());
        }
        *stored = record;
        Ok(())
    }
}

#[tokio::test]
async fn a_hosts_store_is_used_and_a_renewal_that_it_refuses_is_not_lost() {
    let site = Site::new().await;
    let oauth = OAuth::new().store(FullDisk::default()).browser(Person);
    let (_client, session) = start(site.servers(), oauth).await;
    for _ in 0..3 {
        site.state().access.clear();
        assert_eq!(answer(&session, "echo").await, RAN);
    }
    assert_eq!(site.state().authorizations.len(), 1);
}

#[tokio::test]
#[ignore = "needs git"]
async fn git_does_not_take_the_tokens_of_a_home_that_it_keeps() {
    let site = Site::new().await;
    let home = Home::signed_in(&site).await;
    fs::write(home.0.path().join("notes.txt"), "").unwrap();
    let git = |args: &[&str]| {
        let output = std::process::Command::new("git").args(args).current_dir(&home.0).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    git(&["init"]);
    git(&["add", "-A"]);
    assert_eq!(git(&["ls-files"]), "notes.txt\n");
}
