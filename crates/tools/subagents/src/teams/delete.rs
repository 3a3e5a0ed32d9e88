use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::lock;
use toolyard_core::{Context, Prepared, Reply, SessionState, Tool, ToolError, async_trait};

use super::create::TeamCreate;
use super::{Team, only_at_root, with_roster};

pub(crate) struct TeamDelete;

/// How to end the team.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ending {
    /// Also stop teammates that are working. Default false.
    force: Option<bool>,
}

#[async_trait]
impl Tool for TeamDelete {
    type Input = Ending;
    type Output = String;

    fn name(&self) -> &str {
        "TeamDelete"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("delete.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        TeamCreate.is_enabled(session)
    }

    /// Once the teammates have been told to stop, the team must end too.
    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, _: &Ending, cx: &Context) -> Result<Prepared, ToolError> {
        only_at_root(cx).map(|()| Prepared::harmless())
    }

    async fn call(&self, input: Ending, cx: Context) -> Result<Reply<String>, ToolError> {
        let (mut text, jobs) = with_roster(&cx, |roster, _| {
            let teammates = || roster.members.iter().skip(1);
            let working: Vec<_> =
                teammates().filter(|it| it.is_working()).map(|it| &*it.name).collect();
            if !working.is_empty() && input.force != Some(true) {
                return Err(ToolError::failed(format!(
                    "Still working: {}. Wait until they are idle, or set `force` to stop them.",
                    working.join(", ")
                )));
            }
            let jobs = teammates().filter_map(|it| Some((it.name.clone(), it.job.clone()?)));
            Ok((format!("The team {} has ended.", roster.name), jobs.collect::<Vec<_>>()))
        })?;
        for (_, job) in &jobs {
            job.cancellation().cancel();
        }
        for (name, job) in jobs {
            text += &format!("\n\n{name}: {}", job.wait().await.summary);
        }
        *lock(&cx.extension::<Team>().0) = None;
        Ok(text.into())
    }
}
