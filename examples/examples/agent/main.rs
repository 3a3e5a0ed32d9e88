//! A terminal coding agent. With no options it plays a scripted model against the real tools.

mod back;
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
use toolyard::agent::{Agent, Compaction, ProjectInstructions, Transcript};
use toolyard::prelude::*;
use toolyard::providers::Provider;
use toolyard::tools::planning::{Questions, Todos};
use toolyard::tools::subagents::Skills;
use toolyard::{AnyTool, Model, event_channel};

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

/// Runs the program. It returns false if the model did not answer the prompt on the command line.
async fn start(mut options: Options) -> Result<bool, BoxError> {
    let (sink, events) = event_channel();
    let person = Person::new(Screen::new(events));
    let screen = person.screen.clone();

    let sample = demo::project()?;
    if options.model.is_none() {
        screen
            .line(YELLOW, "The model is scripted; the tools are real. Try --model for a real one.");
        options.cwd = sample.path().into();
        options.prompt = Some(demo::PROMPT.into());
    }
    let model = choose_model(&options)?;
    let settings = load_settings(&options, &screen)?;
    let runtime = build_runtime(&options, &settings, model)?;
    for warning in runtime.warnings() {
        screen.line(YELLOW, warning);
    }

    // The demo reads no home directory, so its conversation is saved in its temporary project.
    let home = settings.home().unwrap_or(sample.path());
    let file = saved::file(home, &options.cwd, options.resume.as_deref())?;
    let transcript = Transcript::open(&file).await?;

    let mut builder = runtime
        .session_builder(&options.cwd)
        .prompter(person.clone())
        .extension(Questions::new(person.clone()))
        .events(sink)
        .state_dir(file.with_extension("state"));
    if options.model.is_some() {
        builder = builder.extension(ProjectInstructions::new());
    }
    if !options.tools.is_empty() {
        let wanted = options.tools.clone();
        builder = builder
            .filter_tools(move |tool: &AnyTool| wanted.iter().any(|name| name == tool.name()));
    }
    if let Some(snapshot) = transcript.snapshot() {
        builder = builder.restore(snapshot);
    }
    let session = builder.build()?;
    for name in &options.tools {
        if session.pool().get(name).is_err() {
            return Err(format!("--tools: there is no tool named {name}").into());
        }
    }

    #[cfg(unix)]
    chat::end_on_signal(session.state().ended.clone())?;

    let agent_screen = screen.clone();
    // A day's work takes many turns, and Ctrl-C is always there.
    let agent = Agent::new(session.handle())?
        .max_turns(u32::MAX)
        .context_strategy(Compaction::at_percent(80))
        .observe(move |event| agent_screen.agent_event(event));
    let agent = transcript.attach(agent);
    show_resumed(&agent, &screen);

    person.steering.get_or_init(|| agent.steering());
    person.skills.get_or_init(|| Skills::of(&session));
    let mut chat = Chat { agent, person, transcript };
    let answered = match &options.prompt {
        Some(prompt) => {
            screen.line(BOLD, &format!("> {prompt}"));
            chat.answer(Some(prompt)).await
        }
        None => {
            settings.start_schedules(&session).await;
            chat.converse(settings.status_line()).await?;
            true
        }
    };

    session.shutdown().await;
    runtime.shutdown().await;
    chat.transcript.close().await?;
    // After a rewind, an empty history may still have changes that can be taken back.
    if options.resume.is_none()
        && chat.agent.history().is_empty()
        && !file.with_extension("state").exists()
    {
        std::fs::remove_file(&file)?;
    } else if settings.home().is_some() {
        let id = file.file_stem().unwrap_or_default().display();
        screen.line(DIM, &format!("Go on later with --resume {id}"));
    }
    Ok(answered)
}

fn choose_model(options: &Options) -> Result<Arc<dyn Model>, BoxError> {
    let Some(spec) = &options.model else { return Ok(Arc::new(demo::model())) };
    let mut provider =
        Provider::from_spec(spec, options.base_url.as_deref())?.with_thinking_shown();
    if let Some(effort) = &options.effort {
        provider = provider.with_effort(effort);
    }
    if let Some(tokens) = options.context_window {
        provider = provider.with_context_tokens(tokens);
    }
    Ok(Arc::new(provider))
}

/// Reads the settings, and tells the person of any trouble with them and about the sandbox.
fn load_settings(options: &Options, screen: &Screen) -> Result<Settings, BoxError> {
    let mut loader = Settings::loader(&options.cwd).sandbox_by_default().keep_sandbox_caches();
    if options.model.is_some() {
        let trust = if options.trust { Trust::Trusted } else { Trust::RestrictOnly };
        loader = loader.trust(trust).skills_in_subfolders();
    } else {
        // The demo must play in the same way whatever this machine's settings are.
        loader = loader.home(None).managed_file(None);
    }
    let settings = loader.load()?;
    for warning in settings.warnings() {
        screen.line(YELLOW, &warning.to_string());
    }
    match settings.sandbox().backend() {
        Some(backend) => screen.line(DIM, &format!("Commands run in a sandbox ({backend}).")),
        None => screen.line(YELLOW, "Commands run without a sandbox; `toolyard doctor` says why."),
    }
    Ok(settings)
}

fn build_runtime(
    options: &Options,
    settings: &Settings,
    model: Arc<dyn Model>,
) -> Result<Runtime, BoxError> {
    let mut builder = Runtime::builder();
    if options.model.is_none() {
        for rule in demo::RULES {
            builder = builder.allow(rule);
        }
    }
    for gate in &options.enable {
        builder = builder.enable(gate);
    }
    if model.info().dialect == Dialect::OpenAiResponses {
        // The models behind this API are trained to change files with patches.
        builder = builder.enable("apply-patch");
    }
    let builder = builder.extension(toolyard::tools::search::Index::new());
    Ok(builder.default_tools().settings(settings).undo_commands().model(model).build()?)
}

/// Reminds the person where a resumed conversation stopped. A new one shows nothing.
fn show_resumed(agent: &Agent, screen: &Screen) {
    let Some(last) = agent.history().last() else { return };
    let count = agent.history().len();
    screen.line(DIM, &format!("Resumed after {count} messages.\n{}", last.text()));
    let todos = agent.session().state().extensions.get_or_default::<Todos>();
    for todo in todos.list() {
        screen.line(DIM, &format!("  {todo}"));
    }
}
