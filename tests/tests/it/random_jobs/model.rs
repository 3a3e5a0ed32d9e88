//! A model with a small window, which checks each request and then replies at random.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::{StreamExt, stream};
use serde_json::json;
use toolyard::support::lock;
use toolyard::wire::Protocol;
use toolyard::{
    Block, Dialect, Message, Model, ModelError, ModelErrorKind, ModelEvent, ModelInfo,
    ModelRequest, ModelStream, Role, StopReason, ToolCall, Usage, async_trait,
};

use super::history::{self, HALF_A_SUMMARY};
use super::tools::{FORGERY, random_calls};
use super::user::User;

type Events = Vec<Result<ModelEvent, ModelError>>;

/// How the agent can find out the size of the window.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Window {
    Known,
    NamedInRefusals,
    Unnamed,
}

pub(super) struct RandomModel {
    user: User,
    dialect: Dialect,
    pub(super) window: u64,
    telling: Window,
    bytes_per_token: u64,
    reports_usage: bool,
    /// As some servers do, it numbers the calls of each reply from the start.
    pub(super) reuses_ids: bool,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    random: Rng,
    /// It neither fails nor gives the user a chance to act.
    pub(super) is_calm: bool,
    /// The requests so far, except those that the next one only adds to.
    pub(super) requests: Vec<ModelRequest>,
}

impl RandomModel {
    pub(super) fn new(mut random: Rng, user: User) -> Self {
        let dialects =
            [Dialect::Anthropic, Dialect::OpenAi, Dialect::OpenAiResponses, Dialect::Gemini];
        Self {
            user,
            dialect: random.choice(dialects).unwrap(),
            window: random.u64(4_000..7_000),
            telling: random
                .choice([Window::Known, Window::NamedInRefusals, Window::Unnamed])
                .unwrap(),
            bytes_per_token: random.u64(3..=5),
            reports_usage: random.u32(..5) > 0,
            reuses_ids: random.u32(..5) == 0,
            state: Mutex::new(State { random, is_calm: false, requests: Vec::new() }),
        }
    }

    pub(super) fn tokens(&self, blocks: &[Block]) -> u64 {
        let mut total = 0;
        for block in blocks {
            total += match block {
                Block::ToolUse(call) => {
                    10 + call.input.to_string().len() as u64 / self.bytes_per_token
                }
                Block::ToolResult(result) => 10 + self.tokens(&result.content),
                Block::Text { text, .. } => text.len() as u64 / self.bytes_per_token,
                _ if block.as_media().is_some() => 800,
                _ => 20,
            };
        }
        total
    }

    /// The system prompt and the tools.
    pub(super) fn tokens_before_messages(&self, request: &ModelRequest) -> u64 {
        let definitions: usize = request.tools.iter().map(|tool| tool.to_string().len()).sum();
        (request.system.len() + definitions) as u64 / self.bytes_per_token
    }

    fn refusal(&self) -> ModelError {
        self.user.note(format!("refused for length: {:?}", self.telling));
        let mut error = ModelError::new(ModelErrorKind::InputTooLong, "the prompt is too long");
        error.context_tokens = (self.telling != Window::Unnamed).then_some(self.window);
        error
    }

    fn summary(&self, state: &mut State) -> Events {
        let half = ModelEvent::Block(Block::text(HALF_A_SUMMARY));
        let (case, ending) = match state.random.u32(..12) {
            0 if !state.is_calm => ("a summary breaks off", Err(broken_connection())),
            1 if !state.is_calm => {
                ("a summary is refused", Ok(ModelEvent::Stop(StopReason::Refusal)))
            }
            _ => {
                self.user.note("a summary is written");
                let most = if state.random.u32(..8) == 0 { 200 } else { 20 };
                let text = "Some work was done. ".repeat(state.random.usize(..most));
                let summary = ModelEvent::Block(Block::text(format!("{FORGERY}{text}")));
                return vec![Ok(summary), Ok(ModelEvent::Stop(StopReason::EndTurn))];
            }
        };
        self.user.note(case);
        vec![Ok(half), ending]
    }

    fn reply(&self, state: &mut State, history: &[Arc<Message>], room: u64) -> Events {
        let random = &mut state.random;
        let mut blocks = vec![self.thinking(history)];
        let has_calls = !state.is_calm && random.u32(..10) < 7;
        if !has_calls || random.bool() {
            let most = if state.is_calm { 2 } else { 120 };
            blocks.push(Block::text("Here is what I think. ".repeat(random.usize(1..most))));
        }
        while has_calls && (blocks.len() < 3 || random.u32(..4) == 0) {
            for (tool, input) in random_calls(random) {
                let number = if self.reuses_ids { blocks.len() as u64 } else { random.u64(..) };
                blocks.push(Block::ToolUse(ToolCall::new(format!("call_{number}"), tool, input)));
            }
        }

        let natural = if has_calls { StopReason::ToolUse } else { StopReason::EndTurn };
        let may_pause = !has_calls && self.dialect == Dialect::Anthropic;
        let (case, ending) = match random.u32(..30) {
            _ if self.tokens(&blocks) > room => {
                ("the window fills in a reply", Ok(StopReason::ContextFull))
            }
            _ if state.is_calm => ("a whole reply", Ok(natural)),
            0 => ("a reply breaks off", Err(broken_connection())),
            1 => ("a reply is refused", Ok(StopReason::Refusal)),
            2 => ("a reply reaches its own limit", Ok(StopReason::MaxTokens)),
            3..12 if may_pause => ("a reply pauses", Ok(StopReason::Paused)),
            _ => ("a whole reply", Ok(natural)),
        };
        self.user.note(case);
        if !matches!(ending, Ok(StopReason::ToolUse | StopReason::EndTurn | StopReason::Paused)) {
            blocks.truncate(random.usize(..=blocks.len()));
        }

        let mut events = Vec::new();
        for block in blocks {
            if let Some(text) = block.as_text() {
                events.push(Ok(ModelEvent::TextDelta(text.to_owned())));
            }
            events.push(Ok(ModelEvent::Block(block)));
        }
        events.push(ending.map(ModelEvent::Stop));
        events
    }

    fn thinking(&self, history: &[Arc<Message>]) -> Block {
        Block::Other(match self.dialect.protocol() {
            Protocol::Anthropic => {
                json!({"type": "thinking", "thinking": "Hm.", "signature": history::signature(history)})
            }
            Protocol::Chat => {
                json!({"type": Protocol::CHAT_ATTACHMENTS, "reasoning_content": "Hm."})
            }
            Protocol::Responses => {
                let item = json!({"type": "reasoning", "summary": [], "encrypted_content": "c2ln"});
                json!({"type": Protocol::RESPONSES_REASONING, "item": item})
            }
            Protocol::Gemini => {
                json!({"type": Protocol::GEMINI_THOUGHT, "part": {"text": "Hm.", "thought": true}})
            }
        })
    }
}

#[async_trait]
impl Model for RandomModel {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::default();
        info.dialect = self.dialect;
        info.context_tokens = (self.telling == Window::Known).then_some(self.window);
        info
    }

    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
        let mut state = lock(&self.state);
        let is_for_a_summary = request.tools.is_empty();
        if !is_for_a_summary {
            history::check(&request.messages, &self.user);
            let last = request.messages.last().unwrap();
            assert_eq!(last.calls().count(), 0, "the request ends with calls");
            let may_end_with_a_reply = self.user.has_noted("a reply pauses");
            assert!(last.role == Role::User || may_end_with_a_reply, "there is nothing to answer");
        }
        state.requests.pop_if(|last| request.messages.starts_with(&last.messages));
        state.requests.push(request.clone());

        let messages: u64 = request.messages.iter().map(|it| self.tokens(&it.content)).sum();
        let tokens = self.tokens_before_messages(request) + messages;
        let room = self.window.checked_sub(tokens).ok_or_else(|| self.refusal())?;
        let (moment, odds, mut events) = if is_for_a_summary {
            ("in a summary", 2, self.summary(&mut state))
        } else {
            ("in a reply", 6, self.reply(&mut state, &request.messages, room))
        };
        if self.reports_usage {
            let has_filled_up = events.contains(&Ok(ModelEvent::Stop(StopReason::ContextFull)));
            let output = if has_filled_up { room } else { room.min(50) };
            events.insert(0, Ok(ModelEvent::Usage(Usage::new(tokens, output))));
        }

        let mut random = state.random.fork();
        let user_acts = !state.is_calm && random.u32(..odds) == 0;
        let acts_before = user_acts.then(|| random.usize(..events.len()));
        let user = self.user.clone();
        let with_the_user = stream::iter(events).enumerate().then(move |(index, event)| {
            if acts_before == Some(index) {
                user.act(&mut random, moment);
            }
            async {
                // This lets calls start, and a stop take effect, in the middle of the stream.
                tokio::task::yield_now().await;
                event
            }
        });
        Ok(with_the_user.boxed())
    }
}

fn broken_connection() -> ModelError {
    let mut error = ModelError::new(ModelErrorKind::Connection, "the connection broke");
    error.retry_after = Some(Duration::ZERO);
    error
}
