//! What the model asks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::ToolError;

/// A question for a language server.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LspInput {
    /// What to find out.
    pub(crate) operation: Operation,
    /// The source file. For workspaceSymbol, any file in the language.
    pub(crate) file_path: String,
    /// The symbol's line, from 1.
    #[schemars(range(min = 1))]
    line: Option<usize>,
    /// A character of the symbol in that line, from 1. A tab is one character.
    #[schemars(range(min = 1))]
    character: Option<usize>,
    /// For workspaceSymbol: the name, or part of it.
    pub(crate) query: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Operation {
    GoToDefinition,
    FindReferences,
    Hover,
    DocumentSymbol,
    WorkspaceSymbol,
    GoToImplementation,
    PrepareCallHierarchy,
    IncomingCalls,
    OutgoingCalls,
    Diagnostics,
}

impl LspInput {
    /// The line and character, if the operation is about one place.
    pub(crate) fn place(&self) -> Result<Option<(usize, usize)>, ToolError> {
        use Operation::{Diagnostics, DocumentSymbol, WorkspaceSymbol};
        match (self.operation, self.line.zip(self.character)) {
            (Diagnostics | DocumentSymbol | WorkspaceSymbol, _) => Ok(None),
            (_, Some(place)) => Ok(Some(place)),
            (_, None) => Err(ToolError::invalid(
                "This operation needs `line` and `character`, both counted from 1.",
            )),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), ToolError> {
        let has_query = self.query.as_ref().is_some_and(|query| !query.trim().is_empty());
        if self.operation == Operation::WorkspaceSymbol && !has_query {
            return Err(ToolError::invalid(
                "workspaceSymbol needs `query`: a name, or part of it.",
            ));
        }
        self.place().map(drop)
    }
}
