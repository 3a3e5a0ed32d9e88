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
    /// The users, by bearer token. This stands in for your own sign-in.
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

/// A client's answer. It is not a `toolyard::Answer`, because that would also let it add allow rules.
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
    let Some(user) = signed_in_user(&service, &headers) else {
        return Err((StatusCode::UNAUTHORIZED, "Send a known bearer token."));
    };
    let login = TrackerLogin(header(&headers, "x-tracker-login").unwrap_or_default().to_owned());

    // In a task of its own, so that a client that hangs up cannot stop it before it has saved.
    let task = tokio::spawn(async move { service.chats.handle(&user, login, input).await });
    let reply = task.await.unwrap_or_else(|panic| Err(panic.into()));
    match reply {
        Ok(body) => Ok(Json(body)),
        Err(Refusal::Busy) => Err((StatusCode::CONFLICT, "Wait for your other request to end.")),
        Err(Refusal::NoSuchApproval) => {
            Err((StatusCode::NOT_FOUND, "No such approval is waiting."))
        }
        Err(Refusal::Broken(error)) => {
            eprintln!("{error}");
            Err((StatusCode::INTERNAL_SERVER_ERROR, "The service failed. Its log says why."))
        }
    }
}

fn signed_in_user(service: &Service, headers: &HeaderMap) -> Option<User> {
    let token = header(headers, "authorization")?.strip_prefix("Bearer ")?;
    service.users.get(token).cloned()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
