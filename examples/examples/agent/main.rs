//! A terminal coding agent. With no options it plays a scripted model against the real tools.

mod demo;
mod person;
mod screen;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use toolyard::prelude::*;
use toolyard::{AnyTool, Cancellation, Forgotten, Model, RuntimeBuilder, event_channel};
use toolyard_agent::{Agent, End, Run};
use toolyard_disk::Checkpoints;

use self::person::Person;
use self::screen::{BOLD, DIM, RED, Screen, YELLOW};

/// A terminal coding agent. With no options it plays a scripted model against the real tools.
#[derive(Parser)]
struct Options {
    /// anthropic/NAME or openai/NAME
    #[arg(long)]
    model: Option<String>,
    /// The model's server, in place of the provider's own
    #[arg(long, requires = "model")]
    base_url: Option<String>,
    /// The working directory
    #[arg(long, default_value = ".", requires = "model")]
    cwd: PathBuf,
    /// Offer only these tools, such as Read,Grep
    #[arg(long, value_delimiter = ',', requires = "model")]
    tools: Vec<String>,
    /// Open a feature gate, or `all`; repeatable
    #[arg(long, requires = "model")]
    enable: Vec<String>,
    /// Trust the project's own settings and hooks
    #[arg(long, requires = "model")]
    trust: bool,
    /// Answer this and exit
    #[arg(short, long, requires = "model")]
    prompt: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    match start(Options::parse()).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

async fn start(mut options: Options) -> Result<bool, BoxError> {
    let (sink, events) = event_channel();
    let person = Person::new(Screen::new(events));
    let screen = person.screen.clone();

    let (mut runtime, sample) = (Runtime::builder(), demo::project()?);
    let (model, settings): (Arc<dyn Model>, _) = match &options.model {
        Some(spec) => {
            let trust = if options.trust { Trust::Trusted } else { Trust::RestrictOnly };
            let model = toolyard_providers::model(spec, options.base_url.as_deref())?;
            (model, Settings::loader(&options.cwd).trust(trust))
        }
        None => {
            screen.line(
                YELLOW,
                "The model is scripted; the tools are real. Try --model for a real one.",
            );
            (options.cwd, options.prompt) = (sample.path().into(), Some(demo::PROMPT.into()));
            runtime = demo::RULES.into_iter().fold(runtime, RuntimeBuilder::allow);
            (Arc::new(demo::model()), Settings::loader(&options.cwd).home(None).managed_file(None))
        }
    };
    let settings = settings.sandbox_by_default().load()?;
    settings.warnings().iter().for_each(|warning| screen.line(YELLOW, &warning.to_string()));
    match settings.sandbox().backend() {
        Some(backend) => screen.line(DIM, &format!("Commands run in a sandbox ({backend}).")),
        None => screen.line(YELLOW, "Commands run without a sandbox; `toolyard doctor` says why."),
    }

    runtime = options.enable.iter().fold(runtime, RuntimeBuilder::enable);
    let runtime =
        runtime.default_tools().settings(&settings).model(model.clone()).build()?;
    let wanted = options.tools.clone();
    let keep =
        move |tool: &AnyTool| wanted.is_empty() || wanted.iter().any(|name| name == tool.name());
    let session = runtime.session_builder(&options.cwd).filter_tools(keep);
    let session = session.prompter(person.clone()).events(sink).build()?;
    for name in &options.tools {
        session.pool().get(name).map_err(|_| format!("--tools: there is no tool named {name}"))?;
    }

    let observer = screen.clone();
    let mut agent = Agent::new(session, model).observe(move |event| observer.agent_event(event));
    let answered = match options.prompt {
        Some(prompt) => {
            screen.line(BOLD, &format!("> {prompt}"));
            until_interrupted(agent.run(prompt), &screen).await
        }
        None => converse(&mut agent, &person).await.map(|()| true)?,
    };
    agent.session().shutdown().await;
    runtime.shutdown().await;
    Ok(answered)
}

async fn converse(agent: &mut Agent, person: &Person) -> Result<(), BoxError> {
    let (screen, session) = (&person.screen, agent.session().handle());
    screen.line(DIM, "Ctrl-C interrupts. /undo takes back the last answer's edits; /quit leaves.");
    let checkpoints = session.state().extensions.get_or_default::<Checkpoints>();
    let mut marks = Vec::new();
    loop {
        let line = tokio::select! {
            line = person.read("> ") => line,
            _ = tokio::signal::ctrl_c() => None,
            () = session.state().inbox.wait() => {
                until_interrupted(agent.wake(), screen).await;
                continue;
            }
        };
        match line.as_deref() {
            None | Some("/quit") => return Ok(()),
            Some("") => {}
            Some("/undo") => undo(&session, checkpoints.clone(), &marks, screen).await?,
            Some(prompt) => {
                marks.push(checkpoints.mark());
                until_interrupted(agent.run(prompt), screen).await;
            }
        }
    }
}

/// Says whether the model answered.
async fn until_interrupted(run: Run<'_>, screen: &Screen) -> bool {
    let cancellation = Cancellation::new();
    let interrupt = async {
        while tokio::signal::ctrl_c().await.is_ok() {
            cancellation.cancel();
        }
        std::future::pending().await
    };
    let report = tokio::select! {
        report = run.cancellation(cancellation.clone()) => report,
        never = interrupt => never,
    };
    let answered = matches!(report.end, End::Answered);
    if !answered {
        screen.line(RED, &report.end.to_string());
    }
    if report.usage.total() > 0 {
        screen.line(DIM, &format!("{} tokens in {} requests", report.usage.total(), report.turns));
    }
    answered
}

async fn undo(
    session: &Session,
    checkpoints: Arc<Checkpoints>,
    marks: &[u64],
    screen: &Screen,
) -> Result<(), BoxError> {
    let last_change = checkpoints.list().pop().map(|checkpoint| checkpoint.mark);
    let Some(mark) = marks.iter().copied().rfind(|mark| Some(*mark) <= last_change) else {
        screen.line(DIM, "There is nothing to undo.");
        return Ok(());
    };
    let undone = tokio::task::spawn_blocking(move || checkpoints.undo_to(mark)).await?;
    undone
        .restored
        .iter()
        .for_each(|path| screen.line(DIM, &format!("Restored {}", path.display())));
    undone.refused.iter().for_each(|error| screen.line(RED, &error.to_string()));
    // What the model saw of those files is no longer true.
    session.forget(&Forgotten::Everything);
    Ok(())
}
