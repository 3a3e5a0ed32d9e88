//! The [`Lsp`] tool: definitions, references, types, symbols, calls and diagnostics, from the
//! [`LanguageServer`]s that the host names.
//!
//! A server starts on first use, sees edits made by any tool, is started again after a crash, and
//! ends with its conversation. It can run the project's code, so starting one is declared as a
//! command. Only the tool that the `toolyard` crate builds from settings puts it in the sandbox. The
//! manual's `lsp` page has the details.
//!
//! ```
//! use toolyard_core::Tool;
//! use toolyard_lsp::{LanguageServer, Lsp};
//!
//! let pyright = LanguageServer::new("pyright-langserver", ["py", "pyi"]).args(["--stdio"]);
//! let lsp = Lsp::new().server(pyright).well_known_servers();
//! assert_eq!(lsp.name(), "LSP");
//! ```

mod catalogue;
mod checkout;
mod confinement;
mod connection;
mod diagnostics;
mod documents;
mod framing;
mod input;
mod query;
mod quotes;
mod report;
mod server;
mod servers;
mod source;
mod tool;
mod tree;

pub use catalogue::LanguageServer;
// For the `toolyard` crate, which joins this tool to the shell's sandbox.
#[doc(hidden)]
pub use confinement::{Confiner, Enclosure};
pub use input::LspInput;
pub use report::LspOutput;
pub use tool::Lsp;

/// The elements of a list, or a lone object, since the protocol allows either.
fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    match value {
        serde_json::Value::Array(items) => items,
        serde_json::Value::Object(_) => std::slice::from_ref(value),
        _ => &[],
    }
}
