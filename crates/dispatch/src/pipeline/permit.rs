//! The permission stage: the decision, and then whoever can answer an ask.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use toolyard_core::support::lock;
use toolyard_core::{Answer, PermissionRequest, Remember, ToolCall, ToolError, Verdict};
use toolyard_hooks::HookOutcome;
use toolyard_permissions::{Classifier, ClassifierRequest, Decision, ModelClassifier};

use super::record::{self, Approver};
use super::review::Review;
use super::{Exit, approval, hooks};
use crate::Stop;
use crate::turn::state::Hold;
use crate::turn::suspension::Question;

const CLASSIFIER_TIME: Duration = Duration::from_secs(60);
const LAPSED: &str =
    "The earlier approval has lapsed: the input, or a file that it is about, has changed.";

pub(super) enum Permit {
    Granted,
    /// The approver changed the input, which must be checked again.
    ForOtherInput(serde_json::Value, Approval),
}

/// Who approved a changed input, and whether they had been told that it needs a person.
#[derive(Clone, Copy)]
pub(super) struct Approval {
    by: Approver,
    needed_person: bool,
}

/// What an approver has already said about this call.
pub(super) enum Earlier {
    /// While the turn was suspended, to the question with this digest.
    Answered(Answer, String),
    /// They wrote this very input.
    Rewritten(Approval),
}

pub(super) async fn permit(
    review: &Review,
    hooks: &HookOutcome,
    earlier: Option<Earlier>,
) -> Result<Permit, Exit> {
    let decision = review.decide(&hooks.opinion).await?;
    if decision.verdict == Verdict::Deny {
        return Err(refuse(review, &decision).await.into());
    }
    record::decision(review, &decision).await?;
    if decision.verdict == Verdict::Allow && earlier.is_none() {
        return Ok(Permit::Granted);
    }
    // Boxed, so that the usual path above does not carry this one's state.
    Box::pin(settle(review, &decision, hooks, earlier)).await
}

/// The same for what a running call asks for, which can be neither rewritten nor suspended.
pub(super) async fn permit_more(review: &Review) -> Result<(), ToolError> {
    match permit(review, &HookOutcome::default(), None).await {
        Ok(Permit::Granted) => Ok(()),
        Err(Exit::Refused(error)) => Err(error),
        _ => Err(denied("The approver wants other input, and the call has already begun.")),
    }
}

pub(super) async fn refuse(review: &Review, decision: &Decision) -> ToolError {
    // The call is refused whether or not that could be logged.
    let _ = record::decision(review, decision).await;
    denied(&decision.reason)
}

fn denied(reason: &str) -> ToolError {
    ToolError::denied(format!(
        "Permission denied: {} Do not try to get round this; if you need it, tell the user.",
        approval::sentence(reason)
    ))
}

async fn settle(
    review: &Review,
    decision: &Decision,
    hooks: &HookOutcome,
    earlier: Option<Earlier>,
) -> Result<Permit, Exit> {
    let was_approved = matches!(earlier, Some(Earlier::Answered(Answer::Allow { .. }, _)));
    match earlier {
        Some(Earlier::Answered(refusal @ Answer::Deny { .. }, _)) => {
            return obey(review, decision, refusal, Approver::Person).await;
        }
        Some(Earlier::Answered(answer @ Answer::Allow { .. }, digest))
            if digest == approval::digest(review).await? =>
        {
            return obey(review, decision, answer, Approver::Person).await;
        }
        Some(Earlier::Rewritten(Approval { by, needed_person })) => {
            let covers = match by {
                Approver::Person => needed_person || !decision.needs_person,
                _ => decision.hook_may_approve,
            };
            if covers {
                return obey(review, decision, Answer::allow(), by).await;
            }
        }
        _ => {}
    }
    if decision.verdict == Verdict::Allow {
        return Ok(Permit::Granted);
    }
    let mut request = approval::request(review, decision, &hooks.opinion).await?;
    if was_approved {
        request.warnings.push(LAPSED.to_owned());
    }
    if hooks.defer {
        return Err(defer(review, request).await);
    }
    if decision.classifiable && classify(review, &mut request).await? {
        return Ok(Permit::Granted);
    }
    let (answer, by) = match ask_hooks(review, decision, &request).await {
        Some(answer) => (answer, Approver::Hook),
        None => (ask_person(review, &request).await?, Approver::Person),
    };
    match answer {
        Answer::Defer => Err(defer(review, request).await),
        answer => obey(review, decision, answer, by).await,
    }
}

/// Whether the classifier allows the call. If not, its reason joins the request's.
async fn classify(review: &Review, request: &mut PermissionRequest) -> Result<bool, ToolError> {
    let (call, session) = (review.call(), &review.call().turn.session);
    let by_model = |model| Arc::new(ModelClassifier::new(model)) as Arc<dyn Classifier>;
    let classifier = session.runtime.classifier.clone();
    let Some(classifier) = classifier.or_else(|| session.state.model.clone().map(by_model)) else {
        return Ok(false);
    };
    // The classifier is shown the input, which says nothing of what a running call asks for.
    if call.running.load(Relaxed) {
        return Ok(false);
    }
    let judged = ToolCall::new(&request.call_id, &request.tool, request.input.clone());
    let mut question = match &call.turn.options.conversation {
        Some(conversation) => ClassifierRequest::from_conversation(conversation, judged),
        None => ClassifierRequest::new(judged),
    };
    if session.parent.is_some() {
        // Whatever a sub-agent is told comes from a model. Only the root hears from the user.
        let at_root = lock(&session.root().latest_exchange).clone();
        let asked =
            at_root.map(|it| ClassifierRequest::from_conversation(&it, question.call.clone()));
        question.user_messages = asked.map(|asked| asked.user_messages).unwrap_or_default();
    }
    question.directories = review.view.directories.iter().map(Into::into).collect();
    let classifying = AssertUnwindSafe(classifier.classify(&question)).catch_unwind();
    let failure = match tokio::time::timeout(CLASSIFIER_TIME, classifying).await {
        Ok(Ok(Ok(answer))) => {
            if let Err(limit) = session.state.budget.charge_tokens(answer.usage.total()) {
                call.turn.halt(Stop::Budget(limit));
                call.check_wanted()?;
            }
            if answer.allowed {
                record::answer(review, Verdict::Allow, Approver::Classifier, &answer.reason)
                    .await?;
            } else {
                request.reason += &call.masked(format!(" The classifier says: {}", answer.reason));
            }
            return Ok(answer.allowed);
        }
        Ok(Ok(Err(error))) => error.to_string(),
        Ok(Err(_)) => "it crashed".to_owned(),
        Err(_) => "it timed out".to_owned(),
    };
    call.warn(format!("The classifier gave no answer, so the call needs approval: {failure}"));
    Ok(false)
}

async fn ask_hooks(
    review: &Review,
    decision: &Decision,
    request: &PermissionRequest,
) -> Option<Answer> {
    let call = review.call();
    let mut outcome =
        call.turn.session.hooks.permission_request(&review.for_hooks(), request).await;
    hooks::pass_on(call, &mut outcome);
    outcome
        .answer
        .filter(|answer| decision.hook_may_approve || !matches!(answer, Answer::Allow { .. }))
}

async fn ask_person(review: &Review, request: &PermissionRequest) -> Result<Answer, ToolError> {
    let call = review.call();
    let Some(prompter) = call.turn.session.prompter() else {
        return match call.turn.resumed {
            true => Ok(Answer::Defer),
            false => Err(approval::unanswered(request, "Nobody is there to ask")),
        };
    };
    let _prompting = call.begin_prompt().await;
    call.check_wanted()?;
    prompter.ask(request.clone()).await.map_err(|error| {
        call.warn(format!("The prompt failed: {error}"));
        approval::unanswered(request, "The prompt failed").with_source(error)
    })
}

async fn defer(review: &Review, request: PermissionRequest) -> Exit {
    let call = review.call();
    if !call.turn.can_suspend() || call.running.load(Relaxed) {
        return approval::unanswered(&request, "The answer was put off, and this call cannot wait")
            .into();
    }
    match approval::digest(review).await {
        Ok(digest) => {
            let safe = review.prepared.concurrency_safe;
            call.turn.hold_back(if safe { Hold::Unsafe } else { Hold::Everything });
            Exit::Deferred(Box::new(Question { request, digest }))
        }
        Err(error) => error.into(),
    }
}

async fn obey(
    review: &Review,
    decision: &Decision,
    answer: Answer,
    by: Approver,
) -> Result<Permit, Exit> {
    let (feedback, interrupt) = match answer {
        Answer::Allow { input, rules, remember, .. } => {
            keep_rules(review, &rules, remember).await;
            if let Some(input) = input {
                let approval = Approval { by, needed_person: decision.needs_person };
                return Ok(Permit::ForOtherInput(input, approval));
            }
            record::answer(review, Verdict::Allow, by, "Approved.").await?;
            return Ok(Permit::Granted);
        }
        Answer::Deny { feedback, interrupt, .. } => (feedback, interrupt),
        _ => (String::new(), false),
    };
    let who = if by == Approver::Person { "The user" } else { "A hook" };
    let reason = match feedback.trim() {
        "" => format!("{who} refused this call."),
        feedback => format!("{who} refused this call, and said: {feedback}"),
    };
    if interrupt {
        review.call().turn.halt(Stop::Interrupted { reason: review.call().masked(&reason) });
    }
    let _ = record::answer(review, Verdict::Deny, by, &reason).await;
    Err(denied(&reason).into())
}

async fn keep_rules(review: &Review, rules: &[String], remember: Remember) {
    let (call, session) = (review.call(), &review.call().turn.session);
    let mut kept = Vec::new();
    for rule in rules {
        // At the root, since a sub-agent may do only what its parent may.
        match session.root().remember(Verdict::Allow, rule) {
            Ok(None) => kept.push(rule.clone()),
            Ok(Some(warning)) => call.warn(warning),
            Err(error) => call.warn(error.to_string()),
        }
    }
    if kept.is_empty() || remember == Remember::Conversation {
        return;
    }
    let stored = match &session.runtime.rule_store {
        Some(store) => store.add_allow_rules(&kept, remember).await,
        None => Err("this program keeps no settings files".into()),
    };
    if let Err(error) = stored {
        call.warn(format!("{} holds for this conversation only: {error}", kept.join(", ")));
    }
}
