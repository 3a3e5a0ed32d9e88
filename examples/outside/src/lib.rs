//! Three ways to extend toolyard: a tool that runs a command, a wrapper round a built-in tool, and
//! a built-in tool under another name. None of them holds any permission code.

mod format_sql;
mod formatting_edit;
mod run_tests;

use toolyard::RuntimeBuilder;
use toolyard::prelude::*;

/// The default tools and ours, under the rules and the sandbox of `settings`.
pub fn runtime(settings: &Settings) -> RuntimeBuilder {
    Runtime::builder()
        .default_tools()
        .settings(settings)
        .tool(run_tests::tool(settings))
        .tool(format_sql::tool())
        .wrap_tool("Edit", formatting_edit::wrap)
        .wrap_tool("Bash", |bash| bash.renamed("shell"))
}
