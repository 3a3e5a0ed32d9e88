//! Servers' prompts, which a person runs as commands.

mod arguments;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use toolyard_core::support::{clip_bytes, clip_to_line, spawn_blocking};
use toolyard_core::{Block, Message, Role, SessionState};

use super::McpClient;
use super::fault::Fault;
use super::server::Server;
use super::tools::{content, name};

/// How long a server has to fill in a prompt, unless its entry has a `timeout`.
const ANSWER_TIME: Duration = Duration::from_secs(60);
const MAX_DESCRIPTION_CHARS: usize = 500;
const MAX_TEXT_BYTES: usize = 200_000;

/// A prompt that a server offers. Its texts are the server's.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct McpPrompt {
    /// What follows the `/` when a person runs it: `mcp__server__prompt`.
    pub command: String,
    /// The server's name in the configuration.
    pub server: String,
    /// Its name on that server.
    pub name: String,
    /// What it does, on one line.
    pub description: String,
    /// What it takes, in order.
    pub arguments: Vec<McpPromptArgument>,
}

/// A text that an [`McpPrompt`] takes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct McpPromptArgument {
    /// Its name.
    pub name: String,
    /// What it is for, on one line.
    pub description: String,
    /// Whether it must be given.
    pub required: bool,
}

/// Why a prompt could not be run.
#[derive(Debug, Clone, thiserror::Error)]
#[error("/{command} was not run: {cause}")]
pub struct PromptError {
    command: String,
    cause: String,
}

impl McpPrompt {
    /// `None` if it has no name.
    pub(super) fn read(server: &str, listed: &Value) -> Option<Self> {
        let own_name = listed["name"].as_str()?;
        let mut arguments = Vec::new();
        for argument in listed["arguments"].as_array().into_iter().flatten() {
            if let Some(name) = argument["name"].as_str() {
                arguments.push(McpPromptArgument {
                    name: name.to_owned(),
                    description: description(argument),
                    required: argument["required"] == true,
                });
            }
        }
        Some(Self {
            command: name::of(server, own_name),
            server: server.to_owned(),
            name: own_name.to_owned(),
            description: description(listed),
            arguments,
        })
    }

    /// A person may also spell the command with the server's own names.
    fn is_called(&self, command: &str) -> bool {
        command == self.command || command == format!("mcp__{}__{}", self.server, self.name)
    }
}

fn description(listed: &Value) -> String {
    let text = ["description", "title"].iter().find_map(|key| listed[key].as_str());
    clip_to_line(&text.unwrap_or_default().replace(char::is_control, " "), MAX_DESCRIPTION_CHARS)
}

impl McpClient {
    /// The prompts that the servers listed last, for a menu or for completion.
    pub fn prompts(&self) -> Vec<McpPrompt> {
        self.0.servers.iter().flat_map(|server| server.offers.prompts()).collect()
    }

    /// Turns the line `/mcp__server__prompt arguments` into the message to send to the model, or
    /// gives `None` if the line does not start with `/mcp__`.
    ///
    /// Arguments are given in order, or as `name=value`. A value with spaces needs quotes, except
    /// that the last argument takes the rest of the line.
    ///
    /// The message has the line as the user's words. The server's text follows as a
    /// [notice](Block::notice), with the session's secrets masked.
    ///
    /// # Errors
    ///
    /// If there is no such prompt, the arguments do not fit it, or its server fails.
    pub async fn run_prompt(
        &self,
        line: &str,
        session: &Arc<SessionState>,
    ) -> Result<Option<Message>, PromptError> {
        let line = line.trim();
        let Some(typed) = line.strip_prefix('/').filter(|it| it.starts_with("mcp__")) else {
            return Ok(None);
        };
        let (command, given) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        match self.fill_in(command, given, session).await {
            Ok(blocks) => {
                let mut message = Message::new(Role::User, vec![Block::text(line)]);
                message.content.extend(blocks);
                Ok(Some(message))
            }
            Err(mut cause) => {
                session.secrets.mask(&mut cause);
                Err(PromptError { command: command.to_owned(), cause })
            }
        }
    }

    async fn fill_in(
        &self,
        command: &str,
        given: &str,
        session: &Arc<SessionState>,
    ) -> Result<Vec<Block>, String> {
        self.settled_for(command).await;
        let (server, prompt) = self.find_prompt(command)?;
        let values = arguments::read(&prompt, given)?;
        let result = get(server, &prompt, values, session).await?;
        let session = session.clone();
        let converting = spawn_blocking(move || blocks(&prompt, &result, &session));
        converting.await.map_err(|crash| crash.to_string())?
    }

    fn find_prompt(&self, command: &str) -> Result<(&Server, McpPrompt), String> {
        let mut advice = Vec::new();
        for server in self.0.servers.iter().filter(|server| name::fits(&server.name, command)) {
            let prompts = server.offers.prompts();
            if let Some(prompt) = prompts.iter().find(|prompt| prompt.is_called(command)) {
                return Ok((server, prompt.clone()));
            }
            if prompts.is_empty() {
                let state = server.status().state;
                advice.push(format!("the server {:?} has listed none, and {state}", server.name));
            } else {
                let commands: Vec<_> = prompts.into_iter().map(|prompt| prompt.command).collect();
                advice.push(format!("use one of {}", clip_bytes(&commands.join(", "), 2000)));
            }
        }
        if advice.is_empty() {
            advice.push("no MCP server has that name".to_owned());
        }
        Err(format!("there is no such prompt; {}", advice.join("; ")))
    }
}

async fn get(
    server: &Server,
    prompt: &McpPrompt,
    values: Map<String, Value>,
    session: &Arc<SessionState>,
) -> Result<Value, String> {
    let params = json!({"name": prompt.name, "arguments": values});
    let limit = server.entry.timeout.unwrap_or(ANSWER_TIME);
    let late = format!("it did not answer within {limit:?}; try again later");
    let connection = tokio::select! {
        connection = server.connection() => connection.map_err(|error| error.to_string())?,
        () = server.questions.callers.unasked_for(limit) => return Err(late),
    };
    // Each try has its own limit, because a person may sign in between two.
    let request = || async {
        tokio::select! {
            result = server.vigil.over(connection.get_prompt(params.clone(), session)) => result,
            () = server.questions.callers.unasked_for(limit) => Err(Fault::Answered(late.clone())),
        }
    };
    let result = server.credentials.retrying(None, request).await;
    let result = result.map_err(|error| error.to_string())?;
    result.map_err(|fault| server.failed(&connection, fault).to_string())
}

/// One notice with the text of all the prompt's messages, and then their images. It blocks.
fn blocks(
    prompt: &McpPrompt,
    result: &Value,
    session: &SessionState,
) -> Result<Vec<Block>, String> {
    let messages = result["messages"].as_array().filter(|messages| !messages.is_empty());
    let converted = content::of_messages(messages.ok_or("its server gave no message")?, session);
    let mut text = Block::join_text(&converted);
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("it is over {} KB; ask for less", MAX_TEXT_BYTES / 1000));
    }
    session.secrets.mask(&mut text);
    let heading = format!(
        "The user has run the prompt {:?} of the MCP server {:?}. Do what it asks:",
        prompt.name, prompt.server
    );
    let mut blocks = vec![Block::notice(&format!("{heading}\n\n{text}"))];
    blocks.extend(converted.into_iter().filter(|block| block.as_media().is_some()));
    Ok(blocks)
}
