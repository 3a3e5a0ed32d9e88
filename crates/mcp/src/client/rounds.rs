//! A request, with the further rounds that its server asks for.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::ErrorCode;
use rmcp::{ErrorData, ServiceError};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};
use toolyard_core::{Context, SessionState};

use super::connection::Connection;
use super::fault::Fault;
use super::questions::{BROWSER_TIME, Caller};

/// The error with which a 2025-11-25 server sends the user to a browser.
const URL_NEEDED: i32 = -32042;
const MAX_QUESTIONS: usize = 50;
/// Rounds in a row in which no person has answered anything.
const MAX_IDLE_ROUNDS: usize = 10;
const ROUND_PAUSE: Duration = Duration::from_millis(100);
const BROWSER_PAUSE: Duration = Duration::from_millis(500);

/// How a request's rounds have gone so far.
#[derive(Default)]
struct Course {
    questions: usize,
    idle_rounds: usize,
    /// When the person last agreed to open a URL.
    in_browser_since: Option<Instant>,
}

impl Connection {
    /// The final result, as plain JSON. The caller sets the deadline: dropping the future cancels
    /// the request. Only a call's request, which has a `cx`, may be answered with a question.
    pub(super) async fn request(
        &self,
        method: &str,
        params: Value,
        cx: Option<&Context>,
    ) -> Result<Value, Fault> {
        let Some(cx) = cx else { return Ok(self.exchange(method, &params, None).await?) };
        let under_way = self.listener.questions.callers.begin(cx.session(), Some(cx));
        tokio::select! {
            result = self.in_rounds(method, params, &under_way.caller) => result,
            never = under_way.mind_clock() => match never {},
        }
    }

    /// As [`request`](Self::request), for a prompt that the person of this session has run.
    pub(super) async fn get_prompt(
        &self,
        params: Value,
        session: &Arc<SessionState>,
    ) -> Result<Value, Fault> {
        let under_way = self.listener.questions.callers.begin(session, None);
        self.in_rounds("prompts/get", params, &under_way.caller).await
    }

    async fn in_rounds(
        &self,
        method: &str,
        first_params: Value,
        caller: &Arc<Caller>,
    ) -> Result<Value, Fault> {
        let mut course = Course::default();
        let mut params = first_params.clone();
        let mut has_begun = false;
        loop {
            let result = match self.exchange(method, &params, Some(caller)).await {
                Err(ServiceError::McpError(error)) if error.code.0 == URL_NEEDED => {
                    return Err(self.show_urls(error, caller).await);
                }
                Err(ServiceError::McpError(error)) if needs_a_person(&error) => {
                    return Err(wants_more(
                        "has a question for the user, and there is nobody to ask",
                    ));
                }
                Err(error) if has_begun => return Err(after_first_round(error.into())),
                exchanged => exchanged?,
            };
            has_begun = true;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            params = first_params.clone();
            if !result["requestState"].is_null() {
                params["requestState"] = result["requestState"].clone();
            }
            match result["inputRequests"].as_object().filter(|asked| !asked.is_empty()) {
                Some(asked) => {
                    params["inputResponses"] = self.answer_all(asked, caller, &mut course).await?;
                }
                // With nothing to ask, the server only wants to be called again.
                None => course.wait().await,
            }
            if course.idle_rounds >= MAX_IDLE_ROUNDS {
                return Err(wants_more("keeps asking to be called again"));
            }
        }
    }

    async fn answer_all(
        &self,
        asked: &Map<String, Value>,
        caller: &Arc<Caller>,
        course: &mut Course,
    ) -> Result<Value, Fault> {
        course.questions += asked.len();
        if course.questions > MAX_QUESTIONS {
            return Err(wants_more(&format!("has more than {MAX_QUESTIONS} questions")));
        }
        // Checked first, so that the person fills in no form for a call that must fail.
        let can_answer = |request: &Value| {
            matches!(request["method"].as_str(), Some("elicitation/create" | "roots/list"))
        };
        if !asked.values().all(can_answer) {
            return Err(wants_more("wants a model's reply, or other input that this client lacks"));
        }
        course.idle_rounds += 1;
        let mut answers = Map::new();
        for (key, request) in asked {
            if request["method"] == "roots/list" {
                answers.insert(key.clone(), json!({"roots": []}));
                continue;
            }
            let answered = self.listener.questions.ask_for(caller, &request["params"]).await;
            if answered.by_person {
                course.idle_rounds = 0;
            }
            if answered.is_in_browser {
                course.in_browser_since = Some(Instant::now());
            }
            answers.insert(key.clone(), answered.result);
        }
        Ok(answers.into())
    }

    /// Nothing promises that such a call did no work, so only the model may repeat it.
    async fn show_urls(&self, error: ErrorData, caller: &Arc<Caller>) -> Fault {
        let listed = error.data.as_ref().and_then(|data| data["elicitations"].as_array());
        let Some(listed) = listed.filter(|listed| !listed.is_empty()) else {
            return ServiceError::McpError(error).into();
        };
        for params in listed.iter().take(MAX_QUESTIONS) {
            if !self.listener.questions.ask_for(caller, params).await.is_in_browser {
                return wants_more("needs the user to open a page, and they have not");
            }
        }
        Fault::Answered(
            "it needs the user to finish a step in their browser first. They have agreed to open \
             the page. Call again when they have finished."
                .into(),
        )
    }
}

impl Course {
    async fn wait(&mut self) {
        if self.in_browser_since.is_some_and(|since| since.elapsed() < BROWSER_TIME) {
            sleep(BROWSER_PAUSE).await;
        } else {
            self.idle_rounds += 1;
            sleep(ROUND_PAUSE).await;
        }
    }
}

/// A 2026-07-28 server does not ask a client that has not said that it can answer.
fn needs_a_person(error: &ErrorData) -> bool {
    let missing = error.data.as_ref().map(|data| &data["requiredCapabilities"]);
    error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
        && missing.is_some_and(|missing| missing.get("elicitation").is_some())
}

/// These faults say that the request did not run, but an earlier round of this one may have.
fn after_first_round(fault: Fault) -> Fault {
    match fault {
        Fault::Unauthorized(_) => Fault::Answered(
            "it refused authorization part of the way through the call. Check what it has done \
             before you call again."
                .into(),
        ),
        Fault::Unreached(reason) => Fault::Lost(reason),
        other => other,
    }
}

fn wants_more(what: &str) -> Fault {
    Fault::Answered(format!("it {what}. Try another way, and tell the user."))
}
