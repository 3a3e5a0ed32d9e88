//! What a hook has said, as it crosses the link. The worker has parsed it, so that the link's limits
//! on JSON apply.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::Secrets;
use toolyard_core::support::clip_with_mark;

use crate::protocol::output::{Heard, MAX_TEXT_CHARS};
use crate::reply::Decision;
use crate::{HookReply, NewOutput, Occasion};

/// Of one hook's notes, and of its messages.
const MAX_TEXTS: usize = 16;
/// A text that the worker has cut ends with a mark, and perhaps the path of the whole.
const MAX_CHARS: usize = MAX_TEXT_CHARS + 5_000;

/// It has no way to say that a rule is granted.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct HeardForm {
    decision: Option<Decision>,
    reason: String,
    input: Option<Value>,
    output: Option<Value>,
    context: Vec<String>,
    messages: Vec<String>,
    stop: Option<String>,
    fault: Option<String>,
}

impl HeardForm {
    /// `secrets` are the worker's, which the host does not know.
    pub(super) fn new(Heard { reply, fault }: Heard, secrets: &Secrets) -> Self {
        let HookReply { decision, reason, input, rules, output, context, mut messages, stop } =
            reply;
        if !rules.is_empty() {
            let skipped =
                "A hook's rules were skipped: a hook in a remote workspace cannot add any.";
            messages.push(skipped.to_owned());
        }
        let output = output.map(|new| new.data);
        let mut form = Self { decision, reason, input, output, context, messages, stop, fault };
        for text in form.texts() {
            secrets.mask(text);
        }
        if let Some(output) = &mut form.output {
            secrets.mask_json(output);
        }
        form
    }

    pub(super) fn into_heard(mut self, occasion: Occasion) -> Heard {
        for list in [&mut self.context, &mut self.messages] {
            list.truncate(MAX_TEXTS);
            list.shrink_to_fit();
        }
        for text in self.texts() {
            *text = clip_with_mark(text, MAX_CHARS, format_args!(" [cut]"));
        }
        let Self { decision, reason, input, output, context, messages, stop, fault } = self;
        let input = input.filter(|_| matches!(occasion, Occasion::Pre | Occasion::Approval));
        let output = output.filter(|_| matches!(occasion, Occasion::Success | Occasion::Failure));
        let output = output.map(NewOutput::of);
        let rules = Vec::new();
        let reply = HookReply { decision, reason, input, rules, output, context, messages, stop };
        Heard { reply, fault }
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let lists = self.context.iter_mut().chain(&mut self.messages);
        lists.chain([&mut self.reason]).chain(&mut self.stop).chain(&mut self.fault)
    }
}
