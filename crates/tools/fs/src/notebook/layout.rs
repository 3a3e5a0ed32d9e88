//! Writes JSON the way that a given notebook is laid out.

use super::parse::Notebook;

pub(super) struct Layout<'a> {
    /// Empty in a notebook saved on one line.
    newline: &'a str,
    indent: &'a str,
    /// What follows a colon, and on one line a comma.
    space: &'a str,
}

/// How deeply the list of cells, a cell and a cell's fields are nested.
pub(super) const LIST: usize = 1;
pub(super) const CELL: usize = 2;
pub(super) const FIELD: usize = 3;

impl<'a> Layout<'a> {
    pub(super) fn of(notebook: &Notebook<'a>) -> Self {
        let inside = notebook.text.trim_start().strip_prefix('{').unwrap_or_default();
        let gap = &inside[..inside.len() - inside.trim_start().len()];
        let indent = gap.rsplit(['\r', '\n']).next().unwrap_or_default();
        let newline = ["\r\n", "\n", "\r"]
            .into_iter()
            .find(|ending| gap.contains(ending))
            .unwrap_or_default();
        let spaced = notebook.text[..notebook.span(notebook.list).start].ends_with(' ');
        Self {
            newline,
            indent: if newline.is_empty() { "" } else { indent },
            space: if spaced { " " } else { "" },
        }
    }

    /// What stands between two items at a depth.
    pub(super) fn separator(&self, depth: usize) -> String {
        if self.newline.is_empty() {
            format!(",{}", self.space)
        } else {
            format!(",{}", self.line(depth))
        }
    }

    pub(super) fn array(&self, items: Vec<String>, depth: usize) -> String {
        format!("[{}]", self.items(items, depth))
    }

    /// The values are JSON already.
    pub(super) fn object(
        &self,
        fields: impl IntoIterator<Item = (String, String)>,
        depth: usize,
    ) -> String {
        let field =
            |(name, value): (String, String)| format!("{}:{}{value}", quoted(&name), self.space);
        format!("{{{}}}", self.items(fields.into_iter().map(field).collect(), depth))
    }

    fn items(&self, items: Vec<String>, depth: usize) -> String {
        if items.is_empty() {
            return String::new();
        }
        [self.line(depth + 1), items.join(&self.separator(depth + 1)), self.line(depth)].concat()
    }

    fn line(&self, depth: usize) -> String {
        [self.newline, &self.indent.repeat(depth)].concat()
    }
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
