//! Finds a notebook's cells as spans of its text, so that the rest can stay as it is.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolyard_core::support::json;

pub(crate) struct Notebook<'a> {
    pub(super) text: &'a str,
    /// The array of cells, with its brackets.
    pub(super) list: &'a str,
    pub(crate) cells: Vec<Cell<'a>>,
    /// Every id that a cell has, shared or not.
    pub(super) ids: HashSet<String>,
    /// Cells have ids from format 4.5 on; earlier formats forbid them.
    pub(super) has_ids: bool,
}

pub(crate) struct Cell<'a> {
    /// Its id, unless it has none or shares it.
    pub(super) id: Option<String>,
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
        let mut ids = HashSet::new();
        let mut shared = HashSet::new();
        for json in serde_json::from_str::<Vec<&RawValue>>(root.cells.get())? {
            let mut cell =
                Cell { id: None, json: json.get(), fields: serde_json::from_str(json.get())? };
            cell.id = Some(joined(&cell.field("id"))).filter(|id| !id.is_empty());
            if let Some(id) = &cell.id
                && !ids.insert(id.clone())
            {
                shared.insert(id.clone());
            }
            cells.push(cell);
        }
        for cell in &mut cells {
            cell.id.take_if(|id| shared.contains(id));
        }
        Ok(Self { text, list: root.cells.get(), cells, ids, has_ids: root.nbformat_minor >= 5 })
    }

    /// Where a slice of the notebook's text lies in it.
    pub(super) fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }
}

impl Cell<'_> {
    /// Null if it is missing. Output that JavaScript has cut may hold half a surrogate pair.
    pub(crate) fn field(&self, name: &str) -> Value {
        self.fields.get(name).and_then(|raw| json::parse(raw.get()).ok()).unwrap_or_default()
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
