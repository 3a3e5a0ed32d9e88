//! A teammate's life: it works, reports, and waits to be woken.

use toolyard_agent::End;
use toolyard_core::{Cancellation, Context, Job, JobSpec, ToolError};
use toolyard_dispatch::Session;

use super::{Identity, Membership, report, with_roster};
use crate::child::{Launch, Outcome, parent_of};

/// Over all its wakings, so that two teammates cannot answer each other for ever.
const MAX_TURNS: u32 = 1_000;

pub(crate) fn start(
    launch: Launch,
    membership: Membership,
    description: String,
    cx: &Context,
) -> Result<Job, ToolError> {
    let team = membership.team.clone();
    let name = membership.name.clone();
    let mut launch = launch.configure(|session| session.extension(Identity(name.clone())));
    launch.briefing.push(with_roster(cx, |roster, _| {
        let text = include_str!("teammate.md").trim_end().replace("{name}", &name);
        Ok(text.replace("{team}", &roster.name).replace("{purpose}", &roster.purpose))
    })?);
    let spec = JobSpec::new("teammate", format!("{name}: {description}"));
    let lead = parent_of(cx)?;
    let job = cx.session().jobs.start(spec, |job| async move {
        let ended = live(launch, membership, &lead, job.cancellation()).await;
        Outcome::job_end(ended, &job, &lead.state().inbox)
    })?;
    team.update(&name, |member| member.job = Some(job.clone()));
    Ok(job)
}

async fn live(
    launch: Launch,
    membership: Membership,
    lead: &Session,
    stop: &Cancellation,
) -> Result<Outcome, ToolError> {
    let mut child = launch.start(stop).await?;
    let team = &membership.team;
    let name = &membership.name;
    let inbox = child.state().inbox.clone();
    team.update(name, |member| {
        let early = std::mem::replace(&mut member.inbox, inbox.clone());
        for message in early.take() {
            inbox.push(message);
        }
    });
    loop {
        child.run(stop).await;
        if !child.outcome.has_answered() {
            break;
        } else if child.outcome.turns >= MAX_TURNS {
            child.outcome.end = Some(End::TurnLimit);
            break;
        }
        team.update(name, |member| member.is_idle = true);
        let now = if inbox.is_empty() { "is idle" } else { "goes on with its messages" };
        let heading = format!("Teammate {name} {now}, and this is its report.");
        report::deliver(lead, &heading, &child.outcome.text).await;
        if stop.run(inbox.wait()).await.is_none() {
            break;
        }
        team.update(name, |member| member.is_idle = false);
    }
    drop(membership);
    Ok(child.finish().await)
}
