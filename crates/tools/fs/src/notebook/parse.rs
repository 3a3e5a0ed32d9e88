//! Finds a notebook's cells as spans of its text, so that the rest can stay as it is.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) struct Notebook<'a> {
    pub(super) text: &'a str,
    /// The array of cells, with its brackets.
    pub(super) list: &'a str,
    pub(crate) cells: Vec<Cell<'a>>,
    /// Cells have ids from format 4.5 on; earlier formats forbid them.
    pub(super) has_ids: bool,
}

pub(crate) struct Cell<'a> {
    /// Its own id; or `cell-N`, from 1, if it has none or shares it.
    pub(crate) id: String,
    pub(super) json: &'a str,
    pub(super) fields: BTreeMap<String, &'a RawValue>,
}

#[derive(Deserialize)]
struct Root<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(default)]
    nbformat_minor: u32,
}

impl<'a> Notebook<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, serde_json::Error> {
        if !text.trim_start().starts_with('{') {
            return Err(serde::de::Error::custom("it does not start with `{`"));
        }
        let root: Root<'a> = serde_json::from_str(text)?;
        let mut cells = Vec::new();
        for json in serde_json::from_str::<Vec<&RawValue>>(root.cells.get())? {
            let mut cell = Cell {
                id: String::new(),
                json: json.get(),
                fields: serde_json::from_str(json.get())?,
            };
            cell.id = joined(&cell.field("id"));
            cells.push(cell);
        }
        let mut uses: HashMap<String, usize> = HashMap::new();
        cells.iter().for_each(|cell| *uses.entry(cell.id.clone()).or_default() += 1);
        for (index, cell) in cells.iter_mut().enumerate() {
            if cell.id.is_empty() || uses[&cell.id] > 1 {
                cell.id = format!("cell-{}", index + 1);
                while uses.contains_key(&cell.id) {
                    cell.id.push('_');
                }
            }
        }
        Ok(Self { text, list: root.cells.get(), cells, has_ids: root.nbformat_minor >= 5 })
    }

    /// Where a slice of the notebook's text lies in it.
    pub(super) fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }
}

impl Cell<'_> {
    /// Null if it is missing.
    pub(crate) fn field(&self, name: &str) -> Value {
        self.fields
            .get(name)
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> String {
        joined(&self.field("cell_type"))
    }

    pub(crate) fn source(&self) -> String {
        joined(&self.field("source"))
    }
}

/// Notebooks store text as one string or as a list of lines.
pub(crate) fn joined(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => String::new(),
    }
}
