//! `toolyard explain`: the decision for a call that is not run.

use std::process::ExitCode;

use serde_json::json;
use toolyard::mcp::McpClient;
use toolyard::{BoxError, ConversationAccess, FailureKind, Session};

use crate::options::{Options, Setup};
use crate::output::print;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The tool's name, such as Bash
    tool: String,
    /// Its input, such as '{"command": "cargo test"}'
    #[arg(value_name = "INPUT_JSON")]
    input: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode, BoxError> {
    let work = async |session: &Session, client: &McpClient| {
        // The call may be one that only `run` can make.
        session.set_conversation_access(ConversationAccess::Rewrite);
        crate::mcp::settled_for(session, client, &args.tool).await;
        session.pool().disable_deferral();
        let (text, json) = match session.explain(&args.tool, args.input.as_str().into()).await {
            Ok(explanation) => (explanation.to_string(), json!(explanation)),
            // Refused before any layer is consulted, as a tool is that the host has filtered out.
            Err(failure) if failure.kind == FailureKind::Denied => (
                format!("deny: {failure}"),
                json!({"decision": "deny", "reason": failure.message, "suggested_rules": []}),
            ),
            Err(failure) => return Err(failure.into()),
        };
        print(if args.json { json.to_string() } else { text })?;
        Ok(ExitCode::SUCCESS)
    };
    args.options.with_session(Setup::default(), work).await
}
