use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::definition::Definition;
use crate::{Entry, RestoreError, search};

const VERSION: u64 = 1;

/// What the model has been told about a pool. It only grows, unless a limit on tools is reached.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Told {
    /// In the order sent.
    pub(super) sent: Vec<Sent>,
    /// The system prompt's texts, once definitions have been sent.
    pub(super) prompt: Option<Vec<String>>,
    /// Texts of later tools, which went to the inbox.
    pub(super) late_texts: BTreeSet<String>,
    /// The deferred tools whose names it has seen.
    pub(super) listed: BTreeSet<String>,
    /// The deferred tools that it has loaded.
    pub(super) loaded: BTreeSet<String>,
    /// The tools that were deferred because its API takes no more.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) overflow: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sent {
    pub(super) definition: Arc<Definition>,
    pub(super) defer_loading: bool,
}

impl Told {
    pub(super) fn has_sent(&self, name: &str) -> bool {
        self.sent.iter().any(|sent| sent.definition.name == name)
    }

    pub(super) fn may_defer(&self, entry: &Entry) -> bool {
        entry.tool().is_deferrable() || self.overflow.contains(entry.name())
    }

    pub(super) fn past_notices(&self) -> Vec<String> {
        let mut late_names = self.listed.clone();
        for sent in self.sent.iter().filter(|sent| sent.definition.name == search::NAME) {
            for name in sent.definition.description.split_whitespace() {
                late_names.remove(name);
            }
        }
        let late_names = Vec::from_iter(late_names);
        let about_names = late_names.chunks(search::NAMES_PER_NOTICE).map(search::notice);
        about_names.chain(self.late_texts.iter().cloned()).collect()
    }

    /// Stops sending a tool, until the model loads it.
    pub(super) fn take_back(&mut self, name: &str) {
        self.sent.retain(|sent| sent.definition.name != name);
        self.loaded.remove(name);
        self.overflow.insert(name.to_owned());
    }

    pub(super) fn save(&self) -> Value {
        let mut saved = json!(self);
        saved["version"] = VERSION.into();
        saved
    }

    pub(super) fn restore(saved: &Value) -> Result<Self, RestoreError> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        match Header::deserialize(saved)?.version {
            VERSION => Ok(Self::deserialize(saved)?),
            found => Err(RestoreError::Version { found }),
        }
    }
}
