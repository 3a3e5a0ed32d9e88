//! The routes, and who may use them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use axum::extract::{self, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::Value;
use toolyard::BoxError;

use crate::chat::{Chats, Input, Refusal, User};
use crate::demo::TrackerLogin;

struct Service {
    chats: Chats,
    /// By bearer token. This stands in for your own sign-in.
    users: HashMap<String, User>,
}

type Response = Result<Json<Value>, (StatusCode, &'static str)>;

pub(crate) fn app(data: &Path) -> Result<Router, BoxError> {
    let file = data.join("users.json");
    let users = std::fs::read(&file).map_err(|error| format!("{}: {error}", file.display()))?;
    let service = Service { users: serde_json::from_slice(&users)?, chats: Chats::new(data)? };
    Ok(Router::new()
        .route("/messages", post(message))
        .route("/approvals/{id}", post(approval))
        .with_state(Arc::new(service)))
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

async fn message(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    Json(Message { text }): Json<Message>,
) -> Response {
    respond(service, headers, Input::Message(text)).await
}

/// Not a `toolyard::Answer`, with which a client could also add allow rules.
#[derive(Deserialize)]
struct Decision {
    allow: bool,
}

async fn approval(
    State(service): State<Arc<Service>>,
    extract::Path(id): extract::Path<String>,
    headers: HeaderMap,
    Json(Decision { allow }): Json<Decision>,
) -> Response {
    respond(service, headers, Input::Decision { id, allow }).await
}

async fn respond(service: Arc<Service>, headers: HeaderMap, input: Input) -> Response {
    let header = |name| headers.get(name)?.to_str().ok();
    let user = header("authorization")
        .and_then(|value| service.users.get(value.strip_prefix("Bearer ")?).cloned())
        .ok_or((StatusCode::UNAUTHORIZED, "Send a known bearer token."))?;
    let login = TrackerLogin(header("x-tracker-login").unwrap_or_default().to_owned());

    // In a task of its own, so that a client that hangs up cannot stop it before it has saved.
    let task = tokio::spawn(async move { service.chats.handle(&user, login, input).await });
    let reply = task.await.unwrap_or_else(|panic| Err(panic.into()));
    reply.map(Json).map_err(|refusal| match refusal {
        Refusal::Busy => (StatusCode::CONFLICT, "Wait for your other request to end."),
        Refusal::NoSuchApproval => (StatusCode::NOT_FOUND, "No such approval is waiting."),
        Refusal::Broken(error) => {
            eprintln!("{error}");
            (StatusCode::INTERNAL_SERVER_ERROR, "The service failed. Its log says why.")
        }
    })
}
