//! Those who can answer an ask: the classifier, hooks and a person.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use toolyard_core::support::lock;
use toolyard_core::{Answer, PermissionRequest, Prompter, ToolCall, ToolError, Verdict};
use toolyard_hooks::Occasion;
use toolyard_permissions::{Classifier, ClassifierRequest, Decision, ModelClassifier};

use crate::call::checked::CheckedCall;
use crate::call::exit::unanswered;
use crate::call::for_hooks::{hook_call, notify, pass_on_remarks};
use crate::call::record::{self, Approver};
use crate::call::state::Call;
use crate::call::watch::during_hooks;
use crate::stop::Stop;

const CLASSIFIER_TIME: Duration = Duration::from_secs(60);

/// Whether the classifier allows the call. If it objects, its reason is added to the request.
pub(super) async fn classifier_allows(
    checked: &CheckedCall,
    request: &mut PermissionRequest,
) -> Result<bool, ToolError> {
    let call = checked.call();
    let Some(classifier) = classifier_for(call) else { return Ok(false) };
    // The classifier is shown only the input, which says nothing of what a running call asks for.
    if call.running.load(Relaxed) {
        return Ok(false);
    }
    let question = classifier_request(checked, request);
    let classifying = AssertUnwindSafe(classifier.classify(&question)).catch_unwind();
    let answer = match tokio::time::timeout(CLASSIFIER_TIME, classifying).await {
        Ok(Ok(answer)) => answer.map_err(|error| error.to_string()),
        Ok(Err(_)) => Err("it crashed".to_owned()),
        Err(_) => Err("it timed out".to_owned()),
    };
    let answer = match answer {
        Ok(answer) => answer,
        Err(why) => {
            call.warn(format!("The classifier gave no answer, so the call needs approval: {why}"));
            return Ok(false);
        }
    };

    if let Err(limit) = call.session().state.budget.charge_tokens(answer.usage.total()) {
        call.turn.signals.halt(Stop::Budget(limit));
        call.check_wanted()?;
    }
    if answer.allowed {
        record::answer(checked, Verdict::Allow, Approver::Classifier, &answer.reason).await?;
    } else {
        request.reason += &call.masked(format!(" The classifier says: {}", answer.reason));
    }
    Ok(answer.allowed)
}

/// The host's classifier, or else one that asks the session's model.
fn classifier_for(call: &Call) -> Option<Arc<dyn Classifier>> {
    let session = call.session();
    if let Some(classifier) = &session.runtime.classifier {
        return Some(classifier.clone());
    }
    let model = session.state.model.clone()?;
    Some(Arc::new(ModelClassifier::new(model)))
}

fn classifier_request(checked: &CheckedCall, request: &PermissionRequest) -> ClassifierRequest {
    let call = checked.call();
    let judged = ToolCall::new(&request.call_id, &request.tool, request.input.clone());
    let mut question = match &call.turn.options.conversation {
        Some(conversation) => ClassifierRequest::from_conversation(conversation, judged),
        None => ClassifierRequest::new(judged),
    };
    if call.session().parent.is_some() {
        // A sub-agent's "user" is another model. Only the root session hears from the real one.
        let at_root = lock(&call.session().root().latest_exchange).clone();
        question.user_messages = match at_root {
            Some(exchange) => {
                ClassifierRequest::from_conversation(&exchange, question.call.clone()).user_messages
            }
            None => Vec::new(),
        };
    }
    question.user_messages.extend(lock(&call.session().root().later_words).iter().cloned());
    question.directories = checked.context().directories().iter().map(Into::into).collect();
    question
}

/// The answer of the hooks that may stand in for a person, if they give one that counts.
pub(super) async fn ask_hooks(
    checked: &CheckedCall,
    decision: &Decision,
    request: &PermissionRequest,
) -> Option<Answer> {
    let call = checked.call();
    let event = hook_call(checked);
    let hooks = call.session().all_hooks();
    let asking = hooks.permission_request(&event, request);
    let mut outcome = during_hooks(checked, &event, Occasion::Approval, asking).await;
    pass_on_remarks(call, &mut outcome);
    match outcome.answer? {
        Answer::Allow { .. } if !decision.hook_may_approve => None,
        answer => Some(answer),
    }
}

/// The caller must have [begun a prompt](Call::begin_prompt).
pub(super) async fn ask_person(
    prompter: &dyn Prompter,
    call: &Call,
    request: &PermissionRequest,
) -> Result<Answer, ToolError> {
    notify(
        call,
        "permission_prompt",
        &format!("Your permission is needed to use {}", request.tool),
    );
    prompter.ask(request.clone()).await.map_err(|error| {
        call.warn(format!("The prompt failed: {error}"));
        unanswered(request, "The prompt failed").with_source(error)
    })
}
