//! Has the working directories watched while a tool, its hooks or its jobs may change them.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::timeout;
use toolyard_core::support::spawn_blocking;
use toolyard_core::{Access, Checkpointing, Job, PathAccess, Prepared, SessionState, ToolError};
use toolyard_disk::{Checkpoints, CommandUndo, RunningCall, Watch};
use toolyard_hooks::{HookCall, HookKinds, Occasion};

use super::checked::CheckedCall;
use super::far_window::FarWindow;
use crate::state::session::SessionInner;
use crate::workspace::hooks::WatchForm;

/// The longest that a call waits for a look at the disk, which may be on a server that has gone.
pub(super) const LOOK_LIMIT: Duration = Duration::from_secs(120);

/// While it is open, what changes in the working directories is put down to its call.
pub(crate) struct Window {
    commands: Arc<CommandUndo>,
    /// `None` once it is being closed.
    number: Option<u64>,
    watch: Watch,
}

/// Each declared write or removal, including those of a command's operands.
pub(crate) fn changed_paths(prepared: &Prepared) -> impl Iterator<Item = (&Access, &PathAccess)> {
    prepared.accesses.iter().flat_map(changed_by)
}

/// The same for one access.
pub(super) fn changed_by(access: &Access) -> impl Iterator<Item = (&Access, &PathAccess)> {
    let all = match access {
        Access::Run(run) => run.operands.as_slice(),
        other => std::slice::from_ref(other),
    };
    all.iter().filter_map(|access| match access {
        Access::Write(path) | Access::Remove(path) => Some((access, path)),
        _ => None,
    })
}

pub(super) fn may_change_files(access: &Access) -> bool {
    matches!(access, Access::Write(_) | Access::Remove(_) | Access::Run(_) | Access::Unknown)
}

/// Lets the checkpoints that the tool makes itself say which call they belong to.
pub(crate) fn announce(checked: &CheckedCall) -> Option<RunningCall> {
    let call = checked.call();
    changed_paths(&checked.prepared).next().filter(|_| call.session().far.is_none())?;
    Some(RunningCall::new(&call.session().state, call.lineage()))
}

/// Whether the working directories are watched while the call runs, if commands can be undone.
pub(crate) fn needs_watching(prepared: &Prepared) -> bool {
    !prepared.read_only
        && prepared.checkpointing() == Checkpointing::Watched
        && prepared.accesses.iter().any(may_change_files)
}

/// Opens a window, if the tool may change files and the host wants that undoable.
///
/// # Errors
/// If the call is cancelled meanwhile, or the directories cannot be read in time.
pub(crate) async fn before_tool(checked: &CheckedCall) -> Result<Option<Box<Window>>, ToolError> {
    let call = checked.call();
    let session = &call.session().state;
    if !needs_watching(&checked.prepared) || call.session().far.is_some() {
        return Ok(None);
    }
    if session.extensions.get::<CommandUndo>().is_none() {
        return Ok(None);
    }
    Box::pin(open_for_tool(checked)).await
}

async fn open_for_tool(checked: &CheckedCall) -> Result<Option<Box<Window>>, ToolError> {
    let call = checked.call();
    // These are from calls that were not watched, such as a command that only reads.
    call.session().state.jobs.take_newly_driven();
    let opening = pin!(Window::open(call.session(), of_call(checked)));
    match call.cancellation.run(opening).await {
        Some(Some(window)) => Ok(Some(Box::new(window))),
        Some(None) => Err(ToolError::failed(
            "This call did not run, because the working directories could not be read in time, so \
             it could not have been undone. Try it once more, and then tell the user.",
        )),
        None => Err(call.turn.signals.cut_short("did not run")),
    }
}

/// Runs hooks within a window. For a call that only reads, that is worth it only for commands.
pub(crate) async fn during_hooks<T>(
    checked: &CheckedCall,
    event: &HookCall,
    occasion: Occasion,
    hooks: impl Future<Output = T>,
) -> T {
    let session = checked.call().session();
    let kinds = match &session.far {
        Some(_) if checked.far_facts().is_some_and(|facts| !facts.undoes_commands) => None,
        Some(_) => Some(HookKinds::HostsCommands),
        None if session.state.extensions.get::<CommandUndo>().is_none() => None,
        None if checked.prepared.read_only => Some(HookKinds::Commands),
        None => Some(HookKinds::All),
    };
    let is_watched = kinds.is_some_and(|it| session.all_hooks().has_any_for(event, occasion, it));
    during(session, is_watched.then(|| of_call(checked)), hooks).await
}

/// Runs hooks, within a window if there is a `watch`. They run even if it cannot be opened.
pub(crate) async fn during<T>(
    session: &SessionInner,
    watch: Option<WatchForm>,
    hooks: impl Future<Output = T>,
) -> T {
    let mut window = None;
    let mut far_window = None;
    match watch {
        Some(watch) if session.far.is_some() => {
            far_window = Box::pin(FarWindow::open(&session.state, watch)).await;
        }
        Some(watch) => window = Window::open(session, watch).await,
        None => {}
    }
    let outcome = hooks.await;
    if let Some(window) = window {
        window.close().await;
    }
    if let Some(window) = far_window {
        window.close().await;
    }
    outcome
}

pub(crate) fn of_call(checked: &CheckedCall) -> WatchForm {
    let call = checked.call();
    let directories = call.session().directories();
    let removes_elsewhere = changed_paths(&checked.prepared).any(|(access, path)| {
        matches!(access, Access::Remove(_)) && !directories.contains(path.resolved())
    });
    WatchForm { lineage: call.lineage(), removes_elsewhere }
}

/// For the hooks that follow the model's answer.
pub(crate) fn of_stop(session: &SessionInner) -> WatchForm {
    let lineage = session.started_by.leading_to("stop_hook", session.mark());
    WatchForm { lineage, removes_elsewhere: false }
}

impl Window {
    /// `None` if commands cannot be undone, or the directories cannot be read in time.
    pub(crate) async fn open(session: &SessionInner, watch: WatchForm) -> Option<Self> {
        let commands = session.state.extensions.get::<CommandUndo>()?;
        let WatchForm { lineage, removes_elsewhere } = watch;
        let directories = session.directories().iter().map(Into::into).collect();
        let watch = Watch { lineage, directories, removes_elsewhere };
        let session = session.state.clone();
        let opening = spawn_blocking(move || {
            let number = Some(commands.open(watch.clone(), &session));
            Self { commands, number, watch }
        });
        timeout(LOOK_LIMIT, opening).await.ok()?.ok()
    }

    /// The jobs that the tool has started or typed into stay watched until they end.
    pub(crate) async fn close_after_tool(self, session: &SessionState) {
        for job in session.jobs.take_newly_driven() {
            let commands = self.commands.clone();
            let watch = self.watch.clone();
            let checkpoints = Arc::downgrade(&session.extensions.get_or_default::<Checkpoints>());
            let opening = spawn_blocking(move || {
                let is_new = commands.open_for_job(&job, watch);
                tokio::spawn(follow(job, is_new, checkpoints));
            });
            let _ = timeout(LOOK_LIMIT, opening).await;
        }
        self.close().await;
    }

    pub(crate) async fn close(mut self) {
        if let Some(number) = self.number.take() {
            let commands = self.commands.clone();
            // If that takes too long, it finishes by itself.
            let _ = timeout(LOOK_LIMIT, spawn_blocking(move || commands.close(number))).await;
        }
    }
}

/// A call that is dropped has still changed what it has changed.
impl Drop for Window {
    fn drop(&mut self) {
        if let Some(number) = self.number
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let commands = self.commands.clone();
            runtime.spawn_blocking(move || commands.close(number));
        }
    }
}

/// Has the disk looked at when the job's grace is over, and, if `to_its_end`, when it has ended.
async fn follow(job: Job, to_its_end: bool, checkpoints: Weak<Checkpoints>) {
    let look = || {
        let checkpoints = checkpoints.clone();
        spawn_blocking(move || checkpoints.upgrade().inspect(|it| it.catch_up()));
    };
    let goes_on = timeout(CommandUndo::JOB_GRACE, job.wait()).await.is_err();
    look();
    if goes_on && to_its_end {
        job.wait().await;
        look();
    }
}
