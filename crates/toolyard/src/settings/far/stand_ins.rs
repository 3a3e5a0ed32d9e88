//! On the host: what a model is told about a tool that a project's server has not listed.

use std::collections::HashMap;
use std::sync::Mutex;

use toolyard_core::support::lock;

use crate::{AnyTool, NoInput, ToolSource, build_tool};

const MAX_REMEMBERED: usize = 64;

/// A source with no tools of its own.
#[derive(Default)]
pub(super) struct StandIns {
    /// By tool, what its server's trouble was when it was last waited for.
    troubles: Mutex<HashMap<String, String>>,
}

impl StandIns {
    pub(super) fn note(&self, tool: &str, trouble: Option<String>) {
        let mut troubles = lock(&self.troubles);
        if troubles.len() >= MAX_REMEMBERED {
            troubles.clear();
        }
        match trouble {
            Some(trouble) => troubles.insert(tool.to_owned(), trouble),
            None => troubles.remove(tool),
        };
    }
}

impl ToolSource for StandIns {
    fn tools(&self) -> Vec<AnyTool> {
        Vec::new()
    }

    fn revision(&self) -> u64 {
        0
    }

    fn stand_in(&self, name: &str) -> Option<AnyTool> {
        let trouble = lock(&self.troubles).get(name)?.clone();
        // Only its description is used.
        Some(build_tool(name, |_: NoInput, _| async { Ok(()) }).with_description(trouble).into())
    }
}
