//! `toolyard serve`: the pool as an MCP server.

use std::env;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use toolyard::mcp::{HttpOptions, McpServer};
use toolyard::remote::{Project, Workspace};
use toolyard::{BoxError, Cancellation, Runtime, Session, SessionBuilder, ToolSource};

use crate::options::{Options, Setup, open};
use crate::output::warn;
use crate::signals;

const TOKEN: &str = "TOOLYARD_TOKEN";
/// Clients give up on a server that takes much longer to greet them.
const WAIT_FOR_SERVERS: Duration = Duration::from_secs(15);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Serve Streamable HTTP in place of stdio: PORT (on 127.0.0.1) or IP:PORT
    #[arg(long, value_name = "ADDR", value_parser = address)]
    http: Option<SocketAddr>,
    /// A name by which clients reach this machine, beside loopback's; repeatable
    #[arg(long, value_name = "HOST", requires = "http")]
    allow_host: Vec<String>,
    /// A web origin that may call, such as https://example.com:443; repeatable
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
    #[command(flatten)]
    options: Options,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "give a port, or an address such as 127.0.0.1:8080"),
    }
}

pub(crate) async fn run(args: Args) -> Result<ExitCode, BoxError> {
    let signal = signals::listen()?;
    let (runtime, client) = args.options.runtime(&Setup::default())?;
    let stop = Cancellation::new();
    let mut serving = pin!(serve(Arc::new(args), runtime, &stop));
    let ended = tokio::select! {
        ended = &mut serving => ended.map(|()| ExitCode::SUCCESS),
        code = signal => {
            stop.cancel();
            serving.await.map(|()| ExitCode::from(code))
        }
    };
    client.shutdown().await;
    ended
}

async fn serve(args: Arc<Args>, runtime: Runtime, stop: &Cancellation) -> Result<(), BoxError> {
    let Some(connected) = stop.run(args.options.connect()).await else { return Ok(()) };
    let workspace = connected?;
    let ended = serve_in(workspace.clone(), args, runtime, stop).await;
    if let Some(workspace) = workspace {
        workspace.shutdown().await;
    }
    ended
}

/// All clients share the link, and each has a session of its own.
async fn serve_in(
    workspace: Option<Workspace>,
    args: Arc<Args>,
    runtime: Runtime,
    stop: &Cancellation,
) -> Result<(), BoxError> {
    // A wrong directory is a usage error now, and not each client's later.
    let opening = open(args.options.session(&runtime)?, workspace.as_ref());
    let Some(probe) = stop.run(opening).await.transpose()? else { return Ok(()) };
    let token =
        env::var(TOKEN).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    // Masking a short one would garble ordinary text.
    let secret = token.clone().filter(|token| token.len() >= 16);
    let for_sessions = args.clone();
    let has_cron = probe.pool().get("CronCreate").is_ok();
    let hooks = if has_cron { args.options.schedules_on_first_call() } else { Default::default() };
    drop(probe);
    let mut server = McpServer::new(move || {
        let session = for_sessions.options.session(&runtime)?.hooks(&hooks);
        Ok(secret.iter().fold(session, |session, secret| session.secret(secret)))
    });
    if let Some(workspace) = workspace {
        server = server.build_with(move |session| open_for_client(workspace.clone(), session));
    }
    let Some(address) = args.http else { return Ok(server.serve_stdio(stop).await?) };

    let mut options = token.iter().fold(HttpOptions::new().address(address), HttpOptions::token);
    options = args.allow_host.iter().fold(options, HttpOptions::allow_host);
    options = args.allow_origin.iter().fold(options, HttpOptions::allow_origin);
    let listening = server.listen(options).await.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidInput => BoxError::from(format!("{TOKEN}: {error}")),
        _ => error.into(),
    })?;
    if !address.ip().is_loopback() {
        warn(
            "this address is open to the network, without encryption; clients' names for it need --allow-host",
        );
    }
    let generated = listening.tokens().first().filter(|_| token.is_none());
    let token_line = generated.map(|token| format!("bearer token: {token}\n")).unwrap_or_default();
    let _ = writeln!(io::stderr(), "{token_line}listening on {}", listening.url());
    listening.run(stop).await;
    Ok(())
}

/// A far project's servers start anew for each session, and its client lists the tools at once.
async fn open_for_client(
    workspace: Workspace,
    session: SessionBuilder,
) -> Result<Session, BoxError> {
    let session = workspace.open(session).await?;
    if let Some(project) = Project::of(&session) {
        let _ = tokio::time::timeout(WAIT_FOR_SERVERS, project.settled()).await;
    }
    Ok(session)
}
