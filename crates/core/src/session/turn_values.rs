use std::any::Any;
use std::sync::Arc;

/// Values that the host attaches to one turn, one of each type. They reach hooks, nested calls and
/// sub-agents, and are never stored or logged.
#[derive(Clone, Default)]
pub struct TurnValues(Vec<Arc<dyn Any + Send + Sync>>);

impl TurnValues {
    /// Sets the value of its type.
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0.retain(|other| !other.is::<T>());
        self.0.push(Arc::new(value));
    }

    /// The value of this type.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }
}

impl std::fmt::Debug for TurnValues {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TurnValues").finish_non_exhaustive()
    }
}
