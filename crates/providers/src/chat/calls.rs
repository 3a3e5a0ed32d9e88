//! Joins the pieces of streamed calls. The protocol does not mark where a call ends, and servers
//! differ in how they mark where one begins.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Map, Value};
use toolyard_core::wire::CUT_OFF_ARGUMENTS;
use toolyard_core::{Block, ModelEvent, ToolCall};

use crate::failure::Failure;
use crate::reply::Queue;

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// This many, at the front, have been passed on.
    emitted: usize,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: Arguments,
    extra: Map<String, Value>,
    /// A later call has taken its index, so no more of it can come.
    is_superseded: bool,
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn add(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), piece["id"].as_str().unwrap_or_default());
        let name = piece["function"]["name"].as_str().unwrap_or_default();
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            // Some llama.cpp builds send an object.
            other => other.to_string(),
        };
        let latest = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let place = match latest {
            Some(at) if !self.calls[at].is_followed_by(id, name, &arguments) => at,
            _ => {
                if let Some(at) = latest {
                    self.calls[at].is_superseded = true;
                }
                self.calls.push(Call { index, ..Call::default() });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[place];
        for (known, sent) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                known.push_str(sent);
            }
        }
        call.arguments.push(&arguments);
        for (field, value) in piece.as_object().into_iter().flatten() {
            if !matches!(&**field, "index" | "id" | "type" | "function") && !value.is_null() {
                call.extra.insert(field.clone(), value.clone());
            }
        }
    }

    /// Passes on, in order, the calls of which no more can come.
    pub(super) fn emit_complete(&mut self, out: &mut Queue) -> Result<(), Failure> {
        while let Some(call) = self.calls.get(self.emitted) {
            let is_last = self.emitted + 1 == self.calls.len();
            let is_whole =
                call.arguments.is_closed && !(is_last && call.arguments.is_placeholder());
            if !call.is_superseded && (!is_whole || call.name.is_empty()) {
                break;
            }
            out.push_back(call.finish(false)?);
            self.emitted += 1;
        }
        Ok(())
    }

    pub(super) fn emit_rest(&mut self, was_cut_off: bool, out: &mut Queue) -> Result<(), Failure> {
        while let Some(call) = self.calls.get(self.emitted) {
            self.emitted += 1;
            out.push_back(call.finish(was_cut_off && self.emitted == self.calls.len())?);
        }
        Ok(())
    }
}

impl Call {
    /// Whether a piece at this call's index starts another call: Ollama sends all at index 0.
    /// Other servers repeat the id and the name in every piece, or the whole call at the end.
    fn is_followed_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        if name.is_empty() || self.name.is_empty() {
            return false;
        }
        let is_closed = self.arguments.is_closed;
        name != self.name
            || match (id, self.id.as_str()) {
                ("", "") => is_closed,
                (id, own) if id == own || id.is_empty() => {
                    let is_new = arguments.starts_with('{') && arguments != self.arguments.text;
                    is_closed && is_new && !self.arguments.is_placeholder()
                }
                _ => true,
            }
    }

    fn finish(&self, was_cut_off: bool) -> Result<ModelEvent, Failure> {
        if self.name.is_empty() {
            return Err(Failure::protocol("a call has no name"));
        }
        let id = match self.id.as_str() {
            "" => format!("call_{:016x}", RandomState::new().hash_one(&self.name)),
            id => id.to_owned(),
        };
        let arguments = match self.arguments.text.as_str() {
            text if was_cut_off && text.trim().is_empty() => CUT_OFF_ARGUMENTS,
            text => text,
        };
        let mut call = ToolCall::from_text(id, &self.name, arguments);
        call.extra.clone_from(&self.extra);
        Ok(ModelEvent::Block(Block::ToolUse(call)))
    }
}

/// Argument text that knows when its outermost brace has closed, without being parsed each time.
#[derive(Default)]
struct Arguments {
    text: String,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    is_closed: bool,
}

impl Arguments {
    /// Some servers send `{}` first and the real arguments after it.
    fn is_placeholder(&self) -> bool {
        self.text == "{}"
    }

    fn push(&mut self, more: &str) {
        if self.is_placeholder() && !more.trim().is_empty() {
            *self = Self::default();
        }
        if self.is_closed && more == self.text {
            return;
        }
        self.text += more;
        for byte in more.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string && self.depth > 0 => {
                    self.depth -= 1;
                    self.is_closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}
