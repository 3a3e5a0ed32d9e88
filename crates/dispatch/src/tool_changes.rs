//! The tools that a host has asked its runtime to wrap or to leave out.

use std::sync::Arc;

use toolyard_core::{AnyTool, ToolSource, async_trait};
use toolyard_permissions::ToolName;

use crate::error::SetupError;

type Wrap = Arc<dyn Fn(AnyTool) -> AnyTool + Send + Sync>;

/// In the order in which the host asked for them.
#[derive(Clone, Default)]
pub(crate) struct ToolChanges(Vec<(String, Change)>);

#[derive(Clone)]
enum Change {
    Wrap(Wrap),
    LeaveOut,
}

impl ToolChanges {
    pub(crate) fn wrap(&mut self, name: &str, wrap: Wrap) {
        self.0.push((name.to_owned(), Change::Wrap(wrap)));
    }

    pub(crate) fn leave_out(&mut self, name: &str) {
        self.0.push((name.to_owned(), Change::LeaveOut));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names that the changes are for.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// The tool after every change that names it, or `None` if it is left out. A change names a tool
    /// as it came, whatever other changes have renamed it to.
    pub(crate) fn apply(&self, original: &AnyTool) -> Result<Option<AnyTool>, SetupError> {
        let mut tool = original.clone();
        let names = ToolName::from(original);
        for (name, change) in &self.0 {
            if !has_name(original, name) && !names.servers().any(|server| server == name) {
                continue;
            }
            let Change::Wrap(wrap) = change else { return Ok(None) };
            tool = wrap(tool);
            // Another tool would silently lack what this one was given, such as a sandbox.
            if !tool.has_same_core(original) {
                return Err(SetupError::NotAWrapper { name: name.clone() });
            }
        }
        Ok(Some(tool))
    }

    /// The same source, with the changes made to whatever tools it offers.
    pub(crate) fn apply_to_source(&self, source: Arc<dyn ToolSource>) -> Arc<dyn ToolSource> {
        if self.is_empty() {
            return source;
        }
        Arc::new(ChangedSource { source, changes: self.clone() })
    }
}

/// Whether `name` is the tool's name or one of its aliases.
pub(crate) fn has_name(tool: &AnyTool, name: &str) -> bool {
    tool.name() == name || tool.aliases().iter().any(|alias| alias == name)
}

struct ChangedSource {
    source: Arc<dyn ToolSource>,
    changes: ToolChanges,
}

#[async_trait]
impl ToolSource for ChangedSource {
    fn tools(&self) -> Vec<AnyTool> {
        let mut tools = Vec::new();
        for tool in self.source.tools() {
            match self.changes.apply(&tool) {
                Ok(Some(tool)) => tools.push(tool),
                Ok(None) => {}
                Err(error) => tracing::warn!("a tool was left out: {error}"),
            }
        }
        tools
    }

    fn revision(&self) -> u64 {
        self.source.revision()
    }

    fn stand_in(&self, name: &str) -> Option<AnyTool> {
        let stand_in = self.source.stand_in(name)?;
        // A wrapper could replace its description, so only being left out counts.
        self.changes.apply(&stand_in).ok().flatten().map(|_| stand_in)
    }

    async fn shutdown(&self) {
        self.source.shutdown().await;
    }
}
