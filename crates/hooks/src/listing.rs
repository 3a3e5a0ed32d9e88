//! What a collection holds, for a person to read.

use std::fmt;

/// One hook of a collection.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)] // For `toolyard doctor`.
pub struct HookListing {
    /// The event's name.
    pub event: String,
    /// Empty if it matches everything.
    pub matcher: String,
    /// The command, or the URL.
    pub action: String,
}

impl fmt::Display for HookListing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { event, matcher, action } = self;
        if matcher.is_empty() {
            write!(f, "{event}: {action}")
        } else {
            write!(f, "{event} ({matcher}): {action}")
        }
    }
}
