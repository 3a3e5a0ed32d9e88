//! The tool families, each behind the cargo feature of its name.

#[cfg(feature = "fs")]
pub use toolyard_fs as fs;
#[cfg(feature = "search")]
pub use toolyard_search as search;
#[cfg(feature = "shell")]
pub use toolyard_shell as shell;
#[cfg(feature = "web")]
pub use toolyard_web as web;

use crate::{RuntimeBuilder, Settings};

/// A new family is a re-export above and a block here. A gated tool goes through
/// [`RuntimeBuilder::gated_tool`].
#[allow(unused_variables, reason = "what is used depends on the features")]
pub(crate) fn add_all(builder: RuntimeBuilder, settings: &Settings) -> RuntimeBuilder {
    #[cfg(feature = "fs")]
    let builder = builder
        .tool(fs::Read::new())
        .tool(fs::Edit::new())
        .tool(fs::Write::new())
        .tool(fs::NotebookEdit::new());

    #[cfg(feature = "search")]
    let builder = builder.tool(search::Grep::new()).tool(search::Glob::new());

    #[cfg(feature = "shell")]
    let builder = builder
        .tool(shell::Bash::new().sandbox(settings.sandbox()))
        .tool(shell::PowerShell::new().sandbox(settings.sandbox()))
        .tool(shell::TaskOutput::new())
        .tool(shell::TaskStop::new());

    #[cfg(feature = "web")]
    let builder = builder.tool(web::WebFetch::new()).tool(web::WebSearch::new());

    #[cfg(feature = "browser")]
    let builder =
        builder.gated_tool(web::WebBrowser::new(), crate::registry::Gate::flag("browser"));

    builder
}
