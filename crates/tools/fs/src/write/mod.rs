use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::{Context, ToolHints};

use crate::change::{Change, Plan, change_tool};
use crate::text::{Document, Folded};

const DESCRIPTION: &str = include_str!("description.md");

/// Creates a file, or replaces one that has been read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Write;

change_tool!(Write, WriteInput, "file_path", summary, ToolHints::new().idempotent());

/// The arguments of [`Write`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteInput {
    /// The file, such as src/main.rs. A path may be relative, absolute or start with ~
    file_path: String,
    /// The whole content
    content: String,
}

impl Change for WriteInput {
    const REPLACES_ALL: bool = true;

    fn path(&self) -> &str {
        &self.file_path
    }

    fn new_text(&self) -> &str {
        &self.content
    }

    fn plan(&self, path: &Path, old: Option<&[u8]>, cx: &Context) -> Result<Plan, String> {
        plan(&self.content, path, old, cx)
    }
}

/// Plans to give a file this whole text. `old` is `None` if the file does not exist.
pub(crate) fn plan(
    content: &str,
    path: &Path,
    old: Option<&[u8]>,
    cx: &Context,
) -> Result<Plan, String> {
    let Some(old) = old else { return Ok(Plan::fresh(content, None)) };
    let Some(document) = Document::decode(old, path, cx) else {
        return Ok(Plan::fresh(content, Some(Document::text_or_note(old, path, cx))));
    };
    let has_bom = !document.assumed.encoding.bom().is_empty();
    let content = content.strip_prefix('\u{feff}').filter(|_| has_bom).unwrap_or(content);

    let folded = Folded::line_endings(&document.text);
    let new = folded.with_same_endings(content);
    let mut plan = Plan::rewritten(&document, &folded, &new)?;
    if plan.text != content {
        plan.notes.push("The file kept its own line endings.".to_owned());
    }
    Ok(plan)
}
