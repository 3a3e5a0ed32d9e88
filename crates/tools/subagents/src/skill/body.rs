//! A skill's text, with the places for its arguments and for commands' output.
//!
//! It is split up when the file is read, so nothing in an argument or an output is ever expanded.

use serde_json::json;
use toolyard_core::Context;

use super::commands;
use super::template::{Scan, Template, Values};
use crate::child::is_the_hosts;
use crate::library::{Source, Variables};
use crate::shell_text::Spot;

const TURNED_OFF: &str = "[A command was not run here: settings have disabled skills' commands.]";

#[derive(Clone, Copy)]
pub(super) enum Shell {
    Bash,
    PowerShell,
}

#[derive(Clone)]
pub(super) struct Body {
    parts: Vec<Part>,
    shell: Shell,
    /// It came from a remote workspace, so its commands may run only there.
    is_far: bool,
}

#[derive(Clone)]
enum Part {
    Prose(Template),
    Command(Template),
}

impl Body {
    /// `names` are other names for the first arguments.
    pub(super) fn parse(
        text: &str,
        names: &[String],
        shell: Shell,
        source: &mut Source<'_>,
    ) -> Self {
        let scan: Scan = match shell {
            Shell::Bash => Spot::in_bash,
            Shell::PowerShell => Spot::in_powershell,
        };
        let prose = |text: &str| Part::Prose(Template::parse(text, names, None));
        let is_off = source.switches.no_commands;
        let mut commands = commands::find(text);
        if !commands.is_empty() && !is_off && !source.may_grant("its inline commands") {
            commands.clear();
        }
        let mut parts = Vec::new();
        let mut done = 0;
        for command in commands {
            parts.push(prose(&text[done..command.whole.start]));
            parts.push(if is_off {
                prose(TURNED_OFF)
            } else {
                Part::Command(Template::parse(command.text, names, Some(scan)))
            });
            done = command.whole.end;
        }
        parts.push(prose(&text[done..]));
        Self { parts, shell, is_far: source.file.place.is_far }
    }

    pub(super) fn runs_commands(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Command(_)))
    }

    /// The text with its arguments, and with each command's result from the shell's tool.
    pub(super) async fn expand(
        &self,
        arguments: &str,
        variables: &Variables,
        cx: &Context,
    ) -> String {
        let values = Values::new(arguments, variables);
        let mut text = String::new();
        let mut has_arguments = false;
        for part in &self.parts {
            let (Part::Prose(template) | Part::Command(template)) = part;
            let filled = template.fill(&values);
            has_arguments |= filled.is_ok() && template.takes_all_arguments();
            text += &match (part, filled) {
                (_, Err(why)) => not_run(&why),
                (Part::Prose(_), Ok(prose)) => prose,
                (Part::Command(_), Ok(command)) => self.run(&command, cx).await,
            };
        }
        if !arguments.is_empty() && !has_arguments {
            text += &format!("\n\nArguments: {arguments}");
        }
        text
    }

    async fn run(&self, command: &str, cx: &Context) -> String {
        let tool = match self.shell {
            Shell::Bash => "Bash",
            Shell::PowerShell => "PowerShell",
        };
        if self.is_far && is_the_hosts(tool, cx) {
            return format!("[`{command}` was not run: {tool} does not run in this workspace.]");
        }
        let result = cx.call_tool(tool, json!({"command": command})).await;
        if result.is_error() {
            return format!("[`{command}` failed: {}]", result.text());
        }
        result.text().trim_end().to_owned()
    }

    pub(super) fn without_running(&self, variables: &Variables) -> String {
        let values = Values::new("", variables);
        let mut text = String::new();
        for part in &self.parts {
            let (Part::Prose(template) | Part::Command(template)) = part;
            text += &match (part, template.fill(&values)) {
                (_, Err(why)) => not_run(&why),
                (Part::Prose(_), Ok(prose)) => prose,
                (Part::Command(_), Ok(command)) => format!("[run `{command}` to see this]"),
            };
        }
        text
    }
}

fn not_run(why: &str) -> String {
    format!("[A command was not run here, and the skill's author must change it: {why}.]")
}
