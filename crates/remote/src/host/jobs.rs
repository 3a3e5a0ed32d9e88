//! A job on the host for each of the worker's, so that the host can list, await and stop it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use toolyard_core::support::{clip_bytes, clip_to_line, lock};
use toolyard_core::{Job, JobEnd, SessionState};

use super::connection::Connection;
use crate::protocol::{JobNews, Order};

const MAX_ID_BYTES: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 500;
const MAX_SUMMARY_BYTES: usize = 20_000;
/// More than a session remembers.
const MAX_JOBS: usize = 512;
const LOST: &str = "It was ended when the link to the workspace was lost.";

/// The worker's jobs, by id.
#[derive(Default)]
pub(super) struct FarJobs(Mutex<HashMap<String, FarJob>>);

struct FarJob {
    session: u64,
    description: String,
    /// `None` once it has ended.
    end: Option<oneshot::Sender<JobEnd>>,
}

impl FarJobs {
    pub(super) fn has(&self, id: &str) -> bool {
        lock(&self.0).contains_key(id)
    }

    pub(super) fn take_in(
        &self,
        all: Vec<JobNews>,
        session: u64,
        state: &SessionState,
        connection: &Arc<Connection>,
    ) {
        let mut jobs = lock(&self.0);
        if jobs.len() >= MAX_JOBS {
            jobs.retain(|id, job| job.end.is_some() || state.jobs.get(id).is_some());
        }
        for news in all.into_iter().take(MAX_JOBS) {
            if !jobs.contains_key(&news.id) {
                // The id may be that of one of the host's jobs, which is not the worker's to take.
                let is_taken = state.jobs.get(&news.id).is_some();
                if is_taken || news.id.len() > MAX_ID_BYTES || jobs.len() >= 2 * MAX_JOBS {
                    continue;
                }
                jobs.insert(news.id.clone(), follow(&news, session, state, connection.clone()));
            }
            if let Some((success, summary)) = news.end
                && let Some(end) = jobs.get_mut(&news.id).and_then(|job| job.end.take())
            {
                let _ = end.send(JobEnd::new(success, clip_bytes(&summary, MAX_SUMMARY_BYTES)));
            }
        }
    }

    /// Forgets a session's jobs. Returns a notice for the model if any was running.
    pub(super) fn lose(&self, session: u64) -> Option<String> {
        let mut lost = Vec::new();
        for (id, job) in lock(&self.0).extract_if(|_, job| job.session == session) {
            if job.end.is_some() {
                lost.push(format!("{id} ({})", job.description));
            }
        }
        lost.sort();
        lost.first()?;
        Some(format!(
            "The link to the workspace failed, and these background jobs were lost: {}. Start \
             again any that you still need.",
            lost.join(", ")
        ))
    }
}

fn follow(
    news: &JobNews,
    session: u64,
    state: &SessionState,
    connection: Arc<Connection>,
) -> FarJob {
    let (end, mut ended) = oneshot::channel();
    let until_it_ends = |job: Job| async move {
        let end = match job.cancellation().run(&mut ended).await {
            Some(end) => end,
            None => {
                let _ = connection.tell(session, 0, Order::StopJob { job: job.id().to_owned() });
                ended.await
            }
        };
        end.unwrap_or_else(|_| JobEnd::new(false, LOST))
    };
    let description = clip_to_line(&news.description, MAX_DESCRIPTION_CHARS);
    // If the host's table is full, the worker's tools still reach the job.
    let _ = state.jobs.follow_far_job(news.id.clone(), description.clone(), until_it_ends);
    FarJob { session, description, end: Some(end) }
}
