use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::Value;

use crate::support::delta::{Delta, LastSeen};
use crate::support::lock;
use crate::{BoxError, Inbox};

/// How a sub-agent was started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChildKind {
    /// With a conversation of its own.
    Plain,
    /// With a copy of its parent's conversation.
    Fork,
}

/// What a sub-agent gets of its parent's [`Extension`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inherit {
    /// Nothing.
    Fresh,
    /// A copy, made with `save` and `restore` when the sub-agent starts.
    Copied,
    /// The same value, which stays the parent's.
    Shared,
}

/// Which results have left the model's context.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forgotten {
    /// All of them.
    Everything,
    /// Those of the calls with these ids.
    Calls(Vec<String>),
}

impl Forgotten {
    /// Whether this call's result is among them.
    pub fn includes(&self, call_id: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Calls(ids) => ids.iter().any(|id| id == call_id),
        }
    }
}

/// State that belongs to one conversation, such as a to-do list.
///
/// A tool serves many conversations, so it keeps such state in the session: it calls
/// `cx.session().extensions.get_or_default::<T>()`. Calls may run at the same time and share the
/// value, so put what changes behind a lock or in an atomic.
///
/// Every method has a default, so `impl Extension for T {}` is enough for state that is not saved.
/// This one is also kept in the session's snapshots:
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// use serde_json::{Value, json};
/// use toolyard_core::{BoxError, Extension, NoInput, build_tool};
///
/// #[derive(Default)]
/// struct Counter(AtomicU64);
///
/// impl Extension for Counter {
///     const SAVED_AS: Option<&'static str> = Some("example.counter");
///
///     fn save(&self) -> Value {
///         json!({"version": 1, "count": self.0.load(Ordering::Relaxed)})
///     }
///
///     fn restore(saved: &Value) -> Result<Self, BoxError> {
///         if saved["version"] != 1 {
///             return Err("the counter was saved in an unknown format".into());
///         }
///         let count = saved["count"].as_u64().ok_or("the count is missing")?;
///         Ok(Self(AtomicU64::new(count)))
///     }
/// }
///
/// let next_number = build_tool("NextNumber", |_: NoInput, cx| async move {
///     let counter = cx.session().extensions.get_or_default::<Counter>();
///     Ok(counter.0.fetch_add(1, Ordering::Relaxed))
/// });
///
/// let saved = Counter(AtomicU64::new(7)).save();
/// assert_eq!(Counter::restore(&saved)?.0.into_inner(), 7);
/// # Ok::<(), BoxError>(())
/// ```
#[allow(unused_variables, reason = "the defaults name their parameters for the documentation")]
#[async_trait]
pub trait Extension: Send + Sync + Sized + 'static {
    /// Its key in a snapshot, if it is saved. Never change a key that has been used. Keys that
    /// start with `toolyard.` are reserved.
    const SAVED_AS: Option<&'static str> = None;

    /// What a sub-agent gets of its parent's value. By default it gets nothing.
    fn inherit(kind: ChildKind) -> Inherit {
        Inherit::Fresh
    }

    /// Its state for a snapshot. Include a format version.
    fn save(&self) -> Value {
        Value::Null
    }

    /// How the value of [`save`](Self::save) has changed since the last call with this `seen`, or
    /// `None` if it has not. A transcript asks after every turn, so state that grows with a job's
    /// length must not be saved whole each time.
    #[doc(hidden)] // For `toolyard-disk`.
    fn save_change(&self, seen: &mut LastSeen) -> Option<Delta> {
        Some(Delta::Set(self.save()))
    }

    /// Rebuilds the value from what [`save`](Self::save) returned.
    ///
    /// # Errors
    ///
    /// Return an error if the state is damaged or has a newer version. The session then logs a
    /// warning, and goes on without the saved state.
    fn restore(saved: &Value) -> Result<Self, BoxError> {
        Err("this extension is not saved".into())
    }

    /// Called when results have left the model's context. Drop any state which assumes that the
    /// model can still see them, such as a note that it has read a file.
    fn forget(&self, forgotten: &Forgotten) {}

    /// Called when the conversation is rewound. `earlier` is the value as it was saved at that
    /// point, or `None` if it did not exist yet.
    ///
    /// Go back to it if the state is part of the conversation, as a to-do list is. By default the
    /// state stays as it is, which suits a record of something that has really happened. Only an
    /// extension with a [`SAVED_AS`](Self::SAVED_AS) key is rewound.
    fn rewind(&self, earlier: Option<Self>) {}

    /// Called when the session has moved to another working directory, such as a worktree.
    #[doc(hidden)] // For `toolyard-shell`.
    fn moved_to(&self, cwd: &Path, inbox: &Inbox) {}

    /// Called when the session is shut down, which waits for this clean-up. It is not called if the
    /// session is only dropped, so anything that must always happen belongs in `Drop`.
    async fn shutdown(&self) {}
}

/// An [`Extension`] without its type, so that one table can hold them all.
#[async_trait]
trait Erased: Any + Send + Sync {
    fn key(&self) -> Option<&'static str>;
    fn save_erased(&self) -> Value;
    fn save_change_erased(&self, seen: &mut LastSeen) -> Option<Delta>;
    fn is_copied(&self, kind: ChildKind) -> bool;
    fn forget_erased(&self, forgotten: &Forgotten);
    fn rewind_erased(&self, earlier: &BTreeMap<String, Value>);
    fn moved_to_erased(&self, cwd: &Path, inbox: &Inbox);
    async fn shutdown_erased(&self);
}

#[async_trait]
impl<T: Extension> Erased for T {
    fn key(&self) -> Option<&'static str> {
        T::SAVED_AS
    }

    fn save_erased(&self) -> Value {
        self.save()
    }

    fn save_change_erased(&self, seen: &mut LastSeen) -> Option<Delta> {
        self.save_change(seen)
    }

    fn is_copied(&self, kind: ChildKind) -> bool {
        T::inherit(kind) == Inherit::Copied
    }

    fn forget_erased(&self, forgotten: &Forgotten) {
        self.forget(forgotten);
    }

    fn rewind_erased(&self, earlier: &BTreeMap<String, Value>) {
        if let Some(key) = T::SAVED_AS {
            rewind_to(self, earlier.get(key).unwrap_or(&Value::Null));
        }
    }

    fn moved_to_erased(&self, cwd: &Path, inbox: &Inbox) {
        self.moved_to(cwd, inbox);
    }

    async fn shutdown_erased(&self) {
        self.shutdown().await;
    }
}

/// `saved` is null if the extension did not exist at the time.
fn rewind_to<T: Extension>(extension: &T, saved: &Value) {
    if saved.is_null() {
        extension.rewind(None);
    } else {
        extension.rewind(T::restore(saved).ok());
    }
}

/// A session's [`Extension`]s, one of each type. Clones share them.
#[derive(Clone, Default)]
pub struct Extensions {
    own: Arc<Mutex<Table>>,
    parent: Option<(Box<Self>, ChildKind)>,
}

#[derive(Default)]
struct Table {
    live: BTreeMap<TypeId, Arc<dyn Erased>>,
    /// Saved state that has not been restored yet, which happens when its type is first asked for.
    /// If this program lacks the type, the state stays here and is copied into the next snapshot.
    dormant: BTreeMap<String, Value>,
    /// The keys of dormant state that has missed a call of `forget`. Such an extension is told to
    /// forget everything when it is restored.
    stale: BTreeSet<String>,
    /// For dormant state that has missed a rewind, what it was at the point that was gone back to.
    /// Only its type knows whether it rewinds, so this waits until it is restored.
    rewound: BTreeMap<String, Value>,
    /// The dormant state was saved by this very session, and is no copy of its parent's.
    is_restored: bool,
}

impl Table {
    fn find<T: Extension>(&self) -> Option<Arc<T>> {
        let found: Arc<dyn Any + Send + Sync> = self.live.get(&TypeId::of::<T>())?.clone();
        found.downcast().ok()
    }

    fn put<T: Extension>(&mut self, value: T) -> Arc<T> {
        let value = Arc::new(value);
        if let Some(key) = T::SAVED_AS {
            self.dormant.remove(key);
            self.stale.remove(key);
            self.rewound.remove(key);
        }
        self.live.insert(TypeId::of::<T>(), value.clone());
        value
    }

    fn mark_dormant_as_stale(&mut self) {
        // Every stale key is also dormant, so equal lengths mean that all are marked already.
        if self.stale.len() < self.dormant.len() {
            self.stale = self.dormant.keys().cloned().collect();
        }
    }

    /// Restores a type's dormant state, if it has any.
    fn wake<T: Extension>(&mut self) -> Option<Arc<T>> {
        let key = T::SAVED_AS?;
        if self.dormant.is_empty() {
            return None;
        }
        let is_stale = self.stale.remove(key);
        let rewound = self.rewound.remove(key);
        let saved = self.dormant.remove(key)?;
        let restored = match T::restore(&saved) {
            Ok(restored) => restored,
            Err(error) => {
                tracing::warn!(key, %error, "saved state was not restored");
                return None;
            }
        };
        if let Some(earlier) = &rewound {
            rewind_to(&restored, earlier);
        }
        if is_stale {
            restored.forget(&Forgotten::Everything);
        }
        Some(self.put(restored))
    }
}

impl Extensions {
    /// Sets this session's own value, replacing any other of its type.
    pub fn insert<T: Extension>(&self, value: T) -> Arc<T> {
        lock(&self.own).put(value)
    }

    /// Drops this session's own value, and says whether there was one.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn remove<T: Extension>(&self) -> bool {
        let removed = lock(&self.own).live.remove(&TypeId::of::<T>());
        removed.is_some()
    }

    /// The value, if there is one.
    pub fn get<T: Extension>(&self) -> Option<Arc<T>> {
        let mut table = lock(&self.own);
        if let Some(value) = table.find() {
            return Some(value);
        }
        let Some((parent, kind)) = &self.parent else { return table.wake() };
        match T::inherit(*kind) {
            Inherit::Fresh if !table.is_restored => None,
            Inherit::Fresh | Inherit::Copied => table.wake(),
            Inherit::Shared => parent.get(),
        }
    }

    /// The value, made now if there is none.
    pub fn get_or_default<T: Extension + Default>(&self) -> Arc<T> {
        if let Some(value) = self.get() {
            return value;
        }
        if let Some((parent, kind)) = &self.parent
            && T::inherit(*kind) == Inherit::Shared
        {
            return parent.get_or_default();
        }
        let mut table = lock(&self.own);
        // Another call may have made it since `get` released the lock.
        table.find().unwrap_or_else(|| table.put(T::default()))
    }

    /// Tells each of this session's own extensions that results have left the context.
    pub fn forget(&self, forgotten: &Forgotten) {
        lock(&self.own).mark_dormant_as_stale();
        for extension in self.live() {
            extension.forget_erased(forgotten);
        }
    }

    pub(super) fn moved_to(&self, cwd: &Path, inbox: &Inbox) {
        for extension in self.live() {
            extension.moved_to_erased(cwd, inbox);
        }
    }

    /// The state of each extension that has a [`SAVED_AS`](Extension::SAVED_AS) key, by that key.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn save(&self) -> BTreeMap<String, Value> {
        self.save_where(|_| true)
    }

    /// The fields in which the value of `save` differs from `earlier`, in the form of
    /// [`Delta::Fields`]. `seen` must be empty, or come from the call that led to `earlier`.
    #[doc(hidden)] // For `toolyard-agent`'s transcripts.
    pub fn save_changes(
        &self,
        earlier: &Value,
        seen: &mut HashMap<&'static str, LastSeen>,
    ) -> BTreeMap<String, Option<Delta>> {
        let mut changes = BTreeMap::new();
        // Each key counts as removed until its extension is found.
        if let Value::Object(fields) = earlier {
            changes.extend(fields.keys().map(|key| (key.clone(), None)));
        }
        let whole = |key: &str, now: &Value| {
            (earlier.get(key) != Some(now)).then(|| Delta::between(&earlier[key], now))
        };
        let mut note = |key: &str, change: Option<Delta>| {
            changes.remove(key);
            if change.is_some() {
                changes.insert(key.to_owned(), change);
            }
        };

        let table = lock(&self.own);
        for (key, saved) in &table.dormant {
            note(key, whole(key, saved));
        }
        let live: Vec<_> = table.live.values().cloned().collect();
        drop(table);
        seen.retain(|key, _| live.iter().any(|extension| extension.key() == Some(key)));
        for extension in &live {
            let Some(key) = extension.key() else { continue };
            match extension.save_change_erased(seen.entry(key).or_default()) {
                Some(Delta::Set(saved)) => note(key, whole(key, &saved)),
                change => note(key, change),
            }
        }
        changes
    }

    /// Takes what `save` returned. Each extension is restored when it is first asked for.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn restore(&self, saved: BTreeMap<String, Value>) {
        let mut table = lock(&self.own);
        table.dormant = saved;
        table.is_restored = true;
        table.stale.clear();
        table.rewound.clear();
    }

    /// Offers each of this session's own extensions what `save` returned at an earlier point.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn rewind(&self, earlier: &BTreeMap<String, Value>) {
        let mut table = lock(&self.own);
        let at_the_time =
            |key: &String| (key.clone(), earlier.get(key).cloned().unwrap_or_default());
        table.rewound = table.dormant.keys().map(at_the_time).collect();
        drop(table);
        for extension in self.live() {
            extension.rewind_erased(earlier);
        }
    }

    /// The rewinds that saved state has missed, because it has not been restored yet.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn missed_rewinds(&self) -> BTreeMap<String, Value> {
        lock(&self.own).rewound.clone()
    }

    /// Takes what `missed_rewinds` returned, after `restore`.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn restore_missed_rewinds(&self, missed: BTreeMap<String, Value>) {
        lock(&self.own).rewound = missed;
    }

    /// The keys of saved state that has not been restored yet, and has missed a call of `forget`.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn stale(&self) -> BTreeSet<String> {
        lock(&self.own).stale.clone()
    }

    /// Takes what `stale` returned, after `restore`.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn restore_stale(&self, mut keys: BTreeSet<String>) {
        let mut table = lock(&self.own);
        keys.retain(|key| table.dormant.contains_key(key));
        table.stale = keys;
    }

    pub(super) fn child(&self, kind: ChildKind) -> Self {
        let dormant = self.save_where(|extension| extension.is_copied(kind));
        let rewound = self.missed_rewinds();
        let table = Table { dormant, stale: self.stale(), rewound, ..Table::default() };
        Self { own: Arc::new(Mutex::new(table)), parent: Some((Box::new(self.clone()), kind)) }
    }

    pub(super) fn release(&self) {
        // Drop them only after the lock is released, since their `Drop` may use the extensions.
        let released = std::mem::take(&mut lock(&self.own).live);
        drop(released);
    }

    pub(super) async fn shutdown(&self) {
        for extension in self.live() {
            extension.shutdown_erased().await;
        }
    }

    fn live(&self) -> Vec<Arc<dyn Erased>> {
        lock(&self.own).live.values().cloned().collect()
    }

    fn save_where(&self, is_wanted: impl Fn(&dyn Erased) -> bool) -> BTreeMap<String, Value> {
        let mut saved = lock(&self.own).dormant.clone();
        for extension in self.live() {
            if is_wanted(extension.as_ref())
                && let Some(key) = extension.key()
            {
                saved.insert(key.to_owned(), extension.save_erased());
            }
        }
        saved
    }
}

impl std::fmt::Debug for Extensions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Extensions").finish_non_exhaustive()
    }
}
