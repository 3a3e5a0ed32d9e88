mod matching;

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::{Context, ToolHints};

use crate::change::{Change, Plan, change_tool};
use crate::text::{Document, Splicer};
use crate::{notebook, target};

const DESCRIPTION: &str = include_str!("description.md");

/// Replaces text in a file that has been read.
///
/// A tool of your own changes a file in the same way with [`Edit::declare`] and [`Edit::apply`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Edit;

change_tool!(Edit, EditInput, "file_path", with_diff, ToolHints::new());

/// The arguments of [`Edit`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditInput {
    /// The file, such as src/main.rs. A path may be relative, absolute or start with ~
    file_path: String,
    /// The exact text to replace
    old_string: String,
    /// The text to put in its place
    new_string: String,
    /// Replace every occurrence instead of requiring exactly one
    #[serde(default)]
    replace_all: bool,
}

impl Change for EditInput {
    fn path(&self) -> &str {
        &self.file_path
    }

    fn new_text(&self) -> &str {
        &self.new_string
    }

    fn plan(&self, path: &Path, old: Option<&[u8]>, cx: &Context) -> Result<Plan, String> {
        let Some(old) = old else {
            return match self.old_string.as_str() {
                "" => Ok(Plan::fresh(&self.new_string, None)),
                _ => Err(target::missing(path, cx)),
            };
        };
        let document = Document::decode(old, path, cx)
            .ok_or("This is not a text file, so it cannot be edited.")?;
        if self.old_string.is_empty() {
            return Err("An empty old_string only creates a file, and this one exists. Give the \
                        text to replace, or use Write to replace all of it."
                .to_owned());
        }

        let hint = if notebook::is_valid(path, &document.text) {
            "\nEdit sees a notebook's raw JSON. Use NotebookEdit to change a cell."
        } else {
            ""
        };
        let mut splicer = Splicer::new(&document);
        let Self { old_string, new_string, replace_all, .. } = self;
        let found =
            matching::replace(&document.text, old_string, new_string, *replace_all, &mut splicer)
                .map_err(|problem| problem + hint)?;
        let mut plan = Plan::spliced(&document, splicer)?;
        if plan.text == document.text {
            return Err("This would change nothing: old_string and new_string are the same, or \
                        differ only in line endings, which the file keeps. Check new_string."
                .to_owned());
        }
        notebook::check_still_valid(path, &document.text, &plan.text)?;

        if found.count > 1 {
            plan.notes.push(format!("Replaced {} occurrences.", found.count));
        }
        if let Some(how) = found.looseness.describe() {
            plan.notes.push(format!("The match was loose: {how}. Check the diff."));
        }
        Ok(plan)
    }
}
