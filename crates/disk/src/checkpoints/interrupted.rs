//! Says what a killed process has left half changed, from the [records](super::unfinished) that
//! nobody has locked any more.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolyard_core::support::{clip_to_line, lock};
use toolyard_core::{SessionState, StateDir};

use super::author::Author;
use super::unfinished::{Planned, VERSION};
use super::{Checkpoint, Checkpoints};
use crate::Fingerprint;
use crate::error::{Error, Fault};

const MAX_FILES_NAMED: usize = 20;
const REPORT_START: &str = "An earlier call (";

impl Checkpoints {
    /// Adds the checkpoints of calls that were killed while they used this session's state folder,
    /// so that they can be undone. Returns a text for the model about each that left files half
    /// changed. Blocks on the file system.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn recover(session: &SessionState) -> Vec<String> {
        if records_in(session.state_dir.path()).is_empty() {
            return Vec::new();
        }
        session.extensions.get_or_default::<Self>().take_over(session)
    }

    /// Whether a notice is one of the texts of [`recover`](Self::recover).
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn is_report_of_recovery(notice: &str) -> bool {
        notice.starts_with(REPORT_START)
    }

    fn take_over(&self, session: &SessionState) -> Vec<String> {
        let mut reports = Vec::new();
        for path in records_in(session.state_dir.path()) {
            let Some(call) = KilledCall::read(&path) else { continue };
            reports.extend(call.report());
            let mut history = lock(&self.history);
            for checkpoint in call.checkpoints {
                // A snapshot that was taken during the call has some of them already.
                if !history.changes.contains(&checkpoint) {
                    let author = Author { call_id: checkpoint.call_id, origin: checkpoint.origin };
                    history.add(checkpoint.path, checkpoint.change, &author);
                }
            }
            let _ = fs::remove_file(path);
        }
        reports
    }

    /// A model that has not been told would send the same change again, or build on half of it.
    pub(super) fn refuse_after_interruption(
        &self,
        plan: &[Planned],
        session: &SessionState,
    ) -> Result<(), Error> {
        let Some(first) = plan.first() else { return Ok(()) };
        let mut reports = self.take_over(session);

        let in_other_folders = || {
            StateDir::with_unfinished_changes()
                .iter()
                .flat_map(|folder| records_in(folder))
                .collect()
        };
        for path in self.left_by_others.get_or_init(in_other_folders) {
            let Some(call) = KilledCall::read(path) else { continue };
            let is_ours = |theirs: &Planned| plan.iter().any(|ours| ours.path == theirs.path);
            if call.header.plan.iter().any(is_ours) {
                reports.extend(call.report());
                // Emptied and not removed, because it keeps the old content from being swept away.
                let _ = call.record.set_len(0);
            }
        }

        if reports.is_empty() {
            return Ok(());
        }
        let text = format!(
            "not changed, so that you learn of this first.\n{}\nThen make your change again, if it \
             is still needed.",
            reports.join("\n")
        );
        Err(Fault::from(io::Error::other(text)).at(&first.path))
    }
}

pub(super) fn records_in(state_dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = state_dir.join(StateDir::UNFINISHED).read_dir() else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

struct KilledCall {
    /// Locked, so that only one session reports it.
    record: File,
    header: Header,
    checkpoints: Vec<Checkpoint>,
}

#[derive(Deserialize)]
struct Header {
    version: u64,
    call_id: String,
    plan: Vec<Planned>,
}

impl KilledCall {
    /// `None` if the call is still running, has ended, or was killed before it changed anything.
    fn read(path: &Path) -> Option<Self> {
        let record = File::options().read(true).write(true).open(path).ok()?;
        record.try_lock().ok()?;
        if !path.exists() {
            return None;
        }
        let mut lines = BufReader::new(&record).lines().map_while(Result::ok);
        let header: Header = serde_json::from_str(&lines.next()?).ok()?;
        let checkpoints = lines.filter_map(|line| serde_json::from_str(&line).ok()).collect();
        (header.version == VERSION).then_some(Self { record, header, checkpoints })
    }

    /// `None` if the files are all as they were, or all as the call meant them to be.
    fn report(&self) -> Option<String> {
        let mut changed = Vec::new();
        let mut unchanged = Vec::new();
        let mut neither = Vec::new();
        for planned in self.header.plan.iter().filter(|it| it.before != it.after) {
            let now = Fingerprint::of_file(&planned.path);
            if now == planned.before {
                unchanged.push(planned.path.display().to_string());
            } else if now == planned.after {
                changed.push(self.with_old_content(&planned.path));
            } else {
                neither.push(self.with_old_content(&planned.path));
            }
        }
        if neither.is_empty() && (changed.is_empty() || unchanged.is_empty()) {
            return None;
        }
        Some(format!(
            "{REPORT_START}{}) was killed while it changed files.{}{}{}\nRead these files, and \
             finish that change or take it back. A file of old content starts with one extra line.",
            clip_to_line(&self.header.call_id, 100),
            list("Already changed", &changed),
            list("Not changed", &unchanged),
            list("Half written, or changed by someone else since", &neither),
        ))
    }

    fn with_old_content(&self, path: &Path) -> String {
        let first = self.checkpoints.iter().find(|checkpoint| checkpoint.path == path);
        match first.and_then(|checkpoint| checkpoint.change.stored()) {
            Some(stored) => format!("{} (old content: {})", path.display(), stored.file.display()),
            None => path.display().to_string(),
        }
    }
}

fn list(heading: &str, files: &[String]) -> String {
    if files.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{heading}:");
    for file in files.iter().take(MAX_FILES_NAMED) {
        text += &format!("\n- {file}");
    }
    if files.len() > MAX_FILES_NAMED {
        text += &format!("\n- and {} more", files.len() - MAX_FILES_NAMED);
    }
    text
}
