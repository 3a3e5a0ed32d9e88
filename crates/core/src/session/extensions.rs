use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::Value;

use crate::BoxError;
use crate::support::lock;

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

/// State that belongs to one conversation. It is shared between calls, so it locks what changes.
#[allow(unused_variables, reason = "the defaults name their parameters for the documentation")]
#[async_trait]
pub trait Extension: Send + Sync + Sized + 'static {
    /// Its key in a snapshot, if it is saved. Never change a key that has been used. Keys that
    /// start with `toolyard.` are reserved.
    const SAVED_AS: Option<&'static str> = None;

    /// What a sub-agent gets.
    fn inherit(kind: ChildKind) -> Inherit {
        Inherit::Fresh
    }

    /// Its state for a snapshot. Include a format version.
    fn save(&self) -> Value {
        Value::Null
    }

    /// The reverse of `save`. Refuse a newer version: on an error the session logs a warning, and
    /// goes on without the saved state.
    fn restore(saved: &Value) -> Result<Self, BoxError> {
        Err("this extension is not saved".into())
    }

    /// Forgets whatever assumes that the model can still see these results.
    fn forget(&self, forgotten: &Forgotten) {}

    /// Cleans up and waits, when its session is shut down. A session that is only dropped just
    /// drops its extensions, so `Drop` must end what matters.
    async fn shutdown(&self) {}
}

#[async_trait]
trait Erased: Any + Send + Sync {
    fn saved(&self) -> Option<(&'static str, Value)>;
    fn is_copied(&self, kind: ChildKind) -> bool;
    fn forget_erased(&self, forgotten: &Forgotten);
    async fn shutdown_erased(&self);
}

#[async_trait]
impl<T: Extension> Erased for T {
    fn saved(&self) -> Option<(&'static str, Value)> {
        T::SAVED_AS.map(|key| (key, self.save()))
    }

    fn is_copied(&self, kind: ChildKind) -> bool {
        T::inherit(kind) == Inherit::Copied
    }

    fn forget_erased(&self, forgotten: &Forgotten) {
        self.forget(forgotten);
    }

    async fn shutdown_erased(&self) {
        self.shutdown().await;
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
    live: HashMap<TypeId, Arc<dyn Erased>>,
    /// Saved state waits here until its type is first asked for. State of a type that this program
    /// lacks waits for good, and so survives into the next snapshot.
    dormant: BTreeMap<String, Value>,
    /// The keys that were dormant when results left the context.
    stale: BTreeSet<String>,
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
        }
        self.live.insert(TypeId::of::<T>(), value.clone());
        value
    }

    fn mark_dormant_as_stale(&mut self) {
        if self.stale.len() < self.dormant.len() {
            self.stale = self.dormant.keys().cloned().collect();
        }
    }

    fn wake<T: Extension>(&mut self) -> Option<Arc<T>> {
        let key = T::SAVED_AS?;
        let is_stale = self.stale.remove(key);
        let restored = T::restore(&self.dormant.remove(key)?)
            .inspect_err(|error| tracing::warn!(key, %error, "saved state was not restored"))
            .ok()?;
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

    /// The value, if there is one.
    pub fn get<T: Extension>(&self) -> Option<Arc<T>> {
        let mut table = lock(&self.own);
        table.find().or_else(|| match &self.parent {
            Some((parent, kind)) => match T::inherit(*kind) {
                Inherit::Fresh => None,
                Inherit::Copied => table.wake(),
                Inherit::Shared => parent.get(),
            },
            None => table.wake(),
        })
    }

    /// The value, made now if there is none.
    pub fn get_or_default<T: Extension + Default>(&self) -> Arc<T> {
        self.get().unwrap_or_else(|| match &self.parent {
            Some((parent, kind)) if T::inherit(*kind) == Inherit::Shared => parent.get_or_default(),
            _ => {
                let mut table = lock(&self.own);
                table.find().unwrap_or_else(|| table.put(T::default()))
            }
        })
    }

    /// Tells each of this session's own extensions that results have left the context.
    pub fn forget(&self, forgotten: &Forgotten) {
        lock(&self.own).mark_dormant_as_stale();
        self.live().iter().for_each(|extension| extension.forget_erased(forgotten));
    }

    /// The state of each extension that opts in, by key.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn save(&self) -> BTreeMap<String, Value> {
        self.save_where(|_| true)
    }

    /// Takes what `save` returned. Each extension is restored when it is first asked for.
    #[doc(hidden)] // For `toolyard-dispatch`'s snapshots.
    pub fn restore(&self, saved: BTreeMap<String, Value>) {
        let mut table = lock(&self.own);
        (table.dormant, table.stale) = (saved, BTreeSet::new());
    }

    /// The keys whose saved state has yet to hear that results have left the context.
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
        let table = Table { live: HashMap::new(), dormant, stale: self.stale() };
        Self { own: Arc::new(Mutex::new(table)), parent: Some((Box::new(self.clone()), kind)) }
    }

    pub(super) fn release(&self) {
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

    fn save_where(&self, wanted: impl Fn(&dyn Erased) -> bool) -> BTreeMap<String, Value> {
        let mut saved = lock(&self.own).dormant.clone();
        let live = self.live();
        let states = live.iter().filter(|each| wanted(&***each)).filter_map(|each| each.saved());
        saved.extend(states.map(|(key, state)| (key.to_owned(), state)));
        saved
    }
}

impl std::fmt::Debug for Extensions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Extensions").finish_non_exhaustive()
    }
}
