//! A protected server with its own authorization server, and a person who agrees to everything.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use reqwest::Url;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::RwLock;
use toolyard_core::{BoxError, async_trait};
use toolyard_mcp::{Browser, SignInPage};

use crate::support::{text, tool};

#[derive(Default)]
pub(super) struct State {
    /// The scopes of each token that works. A refresh token works once.
    pub(super) access: HashMap<String, String>,
    pub(super) refresh: HashMap<String, String>,
    pub(super) life: Option<u64>,
    pub(super) issuer_is_down: bool,
    /// Changes the status and the body of the token endpoint's answers.
    pub(super) quirk: Option<fn(&mut u16, &mut Value)>,
    /// The client's secret, which is then taken only in the form.
    pub(super) posted_secret: Option<&'static str>,
    /// Fields that replace those of the authorization server's metadata.
    pub(super) metadata: Value,
    pub(super) authorizations: Vec<HashMap<String, String>>,
    pub(super) token_requests: Vec<HashMap<String, String>>,
    /// The `Authorization` header of each request to the MCP endpoint.
    pub(super) bearers: Vec<String>,
    pub(super) calls: usize,
    issued: usize,
}

#[derive(Clone)]
pub(super) struct Site {
    pub(super) origin: String,
    state: Arc<Mutex<State>>,
    /// While a test holds this, new tokens and the tool `slow` are kept back.
    pub(super) gate: Arc<RwLock<()>>,
}

impl Site {
    pub(super) async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let site = Self { origin, state: Arc::default(), gate: Arc::default() };
        let serving = site.clone();
        tokio::spawn(async move {
            loop {
                let (stream, site) = (listener.accept().await.unwrap().0, serving.clone());
                tokio::spawn(async move { site.serve(stream).await });
            }
        });
        site
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    pub(super) fn servers(&self) -> Value {
        json!({"srv": {"url": self.url()}})
    }

    async fn serve(&self, stream: TcpStream) -> Result<(), BoxError> {
        let mut stream = BufReader::new(stream);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").unwrap_or("0").parse()?];
        stream.read_exact(&mut body).await?;
        let target = head.split(' ').nth(1).unwrap_or_default();
        let url = Url::parse(&self.origin)?.join(target)?;

        let authorization = header("authorization: ").unwrap_or_default();
        let (status, extra, answer) = self.answer(&url, authorization, &body);
        if url.path() == "/token" || String::from_utf8_lossy(&body).contains(r#""slow""#) {
            drop(self.gate.read().await);
        }
        let answer = if answer.is_null() { String::new() } else { answer.to_string() };
        let response = format!(
            "HTTP/1.1 {status} X\r\n{extra}Content-Type: application/json\r\nConnection: close\r\n\
             Content-Length: {}\r\n\r\n{answer}",
            answer.len()
        );
        Ok(stream.write_all(response.as_bytes()).await?)
    }

    fn answer(&self, url: &Url, authorization: &str, body: &[u8]) -> (u16, String, Value) {
        let origin = &self.origin;
        let mut state = self.state();
        let (status, answer) = match url.path() {
            "/mcp" => return state.mcp(authorization, body),
            "/.well-known/oauth-protected-resource/mcp" => (
                200,
                json!({"resource": origin, "authorization_servers": [origin], "scopes_supported": ["read"]}),
            ),
            "/.well-known/oauth-authorization-server" => {
                let mut metadata = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "code_challenge_methods_supported": ["S256"],
                });
                for (key, value) in state.metadata.as_object().into_iter().flatten() {
                    metadata[key] = value.clone();
                }
                (200, metadata)
            }
            "/register" => (201, json!({"client_id": "registered"})),
            "/authorize" => {
                let asked: HashMap<_, _> = url.query_pairs().into_owned().collect();
                let code = format!("for {}", asked["scope"]);
                let answer = [("code", &code), ("state", &asked["state"])];
                let back = Url::parse_with_params(&asked["redirect_uri"], answer).unwrap();
                state.authorizations.push(asked);
                return (302, format!("Location: {back}\r\n"), Value::Null);
            }
            "/token" => {
                let (mut status, mut answer) = state.token(authorization, body);
                if let Some(quirk) = state.quirk {
                    quirk(&mut status, &mut answer);
                }
                (status, answer)
            }
            "/moved" => {
                let location = state.metadata["moved_to"].as_str().unwrap();
                return (307, format!("Location: {location}\r\n"), Value::Null);
            }
            _ => (404, Value::Null),
        };
        (status, String::new(), answer)
    }
}

impl State {
    fn token(&mut self, authorization: &str, body: &[u8]) -> (u16, Value) {
        let mut form: HashMap<_, _> = url::form_urlencoded::parse(body).into_owned().collect();
        form.insert("authorization".into(), authorization.into());
        self.token_requests.push(form.clone());
        if self.issuer_is_down {
            return (503, Value::Null);
        }
        if let Some(secret) = self.posted_secret
            && (form.get("client_secret").is_none_or(|it| it != secret)
                || !authorization.is_empty())
        {
            return (401, json!({"error": "invalid_client"}));
        }
        let scope = match form.get("code") {
            Some(code) => code.strip_prefix("for ").map(str::to_owned),
            None => self.refresh.remove(&form["refresh_token"]),
        };
        let Some(scope) = scope else { return (400, json!({"error": "invalid_grant"})) };
        self.issued += 1;
        let access = format!("access-token-{}", self.issued);
        let refresh = format!("refresh-token-{}", self.issued);
        self.access.insert(access.clone(), scope.clone());
        self.refresh.insert(refresh.clone(), scope);
        let tokens = json!({
            "token_type": "Bearer",
            "access_token": access,
            "refresh_token": refresh,
            "expires_in": self.life,
        });
        (200, tokens)
    }

    /// The tool `write` needs the scope of that name, `late` needs it in its second round, and
    /// `greedy` always needs one more.
    fn mcp(&mut self, authorization: &str, body: &[u8]) -> (u16, String, Value) {
        self.bearers.push(authorization.to_owned());
        let token = authorization.trim_start_matches("Bearer ");
        let Some(scopes) = self.access.get(token) else {
            return (401, "WWW-Authenticate: Bearer\r\n".into(), Value::Null);
        };
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        let is_first_round = request["params"]["requestState"].is_null();
        let needed = match request["params"]["name"].as_str() {
            Some("late") if !is_first_round => "write".to_owned(),
            Some("write") => "write".to_owned(),
            Some("greedy") => format!("more{}", self.issued),
            _ => "read".to_owned(),
        };
        if !scopes.split(' ').any(|scope| scope == needed) {
            let challenge = format!(r#"Bearer error="insufficient_scope", scope="{needed}""#);
            return (403, format!("WWW-Authenticate: {challenge}\r\n"), Value::Null);
        }
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "site", "version": "1"},
            }),
            "notifications/initialized" => return (202, String::new(), Value::Null),
            "ping" => json!({}),
            "tools/list" => {
                json!({"tools": (["echo", "slow", "write", "late", "greedy"].map(tool))})
            }
            "tools/call" if request["params"]["name"] == "late" && is_first_round => {
                self.calls += 1;
                json!({"resultType": "input_required", "requestState": "half done"})
            }
            "tools/call" => {
                self.calls += 1;
                text(&format!("ran with {token}"))
            }
            _ => return (400, String::new(), Value::Null),
        };
        (200, String::new(), json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    }
}

/// Requests a loopback page, and returns where it redirects to.
pub(crate) async fn visit(url: &str) -> Result<Option<String>, BoxError> {
    let url = Url::parse(url)?;
    assert!(toolyard_net::http::is_loopback(&url), "{url}");
    let answer = toolyard_net::http::for_service(&url).build()?.get(url).send().await?;
    Ok(answer.headers().get("location").and_then(|it| it.to_str().ok()).map(str::to_owned))
}

/// Someone whose browser is on this machine.
pub(crate) struct Person;

#[async_trait]
impl Browser for Person {
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
        visit(&visit(&page.url).await?.ok_or("the page leads nowhere")?).await
    }
}
