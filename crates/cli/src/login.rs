//! `toolyard login` and `toolyard logout`: signing in to an MCP server, and out of it.

use std::env;
use std::io::{self, IsTerminal};
use std::process::{Command, ExitCode, Stdio};

use toolyard::mcp::{Browser, McpConfig, OAuth, SignInPage};
use toolyard::{BoxError, async_trait};

use crate::options::{Options, with_flag};
use crate::output::{self, note, warn};

const CLIENT_SECRET: &str = "MCP_CLIENT_SECRET";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only print the URL of the page on which to sign in
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Target {
    /// The server's name, as `toolyard doctor` lists it
    server: String,
    #[command(flatten)]
    options: Options,
}

impl Target {
    /// The servers that the other commands would start. None is started here.
    fn servers(&self) -> Result<McpConfig, BoxError> {
        let settings = self.options.load_settings()?;
        let servers = self.options.mcp_servers(&settings)?;
        servers.warnings().iter().map(with_flag).for_each(warn);
        let names: Vec<_> = servers.names().collect();
        if !names.contains(&self.server.as_str()) {
            return Err(format!(
                "there is no MCP server {:?} among {names:?}; give the options that name it, such \
                 as --trust or --mcp-config",
                self.server
            )
            .into());
        }
        Ok(servers)
    }
}

pub(crate) async fn login(args: &Args) -> Result<ExitCode, BoxError> {
    let server = &args.target.server;
    let mut servers = args.target.servers()?;
    if let Ok(secret) = env::var(CLIENT_SECRET) {
        servers.offer_client_secret(server, &secret);
    }
    let oauth = OAuth::new().browser(Terminal { opens_browser: !args.no_browser });
    let signed_in = oauth.sign_in(&servers, server).await;
    Ok(report(signed_in.map(|()| format!("Signed in to {server:?}."))))
}

pub(crate) async fn logout(target: &Target) -> Result<ExitCode, BoxError> {
    let server = &target.server;
    let signed_out = OAuth::new().sign_out(&target.servers()?, server).await;
    Ok(report(signed_out.map(|had_tokens| match had_tokens {
        true => format!("Signed out of {server:?}."),
        false => format!("Nobody was signed in to {server:?}."),
    })))
}

fn report(outcome: Result<String, impl std::fmt::Display>) -> ExitCode {
    match outcome {
        Ok(message) => {
            note(message);
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::error(error);
            ExitCode::FAILURE
        }
    }
}

struct Terminal {
    opens_browser: bool,
}

#[async_trait]
impl Browser for Terminal {
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
        note(format_args!("To sign in to {:?}, open this page:", page.server));
        output::print(&page.url)?;
        if self.opens_browser
            && let Some(mut browser) = browser_command()
        {
            browser.arg(&page.url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            if let Err(error) = browser.env_remove(CLIENT_SECRET).spawn() {
                warn(format_args!("{:?} could not be started: {error}", browser.get_program()));
            }
        }
        if io::stdin().is_terminal() {
            note("If the browser is on another machine, paste the URL at which it ends:");
        }
        // A thread of its own, because the runtime would wait for this read when it ends.
        let (sender, pasted) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            let mut lines = io::stdin().lines().map_while(Result::ok);
            let _ = sender.send(lines.find(|line| !line.trim().is_empty()));
        });
        Ok(pasted.await?)
    }
}

/// A program that takes a URL as its last argument. No shell is involved.
fn browser_command() -> Option<Command> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set("BROWSER") {
        return env::var_os("BROWSER").map(Command::new);
    }
    match env::consts::OS {
        "macos" => Some(Command::new("open")),
        "windows" => {
            let mut command = Command::new("rundll32");
            command.arg("url.dll,FileProtocolHandler");
            Some(command)
        }
        // Without a display, it would start a text browser that nobody can see.
        _ => (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")).then(|| Command::new("xdg-open")),
    }
}
