//! Makes the checkpoints for one look at the disk.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use toolyard_core::support::lock;
use toolyard_journal::{Kind, Stamp};

use super::observer::{Audience, Entry, Holds, Sighting};
use super::{CommandUndo, Store, Watch, Window};
use crate::checkpoints::Checkpoints;
use crate::checkpoints::author::Author;
use crate::checkpoints::change::{Change, Observed};
use crate::checkpoints::node::Node;
use crate::checkpoints::room::Keeper;
use crate::dir::{Attributes, is_temporary};

/// How far a file's times may lag behind a window's. On Linux both come from the same clock.
const CLOCK_LAG: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 0 } else { 250 });
/// How long the look at the end of a job's grace may be delayed.
const GRACE_MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Recording<'a> {
    store: &'a Store,
    windows: &'a [Window],
    claimed: &'a BTreeMap<PathBuf, usize>,
    left_out: &'a [PathBuf],
    /// Made when there is first something to record.
    keeper: Option<Keeper<'a>>,
}

impl<'a> Recording<'a> {
    pub(super) fn new(
        store: &'a Store,
        windows: &'a [Window],
        claimed: &'a BTreeMap<PathBuf, usize>,
        left_out: &'a [PathBuf],
    ) -> Self {
        Self { store, windows, claimed, left_out, keeper: None }
    }

    pub(super) fn finish(self) {
        if self.keeper.is_some() {
            lock(&self.store.checkpoints.history).make_way(&self.store.state_dir);
        }
    }

    /// Of several windows it takes the one whose directory is nearest, then a call's before a
    /// job's, and then the newest.
    fn window_for(&self, path: &Path) -> Option<&'a Window> {
        let rank = |window: &'a Window| {
            let around = window.directories.iter().filter(|directory| path.starts_with(directory));
            let nearness = around.map(|directory| directory.as_os_str().len()).max()?;
            Some(((nearness, window.author.origin.job.is_none()), window))
        };
        self.windows.iter().filter_map(rank).max_by_key(|(rank, _)| *rank).map(|(_, window)| window)
    }

    /// A claim covers the folders above its path too, since its writer may make or remove them.
    fn is_claimed(&self, path: &Path) -> bool {
        let mut from_here =
            self.claimed.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from_here.next().is_some_and(|(claimed, _)| claimed.starts_with(path))
    }
}

impl Audience for Recording<'_> {
    fn wants(&self, path: &Path) -> bool {
        self.window_for(path).is_some()
            && !self.is_claimed(path)
            && !is_temporary(path)
            && !self.left_out.iter().any(|left_out| path.starts_with(left_out))
    }

    fn hear(&mut self, path: &Path, sighting: Sighting) {
        let Some(window) = self.window_for(path) else { return };
        let Store { checkpoints, state_dir, budget } = self.store;
        let keeper = self.keeper.get_or_insert_with(|| Keeper::new(state_dir, budget));
        let change = match sighting {
            Sighting::Changed { before, old_content, after, was_followed } => {
                let was = node(before.as_ref());
                let became = node(after.as_ref());
                let both = before.as_ref().zip(after.as_ref());
                let in_place = both.is_some_and(|(old, new)| old.stamp.is_same_entry(&new.stamp));
                let is_relinked =
                    !in_place && after.as_ref().is_some_and(|new| new.stamp.has_other_names);
                if was == became && !is_relinked {
                    return;
                }
                let lost = was.content().filter(|old| became.content() != Some(*old));
                let kept = lost.zip(old_content).and_then(|(fingerprint, content)| {
                    keeper.keep(content, fingerprint, path, &window.author.call_id)
                });
                let moved_in =
                    !in_place && !was_followed && after.is_some_and(|new| is_older(&new, window));
                Change::Observed(Box::new(Observed { was, became, kept, in_place, moved_in }))
            }
            Sighting::Uncovered(uncovered) => Change::Uncovered { uncovered },
            Sighting::Remark(remark) => Change::Remark { remark },
        };

        let mut author = window.author.clone();
        let mut history = lock(&checkpoints.history);
        if let Some(job) = &author.origin.job
            && window.opened.elapsed().is_ok_and(|age| age > CommandUndo::JOB_GRACE + GRACE_MARGIN)
        {
            history.doubtful_jobs.insert(job.clone());
            author.origin.is_late = true;
        }
        history.add(path.to_owned(), change, &author);
    }
}

impl Checkpoints {
    /// Gives checkpoints to a file's other names while a tool writes it. Their change would otherwise
    /// be taken for someone else's.
    pub(in crate::checkpoints) fn watching_other_names<T>(
        &self,
        path: &Path,
        author: &Author,
        write: impl FnOnce() -> T,
    ) -> T {
        let commands = lock(&self.commands).upgrade();
        let has_other_names = || Stamp::at(path).is_some_and(|stamp| stamp.has_other_names);
        let Some(commands) = commands.filter(|_| has_other_names()) else { return write() };
        let mut state = lock(&commands.state);
        commands.look(&mut state);
        let watch = Watch {
            lineage: author.origin.calls.clone(),
            directories: Vec::from_iter(path.ancestors().last().map(Path::to_owned)),
            removes_elsewhere: false,
        };
        let window = state.add_window(watch);
        window.author = author.clone();
        let number = window.number;
        drop(state);
        let outcome = write();
        commands.close(number);
        outcome
    }
}

/// Whether this is the only name of a file that existed before the window opened.
fn is_older(entry: &Entry, window: &Window) -> bool {
    let stamp = &entry.stamp;
    let opened = window.opened.duration_since(UNIX_EPOCH).unwrap_or_default();
    let is_before = |time: i64, moment: Duration| time > 0 && (time as u128) < moment.as_nanos();
    let is_old = if window.removes_elsewhere {
        // A move from another file system makes a new file, which has only its old time of change.
        is_before(stamp.born, opened) || is_before(stamp.modified, opened)
    } else {
        is_before(stamp.born, opened.saturating_sub(CLOCK_LAG))
    };
    stamp.kind == Kind::File && !stamp.has_other_names && is_old
}

fn node(entry: Option<&Entry>) -> Node {
    let Some(Entry { stamp, holds }) = entry else { return Node::Absent };
    let attributes = Some(Attributes::in_stamp(stamp));
    match holds {
        Holds::Content(content) => Node::File { content: *content, attributes },
        Holds::Target(target) => Node::Link(target.clone()),
        Holds::Entries => Node::Folder(attributes),
        Holds::Unknown => Node::unkept(stamp),
    }
}
