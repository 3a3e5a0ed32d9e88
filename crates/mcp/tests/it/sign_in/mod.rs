mod odd_issuers;
mod prompts;
mod renewal;
pub(crate) mod site;
mod store;

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_dispatch::Session;
use toolyard_mcp::{McpClient, McpConfig, OAuth, SignInError};

use self::site::{Person, Site};
use crate::support::*;

const RAN: &str = "ran with [secret]";

/// A home folder. Each `OAuth` that is made for it shares only files with the others, as another
/// process would.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn signed_in(site: &Site) -> Self {
        let home = Self::new();
        home.log_in(&site.servers()).await.unwrap();
        home
    }

    fn oauth(&self) -> OAuth {
        OAuth::new().home(self.0.path())
    }

    fn file(&self) -> PathBuf {
        self.0.path().join(".toolyard/credentials/mcp.json")
    }

    fn stored(&self) -> String {
        std::fs::read_to_string(self.file()).unwrap()
    }

    async fn log_in(&self, servers: &Value) -> Result<(), SignInError> {
        self.oauth().browser(Person).sign_in(&McpConfig::from_json(servers).unwrap(), "srv").await
    }
}

async fn start(servers: Value, oauth: OAuth) -> (McpClient, Session) {
    let client = client(servers).oauth(oauth).connect_timeout(PATIENCE).connect();
    client.settled().await;
    let session = session(unrestricted(), &client);
    (client, session)
}

async fn answer(session: &Session, tool: &str) -> String {
    call(session, &format!("mcp__srv__{tool}"), json!({})).await.text().to_string()
}
