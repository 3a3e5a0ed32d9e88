//! `toolyard run`: the agent loop, unattended, until the model has answered.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;

use toolyard::agent::{Agent, End, Report, Transcript};
use toolyard::mcp::McpClient;
use toolyard::{BoxError, Cancellation, Session};

use crate::options::{Options, Setup};
use crate::output::{error, print, warn};
use crate::signals;

const NO_ANSWER: u8 = 3;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What the model is to do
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
    args.options.with_session(Setup { snapshot, dialect: None }, work).await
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
    // The first request should hold the tools of every MCP server that works.
    stop.run(client.settled()).await;
    let max_turns = args.max_turns.map_or(u32::MAX, NonZeroU32::get);
    let mut agent = Agent::new(session.handle())?.max_turns(max_turns);
    if let Some(transcript) = transcript {
        agent = transcript.attach(agent);
    }

    let report = agent.run(&args.prompt).cancellation(stop.clone()).await;
    let saved = match transcript {
        Some(transcript) => transcript.save(&agent).await,
        None => Ok(()),
    };
    // The answer is paid for, so it is printed even if it could not be saved.
    let code = show(&report)?;
    saved?;
    Ok(code)
}

fn show(report: &Report) -> std::io::Result<ExitCode> {
    match (&report.end, &report.refusal) {
        (End::Answered, _) => return print(&report.text).map(|()| ExitCode::SUCCESS),
        (End::TurnLimit, _) => error(format!("{} Raise --max-turns to allow more.", report.end)),
        (end, Some(refusal)) => error(format!("{end} {refusal}")),
        (end, None) => error(end),
    }
    Ok(ExitCode::from(NO_ANSWER))
}

/// A transcript holds the session's rules, so a model that can write it can grant itself any.
async fn warn_if_within_reach(file: &Path, session: &Session) {
    if let Ok(real) = tokio::fs::canonicalize(file).await
        && session.directories().contains(&real)
    {
        warn(format!(
            "{} is in a working directory, where the model can change the rules that it saves; \
             keep it elsewhere",
            file.display()
        ));
    }
}
