//! What finished commands have left running, such as `server &`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{
    Access, Cancellation, ChildKind, Context, Extension, Inbox, Inherit, Jobs, async_trait,
};
use toolyard_disk::CommandUndo;
use toolyard_process::{GroupProbe, is_short_of_descriptors};

use super::launch::Running;

/// Each costs four descriptors, which all the conversations of a process share.
const MAX_COMMANDS: usize = 64;
/// A helper such as `tee` in `>(tee log)` outlives the shell for a moment.
const STRAGGLER_TIME: Duration = Duration::from_millis(200);
const MOST_NAMED: usize = 3;

/// A command whose shell has exited.
#[derive(Debug, Clone)]
struct Leftover {
    label: String,
    session_cwd: PathBuf,
    group: GroupProbe,
    group_id: u32,
}

impl Leftover {
    async fn is_running(&self) -> bool {
        let group = self.group.clone();
        spawn_blocking(move || !group.is_gone()).await.unwrap_or(false)
    }
}

/// The leftovers of a whole conversation, oldest first.
#[derive(Debug, Default)]
struct Census(Mutex<Vec<Leftover>>);

/// The tasks that look after a session's own leftovers.
#[derive(Debug, Default)]
struct Watchers(Mutex<JoinSet<()>>);

/// Takes over one command when its shell has exited.
pub(super) struct Keeper {
    census: Arc<Census>,
    watchers: Arc<Watchers>,
    /// Set if undo must hear of what the command leaves running.
    jobs: Option<Jobs>,
    label: String,
    session_cwd: PathBuf,
}

impl Keeper {
    pub(super) fn new(label: String, cx: &Context) -> Self {
        let session_cwd = cx.cwd().to_owned();
        let only_reads = |access: &Access| match access {
            Access::Run(run) => run.read_only,
            other => matches!(other, Access::Read(_)),
        };
        let is_undoable = cx.session().extensions.get::<CommandUndo>().is_some()
            && !cx.accesses().iter().all(only_reads);
        let jobs = is_undoable.then(|| cx.session().jobs.clone());
        Self { census: cx.extension(), watchers: cx.extension(), jobs, label, session_cwd }
    }

    /// Lets the rest of a command's group run until `stop`, which the session's end must signal. If
    /// there is no room for it, ends it and returns what to tell the model.
    pub(super) async fn adopt(self, mut running: Running, stop: Cancellation) -> Option<String> {
        if running.may_hold_placeholders {
            running.take_sandbox_down().await;
        }
        if stop.is_cancelled() {
            running.stop().await;
            return None;
        }
        let leftover = Leftover {
            label: self.label,
            session_cwd: self.session_cwd,
            group: running.child.probe(),
            group_id: running.child.id(),
        };
        if !running.ends_with_its_shell && self.census.admit(&leftover).is_err() {
            if tokio::time::timeout(STRAGGLER_TIME, drain(&mut running)).await.is_ok() {
                running.stop().await;
                return None;
            }
            self.census.recount().await;
            if let Err(why) = self.census.admit(&leftover) {
                running.stop().await;
                return Some(self.census.refusal(&why));
            }
        }
        let noted = match &self.jobs {
            Some(jobs) if !running.ends_with_its_shell && leftover.is_running().await => {
                Some(jobs.note_leftover(format!("{} ({})", leftover.group_id, leftover.label)))
            }
            _ => None,
        };
        let mut watchers = lock(&self.watchers.0);
        while watchers.try_join_next().is_some() {}
        watchers.spawn(async move {
            if running.ends_with_its_shell {
                running.take_sandbox_down().await;
            }
            stop.run(drain(&mut running)).await;
            running.stop().await;
            drop(noted);
        });
        None
    }
}

/// Reading on keeps a process that still writes from blocking or dying of SIGPIPE.
async fn drain(running: &mut Running) {
    while running.child.next().await.is_some() {}
}

impl Census {
    /// Counts it in, or says why there is no room. An earlier one never gives way: it may be a
    /// server in use, and no result would be there to tell of its end.
    fn admit(&self, leftover: &Leftover) -> Result<(), String> {
        let mut all = lock(&self.0);
        all.retain(|each| !each.group.is_known_gone());
        if all.len() >= MAX_COMMANDS {
            return Err(format!(
                "{MAX_COMMANDS} earlier commands have left processes running, which is the limit"
            ));
        }
        if is_short_of_descriptors() {
            return Err("this program is near its limit of open files".to_owned());
        }
        all.push(leftover.clone());
        Ok(())
    }

    /// Looks for one that has gone, since the latest command may just have ended some.
    async fn recount(&self) {
        let all = lock(&self.0).clone();
        let _ = spawn_blocking(move || all.iter().any(|each| each.group.is_gone())).await;
    }

    fn refusal(&self, why: &str) -> String {
        let refusal =
            format!("What the command left running was ended: {why}. Use `wait` to let it finish.");
        match name_oldest(&lock(&self.0)).as_str() {
            "" => refusal,
            oldest => format!(
                "{refusal} Or first end some with `kill -- -GROUP`. The oldest are: {oldest}."
            ),
        }
    }
}

fn name_oldest(leftovers: &[Leftover]) -> String {
    let name = |each: &Leftover| format!("process group {} ({})", each.group_id, each.label);
    leftovers.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ")
}

impl Extension for Census {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    /// A server that is left in the other tree would go on answering with that tree's code.
    fn moved_to(&self, cwd: &Path, inbox: &Inbox) {
        let mut elsewhere = lock(&self.0).clone();
        elsewhere.retain(|each| each.session_cwd != cwd && !each.group.is_known_gone());
        let Ok(runtime) = Handle::try_current() else { return };
        let cwd = cwd.to_owned();
        let inbox = inbox.clone();
        runtime.spawn_blocking(move || {
            elsewhere.retain(|each| !each.group.is_gone());
            if !elsewhere.is_empty() {
                inbox.push(format!(
                    "What earlier commands left running goes on where it was started, not in {}. \
                     That includes {}.",
                    cwd.display(),
                    name_oldest(&elsewhere)
                ));
            }
        });
    }
}

#[async_trait]
impl Extension for Watchers {
    async fn shutdown(&self) {
        let mut watchers = std::mem::take(&mut *lock(&self.0));
        while watchers.join_next().await.is_some() {}
    }
}
