//! `toolyard exec`: one conversation, a turn to a line.

mod lines;
mod undo;

use std::pin::pin;
use std::process::ExitCode;

use serde_json::{Value, json};
use tokio::time::timeout;
use toolyard::mcp::McpClient;
use toolyard::wire::Protocol;
use toolyard::{
    BoxError, Cancellation, ConversationAccess, Dialect, Forgotten, Milestone, Session, Stop,
};

use self::lines::{Request, refusal};
use self::undo::CallMarks;
use crate::options::{Options, Setup};
use crate::output::warn;
use crate::{mcp, signals};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The shape of the lines: anthropic, openai, openai-responses or gemini
    #[arg(long, default_value = "anthropic")]
    dialect: Dialect,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode, BoxError> {
    let signal = signals::listen()?;
    let work = async |session: &Session, client: &McpClient| {
        session.set_conversation_access(ConversationAccess::Never);
        mcp::defer_only_with_servers(session, client);
        session.pool().expect_dialect(args.dialect);
        args.options.start_schedules(session).await;
        let stop = Cancellation::new();
        let mut conversation = pin!(converse(session, client, args.dialect, &stop));
        tokio::select! {
            ended = &mut conversation => ended.map(|()| ExitCode::SUCCESS),
            code = signal => {
                stop.cancel();
                let _ = timeout(signals::GRACE, conversation).await;
                Ok(ExitCode::from(code))
            }
        }
    };
    let setup = Setup { dialect: Some(args.dialect), handles_signals: true, ..Setup::default() };
    args.options.with_session(setup, work).await
}

async fn converse(
    session: &Session,
    client: &McpClient,
    dialect: Dialect,
    stop: &Cancellation,
) -> Result<(), BoxError> {
    let mut requests = lines::start()?;
    stop.run(session.run_hooks_into_inbox(Milestone::start())).await;
    let mut marks = CallMarks::default();
    while let Some(request) = stop.run(requests.recv()).await.flatten() {
        let Request { line, answer, written } = request?;
        let _ = answer.send(respond(session, client, dialect, &line, &mut marks, stop).await);
        let _ = written.await;
    }
    Ok(())
}

async fn respond(
    session: &Session,
    client: &McpClient,
    dialect: Dialect,
    line: &Value,
    marks: &mut CallMarks,
    stop: &Cancellation,
) -> Value {
    if *line == json!({"compacted": true}) {
        session.forget(&Forgotten::Everything);
        stop.run(session.run_hooks_into_inbox(Milestone::after_summary("auto", ""))).await;
        return json!({"ok": true});
    }
    if line.get("undo").is_some() {
        return marks.undo(line, session).await;
    }
    let calls = match dialect.read_calls(line) {
        Ok(calls) => calls,
        Err(error) => return refusal(error),
    };
    if calls.is_empty() {
        // The model has answered the user, which is as long as a skill's grants last.
        session.end_grants();
    }
    for call in &calls {
        // The caller may know of a tool from `tools`, before its server has connected here.
        match call.input["query"].as_str().and_then(|query| query.strip_prefix("select:")) {
            Some(names) => {
                for name in names.split(',') {
                    stop.run(mcp::settled_for(session, client, name.trim())).await;
                }
            }
            None => drop(stop.run(mcp::settled_for(session, client, &call.name)).await),
        }
    }
    let outcome = session.turn(calls).cancellation(stop.clone()).await;
    marks.note(outcome.results());
    let mut notices = outcome.notices().to_vec();
    if let Stop::Interrupted { reason, .. } = outcome.stop() {
        let notice = format!("A hook stopped the turn: {reason}");
        warn(&notice);
        notices.push(notice);
    }
    let mut messages = dialect.write_results(outcome.results(), &notices);
    match dialect.protocol() {
        Protocol::Chat | Protocol::Responses => messages.into(),
        Protocol::Anthropic | Protocol::Gemini => messages.pop().unwrap_or_default(),
    }
}
