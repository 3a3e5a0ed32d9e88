use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{JoinError, JoinHandle};

use super::inbox::MAX_NOTICE_BYTES;
use crate::support::{lock, random_id};
use crate::{Cancellation, Inbox, ToolError};

const MAX_RUNNING: usize = 64;
const MAX_FINISHED: usize = 200;
/// How long a stopped job may take to clean up before its future is dropped.
const STOP_GRACE: Duration = Duration::from_secs(10);

/// A session's background work: commands, monitors, sub-agents. Jobs end with the session that
/// started them. A session sees its own jobs and its sub-agents'.
///
/// A conversation runs at most 64 at once, and remembers the last 200 that finished.
#[derive(Debug, Clone)]
pub struct Jobs {
    table: Arc<Mutex<Table>>,
    /// This session's place in the tree of sub-agents. It is empty for the root, and a sub-agent has
    /// its parent's list followed by a number of its own.
    owner: Arc<[u64]>,
    /// The session's working directory, once the runtime has said.
    cwd: Arc<Mutex<Option<PathBuf>>>,
    inbox: Inbox,
    ended: Cancellation,
}

#[derive(Debug, Default)]
struct Table {
    jobs: Vec<Job>,
    /// See [`Jobs::note_leftover`].
    leftovers: Vec<Job>,
    jobs_started: u64,
    sub_agents_started: u64,
}

/// The description of a job that is about to start.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct JobSpec {
    /// The start of its id, such as `bash` or `agent`.
    pub kind: String,
    /// What it does, in a line.
    pub description: String,
    /// Where its output goes; see [`StateDir::JOBS`](crate::StateDir::JOBS).
    pub output_file: Option<PathBuf>,
}

impl JobSpec {
    /// A job with no output file.
    pub fn new(kind: impl Into<String>, description: impl Into<String>) -> Self {
        Self { kind: kind.into(), description: description.into(), output_file: None }
    }
}

/// How a job ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobEnd {
    /// Whether it succeeded.
    pub success: bool,
    /// What the model is told, such as `Exit code 7` or a sub-agent's report.
    pub summary: String,
}

impl JobEnd {
    /// An ending.
    pub fn new(success: bool, summary: impl Into<String>) -> Self {
        Self { success, summary: summary.into() }
    }
}

/// A handle on one job.
#[derive(Debug, Clone)]
pub struct Job(Arc<JobInner>);

#[derive(Debug)]
struct JobInner {
    id: String,
    spec: JobSpec,
    owner: Arc<[u64]>,
    /// It stands for a job in a remote workspace.
    is_far: bool,
    /// Its session's working directory when it started.
    started_in: Option<PathBuf>,
    attachment: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
    /// A call has started it or given it input, and the runtime has not yet taken note.
    is_newly_driven: AtomicBool,
    has_had_input: AtomicBool,
    stop: Cancellation,
    end: watch::Sender<Option<JobEnd>>,
}

impl Job {
    /// The id that the model uses.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.0.spec.description
    }

    /// Where its output goes.
    pub fn output_file(&self) -> Option<&Path> {
        self.0.spec.output_file.as_deref()
    }

    /// Its signal to stop. Once that is given, the work has ten seconds to end before it is dropped.
    pub fn cancellation(&self) -> &Cancellation {
        &self.0.stop
    }

    /// How it ended; `None` while it runs.
    pub fn end(&self) -> Option<JobEnd> {
        self.0.end.borrow().clone()
    }

    /// Waits for it to end.
    pub async fn wait(&self) -> JobEnd {
        let mut changes = self.0.end.subscribe();
        loop {
            if let Some(end) = changes.borrow_and_update().clone() {
                return end;
            }
            // This cannot fail, because `self` holds a sender.
            let _ = changes.changed().await;
        }
    }

    /// Keeps a value for as long as the job is remembered, in place of any earlier one.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn attach(&self, value: Arc<dyn Any + Send + Sync>) {
        *lock(&self.0.attachment) = Some(value);
    }

    /// The value that was attached, if it is a `T`.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn attachment<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        lock(&self.0.attachment).clone()?.downcast().ok()
    }

    /// Says that the running call gives it input, so that what it changes next is that call's doing.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn note_input(&self) {
        self.0.is_newly_driven.store(true, Relaxed);
        self.0.has_had_input.store(true, Relaxed);
    }

    /// Whether any call has given it input.
    #[doc(hidden)] // For `toolyard-disk`.
    pub fn has_had_input(&self) -> bool {
        self.0.has_had_input.load(Relaxed)
    }

    fn is_running(&self) -> bool {
        self.0.end.borrow().is_none()
    }
}

impl Jobs {
    pub(super) fn new(inbox: Inbox, ended: Cancellation) -> Self {
        Self { table: Arc::default(), owner: Arc::new([]), cwd: Arc::default(), inbox, ended }
    }

    pub(super) fn child(&self, inbox: Inbox, ended: Cancellation) -> Self {
        let mut table = lock(&self.table);
        table.sub_agents_started += 1;
        let mut owner = self.owner.to_vec();
        owner.push(table.sub_agents_started);
        Self { table: self.table.clone(), owner: owner.into(), cwd: Arc::default(), inbox, ended }
    }

    /// Starts `work` on the async runtime. When it ends, the model gets a notice through the inbox,
    /// unless the job was told to stop.
    ///
    /// # Errors
    ///
    /// If the session has ended, or 64 jobs are already running.
    pub fn start<Fut>(&self, spec: JobSpec, work: impl FnOnce(Job) -> Fut) -> Result<Job, ToolError>
    where
        Fut: Future<Output = JobEnd> + Send + 'static,
    {
        let job = self.register(spec, None)?;
        let task = tokio::spawn(work(job.clone()));
        tokio::spawn(report_end(job.clone(), task, self.clone()));
        Ok(job)
    }

    /// Stands for a job that runs in a remote workspace, under the id that it has there. `work`
    /// waits for that job's end. The workspace sends the notices about it.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn follow_far_job<Fut>(
        &self,
        id: String,
        description: String,
        work: impl FnOnce(Job) -> Fut,
    ) -> Result<Job, ToolError>
    where
        Fut: Future<Output = JobEnd> + Send + 'static,
    {
        let job = self.register(JobSpec::new("", description), Some(id))?;
        let task = tokio::spawn(work(job.clone()));
        tokio::spawn(report_end(job.clone(), task, self.clone()));
        Ok(job)
    }

    /// The jobs that this session has started itself, without those of its sub-agents.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn own(&self) -> Vec<Job> {
        lock(&self.table).jobs.iter().filter(|job| job.0.owner == self.owner).cloned().collect()
    }

    /// The job with this id.
    pub fn get(&self, id: &str) -> Option<Job> {
        lock(&self.table).jobs.iter().find(|job| job.id() == id && self.sees(job)).cloned()
    }

    /// The jobs, oldest first.
    pub fn list(&self) -> Vec<Job> {
        lock(&self.table).jobs.iter().filter(|job| self.sees(job)).cloned().collect()
    }

    /// The running jobs that this session has started, or that were given input, since the last call.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn take_newly_driven(&self) -> Vec<Job> {
        let mut jobs = self.list();
        jobs.extend(lock(&self.table).leftovers.iter().cloned());
        jobs.retain(|job| {
            job.0.owner == self.owner
                && job.0.is_newly_driven.swap(false, Relaxed)
                && job.is_running()
        });
        jobs
    }

    /// Says that the running call leaves processes behind, as `server &` does, until the returned
    /// value is dropped. They are no job for the model or the host, but undo follows them like one.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn note_leftover(&self, name: String) -> impl Send + use<> {
        struct EndsWhenDropped(Job);
        impl Drop for EndsWhenDropped {
            fn drop(&mut self) {
                self.0.0.end.send_replace(Some(JobEnd::new(false, "How it ended is not known.")));
            }
        }
        let job = self.new_job(name, JobSpec::new("leftover", ""), false);
        let mut table = lock(&self.table);
        table.leftovers.retain(Job::is_running);
        table.leftovers.push(job.clone());
        EndsWhenDropped(job)
    }

    /// Records the session's working directory, and tells the model of running jobs that are in
    /// another. They go on there: ending one could leave its work half done.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn set_directory(&self, cwd: &Path) {
        *lock(&self.cwd) = Some(cwd.to_owned());
        for job in self.list() {
            if job.is_running()
                && !job.0.is_far
                && job.0.owner == self.owner
                && let Some(elsewhere) = self.elsewhere(&job)
            {
                let (id, what) = (job.id(), job.description());
                self.inbox.push(format!("Background job {id} ({what}) goes on. {elsewhere}"));
            }
        }
    }

    /// A sentence for the model, if the job belongs to another working directory than this session's.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn elsewhere(&self, job: &Job) -> Option<String> {
        let cwd = lock(&self.cwd).clone()?;
        let started_in = job.0.started_in.as_ref().filter(|started_in| **started_in != cwd)?;
        Some(format!(
            "It was started in {}, not in the current working directory {}.",
            started_in.display(),
            cwd.display()
        ))
    }

    /// Takes the jobs of this session and its sub-agents out of the table.
    pub(super) fn release(&self) -> Vec<Job> {
        lock(&self.table).jobs.extract_if(.., |job| self.sees(job)).collect()
    }

    fn sees(&self, job: &Job) -> bool {
        job.0.owner.starts_with(&self.owner)
    }

    fn register(&self, spec: JobSpec, far_id: Option<String>) -> Result<Job, ToolError> {
        if self.ended.is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let mut table = lock(&self.table);
        let running = table.jobs.iter().filter(|job| job.is_running()).count();
        if running >= MAX_RUNNING {
            return Err(ToolError::failed(format!(
                "{MAX_RUNNING} background jobs are running, which is the limit. Stop one with \
                 TaskStop, or wait for one to finish."
            )));
        }
        if table.jobs.len() - running >= MAX_FINISHED
            && let Some(oldest) = table.jobs.iter().position(|job| !job.is_running())
        {
            table.jobs.remove(oldest);
        }
        table.jobs_started += 1;
        // A restored conversation counts from 1 again. The random part keeps an id in its history
        // from matching a new job.
        let new_id = format!("{}-{}-{:.4}", spec.kind, table.jobs_started, random_id());
        let is_far = far_id.is_some();
        let job = self.new_job(far_id.unwrap_or(new_id), spec, is_far);
        table.jobs.push(job.clone());
        Ok(job)
    }

    fn new_job(&self, id: String, spec: JobSpec, is_far: bool) -> Job {
        Job(Arc::new(JobInner {
            id,
            spec,
            owner: self.owner.clone(),
            is_far,
            started_in: lock(&self.cwd).clone(),
            attachment: Mutex::default(),
            is_newly_driven: AtomicBool::new(true),
            has_had_input: AtomicBool::new(false),
            stop: self.ended.child(),
            end: watch::Sender::new(None),
        }))
    }
}

/// Waits for a job's task, and then tells the model and those who wait for the job.
async fn report_end(job: Job, task: JoinHandle<JobEnd>, jobs: Jobs) {
    let end = match join_or_abort(task, job.cancellation()).await {
        Ok(end) => end,
        Err(error) if error.is_panic() => JobEnd::new(false, "It crashed."),
        Err(_) => JobEnd::new(false, "It was stopped."),
    };
    if !job.cancellation().is_cancelled() && !job.0.is_far {
        jobs.inbox.push(completion_notice(&job, &end, jobs.elsewhere(&job)));
    }
    job.0.end.send_replace(Some(end));
}

/// Waits for a task. It is aborted if it is still running [`STOP_GRACE`] after the signal to stop.
async fn join_or_abort(
    mut task: JoinHandle<JobEnd>,
    stop: &Cancellation,
) -> Result<JobEnd, JoinError> {
    if let Some(finished) = stop.run(&mut task).await {
        return finished;
    }
    if let Ok(finished) = tokio::time::timeout(STOP_GRACE, &mut task).await {
        return finished;
    }
    task.abort();
    task.await
}

fn completion_notice(job: &Job, end: &JobEnd, elsewhere: Option<String>) -> String {
    let how = if end.success { "finished" } else { "failed" };
    let mut notice = format!("Background job {} ({}) has {how}.", job.id(), job.description());
    if let Some(elsewhere) = elsewhere {
        notice += &format!(" {elsewhere}");
    }
    if let Some(file) = job.output_file() {
        notice += &format!(" Its output is in {}.", file.display());
    }
    if notice.len() + end.summary.len() >= MAX_NOTICE_BYTES {
        notice += " What follows is cut short; TaskOutput gives all of it.";
    }
    format!("{notice}\n{}", end.summary)
}
