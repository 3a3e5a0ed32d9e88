//! `toolyard run`: the agent loop, unattended, until the model has answered.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;

use toolyard::agent::{Agent, Compaction, End, Report, Transcript};
use toolyard::mcp::McpClient;
use toolyard::tools::subagents::Skills;
use toolyard::wire::responses::final_text;
use toolyard::{BoxError, Cancellation, ModelError, Role, Session};

use crate::options::{Options, Setup};
use crate::output::{error, print, warn};
use crate::{mcp, signals};

const NO_ANSWER: u8 = 3;
/// Early enough to leave room for a long reply.
const COMPACT_AT_PERCENT: u8 = 80;
const NO_TEXT_NOTICE: &str =
    "Your last reply held no answer. Finish the work if any is left, and then give your answer.";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What the model is to do, or `/NAME ARGUMENTS` to run a skill or an MCP server's prompt
    prompt: String,
    /// Go on with the conversation in this file, or start one there
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Give up after this many requests to the model [default: no limit]
    #[arg(long, value_name = "N")]
    max_turns: Option<NonZeroU32>,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode, BoxError> {
    if !args.options.models.names_a_model() {
        return Err("run needs a model: give --model PROVIDER/NAME".into());
    }
    if args.prompt.trim().is_empty() {
        return Err("the prompt is empty; say what the model is to do".into());
    }
    let signal = signals::listen()?;
    let mut transcript = None;
    if let Some(file) = &args.transcript {
        // As text, so that it counts as a usage error and not as a failure of stdout.
        transcript = Some(Transcript::open(file).await.map_err(|error| error.to_string())?);
    }

    let snapshot = transcript.as_ref().and_then(Transcript::snapshot);
    let work = async |session: &Session, client: &McpClient| {
        let stop = Cancellation::new();
        let mut answering = pin!(answer(args, session, client, transcript.as_ref(), &stop));
        tokio::select! {
            ended = &mut answering => ended,
            code = signal => {
                stop.cancel();
                // The transcript is saved on the way out.
                let _ = tokio::time::timeout(signals::GRACE, answering).await;
                Ok(ExitCode::from(code))
            }
        }
    };
    let setup = Setup {
        snapshot,
        dialect: None,
        transcript: args.transcript.clone(),
        handles_signals: true,
    };
    args.options.with_session(setup, work).await
}

async fn answer(
    args: &Args,
    session: &Session,
    client: &McpClient,
    transcript: Option<&Transcript>,
    stop: &Cancellation,
) -> Result<ExitCode, BoxError> {
    if let Some(file) = &args.transcript {
        warn_if_within_reach(file, session).await;
    }
    session.state().extensions.insert(args.options.instructions());
    // The first request should hold the tools of every MCP server that works.
    stop.run(mcp::settled(session, client)).await;
    let max_turns = args.max_turns.map_or(u32::MAX, NonZeroU32::get);
    let mut agent = Agent::new(session.handle())?
        .max_turns(max_turns)
        .context_strategy(Compaction::at_percent(COMPACT_AT_PERCENT));
    if let Some(transcript) = transcript {
        agent = transcript.attach(agent);
    }

    let from_server = stop.run(mcp::run_prompt(session, client, &args.prompt)).await;
    let run = match from_server.transpose()?.flatten() {
        Some(message) => agent.send(message),
        None => Skills::of(session).run(&mut agent, &args.prompt),
    };
    let mut report = run.cancellation(stop.clone()).await;
    if matches!(report.end, End::Answered) && final_answer(&agent).is_none() {
        session.state().inbox.push(NO_TEXT_NOTICE);
        agent = agent.max_turns(max_turns - report.turns);
        report = agent.wake().cancellation(stop.clone()).await;
    }
    let saved = match transcript {
        Some(transcript) => transcript.save(&agent).await,
        None => Ok(()),
    };
    // The answer is paid for, so it is printed even if it could not be saved.
    let code = show(&report, final_answer(&agent))?;
    saved?;
    Ok(code)
}

/// A report's text may be a remark from before the last calls, which is no answer.
fn final_answer(agent: &Agent) -> Option<String> {
    let last = agent.history().last().filter(|message| message.role == Role::Assistant)?;
    Some(final_text(last)).filter(|text| !text.trim().is_empty())
}

fn show(report: &Report, answer: Option<String>) -> std::io::Result<ExitCode> {
    let end = &report.end;
    match (end, &report.refusal) {
        (End::Answered, _) => match answer {
            Some(answer) => return print(&answer).map(|()| ExitCode::SUCCESS),
            None => error("The model stopped without an answer, also when it was asked for one."),
        },
        (End::TurnLimit, _) => error(format!("{end} Raise --max-turns to allow more.")),
        (End::Failed(ModelError { code: Some(code), message, .. }), _)
            if !message.contains(code) =>
        {
            error(format!("{end} ({code})"));
        }
        (_, Some(refusal)) => error(format!("{end} {refusal}")),
        (_, None) => error(end),
    }
    Ok(ExitCode::from(NO_ANSWER))
}

/// A transcript holds the session's rules, so a model that can write it can grant itself any.
async fn warn_if_within_reach(file: &Path, session: &Session) {
    if !session.is_remote()
        && let Ok(real) = tokio::fs::canonicalize(file).await
        && session.directories().contains(&real)
    {
        warn(format!(
            "{} is in a working directory, where the model can change the rules that it saves; \
             keep it elsewhere",
            file.display()
        ));
    }
}
