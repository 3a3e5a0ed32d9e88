//! Stand-ins for your model and your tools, so that the example needs no key and no network.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard::prelude::*;
use toolyard::{AnyTool, Model, NamedAccess};
use toolyard_test::{ScriptedModel, ScriptedReply};

/// The caller's `account:key` at a ticket tracker. It lives for one request.
pub(crate) struct TrackerLogin(pub(crate) String);

/// File a ticket in the tracker.
#[derive(Deserialize, JsonSchema)]
struct Ticket {
    title: String,
}

pub(crate) fn file_ticket() -> AnyTool {
    build_tool("FileTicket", |ticket: Ticket, cx| async move {
        let login = cx.turn_values().get::<TrackerLogin>();
        let Some((account, _key)) = login.and_then(|login| login.0.split_once(':')) else {
            return Err(ToolError::failed("No tracker login. Ask the user to sign in."));
        };
        Ok(format!("Filed \"{}\" as {account}.", ticket.title))
    })
    // A confined session denies a tool that does not say what it touches.
    .accesses(|_| vec![Access::Named(NamedAccess::new("Tracker", "tickets"))])
    .into()
}

/// Turns the message `Tool {"some": "input"}` into that call, and answers with its result.
/// A real service has a `toolyard::providers::Provider` here.
pub(crate) fn model() -> Arc<dyn Model> {
    let script = ScriptedModel::from_fn(|request| {
        let reply = ScriptedReply::new();
        let Some(last) = request.messages.last() else { return reply };
        if let Some(Block::ToolResult(result)) = last.content.first() {
            return reply.text(Block::join_text(&result.content));
        }
        if let Some((tool, input)) = last.text().split_once(' ')
            && let Ok(input) = input.parse()
        {
            return reply.call(tool, input);
        }
        reply.text("Write a tool's name, a space, and its input as JSON.")
    });
    Arc::new(script.without_recording())
}
