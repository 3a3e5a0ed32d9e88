mod cells;
mod layout;
mod names;
mod parse;

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::{Context, ToolHints};

use crate::change::{Change, Plan, change_tool};
use crate::target;
use crate::text::{Document, Splice, Splicer};

pub(crate) use names::Names;
pub(crate) use parse::{Cell, Notebook, joined};

const DESCRIPTION: &str = include_str!("description.md");

/// Replaces, inserts or deletes a cell of a Jupyter notebook that has been read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NotebookEdit;

change_tool!(NotebookEdit, NotebookEditInput, "notebook_path", summary, ToolHints::new());

/// The arguments of [`NotebookEdit`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotebookEditInput {
    /// The notebook: absolute, relative to the working directory, or starting with ~
    notebook_path: String,
    /// The cell's whole source. Required except for delete
    new_source: Option<String>,
    /// The cell to replace or delete, or to insert after
    cell_id: Option<String>,
    /// Required for insert
    cell_type: Option<CellType>,
    /// Defaults to replace
    edit_mode: Option<EditMode>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EditMode {
    Replace,
    Insert,
    Delete,
}

impl Change for NotebookEditInput {
    fn path(&self) -> &str {
        &self.notebook_path
    }

    fn new_text(&self) -> &str {
        self.new_source.as_deref().unwrap_or_default()
    }

    fn plan(&self, path: &Path, old: Option<&[u8]>, cx: &Context) -> Result<Plan, String> {
        let old = old.ok_or_else(|| target::missing(path, cx))?;
        let document = Document::decode(old, path, cx)
            .ok_or("This is not a notebook, nor any other text. Check the path.")?;
        let parse = |text| {
            Notebook::parse(text).map_err(|error| {
                format!("This is not a valid notebook of format 4 ({error}). Use Edit to change it as text.")
            })
        };
        let notebook = parse(&document.text)?;
        let mut names = Names::given(&notebook, path, cx);
        let (index, splices) = self.splices(&notebook, &names)?;
        let mut splicer = Splicer::new(&document);
        for splice in &splices {
            splicer.push(splice.range.clone(), &splice.text)?;
        }
        let mut plan = Plan::spliced(&document, splicer)?;

        let changed = parse(&plan.text)?;
        names.follow(index, &changed);
        let id = self.cell_id.as_deref().unwrap_or_default();
        plan.notes.extend(match self.edit_mode.unwrap_or(EditMode::Replace) {
            EditMode::Replace if splices.is_empty() => None,
            EditMode::Replace => Some(format!("Replaced the cell {id}; it has no outputs now.")),
            EditMode::Insert => {
                names.label(&changed, index).map(|new| format!("Inserted the cell {new}."))
            }
            EditMode::Delete => Some(format!("Deleted the cell {id}.")),
        });
        plan.cell_names = Some(names);
        Ok(plan)
    }
}

impl NotebookEditInput {
    /// The index of the cell concerned, and the change.
    fn splices(
        &self,
        notebook: &Notebook<'_>,
        names: &Names,
    ) -> Result<(usize, Vec<Splice>), String> {
        let id = self.cell_id.as_deref().filter(|id| !id.is_empty());
        let named = id.map(|id| notebook.position(id, names)).transpose()?;
        let required =
            || named.ok_or("Give the cell_id of the cell to change. Read shows the ids.");
        let source =
            || self.new_source.as_deref().ok_or("Give the cell's whole source as new_source.");
        let kind = self.cell_type.map(|kind| match kind {
            CellType::Code => "code",
            CellType::Markdown => "markdown",
        });
        Ok(match self.edit_mode.unwrap_or(EditMode::Replace) {
            EditMode::Replace => (required()?, notebook.replace(required()?, source()?, kind)),
            EditMode::Delete => (required()?, vec![notebook.delete(required()?)]),
            EditMode::Insert => {
                let kind =
                    kind.ok_or("Give a cell_type for the new cell: \"code\" or \"markdown\".")?;
                let index = named.map_or(0, |after| after + 1);
                (index, vec![notebook.insert(index, source()?, kind)])
            }
        })
    }
}

pub(crate) fn is_valid(path: &Path, text: &str) -> bool {
    target::is_notebook(path) && Notebook::parse(text).is_ok()
}

/// Refuses a change of raw text that would turn a valid notebook into an invalid one.
pub(crate) fn check_still_valid(path: &Path, old: &str, new: &str) -> Result<(), String> {
    if target::is_notebook(path)
        && let Err(error) = Notebook::parse(new)
        && is_valid(path, old)
    {
        return Err(format!(
            "This would break the notebook ({error}), so nothing was changed. Use NotebookEdit to \
             change a cell."
        ));
    }
    Ok(())
}
