//! Joins the pieces of streamed calls. The protocol does not mark where a call ends, and servers
//! differ in how they mark where one begins.

use serde_json::{Map, Value};
use toolyard_core::support::random_id;
use toolyard_core::wire::{CUT_OFF_ARGUMENTS, other_fields};
use toolyard_core::{Block, ModelEvent, ToolCall};

use crate::failure::Failure;
use crate::reply::Queue;

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// How many calls, counted from the first, have been passed on.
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
        let index = piece["index"].as_u64();
        let id = piece["id"].as_str().unwrap_or_default();
        let name = piece["function"]["name"].as_str().unwrap_or_default();
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            // Some llama.cpp builds send an object.
            other => other.to_string(),
        };

        let latest = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let position = match latest {
            None => self.start_call(index),
            Some(position) if self.calls[position].is_followed_by(id, name, &arguments) => {
                self.calls[position].is_superseded = true;
                self.start_call(index)
            }
            Some(position) => position,
        };

        let call = &mut self.calls[position];
        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        if call.name.is_empty() {
            call.name = name.to_owned();
        }
        call.arguments.push(&arguments);
        for (field, value) in other_fields(piece, &["index", "id", "type", "function"]) {
            if !value.is_null() {
                call.extra.insert(field, value);
            }
        }
    }

    /// Adds an empty call, and returns its position.
    fn start_call(&mut self, index: Option<u64>) -> usize {
        self.calls.push(Call { index, ..Call::default() });
        self.calls.len() - 1
    }

    /// Passes on, in order, the calls that can get no further pieces.
    pub(super) fn emit_complete(&mut self, out: &mut Queue) -> Result<(), Failure> {
        while let Some(call) = self.calls.get(self.emitted) {
            let is_last = self.emitted + 1 == self.calls.len();
            let may_get_real_arguments = is_last && call.arguments.is_placeholder();
            let is_whole =
                !call.name.is_empty() && call.arguments.is_closed && !may_get_real_arguments;
            if !is_whole && !call.is_superseded {
                break;
            }
            out.push_back(call.finish(false)?);
            self.emitted += 1;
        }
        Ok(())
    }

    /// Passes on the remaining calls at the end of a reply. Only the last can have been cut off.
    pub(super) fn emit_rest(&mut self, was_cut_off: bool, out: &mut Queue) -> Result<(), Failure> {
        while let Some(call) = self.calls.get(self.emitted) {
            self.emitted += 1;
            let is_last = self.emitted == self.calls.len();
            out.push_back(call.finish(was_cut_off && is_last)?);
        }
        Ok(())
    }
}

impl Call {
    /// Whether a piece with this call's index starts another call.
    ///
    /// The index alone cannot tell, because Ollama sends every call at index 0. Nor can the presence
    /// of a name: other servers repeat the id and the name in every piece, or the whole call at the
    /// end.
    fn is_followed_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        if name.is_empty() || self.name.is_empty() {
            return false;
        }
        if name != self.name {
            return true;
        }
        if id.is_empty() && self.id.is_empty() {
            return self.arguments.is_closed;
        }
        if !id.is_empty() && id != self.id {
            return true;
        }
        // The name is the same and there is no new id, so only the arguments can show a new call.
        let has_new_arguments = arguments.starts_with('{') && arguments != self.arguments.text;
        self.arguments.is_closed && has_new_arguments && !self.arguments.is_placeholder()
    }

    fn finish(&self, was_cut_off: bool) -> Result<ModelEvent, Failure> {
        if self.name.is_empty() {
            return Err(Failure::protocol("a call has no name"));
        }
        let id =
            if self.id.is_empty() { format!("call_{:.16}", random_id()) } else { self.id.clone() };
        let mut arguments = self.arguments.text.as_str();
        if was_cut_off && arguments.trim().is_empty() {
            arguments = CUT_OFF_ARGUMENTS;
        }
        let mut call = ToolCall::from_text(id, &self.name, arguments);
        call.extra.clone_from(&self.extra);
        Ok(ModelEvent::Block(Block::ToolUse(call)))
    }
}

/// A call's argument text so far. It counts braces as the text arrives, to see when the JSON object
/// is closed without parsing it again after every piece.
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
        // Some servers repeat the whole arguments at the end.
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
                    if self.depth == 0 {
                        self.is_closed = true;
                    }
                }
                _ => {}
            }
        }
    }
}
