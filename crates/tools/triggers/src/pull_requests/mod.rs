//! Watching a GitHub pull request.

mod api;
mod watch;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::{
    Access, Context, HostAccess, Job, JobEnd, JobSpec, Prepared, Reply, SessionState, Tool,
    ToolError, ToolHints, async_trait,
};

use self::api::Api;
use self::watch::Watch;
use crate::Endpoint;

const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// Polls a pull request as a job, and sends what is new to the inbox. Without
/// [`github`](Self::github) it is not offered.
#[derive(Debug, Clone)]
pub struct SubscribePr {
    github: Option<Endpoint>,
    every: Duration,
}

impl Default for SubscribePr {
    fn default() -> Self {
        Self { github: None, every: Duration::from_secs(60) }
    }
}

impl SubscribePr {
    /// The tool, with no server yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the API's base URL and token: `https://api.github.com`, or `https://HOST/api/v3`.
    #[must_use]
    pub fn github(mut self, api: Endpoint) -> Self {
        self.github = Some(api);
        self
    }

    /// Sets the pause between polls: a minute by default.
    #[must_use]
    pub fn poll_every(mut self, pause: Duration) -> Self {
        self.every = pause;
        self
    }

    fn api(&self, input: &SubscribeInput) -> Result<Api, ToolError> {
        let is_name = |name: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            name.chars().all(is_allowed) && name.chars().any(|c| c != '.')
        };
        if !input.repository.split_once('/').is_some_and(|it| is_name(it.0) && is_name(it.1)) {
            return Err(ToolError::invalid("`repository` must be `owner/name`, and not a URL."));
        }
        let github = self.github.clone().ok_or("No GitHub server is set up. Tell the user.")?;
        Ok(Api::new(github, &input.repository))
    }
}

/// The arguments of [`SubscribePr`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeInput {
    /// The repository, as `owner/name`.
    #[schemars(length(max = 140))]
    repository: String,
    /// The pull request's number.
    #[schemars(range(min = 1))]
    number: u64,
}

/// The job that watches the pull request.
#[derive(Debug, Serialize)]
pub struct SubscribeOutput {
    task_id: String,
}

#[async_trait]
impl Tool for SubscribePr {
    type Input = SubscribeInput;
    type Output = SubscribeOutput;

    fn name(&self) -> &str {
        "SubscribePR"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_adds()
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, _: &SessionState) -> bool {
        self.github.is_some()
    }

    fn is_read_only(&self, _: &SubscribeInput) -> bool {
        true
    }

    async fn prepare(&self, input: &SubscribeInput, _: &Context) -> Result<Prepared, ToolError> {
        let url = self.api(input)?.url(&format!("pulls/{}", input.number));
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default();
        let host = HostAccess::new(host, port.unwrap_or_default(), url.path());
        Ok(Prepared::new([Access::Host(host)]))
    }

    async fn call(
        &self,
        input: SubscribeInput,
        cx: Context,
    ) -> Result<Reply<SubscribeOutput>, ToolError> {
        let session = cx.session();
        let name = format!("{}#{}", input.repository, input.number);
        let reply = |job: Job, what: &str| {
            let text =
                format!("{name} is {what} as job {}. News will arrive as notices.", job.id());
            Reply::new(SubscribeOutput { task_id: job.id().to_owned() }).with_text(text)
        };
        // A session sees its sub-agents' jobs too, but their news does not reach it.
        let watcher = session.agent.as_ref().map(|agent| format!(" for {:.8}", agent.id));
        let description = format!("watching {name}{}", watcher.unwrap_or_default());
        let is_same = |job: &Job| job.description().eq_ignore_ascii_case(&description);
        if let Some(job) =
            session.jobs.list().into_iter().find(|it| is_same(it) && it.end().is_none())
        {
            return Ok(reply(job, "already watched"));
        }

        let watch = Watch::begin(self.api(&input)?, input.number).await.map_err(|fault| {
            ToolError::failed(format!(
                "{name} cannot be watched: {fault}. Check the name and number, or tell the user."
            ))
        })?;
        if watch.state != "open" {
            return Err(ToolError::failed(format!(
                "{name} is already {}, so there is nothing to watch.",
                watch.state
            )));
        }
        let what = if watch.misses_checks {
            "watched, without the checks that the user's token does not reach,"
        } else {
            "watched"
        };
        let inbox = session.inbox.clone();
        let every = self.every;
        let name = name.clone();
        let job = session.jobs.start(JobSpec::new("pr", description), |job| async move {
            let following = tokio::time::timeout(LIFETIME, watch.follow(&name, every, &inbox));
            match job.cancellation().run(following).await {
                Some(Ok(end)) => end,
                Some(Err(_)) => JobEnd::new(true, "A day has passed. Subscribe again if need be."),
                None => JobEnd::new(true, "It was stopped."),
            }
        })?;
        Ok(reply(job, what))
    }

    fn render_call(&self, input: &SubscribeInput) -> Option<String> {
        Some(format!("SubscribePR({}#{})", input.repository, input.number))
    }
}
