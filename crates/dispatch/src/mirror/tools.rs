//! A worker's tools. It has them all ready, since the host's gates and rules choose among them.

use std::collections::HashMap;
use std::sync::Mutex;

use toolyard_core::support::lock;
use toolyard_core::{ChildKind, SessionState, ToolError};
use toolyard_registry::{Entry, Registry};

use crate::workspace::ToolForm;

#[derive(Debug)]
pub(super) struct Tools {
    /// The runtime's, with the host's flags open.
    registry: Registry,
    listed: Mutex<Listed>,
}

/// The tools that the host was last told of.
#[derive(Debug, Default)]
struct Listed {
    revisions: Option<Vec<u64>>,
    by_name: HashMap<String, Entry>,
}

impl Tools {
    pub(super) fn new(registry: &Registry, flags: &[String]) -> Self {
        let mut registry = registry.derive();
        for flag in flags {
            registry.enable(flag);
        }
        Self { registry, listed: Mutex::default() }
    }

    pub(super) fn get(&self, name: &str) -> Result<Entry, ToolError> {
        lock(&self.listed).by_name.get(name).cloned().ok_or_else(|| {
            ToolError::failed(format!("The workspace no longer has the tool {name}. Use another."))
        })
    }

    pub(super) fn list_if_changed(&self, state: &SessionState) -> Option<Vec<ToolForm>> {
        let mut listed = lock(&self.listed);
        let revisions = Some(Vec::from_iter(self.registry.revisions()));
        if listed.revisions == revisions {
            return None;
        }
        *listed = Listed { revisions, by_name: HashMap::new() };
        let sub_agent = state.child("", ChildKind::Plain);
        let mut forms = Vec::new();
        for (entry, is_open) in self.registry.all_entries(state) {
            if listed.by_name.contains_key(entry.name()) || entry.tool().leads_from_host() {
                continue;
            }
            let mut form = ToolForm::new(&entry);
            form.is_open = is_open;
            form.is_enabled = entry.tool().is_enabled(state);
            form.is_enabled_in_sub_agents = entry.tool().is_enabled(&sub_agent);
            forms.push(form);
            listed.by_name.insert(entry.name().to_owned(), entry);
        }
        Some(forms)
    }
}
