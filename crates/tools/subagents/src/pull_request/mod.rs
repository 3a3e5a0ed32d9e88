//! The `SuggestBackgroundPR` tool.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::host::Need;
use toolyard_core::support::clip_to_line;
use toolyard_core::{
    Access, Cancellation, Checkpointing, ChildKind, Context, JobSpec, NamedAccess, Opinion,
    Prepared, Reply, SessionState, Tool, ToolError, Verdict, async_trait,
};

use crate::Subagents;
use crate::agent::{self, built_in};
use crate::child::{Launch, Opening, Outcome};
use crate::teams::only_at_root;
use crate::worktree::Worktree;
use crate::worktree::any::AnyRepository;

const MAX_TITLE_CHARS: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 8_000;
const PUBLISHING_COMMANDS: [&str; 4] = ["git push", "git send-pack", "gh", "glab"];

pub(crate) struct SuggestBackgroundPr(pub(crate) Arc<Subagents>);

/// Side work to propose.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Proposal {
    /// The change in one line, as a pull request's title.
    title: String,
    /// What to do and why, in full. The user reads it, and it is all that the agent is told.
    description: String,
}

#[async_trait]
impl Tool for SuggestBackgroundPr {
    type Input = Proposal;
    type Output = Value;

    fn name(&self) -> &str {
        "SuggestBackgroundPR"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        self.0.can_start_agent(session) && session.interactive && session.agent.is_none()
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Prompts)
    }

    async fn prepare(&self, proposal: &Proposal, cx: &Context) -> Result<Prepared, ToolError> {
        only_at_root(cx)?;
        if proposal.title.trim().is_empty() || proposal.description.trim().is_empty() {
            return Err(ToolError::invalid("Give both a `title` and a `description` of the work."));
        }
        let repository = AnyRepository::find(cx, &self.0).await?;
        let agent = Access::Named(NamedAccess::new(agent::NAME, built_in::GENERAL));
        let mut prepared =
            Prepared::new([agent, repository.access()]).with_checkpointing(Checkpointing::Never);
        prepared.description = Some(proposal.description.clone());
        Ok(prepared.with_payload(repository))
    }

    async fn check_permissions(&self, _: &Proposal, cx: &Context) -> Opinion {
        let objection = cx.payload().ok().and_then(AnyRepository::objection);
        if let Some(denial) = objection.filter(|it| it.verdict == Some(Verdict::Deny)) {
            return denial;
        }
        Opinion::ask_person(
            "This is side work that you did not ask for. An agent would do it on a branch of its own.",
        )
    }

    async fn call(&self, proposal: Proposal, cx: Context) -> Result<Reply<Value>, ToolError> {
        let title = clip_to_line(&proposal.title, MAX_TITLE_CHARS);
        let opening = Opening::Fresh { task: format!("{title}\n\n{}", proposal.description) };
        let launch = Launch::new(
            &self.0,
            &built_in::general(),
            "background-pr",
            ChildKind::Plain,
            opening,
            &cx,
        )?;
        // Rules see only the command line. The variable also stops a push from inside a script.
        let offline = cx.session().env_policy.clone().pin("GIT_ALLOW_PROTOCOL", "none");
        let mut launch = launch.configure(|session| {
            let rules = PUBLISHING_COMMANDS
                .iter()
                .flat_map(|it| [format!("Bash({it} *)"), format!("PowerShell({it} *)")]);
            let session = rules.fold(session, |session, rule| session.deny(&rule));
            session.env_policy(offline).filter_tools(|tool| {
                tool.mcp_origin().is_none() && tool.original_name() != "RemoteTrigger"
            })
        });
        let repository = cx.payload::<AnyRepository>()?;
        launch.repository = Some(repository.clone());
        launch.topic.clone_from(&title);
        launch.briefing.push(include_str!("briefing.md").trim_end().to_owned());
        let inbox = cx.session().inbox.clone();
        let job = cx.session().jobs.start(JobSpec::new("pr", &title), |job| async move {
            Outcome::job_end(work(launch, &title, job.cancellation()).await, &job, &inbox)
        })?;
        let text = format!(
            "The user accepted, and job {} is doing it. Go on with your own task; you will be told when it ends.",
            job.id()
        );
        Ok(Reply::new(json!({"task_id": job.id()})).with_text(text))
    }

    fn render_call(&self, proposal: &Proposal) -> Option<String> {
        Some(format!("SuggestBackgroundPR({})", clip_to_line(&proposal.title, MAX_TITLE_CHARS)))
    }
}

async fn work(launch: Launch, title: &str, stop: &Cancellation) -> Result<Outcome, ToolError> {
    let mut child = launch.start(stop).await?;
    let Some((repository, worktree)) = child.checkout.clone() else {
        return Ok(child.finish().await);
    };
    let start = repository.head(&worktree).await;
    child.run(stop).await;
    child.shut_down().await;
    if child.outcome.has_answered() {
        let mut description = format!("{title}\n\n{}\n", child.outcome.text.trim());
        child.state().secrets.mask(&mut description);
        let description = format!("{description:.MAX_DESCRIPTION_CHARS$}");
        let note = match async { record(&repository, &worktree, &start?, &description).await }.await
        {
            Ok(Some(note)) => {
                child.checkout = None;
                note
            }
            Ok(None) => "It changed nothing.".to_owned(),
            Err(why) => format!("Its work could not be committed: {why}"),
        };
        child.outcome.notes.push(note);
    }
    Ok(child.finish().await)
}

/// Puts the work and its description on the branch, and says where it is. `None` if there is none.
async fn record(
    repository: &AnyRepository,
    worktree: &Worktree,
    start: &str,
    description: &str,
) -> Result<Option<String>, String> {
    repository.commit_all(worktree, description).await?;
    // If git cannot say, the branch may have work, and the parent must hear of it.
    if repository.head(worktree).await.is_ok_and(|head| head == start) {
        return Ok(None);
    }
    let branch = &worktree.branch;
    let recorded = match repository.describe(worktree, description).await {
        Ok(()) => format!("The work and its description are on the branch {branch}."),
        Err(why) => {
            format!("The work is on the branch {branch}, which has no description ({why}).")
        }
    };
    let left = match repository.leave_branch(worktree).await {
        Ok(None) => String::new(),
        Ok(Some(left)) => format!(" Its worktree is removed. {left}"),
        Err(why) => format!(" Its worktree is kept at {}. {why}", worktree.path.display()),
    };
    Ok(Some(format!("{recorded} Nothing was pushed.{left}")))
}
