//! The LSP tool, run through the real pipeline with real servers.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod clangd;
mod lifetime;
mod permissions;
mod pulled;
mod pyright;
mod setup;
mod typescript;

use serde_json::json;
use toolyard_core::{CallResult, FailureKind};
use toolyard_lsp::{LanguageServer, Lsp};
use toolyard_test::ToolBench;

fn pyright() -> Lsp {
    Lsp::new().server(LanguageServer::new("pyright-langserver", [".py"]).args(["--stdio"]))
}

/// A server that is a line of bash.
fn scripted(script: &str) -> Lsp {
    Lsp::new().server(LanguageServer::new("bash", ["c"]).args(["-c", script]))
}

/// Asks about `file`, or `file:line:character`.
async fn call(bench: &ToolBench, operation: &str, place: &str) -> CallResult {
    let mut parts = place.split(':');
    let (file, line, character) = (parts.next(), parts.next(), parts.next());
    let input =
        json!({"operation": operation, "filePath": file, "line": line, "character": character});
    bench.call("LSP", input).await
}

async fn ask(bench: &ToolBench, operation: &str, place: &str) -> String {
    answer(&call(bench, operation, place).await)
}

async fn search(bench: &ToolBench, file: &str, query: &str) -> String {
    let input = json!({"operation": "workspaceSymbol", "filePath": file, "query": query});
    answer(&bench.call("LSP", input).await)
}

/// Without the note about indexing, since a server may begin more of that at any moment.
fn answer(result: &CallResult) -> String {
    result.text().replace("\nThe server is still indexing, so this may be incomplete.", "")
}

fn failure(result: &CallResult) -> Option<FailureKind> {
    result.failure.as_ref().map(|failure| failure.kind)
}
