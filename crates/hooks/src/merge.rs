//! Many replies become one outcome.

use serde_json::Value;
use toolyard_core::{Answer, Block, Opinion, Remember};

use crate::event::Event;
use crate::reply::Decision;
use crate::{HookCall, HookReply, NewOutput, PendingApproval};

const INPUTS_CONFLICT: &str = "Two hooks changed the input in different ways, so neither change \
    was made. Ask the user to repair the hooks.";
const OUTPUTS_CONFLICT: &str = "Two hooks replaced it in different ways, and each may show what \
    the other removed. Ask the user to repair the hooks.";

/// What the hooks for one event said, together. Secrets are masked in its reasons and notes.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
#[doc(hidden)] // Only toolyard-dispatch runs hooks.
pub struct HookOutcome {
    /// Before a call: the strictest decision. It asks when `defer` is set, and denies when `stop` is.
    pub opinion: Opinion,
    /// Before a call: suspend the turn instead of prompting.
    pub defer: bool,
    /// Before a call: the input to use instead, which must be validated and checked again.
    pub input: Option<Value>,
    /// For a permission request: the answer, unless it is left to a person.
    pub answer: Option<Answer>,
    /// After a call: what replaces its output, or its failure's message.
    pub output: Option<NewOutput>,
    /// Notes for the model, to follow the turn's results.
    pub context: Vec<String>,
    /// End the turn, for this reason.
    pub stop: Option<String>,
    /// For the host: what hooks want a person to see, and reports of hooks that failed.
    pub messages: Vec<String>,
}

/// Two replies replace the same thing differently.
struct Conflict;

pub(crate) fn merge(event: Event<'_>, replies: &[HookReply]) -> HookOutcome {
    let stop = replies.iter().find_map(|reply| reply.stop.as_deref());
    let mut outcome = HookOutcome {
        context: replies.iter().flat_map(|reply| reply.context.clone()).collect(),
        messages: replies.iter().flat_map(|reply| reply.messages.clone()).collect(),
        stop: stop.map(|reason| or(reason.to_owned(), "A hook stopped the turn.")),
        ..HookOutcome::default()
    };
    match event {
        Event::Pre(call) => outcome.decide(call, replies),
        Event::Approval(pending) => outcome.answer = outcome.answer_to(pending, replies),
        Event::Success(success) => {
            let text = Block::join_text(&success.blocks);
            outcome.replace(replies, |new| *new == success.data || *new == text);
        }
        Event::Failure(failed) => outcome.replace(replies, |new| *new == failed.failure.message),
    }

    let secrets = &event.call().cx.session().secrets;
    let texts = outcome.context.iter_mut().chain(&mut outcome.messages).chain(&mut outcome.stop);
    texts.for_each(|text| secrets.mask(text));
    secrets.mask(&mut outcome.opinion.reason);
    if let Some(Answer::Deny { feedback, .. }) = &mut outcome.answer {
        secrets.mask(feedback);
    }
    outcome
}

impl HookOutcome {
    fn decide(&mut self, call: &HookCall, replies: &[HookReply]) {
        if let Some(reason) = denial(replies).or_else(|| self.stop.clone()) {
            self.opinion = Opinion::deny(or(reason, "The hook gave no reason."));
            return;
        }
        let Ok(input) = agreed(replies.iter().filter_map(|reply| new_input(reply, call))) else {
            self.messages.push(INPUTS_CONFLICT.to_owned());
            self.opinion = Opinion::deny(INPUTS_CONFLICT);
            return;
        };
        self.input = input.cloned();
        self.defer = reasons(replies, Decision::Defer).is_some();
        let asks = reasons(replies, Decision::Defer).or_else(|| reasons(replies, Decision::Ask));
        self.opinion = match (asks, allowing(replies, call, input).next()) {
            (Some(reason), _) => Opinion::ask(or(reason, "A hook wants it approved.")),
            (None, Some(reply)) => Opinion::allow(or(reply.reason.clone(), "A hook allowed it.")),
            (None, None) => Opinion::none(),
        };
    }

    fn answer_to(&mut self, pending: &PendingApproval, replies: &[HookReply]) -> Option<Answer> {
        let PendingApproval { call, request } = pending;
        match (denial(replies), &self.stop) {
            (Some(reason), Some(_)) => return Some(Answer::interrupt(reason)),
            (None, Some(reason)) => return Some(Answer::interrupt(reason)),
            (Some(reason), None) => return Some(Answer::deny(reason)),
            (None, None) => {}
        }
        match replies.iter().filter_map(|reply| reply.decision).max()? {
            Decision::Defer => return Some(Answer::Defer),
            Decision::Allow if !request.needs_person => {}
            _ => return None,
        }
        let Ok(input) = agreed(replies.iter().filter_map(|reply| new_input(reply, call))) else {
            self.messages.push(INPUTS_CONFLICT.to_owned());
            return Some(Answer::deny(INPUTS_CONFLICT));
        };
        allowing(replies, call, input).next()?;
        let rules = || allowing(replies, call, input).flat_map(|reply| &reply.rules);
        // One answer names one place, so rules bound for several get the least lasting.
        let place = agreed(rules().map(|(_, place)| *place)).ok().flatten();
        let rules = rules().map(|(rule, _)| rule.clone()).collect();
        let answer = Answer::allow_and_remember(rules, place.unwrap_or(Remember::Conversation));
        Some(match input {
            Some(input) => answer.with_input(input.clone()),
            None => answer,
        })
    }

    fn replace(&mut self, replies: &[HookReply], is_unchanged: impl Fn(&Value) -> bool) {
        let outputs = replies.iter().filter_map(|reply| reply.output.as_ref());
        let withheld = |reason: &str| {
            let text = format!("The call ran, but its output was withheld. {reason}");
            Some(NewOutput::of(text.trim_end().into()))
        };
        self.output =
            match (denial(replies), agreed(outputs.filter(|new| !is_unchanged(&new.data)))) {
                (Some(reason), _) => withheld(&reason),
                (None, Ok(output)) => output.cloned(),
                (None, Err(Conflict)) => {
                    let message = format!("A tool's output was withheld. {OUTPUTS_CONFLICT}");
                    self.messages.push(message);
                    withheld(OUTPUTS_CONFLICT)
                }
            };
    }
}

fn new_input<'a>(reply: &'a HookReply, call: &HookCall) -> Option<&'a Value> {
    reply.input.as_ref().filter(|input| **input != call.input)
}

/// The replies that allow the very input that would run.
fn allowing<'a>(
    replies: &'a [HookReply],
    call: &'a HookCall,
    input: Option<&'a Value>,
) -> impl Iterator<Item = &'a HookReply> {
    replies.iter().filter(move |reply| {
        reply.decision == Some(Decision::Allow) && new_input(reply, call) == input
    })
}

pub(crate) fn denial(replies: &[HookReply]) -> Option<String> {
    reasons(replies, Decision::Deny)
}

/// The reasons of all who decided so, if anyone did.
fn reasons(replies: &[HookReply], decision: Decision) -> Option<String> {
    let mut deciding = replies.iter().filter(|reply| reply.decision == Some(decision)).peekable();
    deciding.peek()?;
    let given = deciding.map(|reply| reply.reason.as_str()).filter(|reason| !reason.is_empty());
    Some(given.collect::<Vec<_>>().join("\n"))
}

/// The one value that all have, if there are any.
fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Result<Option<T>, Conflict> {
    let first = values.next();
    if values.all(|value| Some(value) == first) { Ok(first) } else { Err(Conflict) }
}

pub(crate) fn or(text: String, otherwise: &str) -> String {
    if text.trim().is_empty() { otherwise.to_owned() } else { text }
}
