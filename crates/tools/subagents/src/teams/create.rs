use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::clip_to_line;
use toolyard_core::support::lock;
use toolyard_core::{Context, Prepared, Reply, SessionState, Tool, ToolError, async_trait};

use super::{LEAD, Member, Roster, Team, check_name, only_at_root};

pub(crate) struct TeamCreate;

/// A new team.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewTeam {
    /// Letters, digits, `-` and `_`.
    team_name: String,
    /// What the team is for. Every teammate is told.
    description: Option<String>,
}

#[async_trait]
impl Tool for TeamCreate {
    type Input = NewTeam;
    type Output = String;

    fn name(&self) -> &str {
        "TeamCreate"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("create.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        session.model.is_some() && session.agent.is_none()
    }

    async fn prepare(&self, input: &NewTeam, cx: &Context) -> Result<Prepared, ToolError> {
        only_at_root(cx)?;
        check_name(&input.team_name)?;
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: NewTeam, cx: Context) -> Result<Reply<String>, ToolError> {
        let team = cx.extension::<Team>();
        let mut roster = lock(&team.0);
        if let Some(Roster { name, .. }) = &*roster {
            return Err(ToolError::failed(format!(
                "You already lead the team {name}. Use it, or end it with TeamDelete."
            )));
        }
        let text = format!(
            "You lead the team {}. Start teammates with Agent and a `name`.",
            input.team_name
        );
        *roster = Some(Roster {
            name: input.team_name,
            purpose: clip_to_line(&input.description.unwrap_or_default(), 2_000),
            members: vec![Member::new(LEAD, LEAD, cx.session().inbox.clone())],
        });
        Ok(text.into())
    }
}
