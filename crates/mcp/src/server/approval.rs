//! An ask, as an elicitation. Up to 2025-11-25 that is a request to the client while the call
//! waits. From 2026-07-28 the call is suspended, and the client repeats it with the answer.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::model::{CallToolRequestParams, ClientCapabilities, InputRequiredResult};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use toolyard_core::support::lock;
use toolyard_core::{
    Answer, BoxError, PermissionRequest, Prompter, Remember, ToolCall, Undoable, async_trait,
};
use toolyard_dispatch::Suspension;

use super::{internal, random_token, typed};

const ANSWER_TIME: Duration = Duration::from_secs(600);
const MAX_PARKED: usize = 64;
const QUESTION: &str = "approval";

/// Whether the client can show a form. An empty `elicitation` means that it can.
pub(super) fn is_supported(client: &ClientCapabilities) -> bool {
    client.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

fn elicitation(request: &PermissionRequest) -> Value {
    let mut lines = vec![format!("Allow {}?", request.rendered), request.reason.clone()];
    lines.extend(request.agent.iter().map(|agent| format!("The sub-agent {agent} asks for this.")));
    lines.extend(request.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines.extend(request.destructive.then(|| caution(&request.undoable)));
    lines.extend(request.diff.clone());
    // A required field, since some clients accept an empty form without showing it.
    let mut fields = json!({"allow": {"type": "boolean", "title": "Allow this call"}});
    if !request.suggested_rules.is_empty() {
        let title =
            format!("Also allow {} until disconnected", request.suggested_rules.join(" and "));
        fields["remember"] = json!({"type": "boolean", "title": title, "default": false});
    }
    let schema = json!({"type": "object", "properties": fields, "required": ["allow"]});
    let params = json!({"mode": "form", "message": lines.join("\n"), "requestedSchema": schema});
    json!({"method": "elicitation/create", "params": params})
}

/// What to say about a call that destroys something.
fn caution(undoable: &Undoable) -> String {
    match undoable {
        Undoable::No { reason, .. } => format!("This cannot be undone. {reason}"),
        Undoable::Partly { reason, .. } => format!("This can be undone only in part. {reason}"),
        _ => "This may remove or overwrite something.".to_owned(),
    }
}

fn answer(request: &PermissionRequest, reply: &Value) -> Answer {
    let is_ticked = |field: &str| reply["action"] == "accept" && reply["content"][field] == true;
    match (is_ticked("allow"), is_ticked("remember")) {
        (false, _) => Answer::deny(""),
        (true, false) => Answer::allow(),
        (true, true) => {
            Answer::allow_and_remember(request.suggested_rules.clone(), Remember::Conversation)
        }
    }
}

pub(super) type Ask = (PermissionRequest, oneshot::Sender<Result<Answer, BoxError>>);
type Asker = (String, mpsc::Sender<Ask>);

/// The session's prompter. It knows the running requests that can put a question, by call id.
#[derive(Clone, Default)]
pub(super) struct Askers(Arc<Mutex<Vec<Asker>>>);

impl Askers {
    /// The call's questions go to `asker` until that is closed.
    pub(super) fn add(&self, call_id: &str, asker: mpsc::Sender<Ask>) {
        let mut askers = lock(&self.0);
        askers.retain(|(_, asker)| !asker.is_closed());
        askers.push((call_id.to_owned(), asker));
    }
}

pub(super) async fn elicit(
    request: PermissionRequest,
    context: &RequestContext<RoleServer>,
) -> Result<Answer, BoxError> {
    let options = PeerRequestOptions::with_timeout(ANSWER_TIME);
    let mut asked =
        context.peer.send_cancellable_request(typed(elicitation(&request))?, options).await?;
    let waiting = tokio::time::timeout(ANSWER_TIME, &mut asked.rx);
    let Some(Ok(reply)) = context.ct.run_until_cancelled(waiting).await else {
        // In a task of its own, since a cancelled call does not wait.
        tokio::spawn(asked.cancel(None));
        return Err("the client did not answer".into());
    };
    Ok(answer(&request, &serde_json::to_value(reply??)?))
}

#[async_trait]
impl Prompter for Askers {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        // A nested call's id begins with its caller's. A sub-agent's has nothing to go by, so its
        // question goes with the client's oldest request.
        let root = request.call_id.split('.').next().unwrap_or_default();
        let asker = lock(&self.0)
            .iter()
            .find(|(id, asker)| !asker.is_closed() && (id == root || request.agent.is_some()))
            .map(|(_, asker)| asker.clone());
        let Some(asker) = asker else { return Ok(Answer::Defer) };
        let (reply, answer) = oneshot::channel();
        asker.send((request, reply)).await?;
        answer.await?
    }
}

/// Suspended calls. They stay here, so a client can neither forge one nor use an answer twice.
#[derive(Default)]
pub(super) struct Parked(Mutex<VecDeque<ParkedCall>>);

struct ParkedCall {
    key: String,
    since: Instant,
    call: ToolCall,
    suspension: Suspension,
}

impl Parked {
    pub(super) fn add(
        &self,
        call: ToolCall,
        suspension: Suspension,
    ) -> Result<InputRequiredResult, ErrorData> {
        let question = suspension.requests().next().map(elicitation);
        let questions = typed(json!({QUESTION: question}))?;
        let key = random_token().map_err(internal)?;
        let mut parked = lock(&self.0);
        if parked.len() >= MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back(ParkedCall { key: key.clone(), since: Instant::now(), call, suspension });
        Ok(InputRequiredResult::new(Some(questions), Some(key)))
    }

    /// The call's id, its turn and the answer, if `request` repeats a suspended call. Without an
    /// answer it is a new call, which asks for itself.
    pub(super) fn take(
        &self,
        request: &CallToolRequestParams,
        call: &ToolCall,
    ) -> Result<Option<(String, Suspension, Answer)>, ErrorData> {
        let Some(key) = &request.request_state else { return Ok(None) };
        let mut parked = lock(&self.0);
        parked.retain(|each| each.since.elapsed() < ANSWER_TIME);
        let place = parked.iter().position(|each| each.key == *key);
        let found = place.and_then(|place| parked.remove(place));
        let found = found.filter(|it| it.call.name == call.name && it.call.input == call.input);
        let Some(found) = found else {
            let why = "The call did not run: its approval has expired, was used already or is for \
                       another call. Call again, without `requestState`.";
            return Err(ErrorData::invalid_params(why, None));
        };
        let reply = request.input_responses.as_ref().and_then(|replies| replies.get(QUESTION));
        let (Some(asked), Some(reply)) = (found.suspension.requests().next(), reply) else {
            return Ok(None);
        };
        let answer = answer(asked, reply);
        Ok(Some((found.call.id, found.suspension, answer)))
    }
}
