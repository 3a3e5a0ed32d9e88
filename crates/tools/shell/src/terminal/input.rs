//! What the Terminal tool takes.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::ToolError;

use super::keys;
use super::screen::Size;

const MAX_NAME_CHARS: usize = 64;
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_KEYS: usize = 200;
const PROMPT: &str = "bash --norc -i";

/// Something to do with a terminal.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalInput {
    /// What to do.
    pub(super) action: Action,
    /// The terminal's name, which you choose at the start.
    pub(super) name: String,
    /// For start: the bash command to run.
    command: Option<String>,
    /// For send: what to type.
    text: Option<String>,
    /// For send: keys to press after the text, such as Enter, Ctrl-C, Up, Escape, PageDown or q.
    keys: Option<Vec<String>>,
    /// For start and resize. Default 24.
    #[schemars(range(min = 2, max = 200))]
    rows: Option<u16>,
    /// For start and resize. Default 120.
    #[schemars(range(min = 20, max = 400))]
    cols: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Start,
    Send,
    Resize,
    Close,
}

impl TerminalInput {
    pub(super) fn validate(&self) -> Result<(), ToolError> {
        let name_is_plain = self.name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
        let has_command = self.command.as_ref().is_some_and(|command| !command.is_empty());
        let problem =
            if !name_is_plain || !(1..=MAX_NAME_CHARS).contains(&self.name.chars().count()) {
                "`name` must be 1 to 64 letters, digits, spaces, `-`, `_` or `.`."
            } else if self.text().len().max(self.command().len()) > MAX_TEXT_BYTES {
                "`text` and `command` are limited to 64 KiB. Put the text in a file with Write."
            } else if self.keys().len() > MAX_KEYS {
                "`keys` is limited to 200 keys."
            } else {
                match (self.action, self.typed(false)?.is_empty()) {
                    (Action::Send, true) => {
                        "send needs `text` or `keys`. To look, use TerminalCapture."
                    }
                    (Action::Start | Action::Resize | Action::Close, false) => {
                        "`text` and `keys` are only for send. Send them in a call of their own."
                    }
                    (Action::Send | Action::Resize | Action::Close, _) if has_command => {
                        "`command` is only for start. To type a command, send it as `text`."
                    }
                    (Action::Resize, _) if self.rows.or(self.cols).is_none() => {
                        "resize needs `rows` or `cols`."
                    }
                    _ => return Ok(()),
                }
            };
        Err(ToolError::invalid(problem))
    }

    pub(super) fn command(&self) -> &str {
        self.command.as_deref().filter(|command| !command.trim().is_empty()).unwrap_or(PROMPT)
    }

    pub(super) fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    fn keys(&self) -> &[String] {
        self.keys.as_deref().unwrap_or_default()
    }

    /// What the program is sent. A line ends as it does when Enter is pressed.
    pub(super) fn typed(&self, application_cursor: bool) -> Result<String, ToolError> {
        let text = self.text().replace("\r\n", "\r").replace('\n', "\r");
        let keys = self.keys().iter().map(|key| keys::encode(key, application_cursor));
        std::iter::once(Ok(text)).chain(keys).collect()
    }

    /// What is typed, for a person. Control characters are spelt out, so that they hide nothing.
    pub(super) fn shown(&self) -> String {
        let visible = |c: char| {
            if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.into() }
        };
        let keys: String = self.keys().iter().map(|key| format!("<{key}>")).collect();
        self.text().chars().chain(keys.chars()).map(visible).collect()
    }

    /// The size asked for, with the rest from `current`.
    pub(super) fn size(&self, current: Option<Size>) -> Size {
        let (rows, cols) = current.map_or((24, 120), |size| (size.rows.get(), size.cols.get()));
        let side = |length| NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN);
        Size { rows: side(self.rows.unwrap_or(rows)), cols: side(self.cols.unwrap_or(cols)) }
    }
}
