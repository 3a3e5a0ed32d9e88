use serde::Serialize;
use toolyard_core::{
    Context, NoInput, Prepared, Reply, SessionState, Tool, ToolError, ToolHints, async_trait,
};

use super::send::SendMessage;
use super::{Member, with_roster};

pub(crate) struct ListPeers;

#[derive(Serialize)]
pub(crate) struct Peer {
    name: String,
    agent_type: String,
    status: &'static str,
    task_id: Option<String>,
}

#[async_trait]
impl Tool for ListPeers {
    type Input = NoInput;
    type Output = Vec<Peer>;

    fn name(&self) -> &str {
        "ListPeers"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("peers.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        SendMessage.is_enabled(session)
    }

    async fn prepare(&self, _: &NoInput, _: &Context) -> Result<Prepared, ToolError> {
        let mut prepared = Prepared::harmless();
        prepared.read_only = true;
        prepared.concurrency_safe = true;
        Ok(prepared)
    }

    async fn call(&self, _: NoInput, cx: Context) -> Result<Reply<Vec<Peer>>, ToolError> {
        with_roster(&cx, |roster, own_name| {
            let peers: Vec<_> = roster.members.iter().map(Peer::of).collect();
            let mut text = format!("You are {own_name} in the team {}.", roster.name);
            for Peer { name, agent_type, status, task_id } in &peers {
                let job = task_id.as_ref().map(|id| format!(", job {id}")).unwrap_or_default();
                text += &format!("\n- {name} ({agent_type}): {status}{job}");
            }
            Ok(Reply::new(peers).with_text(text))
        })
    }
}

impl Peer {
    fn of(member: &Member) -> Self {
        Self {
            name: member.name.clone(),
            agent_type: member.agent_type.clone(),
            status: if member.is_working() { "working" } else { "idle" },
            task_id: member.job.as_ref().map(|job| job.id().to_owned()),
        }
    }
}
