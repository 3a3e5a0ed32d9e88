//! A terminal coding agent. With no options it plays a scripted model against the real tools.

mod chat;
mod demo;
mod person;
mod saved;
mod screen;
mod status;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use toolyard::agent::{Agent, Transcript};
use toolyard::prelude::*;
use toolyard::providers::Provider;
use toolyard::tools::planning::{Questions, Todos};
use toolyard::{AnyTool, Model, RuntimeBuilder, SessionBuilder, event_channel};

use self::chat::Chat;
use self::person::Person;
use self::screen::{BOLD, DIM, Screen, YELLOW};

/// A terminal coding agent. With no options it plays a scripted model against the real tools.
#[derive(Parser)]
struct Options {
    /// anthropic/NAME, openai/NAME, openai-responses/NAME or gemini/NAME
    #[arg(long)]
    model: Option<String>,
    /// The model's server, in place of the provider's own
    #[arg(long, requires = "model")]
    base_url: Option<String>,
    /// How hard the model thinks: low, medium, high, or another level that its API has
    #[arg(long, requires = "model")]
    effort: Option<String>,
    /// The model's window in tokens, where toolyard does not know it
    #[arg(long, requires = "model")]
    context_window: Option<u64>,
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
    /// Go on with a saved conversation of this directory
    #[arg(long, value_name = "ID", requires = "model", num_args = 0..=1, default_missing_value = "latest")]
    resume: Option<String>,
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
            (Arc::new(provider(spec, &options)?), Settings::loader(&options.cwd).trust(trust))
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
    if model.info().dialect == Dialect::OpenAiResponses {
        // The models behind this API are trained to change files with patches.
        runtime = runtime.enable("apply-patch");
    }
    let runtime = runtime.default_tools().settings(&settings).model(model).build()?;
    runtime.warnings().iter().for_each(|warning| screen.line(YELLOW, warning));
    let wanted = options.tools.clone();
    let keep =
        move |tool: &AnyTool| wanted.is_empty() || wanted.iter().any(|name| name == tool.name());
    let file = saved::file(
        settings.home().unwrap_or(sample.path()),
        &options.cwd,
        options.resume.as_deref(),
    )?;
    let transcript = Transcript::open(&file).await?;
    let session = (runtime.session_builder(&options.cwd).filter_tools(keep))
        .prompter(person.clone())
        .extension(Questions::new(person.clone()))
        .events(sink)
        .state_dir(file.with_extension("state"));
    let session =
        transcript.snapshot().into_iter().fold(session, SessionBuilder::restore).build()?;
    for name in &options.tools {
        session.pool().get(name).map_err(|_| format!("--tools: there is no tool named {name}"))?;
    }

    #[cfg(unix)]
    chat::end_on_signal(session.state().ended.clone())?;

    let shown = screen.clone();
    let agent = Agent::new(session.handle())?.observe(move |event| shown.agent_event(event));
    let agent = transcript.attach(agent);
    if let Some(last) = agent.history().last() {
        screen.line(
            DIM,
            &format!("Resumed after {} messages.\n{}", agent.history().len(), last.text()),
        );
        let todos = session.state().extensions.get_or_default::<Todos>().list();
        todos.iter().for_each(|todo| screen.line(DIM, &format!("  {todo}")));
    }
    let mut chat = Chat { agent, person, transcript };
    let answered = match &options.prompt {
        Some(prompt) => {
            screen.line(BOLD, &format!("> {prompt}"));
            chat.answer(Some(prompt)).await
        }
        None => {
            settings.start_schedules(&session).await;
            chat.converse(settings.status_line()).await.map(|()| true)?
        }
    };
    session.shutdown().await;
    runtime.shutdown().await;
    chat.transcript.close().await?;
    if options.resume.is_none() && chat.agent.history().is_empty() {
        std::fs::remove_file(&file)?;
    } else if settings.home().is_some() {
        let id = file.file_stem().unwrap_or_default().display();
        screen.line(DIM, &format!("Go on later with --resume {id}"));
    }
    Ok(answered)
}

fn provider(spec: &str, options: &Options) -> Result<Provider, BoxError> {
    let mut provider =
        Provider::from_spec(spec, options.base_url.as_deref())?.with_thinking_shown();
    if let Some(effort) = &options.effort {
        provider = provider.with_effort(effort);
    }
    if let Some(tokens) = options.context_window {
        provider = provider.with_context_tokens(tokens);
    }
    Ok(provider)
}
