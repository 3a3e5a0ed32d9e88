//! `toolyard tools`: the pool.

use std::process::ExitCode;

use toolyard::mcp::McpClient;
use toolyard::registry::Entry;
use toolyard::{BoxError, ConversationAccess, Dialect, Session};
use toolyard_core::support::clip;

use crate::options::{Options, Setup};
use crate::output::print;

const MAX_SUMMARY_CHARS: usize = 80;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print the JSON definitions for an API: anthropic, openai, openai-strict, openai-responses or gemini
    #[arg(long)]
    format: Option<Dialect>,
    /// Print the tools' text for the system prompt instead, with MCP servers' instructions
    #[arg(long, conflicts_with = "format")]
    system_prompt: bool,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: &Args) -> Result<ExitCode, BoxError> {
    let work = async |session: &Session, client: &McpClient| {
        // These are the tools of `exec`.
        session.set_conversation_access(ConversationAccess::Never);
        crate::mcp::settled(session, client).await;
        crate::mcp::defer_only_with_servers(session, client);
        match args.format {
            Some(dialect) => print(serde_json::to_string_pretty(&session.definitions(dialect))?)?,
            None if args.system_prompt => print(session.system_prompt())?,
            None => print(table(&session.pool().tools()))?,
        }
        Ok(ExitCode::SUCCESS)
    };
    args.options.with_session(Setup { dialect: args.format, ..Setup::default() }, work).await
}

fn table(tools: &[Entry]) -> String {
    let width = tools.iter().map(|tool| tool.name().len()).max().unwrap_or(0);
    let row = |name: &str, summary: &str| format!("{name:width$}  {summary}");
    let mut rows = vec![row("TOOL", "DESCRIPTION")];
    for tool in tools {
        rows.push(row(tool.name(), &summary(&tool.tool().description())));
    }
    rows.join("\n")
}

/// The first sentence, on one line. A description can be a stranger's, so it loses control codes.
fn summary(description: &str) -> String {
    let paragraph = description.trim().split("\n\n").next().unwrap_or_default();
    let words = paragraph.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let sentence = line.find(". ").map_or(&*line, |end| &line[..=end]);
    clip(sentence, MAX_SUMMARY_CHARS)
}
