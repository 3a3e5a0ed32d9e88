//! Turns what other programs change into checkpoints.
//!
//! A *window* is open while a call or a job may be changing files. Whenever one opens or closes, the
//! [`observer`] is asked what has changed. That is put down to an open window, or, if there is none,
//! taken for someone else's work.

pub mod observer;
mod recording;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use toolyard_core::support::lock;
use toolyard_core::{Budget, ChildKind, Extension, Inherit, Job, SessionState, StateDir};

use self::observer::Observer;
use self::recording::Recording;
use super::Checkpoints;
use super::author::{Author, Lineage};

/// The longest that a call may wait for a command. A job that takes longer is more like a server.
const LONGEST_COMMAND: Duration = Duration::from_secs(600);

/// The session extension that gives commands checkpoints. The crate `toolyard-undo` makes it.
/// Sub-agents share their parent's.
pub struct CommandUndo {
    state: Mutex<State>,
    /// It has a lock of its own, so that adding to it never waits for a look at the disk.
    left_out: Mutex<Vec<PathBuf>>,
}

struct State {
    observer: Box<dyn Observer>,
    /// Known once a window has opened.
    store: Option<Store>,
    /// Oldest first.
    windows: Vec<Window>,
    windows_opened: u64,
    /// The paths that a tool or an undo is writing, each with how many of those are.
    claimed: BTreeMap<PathBuf, usize>,
}

struct Store {
    checkpoints: Arc<Checkpoints>,
    state_dir: StateDir,
    budget: Budget,
}

struct Window {
    number: u64,
    author: Author,
    directories: Vec<PathBuf>,
    opened: SystemTime,
    removes_elsewhere: bool,
    /// If it is a job's, the first look after the job's end closes it.
    job: Option<Job>,
}

impl Window {
    /// Its job, if that has ended as an ordinary command does. A server that has crashed or was
    /// killed has not, nor a shell that was left. What changed while those ran is mostly a person's work.
    fn job_that_was_a_command(&self) -> Option<&Job> {
        let job = self.job.as_ref()?;
        let was_brief = self.opened.elapsed().is_ok_and(|age| age < LONGEST_COMMAND);
        let has_succeeded = job.end()?.success && !job.cancellation().is_cancelled();
        (was_brief && has_succeeded && !job.has_had_input()).then_some(job)
    }
}

/// A call that is about to run.
#[derive(Clone, Debug)]
#[allow(clippy::exhaustive_structs, reason = "it is hidden")]
pub struct Watch {
    /// The call.
    pub lineage: Lineage,
    /// Its working directories.
    pub directories: Vec<PathBuf>,
    /// It has declared that it removes something outside them, as a move into them does.
    pub removes_elsewhere: bool,
}

/// These are for `toolyard-dispatch`. All but the first two block on the file system.
#[doc(hidden)]
impl CommandUndo {
    /// What a job changes within this time after its call is surely its own.
    pub const JOB_GRACE: Duration = Duration::from_secs(2);

    /// It looks at nothing until a window opens.
    pub fn new(observer: impl Observer + 'static) -> Self {
        let state = State {
            observer: Box::new(observer),
            store: None,
            windows: Vec::new(),
            windows_opened: 0,
            claimed: BTreeMap::new(),
        };
        Self { state: Mutex::new(state), left_out: Mutex::default() }
    }

    /// Opens a window, and returns its number.
    pub fn open(self: &Arc<Self>, watch: Watch, session: &SessionState) -> u64 {
        let mut state = lock(&self.state);
        self.cover(&mut state, &watch.directories, session);
        state.add_window(watch).number
    }

    /// Closes a window, once its changes have their checkpoints.
    pub fn close(&self, window: u64) {
        let mut state = lock(&self.state);
        self.look(&mut state);
        state.windows.retain(|open| open.number != window);
    }

    /// Opens a window for a job that a call has started or typed into, while the call's own is
    /// still open. It takes the place of the job's earlier one. Returns whether there was none.
    pub fn open_for_job(&self, job: &Job, watch: Watch) -> bool {
        let mut state = lock(&self.state);
        let Some(store) = &state.store else { return false };
        // A mark is used up, so that an undo can tell this call from the next even if neither has
        // changed anything yet.
        store.checkpoints.next.take();

        let count = state.windows.len();
        state.windows.retain(|open| open.job.as_ref().is_none_or(|it| it.id() != job.id()));
        let is_new = state.windows.len() == count;
        let window = state.add_window(watch);
        window.author.origin.job = Some(job.id().to_owned());
        window.job = Some(job.clone());
        is_new
    }

    /// A path at or beneath one of these whose loss could not be undone.
    pub fn first_unkept(
        self: &Arc<Self>,
        paths: &[PathBuf],
        directories: &[PathBuf],
        session: &SessionState,
    ) -> Option<PathBuf> {
        let mut state = lock(&self.state);
        self.cover(&mut state, directories, session);
        let unkept = |path: &PathBuf| {
            let is_followed = directories.iter().any(|it| path.starts_with(it))
                && !lock(&self.left_out).iter().any(|it| path.starts_with(it));
            if is_followed { state.observer.unkept_at(path) } else { Some(path.clone()) }
        };
        paths.iter().find_map(unkept)
    }
}

impl CommandUndo {
    /// Leaves a file or folder out of every checkpoint. Name whatever your own program writes in a
    /// working directory while calls run, such as its log, or an undo would take that back too.
    /// The state folder, the audit log and transcripts are left out already. The path must be real.
    pub fn leave_out(&self, real_path: &Path) {
        let mut left_out = lock(&self.left_out);
        if !left_out.iter().any(|known| known == real_path) {
            left_out.push(real_path.to_owned());
        }
    }

    fn cover(self: &Arc<Self>, state: &mut State, directories: &[PathBuf], session: &SessionState) {
        state.store.get_or_insert_with(|| {
            let checkpoints = session.extensions.get_or_default::<Checkpoints>();
            *lock(&checkpoints.commands) = Arc::downgrade(self);
            Store {
                checkpoints,
                state_dir: session.state_dir.clone(),
                budget: session.budget.clone(),
            }
        });
        self.leave_out(session.state_dir.path());
        // Tokens are not to be copied, and an undo must not bring back one that has been spent.
        if let Some(home) = &session.home {
            let tokens = home.join(toolyard_core::support::CREDENTIALS);
            self.leave_out(&tokens.canonicalize().unwrap_or(tokens));
        }
        let left_out = lock(&self.left_out).clone();
        state.observer.cover(directories, &left_out, &session.state_dir);
        self.look(state);
    }

    fn look(&self, state: &mut State) {
        let State { observer, store: Some(store), windows, claimed, .. } = state else { return };
        let left_out = lock(&self.left_out).clone();
        // Before the look, which then sees all that those jobs did.
        let has_ended = |window: &&Window| window.job.as_ref().is_some_and(|it| it.end().is_some());
        let ended = Vec::from_iter(windows.iter().filter(has_ended).map(|window| window.number));
        let mut recording = Recording::new(store, windows, claimed, &left_out);
        observer.look(&mut recording);
        recording.finish();
        for window in windows.extract_if(.., |window| ended.contains(&window.number)) {
            if let Some(job) = window.job_that_was_a_command() {
                lock(&store.checkpoints.history).doubtful_jobs.remove(job.id());
            }
        }
    }

    /// With no window open there is nothing to record, and the next one looks when it opens.
    fn catch_up(&self, state: &mut State) {
        if !state.windows.is_empty() {
            self.look(state);
        }
    }
}

impl State {
    fn add_window(&mut self, watch: Watch) -> &mut Window {
        self.windows_opened += 1;
        let place = self.windows.len();
        self.windows.push(Window {
            number: self.windows_opened,
            author: Author::of(&watch.lineage),
            directories: watch.directories,
            opened: now_as_files_have_it(),
            removes_elsewhere: watch.removes_elsewhere,
            job: None,
        });
        &mut self.windows[place]
    }
}

/// Linux gives files their times from a clock that lags, on a busy virtual machine by many ticks. By
/// the exact clock, a file that a call makes at once would seem older than the call.
#[cfg(target_os = "linux")]
fn now_as_files_have_it() -> SystemTime {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    SystemTime::UNIX_EPOCH + Duration::try_from(now).unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
fn now_as_files_have_it() -> SystemTime {
    SystemTime::now()
}

/// While it lives, changes to its paths are not put down to any window, since their writer makes
/// its own checkpoints. Dropping it blocks on the file system.
#[derive(Debug)]
pub(super) struct Claim {
    commands: Arc<CommandUndo>,
    paths: Vec<PathBuf>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = lock(&self.commands.state);
        self.commands.catch_up(&mut state);
        for path in &self.paths {
            match state.claimed.get_mut(path) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(state.claimed.remove(path)),
            }
        }
    }
}

impl Checkpoints {
    /// Gives checkpoints to what running commands and jobs have changed so far. Blocks on the file
    /// system.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn catch_up(&self) {
        let commands = lock(&self.commands).upgrade();
        if let Some(commands) = commands {
            commands.catch_up(&mut lock(&commands.state));
        }
    }

    /// `None` if no command has been watched.
    pub(super) fn claim(&self, paths: impl Iterator<Item = PathBuf>) -> Option<Claim> {
        let commands = lock(&self.commands).upgrade()?;
        let paths: Vec<_> = paths.collect();
        let mut state = lock(&commands.state);
        commands.catch_up(&mut state);
        for path in &paths {
            *state.claimed.entry(path.clone()).or_default() += 1;
        }
        drop(state);
        Some(Claim { commands, paths })
    }
}

impl Extension for CommandUndo {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl std::fmt::Debug for CommandUndo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CommandUndo").finish_non_exhaustive()
    }
}
