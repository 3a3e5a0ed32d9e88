//! A person's way into a run that is under way.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Deserialize;
use tokio::sync::watch;
use toolyard_core::{Block, Cancellation, Conversation, Message, ModelRequest, Role};
use toolyard_dispatch::Session;

use crate::history::voice::{as_the_user_sent, is_blank_text};

/// Sends the user's messages to an [`Agent`](crate::Agent) while it works, and interrupts it.
/// Clones share it.
///
/// Each message enters the history once, as a message of its own, and counts as the user's words.
/// One that a run has not taken when it ends, for whatever reason, waits for the next run. A
/// [`Transcript`](crate::Transcript) saves those that wait.
///
/// ```
/// use toolyard_agent::Agent;
/// use toolyard_core::Message;
///
/// async fn work(agent: &mut Agent) {
///     let steering = agent.steering();
///     let from_the_keyboard = steering.clone();
///     tokio::spawn(async move {
///         from_the_keyboard.send(Message::user("Leave the tests alone."));
///     });
///
///     let mut report = agent.run("Rename the module.").await;
///     // A message may have come just too late for that run.
///     if steering.has_waiting() {
///         report = agent.wake().await;
///     }
///     println!("{}", report.text);
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Steering {
    shared: watch::Sender<Shared>,
    session: Session,
}

#[derive(Debug, Default)]
struct Shared {
    waiting: Waiting,
    /// Signalled while a message waits for the next step.
    new_message: Cancellation,
    /// Stops the latest run.
    run: Cancellation,
}

/// The messages that no run has taken yet, oldest first. Transcripts store this.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(crate) struct Waiting {
    pub(crate) next_step: VecDeque<Message>,
    pub(crate) after_answer: VecDeque<Message>,
}

impl Waiting {
    fn is_empty(&self) -> bool {
        self.next_step.is_empty() && self.after_answer.is_empty()
    }
}

impl Steering {
    pub(crate) fn new(session: &Session) -> Self {
        Self { shared: watch::Sender::default(), session: session.handle() }
    }

    /// Gives the model a message at its next step. Calls that are running finish first. Those that
    /// have not started, including one at a prompt, are answered as skipped.
    ///
    /// The message may hold text, images and documents. One with nothing in it is ignored.
    pub fn send(&self, message: Message) {
        self.change(|waiting| waiting.next_step.extend(as_a_users(message)));
    }

    /// Gives the model a message once it has answered. The same run then goes on with it. Several
    /// are answered one at a time.
    pub fn send_after_answer(&self, message: Message) {
        self.change(|waiting| waiting.after_answer.extend(as_a_users(message)));
    }

    /// Ends the run that is under way as [`Cancelled`](crate::End::Cancelled), also in the middle
    /// of a reply or a summary. It does nothing to a later run.
    pub fn interrupt(&self) {
        self.shared.borrow().run.cancel();
    }

    /// Whether a message is waiting. If no run is under way, [`wake`](crate::Agent::wake) answers it.
    pub fn has_waiting(&self) -> bool {
        !self.shared.borrow().waiting.is_empty()
    }

    /// Returns as soon as a message is waiting, and leaves it there.
    pub async fn wait(&self) {
        // This cannot fail, because `self` holds a sender.
        let _ = self.shared.subscribe().wait_for(|shared| !shared.waiting.is_empty()).await;
    }

    /// Takes back the messages that are waiting, such as to put them in the input box again.
    pub fn take_waiting(&self) -> Vec<Message> {
        let taken = self.change(std::mem::take);
        taken.next_step.into_iter().chain(taken.after_answer).collect()
    }

    pub(crate) fn waiting(&self) -> Waiting {
        self.shared.borrow().waiting.clone()
    }

    /// Puts the messages of a saved conversation before any that have been sent since.
    pub(crate) fn restore(&self, mut saved: Waiting) {
        self.change(|waiting| {
            saved.next_step.append(&mut waiting.next_step);
            saved.after_answer.append(&mut waiting.after_answer);
            *waiting = saved;
        });
    }

    pub(crate) fn first_for_next_step(&self) -> Option<Message> {
        self.shared.borrow().waiting.next_step.front().cloned()
    }

    pub(crate) fn first_after_answer(&self) -> Option<Message> {
        let waiting = &self.shared.borrow().waiting;
        waiting.next_step.front().or(waiting.after_answer.front()).cloned()
    }

    /// Removes a message from the front of its queue. Says whether it was still there.
    pub(crate) fn take(&self, message: &Message) -> bool {
        self.change(|waiting| {
            let mut queues = [&mut waiting.next_step, &mut waiting.after_answer].into_iter();
            let queue = queues.find(|queue| queue.front() == Some(message));
            queue.and_then(VecDeque::pop_front).is_some()
        })
    }

    /// The signal for a turn to skip the calls that have not started.
    pub(crate) fn new_message_signal(&self) -> Cancellation {
        self.shared.borrow().new_message.clone()
    }

    pub(crate) fn interrupt_with(&self, run: Cancellation) {
        self.shared.send_modify(|shared| shared.run = run);
    }

    /// Lets the classifier see the user's messages in this history at once. Sub-agents in the
    /// background would otherwise be judged without them until the agent's next call.
    pub(crate) fn tell_classifier(&self, history: &[Arc<Message>]) {
        let mut request = ModelRequest::default();
        request.messages = history.to_vec();
        let shared = self.shared.borrow();
        self.session.set_user_words(Some(Conversation::new(request)), words(&shared.waiting));
    }

    fn change<T: Default>(&self, change: impl FnOnce(&mut Waiting) -> T) -> T {
        let mut outcome = T::default();
        self.shared.send_modify(|shared| {
            outcome = change(&mut shared.waiting);
            if !shared.waiting.next_step.is_empty() {
                shared.new_message.cancel();
            } else if shared.new_message.is_cancelled() {
                shared.new_message = Cancellation::new();
            }
            // The model hears only at its next step, but a sub-agent may work for long before that.
            self.session.set_user_words(None, words(&shared.waiting));
        });
        outcome
    }
}

fn words(waiting: &Waiting) -> Vec<String> {
    waiting.next_step.iter().map(|message| as_the_user_sent(message).text()).collect()
}

/// The message with only what a user can send, or `None` if that is nothing.
fn as_a_users(mut message: Message) -> Option<Message> {
    let is_a_call_or_result =
        |block: &Block| matches!(block, Block::ToolUse(_) | Block::ToolResult(_));
    message.content.retain(|block| !is_a_call_or_result(block) && !is_blank_text(block));
    message.role = Role::User;
    (!message.content.is_empty()).then_some(message)
}
