//! Keeps the host's copy of a mirror up to date: its state, its notices and its jobs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::delta::{Delta, LastSeen};
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Forgotten, Job, JobEnd, SessionState, ToolError};
use toolyard_dispatch::Mirror;
use toolyard_dispatch::disk::{Checkpoints, FilesRead};

use super::upstream::Host;
use crate::protocol::{Answer, JobNews, News, Saved, Update};

/// How often it looks for what changes without a sign, such as a server's tools.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Reporter {
    pub(super) mirror: Mirror,
    number: u64,
    host: Arc<Host>,
    /// The conversation's own, if this is a sub-agent's. That has the checkpoints and the tools.
    root: Option<Arc<Reporter>>,
    /// Held until the news have been sent, so that they go in order.
    told: Mutex<Told>,
}

/// What the host has.
#[derive(Default)]
struct Told {
    extensions: Value,
    seen: HashMap<&'static str, LastSeen>,
    missed: Missed,
    /// An update that the host does not know to be applied.
    newly_applied: Option<u64>,
    /// Whether each job has ended.
    jobs: HashMap<String, bool>,
    mark: Option<u64>,
    stored_bytes: u64,
}

/// See [`Saved::missed`].
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
struct Missed {
    forgetting: BTreeSet<String>,
    rewinds: BTreeMap<String, Value>,
}

/// Gives a mirror the state that its host has kept.
pub(super) fn restore(state: &SessionState, saved: &Saved) {
    let missed = Missed::deserialize(&saved.missed).unwrap_or_default();
    state.extensions.restore(BTreeMap::deserialize(&saved.extensions).unwrap_or_default());
    state.extensions.restore_stale(missed.forgetting);
    state.extensions.restore_missed_rewinds(missed.rewinds);
}

impl Reporter {
    /// `hosts` is the state that the host has so far.
    pub(super) fn start(
        mirror: Mirror,
        number: u64,
        host: Arc<Host>,
        root: Option<Arc<Self>>,
        hosts: Saved,
    ) -> Arc<Self> {
        let told = Told {
            extensions: if hosts.extensions.is_null() { json!({}) } else { hosts.extensions },
            missed: Missed::deserialize(&hosts.missed).unwrap_or_default(),
            ..Told::default()
        };
        let reporter = Arc::new(Self { mirror, number, host, root, told: Mutex::new(told) });
        tokio::spawn(reporter.clone().watch());
        reporter
    }

    pub(super) fn apply(&self, number: u64, update: Update) {
        let mut told = lock(&self.told);
        let extensions = &self.mirror.state().extensions;
        match update {
            Update::ForgetEverything => extensions.forget(&Forgotten::Everything),
            Update::ForgetCalls(ids) => extensions.forget(&Forgotten::Calls(ids)),
            Update::KeepInSight { calls, has_lost_some } => {
                if let Some(files) = extensions.get::<FilesRead>() {
                    files.keep_in_sight(&calls, has_lost_some);
                }
            }
            Update::Rewind(earlier) => {
                extensions.rewind(&serde_json::from_value(earlier).unwrap_or_default());
            }
        }
        told.newly_applied = Some(number);
    }

    /// Answers a request, with the news that its work has brought.
    pub(super) async fn reply(self: &Arc<Self>, id: u64, answer: Result<Answer, ToolError>) {
        self.with_news(move |host, news| host.reply(id, answer, news)).await;
    }

    pub(super) async fn report(self: &Arc<Self>) {
        self.with_news(Host::send_news).await;
    }

    async fn with_news(self: &Arc<Self>, send: impl FnOnce(&Host, Vec<News>) + Send + 'static) {
        let checkpoints = self.mirror.state().extensions.get::<Checkpoints>();
        // An undo may have the checkpoints for long. Otherwise a thread would only cost time.
        if checkpoints.is_some_and(|checkpoints| checkpoints.is_busy()) {
            let this = self.clone();
            let _ = spawn_blocking(move || this.with_news_now(send)).await;
        } else {
            self.with_news_now(send);
        }
    }

    fn with_news_now(self: &Arc<Self>, send: impl FnOnce(&Host, Vec<News>)) {
        let mut all = Vec::new();
        let mut held = Vec::new();
        for reporter in self.root.iter().chain([self]) {
            let mut told = lock(&reporter.told);
            all.extend(Some(reporter.news(&mut told)).filter(|news| !news.is_empty()));
            held.push(told);
        }
        send(&self.host, all);
    }

    fn news(self: &Arc<Self>, told: &mut Told) -> News {
        let state = self.mirror.state();
        let mut news = News { session: self.number, ..News::default() };
        let changes = state.extensions.save_changes(&told.extensions, &mut told.seen);
        if !changes.is_empty() {
            let delta = Delta::Fields(changes);
            told.extensions = delta.apply(told.extensions.take()).unwrap_or_default();
            news.extensions = Some(delta);
        }
        let missed = Missed {
            forgetting: state.extensions.stale(),
            rewinds: state.extensions.missed_rewinds(),
        };
        if missed != told.missed {
            news.missed = Some(json!(missed));
            told.missed = missed;
        }
        news.applied = told.newly_applied.take();
        // The jobs first: one that has ended has left its notice before.
        news.jobs = self.job_news(&mut told.jobs);
        news.notices = state.inbox.take();

        if self.root.is_none() {
            let mark = state.extensions.get::<Checkpoints>().map_or(0, |it| it.mark());
            news.mark = (told.mark.replace(mark) != Some(mark)).then_some(mark);
            let stored = state.budget.stored_bytes_spent();
            news.stored_bytes = Some(stored - told.stored_bytes).filter(|more| *more > 0);
            told.stored_bytes = stored;
            news.tools = self.mirror.tools_if_changed();
        }
        news
    }

    fn job_news(self: &Arc<Self>, told: &mut HashMap<String, bool>) -> Vec<JobNews> {
        let jobs = self.mirror.state().jobs.own();
        let mut news = Vec::new();
        for job in &jobs {
            let end = job.end();
            if told.get(job.id()) == Some(&end.is_some()) {
                continue;
            }
            told.insert(job.id().to_owned(), end.is_some());
            if end.is_none() {
                let (reporter, job) = (self.clone(), job.clone());
                tokio::spawn(async move { reporter.report_when_ended(&job).await });
            }
            news.push(news_of(job, end));
        }
        if told.len() > jobs.len() {
            told.retain(|id, _| jobs.iter().any(|job| job.id() == id));
        }
        news
    }

    /// A session that is ending has taken the job off its list, so the end is sent by itself too.
    async fn report_when_ended(self: &Arc<Self>, job: &Job) {
        let end = job.wait().await;
        self.report().await;
        if self.mirror.state().ended.is_cancelled() {
            let jobs = vec![news_of(job, Some(end))];
            self.host.send_news(vec![News { session: self.number, jobs, ..News::default() }]);
        }
    }

    async fn watch(self: Arc<Self>) {
        let state = self.mirror.state().clone();
        while state.ended.run(tokio::time::timeout(LOOK_EVERY, state.inbox.wait())).await.is_some()
        {
            self.report().await;
        }
    }
}

fn news_of(job: &Job, end: Option<JobEnd>) -> JobNews {
    JobNews {
        id: job.id().to_owned(),
        description: job.description().to_owned(),
        end: end.map(|end| (end.success, end.summary)),
    }
}
