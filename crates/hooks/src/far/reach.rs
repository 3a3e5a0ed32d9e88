//! What a hook that runs in the workspace may see of a call, and do to it.
//!
//! It has its usual say on the workspace's own calls, whose tools the worker runs anyway. A call of
//! one of the host's tools it can only restrict, and it never sees what that returns.

use serde_json::{Value, json};

use crate::HookReply;
use crate::event::Event;
use crate::protocol::input;
use crate::reply::Decision;

/// The event's own part of the hook's input.
pub(crate) fn fields(event: Event<'_>) -> Value {
    let mut fields = input::about_call(event);
    if event.call().runs_in_workspace {
        return fields;
    }
    match event {
        Event::Pre(_) | Event::Approval(_) => return fields,
        Event::Success(_) => {
            fields["tool_response"] = json!({});
            fields["tool_response_text"] = json!("");
        }
        Event::Failure(_) => fields["error"] = json!(""),
    }
    fields["is_output_left_out"] = json!(true);
    fields
}

/// What counts of the hook's reply.
pub(crate) fn confine(event: Event<'_>, mut reply: HookReply) -> HookReply {
    let call = event.call();
    if !call.runs_in_workspace {
        reply.decision = reply.decision.filter(|decision| *decision != Decision::Allow);
        if let Event::Approval(_) = event {
            // It was only a part of the allow.
            reply.input = None;
        }
        // It may hand back the blank that it was given.
        if reply.output.take().is_some_and(|new| new.data != json!({}) && new.data != "") {
            return deny(reply, "replace it, which it cannot do to a tool of the host's");
        }
    }

    let Some(new) = reply.input.take() else { return reply };
    let mut shown = call.input.clone();
    call.cx.session().secrets.mask_json(&mut shown);
    if new == shown {
        reply
    } else if !call.runs_in_workspace {
        deny(reply, "change the input, which it cannot do to a tool of the host's")
    } else if shown != call.input {
        // The mask would be written in the secret's place.
        deny(reply, "change the input, but that holds a secret, which it is not shown")
    } else {
        reply.with_input(new)
    }
}

/// The hook may have wanted the change for safety, so the call cannot go on without it.
fn deny(reply: HookReply, wish: &str) -> HookReply {
    if reply.decision == Some(Decision::Deny) {
        return reply;
    }
    let reason = format!("A hook in the remote workspace wants to {wish}. Tell the user.");
    reply.deciding(Decision::Deny, reason)
}
