//! Stage 4: rules, safety checks and the mode decide. If they ask, somebody has to answer.

mod approvers;
pub(crate) mod request;

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{Answer, Opinion, PermissionRequest, Remember, ToolError, Verdict};
use toolyard_permissions::Decision;

use crate::call::checked::CheckedCall;
use crate::call::exit::{Exit, denied, unanswered};
use crate::call::record::{self, Approver};
use crate::stop::Stop;
use crate::suspension::{LateAnswer, Question};

const LAPSED: &str =
    "The earlier approval has lapsed: the input, or a file that it is about, has changed.";
const NOT_IN_WORKSPACE: &str = "a remote project's settings cannot allow a tool of the host's; keep \
    the rule in the user's settings";

/// What the pre-hooks want for a call.
#[derive(Default)]
pub(super) struct HooksSay {
    pub(super) opinion: Opinion,
    /// If the call needs an answer, it is given later.
    pub(super) defer: bool,
}

pub(super) enum Permit {
    Granted,
    /// The approver changed the input, which must be checked again.
    ForOtherInput(Box<Value>, Approval),
}

/// Who approved a changed input, and whether they had been told that it needs a person.
#[derive(Clone, Copy)]
pub(super) struct Approval {
    by: Approver,
    needed_person: bool,
}

/// What an approver has already said about this call.
#[derive(Clone, Copy)]
pub(super) enum EarlierAnswer<'a> {
    WhileSuspended(&'a LateAnswer),
    WroteThisInput(Approval),
}

pub(super) async fn run(
    checked: &CheckedCall,
    hooks: &HooksSay,
    earlier: Option<EarlierAnswer<'_>>,
) -> Result<Permit, Exit> {
    let decision = checked.decide(&hooks.opinion).await?;
    if decision.verdict == Verdict::Deny {
        return Err(Box::pin(record::denial(checked, &decision)).await.into());
    }
    record::decision(checked, &decision).await?;
    if decision.verdict == Verdict::Allow && earlier.is_none() {
        return Ok(Permit::Granted);
    }
    Box::pin(find_answer(checked, &decision, hooks, earlier)).await
}

/// Decides on what a tool asks for while it runs. By then its input cannot change, and it cannot
/// be suspended.
pub(crate) async fn permit_more(more: &CheckedCall) -> Result<(), ToolError> {
    match run(more, &HooksSay::default(), None).await {
        Ok(Permit::Granted) => Ok(()),
        Err(Exit::Refused(error)) => Err(error),
        _ => Err(denied("The approver wants other input, and the call has already begun.")),
    }
}

/// Takes the first answer there is: an earlier one, the classifier's, a hook's, or a person's.
async fn find_answer(
    checked: &CheckedCall,
    decision: &Decision,
    hooks: &HooksSay,
    earlier: Option<EarlierAnswer<'_>>,
) -> Result<Permit, Exit> {
    if let Some(earlier) = earlier
        && let Some((answer, by)) = if_still_valid(earlier, checked, decision).await?
    {
        return obey(checked, decision, answer, by).await;
    }
    if decision.verdict == Verdict::Allow {
        return Ok(Permit::Granted);
    }

    let mut request = request::build(checked, decision, &hooks.opinion).await?;
    if let Some(EarlierAnswer::WhileSuspended(late)) = earlier
        && let Answer::Allow { .. } = late.answer
    {
        request.warnings.push(LAPSED.to_owned());
    }
    if hooks.defer {
        return Err(postpone(checked, request).await);
    }
    if decision.classifiable && approvers::classifier_allows(checked, &mut request).await? {
        return Ok(Permit::Granted);
    }
    match approvers::ask_hooks(checked, decision, &request).await {
        Some(Answer::Defer) => Err(postpone(checked, request).await),
        Some(answer) => obey(checked, decision, answer, Approver::Hook).await,
        None => queue_for_person(checked, decision, hooks, request).await,
    }
}

/// Waits until no other prompt is showing. An answer given meanwhile may have changed the rules or
/// the mode, so the call is decided again before the person is asked.
async fn queue_for_person(
    checked: &CheckedCall,
    decision: &Decision,
    hooks: &HooksSay,
    request: PermissionRequest,
) -> Result<Permit, Exit> {
    let call = checked.call();
    let Some(prompter) = call.session().prompter() else {
        if call.turn.resumed {
            return Err(postpone(checked, request).await);
        }
        return Err(unanswered(&request, "Nobody is there to ask").into());
    };
    // Held until the answer's rules are in force, so that the next call in the queue meets them.
    let _prompting = call.begin_prompt().await;
    call.check_wanted()?;

    let latest = checked.decide(&hooks.opinion).await?;
    if latest.verdict == Verdict::Deny {
        return Err(record::denial(checked, &latest).await.into());
    }
    if latest.verdict == Verdict::Allow {
        record::decision(checked, &latest).await?;
        return Ok(Permit::Granted);
    }
    if has_standing_answer(checked) {
        record::answer(checked, Verdict::Allow, Approver::Person, "Approved for another call.")
            .await?;
        return Ok(Permit::Granted);
    }
    match approvers::ask_person(&*prompter, call, &request).await? {
        Answer::Defer => Err(postpone(checked, request).await),
        answer => obey(checked, decision, answer, Approver::Person).await,
    }
}

/// A tool's own question is asked whatever the rules say. It has been answered if the rules that it
/// offers for an "always" have been added.
fn has_standing_answer(checked: &CheckedCall) -> bool {
    let Some(question) = &checked.prepared.question else { return false };
    let controls = lock(&checked.call().session().root().controls);
    let is_added = |rule: &String| controls.remembered.contains(&(Verdict::Allow, rule.clone()));
    !question.rules.is_empty() && question.rules.iter().all(is_added)
}

/// The earlier answer and who gave it, if it covers the call as it is now.
async fn if_still_valid(
    earlier: EarlierAnswer<'_>,
    checked: &CheckedCall,
    decision: &Decision,
) -> Result<Option<(Answer, Approver)>, ToolError> {
    Ok(match earlier {
        EarlierAnswer::WhileSuspended(LateAnswer { answer, digest }) => {
            let is_valid = match answer {
                Answer::Deny { .. } => true,
                Answer::Allow { .. } => *digest == request::digest(checked).await?,
                _ => false,
            };
            is_valid.then(|| (answer.clone(), Approver::Person))
        }
        EarlierAnswer::WroteThisInput(Approval { by, needed_person }) => {
            let is_valid = match by {
                // A person who was not warned about the old input must be warned about the new one.
                Approver::Person => needed_person || !decision.needs_person,
                _ => decision.hook_may_approve,
            };
            is_valid.then(|| (Answer::allow(), by))
        }
    })
}

async fn postpone(checked: &CheckedCall, request: PermissionRequest) -> Exit {
    let call = checked.call();
    if !call.turn.can_suspend() || call.running.load(Relaxed) {
        return unanswered(&request, "The answer was put off, and this call cannot wait").into();
    }
    match request::digest(checked).await {
        Ok(digest) => Exit::Postponed(Box::new(Question { request, digest })),
        Err(error) => error.into(),
    }
}

async fn obey(
    checked: &CheckedCall,
    decision: &Decision,
    answer: Answer,
    by: Approver,
) -> Result<Permit, Exit> {
    match answer {
        Answer::Allow { input, rules, remember, .. } => {
            keep_rules(checked, &rules, remember).await;
            if let Some(input) = input {
                let approval = Approval { by, needed_person: decision.needs_person };
                return Ok(Permit::ForOtherInput(Box::new(input), approval));
            }
            record::answer(checked, Verdict::Allow, by, "Approved.").await?;
            Ok(Permit::Granted)
        }
        Answer::Deny { feedback, interrupt, .. } => {
            Err(refuse(checked, by, &feedback, interrupt).await.into())
        }
        _ => Err(refuse(checked, by, "", false).await.into()),
    }
}

async fn refuse(checked: &CheckedCall, by: Approver, feedback: &str, interrupt: bool) -> ToolError {
    let who = if by == Approver::Person { "The user" } else { "A hook" };
    let reason = match feedback.trim() {
        "" => format!("{who} refused this call."),
        feedback => format!("{who} refused this call, and said: {feedback}"),
    };
    if interrupt {
        let call = checked.call();
        call.turn.signals.halt(Stop::Interrupted { reason: call.masked(&reason) });
    }
    // The call is refused whether or not that could be logged.
    let _ = record::answer(checked, Verdict::Deny, by, &reason).await;
    denied(&reason)
}

/// Adds the allow rules that came with an approval.
async fn keep_rules(checked: &CheckedCall, rules: &[String], remember: Remember) {
    let call = checked.call();
    let session = call.session();
    let mut kept = Vec::new();
    for rule in rules {
        // They go to the root session, because a sub-agent may do only what its parent may.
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
        Some(_) if remember != Remember::UserSettings && checked.is_beyond_workspace() => {
            Err(NOT_IN_WORKSPACE.into())
        }
        Some(store) => store.add_allow_rules_for(&session.state, &kept, remember).await,
        None => Err("this program keeps no settings files".into()),
    };
    if let Err(error) = stored {
        call.warn(format!("{} holds for this conversation only: {error}", kept.join(", ")));
    }
}
