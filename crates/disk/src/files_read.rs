use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::delta::{Delta, LastSeen};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, ChildKind, Extension, Forgotten, Inherit};

use crate::Fingerprint;
use crate::error::{Error, ErrorKind, Fault};
use crate::saved;

const VERSION: u64 = 1;
const MAX_FILES: usize = 10_000;
const MAX_VIEWS: usize = 16;

/// A session's record of the files that its model has read or written, by real path.
///
/// It keeps hashes, never content, for the 10,000 files used last. A fork gets a copy, and any other
/// sub-agent starts with none. When results leave the model's context it forgets that they were
/// shown, but the files still count as read. If it was an agent that took them out, such a file can
/// be edited, but must be read again before it is replaced whole.
#[derive(Debug, Default)]
pub struct FilesRead(Mutex<Record>);

#[derive(Debug, Default)]
struct Record {
    files: BTreeMap<PathBuf, Known>,
    clock: u64,
    always_show: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
struct Known {
    content: Option<Fingerprint>,
    /// Results that the model can still see, each with the id of its call.
    views: Vec<(Fingerprint, String)>,
    used: u64,
    /// The latest call that showed the file, or wrote all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seen_in: Option<String>,
    /// That call has left the model's context.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_out_of_sight: bool,
}

impl Known {
    fn see_in(&mut self, call_id: &str) {
        self.seen_in = Some(call_id.to_owned());
        self.is_out_of_sight = false;
    }
}

#[derive(Deserialize)]
struct Saved {
    files: Vec<(PathBuf, Known)>,
    always_show: bool,
}

impl FilesRead {
    /// Notes that the model knows this content, as it does after writing it.
    pub fn record(&self, real_path: &Path, content: Fingerprint) {
        let mut record = lock(&self.0);
        let known = record.touch(real_path);
        known.content = Some(content);
        known.views.clear();
    }

    /// As [`record`](Self::record), for a call whose input holds the whole content.
    #[doc(hidden)] // For the Write tool.
    pub fn record_whole(&self, real_path: &Path, content: Fingerprint, call_id: &str) {
        self.record(real_path, content);
        lock(&self.0).touch(real_path).see_in(call_id);
    }

    /// Notes that a call shows `view` of a file; `content` is `None` if that is too large to change.
    ///
    /// Returns whether the model can already see the same view of the same content.
    #[doc(hidden)] // For the Read tool's "unchanged" note.
    pub fn record_view(
        &self,
        real_path: &Path,
        content: Option<Fingerprint>,
        view: Fingerprint,
        call_id: &str,
    ) -> bool {
        let mut record = lock(&self.0);
        let always_show = record.always_show;
        let known = record.touch(real_path);
        if known.content != content || always_show {
            known.content = content;
            known.views.clear();
        }
        if known.views.iter().any(|(shown, _)| *shown == view) {
            return true;
        }
        known.views.drain(..known.views.len().saturating_sub(MAX_VIEWS - 1));
        known.views.push((view, call_id.to_owned()));
        known.see_in(call_id);
        false
    }

    /// Turns Read's "unchanged" note off for this session. A host that cannot tell what its model
    /// still sees, such as a server, needs that.
    pub fn always_show(&self) {
        lock(&self.0).always_show = true;
    }

    /// Whether [`always_show`](Self::always_show) is on, so that no view is compared with another.
    #[doc(hidden)] // For the Read tool.
    pub fn always_shows(&self) -> bool {
        lock(&self.0).always_show
    }

    /// Checks that the model knows this content.
    ///
    /// # Errors
    /// [`ErrorKind::Unread`] or [`ErrorKind::Changed`].
    pub fn check(&self, real_path: &Path, content: Fingerprint) -> Result<(), Error> {
        let kind = match lock(&self.0).files.get(real_path) {
            Some(known) if known.content == Some(content) => return Ok(()),
            Some(_) => ErrorKind::Changed,
            None => ErrorKind::Unread,
        };
        Err(Fault::from(kind).at(real_path))
    }

    /// Whether the model has read or written this file, whatever it holds now.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn knows(&self, real_path: &Path) -> bool {
        lock(&self.0).files.contains_key(real_path)
    }

    /// Whether the model knows this file, but not as it is now. Blocks on the file system.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn is_outdated(&self, real_path: &Path) -> bool {
        self.knows(real_path)
            && Fingerprint::of_file(real_path).is_none_or(|now| self.check(real_path, now).is_err())
    }

    /// Checks that the model can still see the file. One that cannot would write it from memory,
    /// and drop whatever it has forgotten.
    #[doc(hidden)] // For the Write tool.
    pub fn check_in_sight(&self, real_path: &Path) -> Result<(), Error> {
        if lock(&self.0).files.get(real_path).is_some_and(|known| known.is_out_of_sight) {
            let words = "is no longer in your context. Read it again before you replace it, or \
                         change a part of it with Edit.";
            return Err(Fault::Worded(ErrorKind::Unread, words).at(real_path));
        }
        Ok(())
    }

    /// Notes which calls the model can still see. If `has_lost_some`, a file that came from any
    /// other call is out of its sight. If not, the host may have shown it in another way.
    #[doc(hidden)] // For `toolyard-dispatch` and `toolyard-remote`.
    pub fn keep_in_sight(&self, visible_calls: &[impl AsRef<str>], has_lost_some: bool) {
        let visible: HashSet<&str> = visible_calls.iter().map(AsRef::as_ref).collect();
        let is_visible = |call_id: &str| visible.contains(call_id);
        for known in lock(&self.0).files.values_mut() {
            known.views.retain(|(_, call_id)| is_visible(call_id));
            known.is_out_of_sight |=
                has_lost_some && !known.seen_in.as_deref().is_some_and(is_visible);
        }
    }
}

impl Record {
    fn state(&self) -> saved::State<'_, PathBuf, Known> {
        saved::State {
            version: VERSION,
            fields: json!({ "always_show": self.always_show }),
            list_name: "files",
            items: self.files.iter().collect(),
            save_item: |path, known| serde_json::to_value((path, known)),
        }
    }

    fn touch(&mut self, path: &Path) -> &mut Known {
        if self.files.len() >= MAX_FILES && !self.files.contains_key(path) {
            let oldest = self.files.values().map(|known| known.used).min();
            self.files.retain(|_, known| Some(known.used) != oldest);
        }
        self.clock = self.clock.saturating_add(1);
        let known = self.files.entry(path.to_owned()).or_default();
        known.used = self.clock;
        known
    }
}

impl Extension for FilesRead {
    const SAVED_AS: Option<&'static str> = Some("toolyard.files_read");

    fn inherit(kind: ChildKind) -> Inherit {
        if kind == ChildKind::Fork { Inherit::Copied } else { Inherit::Fresh }
    }

    fn save(&self) -> Value {
        lock(&self.0).state().save()
    }

    fn save_change(&self, seen: &mut LastSeen) -> Option<Delta> {
        lock(&self.0).state().save_change(seen)
    }

    fn restore(state: &Value) -> Result<Self, BoxError> {
        let Saved { files, always_show } = saved::restore(VERSION, state)?;
        let clock = files.iter().map(|(_, known)| known.used).max().unwrap_or(0);
        Ok(Self(Mutex::new(Record { files: files.into_iter().collect(), clock, always_show })))
    }

    fn forget(&self, forgotten: &Forgotten) {
        for known in lock(&self.0).files.values_mut() {
            known.views.retain(|(_, call_id)| !forgotten.includes(call_id));
        }
    }

    fn rewind(&self, earlier: Option<Self>) {
        let earlier = earlier.unwrap_or_default();
        lock(&self.0).files = std::mem::take(&mut lock(&earlier.0).files);
    }
}
