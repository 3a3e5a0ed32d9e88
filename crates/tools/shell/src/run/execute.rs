//! Running a planned command, in the foreground or as a job.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use toolyard_core::{Context, Extension, FailureKind, Job, JobEnd, JobSpec, Reply, ToolError};

use super::capture::Capture;
use super::directory::{Report, ShellDirectory};
use super::ending::{Ending, watch};
use super::launch::{Running, not_started};
use super::leftovers::Keeper;
use super::store::Store;
use super::{Author, Plan, Runner, ShellInput, Syntax, survivors};

/// The data of a Bash or PowerShell call that did not fail, and of [`Bash::run`](crate::Bash::run).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShellOutput {
    /// Stdout and stderr in order; only their two ends if they were long. Unlike the text that the
    /// model reads, it keeps escape codes and carriage returns.
    pub output: String,
    /// The exit code, or `None` for a job. From the shell tools it is 0 or a code that is an answer,
    /// such as 1 from `grep`. From `Bash::run` it can be any.
    pub exit_code: Option<i32>,
    /// The file with the output of a job, or with all of a long output.
    pub output_file: Option<PathBuf>,
    /// The id of the job that was started.
    pub job_id: Option<String>,
    /// Whether it ran in the sandbox.
    pub sandboxed: bool,
    /// Whether that sandbox left part of its policy unenforced.
    pub partly_confined: bool,
}

impl ShellOutput {
    pub(crate) fn summary(&self) -> String {
        match (&self.job_id, self.output.trim_end()) {
            (Some(id), _) => format!("Started job {id}"),
            (None, "") => NO_OUTPUT.to_owned(),
            (None, output) => output.to_owned(),
        }
    }
}

const NO_OUTPUT: &str = "(no output)";
const SURVIVORS_ENDED: &str = "What the command left running was ended with its sandbox.";

/// Whether the model has been told that the sandbox has gaps. Once is enough.
#[derive(Default)]
struct ToldOfGaps(AtomicBool);

impl Extension for ToldOfGaps {}

impl Runner {
    pub(super) async fn wait_for(
        &self,
        syntax: &impl Syntax,
        input: &ShellInput,
        plan: &Plan,
        cx: &Context,
    ) -> Result<Reply<ShellOutput>, ToolError> {
        let report = if plan.may_move {
            let confined = plan.site.enclosure.is_some();
            let create = move |cx: &Context| {
                Report::create(&cx.session().state_dir, confined).map_err(not_started)
            };
            Some(cx.blocking(create).await?)
        } else {
            None
        };
        let report_path = report.as_ref().map(Report::path);
        let launch = syntax.launch(&input.command, report_path, plan.site.is_wrapped())?;
        let mut running = plan.site.start(launch, cx).await?;
        let mut capture = Capture::for_call(cx);
        let ending = watch(&mut running, &mut capture, input.time_limit(), cx.cancellation()).await;
        let captured = capture.finish().await;

        let mut notes = Vec::from_iter(captured.note);
        if ending.code() != Some(0) {
            notes.push(ending.describe(plan.answer(ending), self.jobs));
        }
        let account =
            running.account(&input.command, &captured.text, plan.has_failed(ending)).await;
        notes.extend(account.advice);
        notes.extend(plan.news_of_gaps(cx));
        notes.extend(self.look_after(running, ending, input, cx).await);
        if let Some(report) = report.filter(|_| ending.code().is_some()) {
            let start = plan.site.directory.clone();
            notes.extend(
                cx.blocking(move |cx| Ok(ShellDirectory::follow(&report, &start, cx))).await?,
            );
        }

        let text = join(&captured.text, &notes);
        if let Some(kind) =
            plan.failure(ending).or(account.is_half_done.then_some(FailureKind::Failed))
        {
            return Err(ToolError::new(kind, text));
        }
        let (output, output_file, exit_code) = (captured.raw, captured.file, ending.code());
        Ok(Reply::new(ShellOutput { output, output_file, exit_code, ..plan.output() })
            .with_text(text))
    }

    /// Sees to what a command has left running, and says what the model should know of that.
    async fn look_after(
        &self,
        running: Running,
        ending: Ending,
        input: &ShellInput,
        cx: &Context,
    ) -> Option<String> {
        let has_survivors = ending.code().is_some() && running.has_survivors().await;
        let label = input.label(&cx.session().secrets);
        if has_survivors && self.jobs && input.author == Author::Model {
            let spec = JobSpec::new(self.name.to_lowercase(), label);
            let kept = survivors::keep_as_job(running, spec, cx).await;
            return Some(
                kept.unwrap_or_else(|error| format!("{SURVIVORS_ENDED} {}", error.message())),
            );
        }
        let refusal = Keeper::new(label, cx).adopt(running, cx.session().ended.clone()).await;
        refusal.or_else(|| has_survivors.then(|| SURVIVORS_ENDED.to_owned()))
    }

    pub(super) async fn start_job(
        &self,
        syntax: &impl Syntax,
        input: &ShellInput,
        plan: &Plan,
        cx: &Context,
    ) -> Result<Reply<ShellOutput>, ToolError> {
        let session = cx.session();
        let launch = syntax.launch(&input.command, None, plan.site.is_wrapped())?;
        let store = Store::for_job(cx).await?;
        let file = store.path().to_owned();
        let mut capture = Capture::for_job(store, cx);
        let mut spec = JobSpec::new(self.name.to_lowercase(), input.label(&session.secrets));
        spec.output_file = Some(file.clone());

        let (site, job_cx) = (plan.site.clone(), cx.clone());
        let begin = async move { Ok((site.start(launch, &job_cx).await?, ())) };
        let job_plan = plan.clone();
        let keeper = Keeper::new(spec.description.clone(), cx);
        let command = input.command.clone();
        let work = |mut running: Running, job: Job| async move {
            capture.attach_to(&job);
            let ending = watch(&mut running, &mut capture, None, job.cancellation()).await;
            if ending.code().is_some() && running.has_survivors().await {
                survivors::watch(&mut running, &mut capture, job.cancellation()).await;
            }
            let (captured, answer) = (capture.finish().await, job_plan.answer(ending));
            let account =
                running.account(&command, &captured.text, job_plan.has_failed(ending)).await;
            let mut notes = Vec::from_iter(captured.loss);
            notes.extend(account.advice);
            notes.extend(keeper.adopt(running, job.cancellation().clone()).await);
            let summary = join(&ending.describe(answer, false), &notes);
            JobEnd::new(ending.failure(answer).is_none() && !account.is_half_done, summary)
        };
        let (job, ()) = crate::jobs::start(spec, cx, begin, work).await?;

        let started = include_str!("job_started.md")
            .replace("{id}", job.id())
            .replace("{file}", &file.to_string_lossy());
        let text = join(&started, plan.news_of_gaps(cx).as_slice());
        let (job_id, output_file) = (Some(job.id().to_owned()), Some(file));
        Ok(Reply::new(ShellOutput { job_id, output_file, ..plan.output() }).with_text(text))
    }
}

impl Plan {
    fn answer(&self, ending: Ending) -> Option<&'static str> {
        self.exit_one_means.filter(|_| ending.code() == Some(1))
    }

    /// How a call that waited for this ending failed, if it did.
    fn failure(&self, ending: Ending) -> Option<FailureKind> {
        if self.accepts_any_exit_code && ending.code().is_some() {
            return None;
        }
        ending.failure(self.answer(ending))
    }

    pub(crate) fn output(&self) -> ShellOutput {
        let enclosure = self.site.enclosure.as_ref();
        let partly_confined = enclosure.is_some_and(|enclosure| !enclosure.is_full());
        ShellOutput { sandboxed: enclosure.is_some(), partly_confined, ..ShellOutput::default() }
    }

    /// Whether the command itself has reported a failure.
    fn has_failed(&self, ending: Ending) -> bool {
        ending.code().is_some() && ending.failure(self.answer(ending)).is_some()
    }

    fn news_of_gaps(&self, cx: &Context) -> Option<String> {
        let shortfall = self.site.enclosure.as_ref()?.shortfall()?;
        (!cx.extension::<ToldOfGaps>().0.swap(true, Ordering::Relaxed)).then_some(shortfall)
    }
}

pub(crate) fn join(output: &str, notes: &[String]) -> String {
    let output = Some(output.trim_end_matches(['\n', '\r'])).filter(|text| !text.trim().is_empty());
    let lines: Vec<&str> = output.into_iter().chain(notes.iter().map(String::as_str)).collect();
    if lines.is_empty() { NO_OUTPUT.to_owned() } else { lines.join("\n") }
}

/// The reply for a command that was carried out without a process, and printed nothing.
pub(crate) fn silent_success() -> Reply<ShellOutput> {
    Reply::new(ShellOutput { exit_code: Some(0), ..ShellOutput::default() }).with_text(NO_OUTPUT)
}
