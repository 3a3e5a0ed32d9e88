//! Reading what a hook does, by its `type`.

use serde_json::Value;

use super::node::Node;
use super::{ConfigProblem, Reader};
use crate::external::Action;
use crate::external::command::{CommandHook, Launch};
use crate::external::prompt::PromptHook;

impl<F> Reader<'_, F> {
    pub(super) fn action(
        &mut self,
        node: &Node<'_>,
        rewakes: bool,
    ) -> Result<Action, ConfigProblem> {
        let kind = node.child("type").get(Value::as_str, "`type` must be a string")?;
        Ok(match kind.unwrap_or("command") {
            "command" => Action::Command(CommandHook {
                command: node.child("command").text("a hook needs a `command` string")?.to_owned(),
                launch: launch(node)?,
                variables: self.variables.clone(),
                rewakes,
            }),
            "prompt" => Action::Prompt(PromptHook {
                prompt: node.child("prompt").text("this hook needs a `prompt` string")?.to_owned(),
                continue_on_block: self.flag(node, "continueOnBlock"),
            }),
            #[cfg(feature = "http")]
            "http" => self.http(node)?,
            #[cfg(not(feature = "http"))]
            "http" => impossible("http", "this program was built without the feature `hooks-http`"),
            other => impossible(other, "that type is not supported"),
        })
    }
}

pub(super) fn impossible(kind: &str, why: &str) -> Action {
    Action::Impossible { kind: kind.to_owned(), why: why.to_owned() }
}

fn launch(handler: &Node<'_>) -> Result<Launch, ConfigProblem> {
    if let Some(args) = handler.strings("args")? {
        return Ok(Launch::Program(args));
    }
    let shell = |value: &Value| match value.as_str()? {
        "bash" => Some(Launch::Shell),
        "powershell" => Some(Launch::PowerShell),
        _ => None,
    };
    let shell = handler.child("shell").get(shell, r#"`shell` must be "bash" or "powershell""#)?;
    Ok(shell.unwrap_or(Launch::Shell))
}
