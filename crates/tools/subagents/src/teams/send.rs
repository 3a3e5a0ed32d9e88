use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::clip_to_line;
use toolyard_core::{Context, Prepared, Reply, SessionState, Tool, ToolError, async_trait};

use super::{EVERYONE, LEAD, LEAD_ALIASES, MAX_MESSAGE_BYTES, envelope, name_of, with_roster};
use crate::given;
use crate::library::unknown;

pub(crate) struct SendMessage;

/// A message.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Letter {
    /// A teammate's name, `lead`, or `*` for all the others.
    to: String,
    /// The text.
    message: String,
    /// The message in a few words, for the user.
    summary: Option<String>,
}

#[async_trait]
impl Tool for SendMessage {
    type Input = Letter;
    type Output = String;

    fn name(&self) -> &str {
        "SendMessage"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("send.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        session.model.is_some() && name_of(session).is_some()
    }

    async fn prepare(&self, letter: &Letter, _: &Context) -> Result<Prepared, ToolError> {
        if letter.message.trim().is_empty()
            || envelope("", &letter.message).len() > MAX_MESSAGE_BYTES
        {
            return Err(ToolError::invalid(format!(
                "A message must have some text, and at most {MAX_MESSAGE_BYTES} bytes. Put a long one into a file, and send its path."
            )));
        }
        Ok(Prepared::harmless())
    }

    async fn call(&self, letter: Letter, cx: Context) -> Result<Reply<String>, ToolError> {
        let to = letter.to.trim().trim_start_matches('@');
        let is_one_of = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(to));
        let to_all = is_one_of(&EVERYONE);
        let to = if is_one_of(&LEAD_ALIASES) { LEAD } else { to };
        with_roster(&cx, |roster, sender| {
            let others = || roster.members.iter().filter(|member| member.name != sender);
            let recipients: Vec<_> =
                others().filter(|it| to_all || it.name.eq_ignore_ascii_case(to)).collect();
            if recipients.is_empty() {
                return Err(unknown("other member of the team", to, others().map(|it| &*it.name)));
            }
            let heading =
                format!("A message from {sender}{}.", if to_all { " to everyone" } else { "" });
            for recipient in &recipients {
                recipient.inbox.push(envelope(&heading, &letter.message));
            }
            let names: Vec<_> = recipients.iter().map(|it| &*it.name).collect();
            Ok(format!("Sent to {}.", names.join(", ")).into())
        })
    }

    fn render_call(&self, letter: &Letter) -> Option<String> {
        let gist = given(letter.summary.as_ref()).unwrap_or(&letter.message);
        Some(format!("SendMessage({}: {})", clip_to_line(&letter.to, 40), clip_to_line(gist, 100)))
    }
}
