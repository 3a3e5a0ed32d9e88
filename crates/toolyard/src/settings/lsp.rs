//! The `lsp` section: language servers, by name.

use serde::Deserialize;
use serde_json::Value;
use toolyard_lsp::{LanguageServer, Lsp};

use super::SettingsProblem;
use super::document::{Document, child};

const SECTION: &str = "/lsp";

/// `documents` runs from the highest precedence to the lowest, and so do the tool's servers.
pub(super) fn configure<'a>(
    documents: impl Iterator<Item = &'a Document>,
) -> Result<Lsp, SettingsProblem> {
    let (mut lsp, mut names) = (Lsp::new(), Vec::new());
    for document in documents {
        let section = document.typed(SECTION, Value::as_object, "an object of servers by name")?;
        for (name, entry) in section.into_iter().flatten().filter(|(name, _)| *name != "//") {
            let server = LanguageServer::deserialize(entry).map_err(|error| {
                document.problem(&child(SECTION, name), format!("`lsp.{name}`: {error}"))
            })?;
            if !names.contains(&name) {
                names.push(name);
                lsp = lsp.server(server);
            }
        }
    }
    Ok(lsp)
}
