//! Replaces, inserts and deletes a cell, as splices of the notebook's text.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use toolyard_core::support::clip;

use super::layout::{CELL, FIELD, LIST, Layout, quoted};
use super::names::Names;
use super::parse::Notebook;
use crate::text::Splice;

const MAX_LISTED_IDS: usize = 30;

impl Notebook<'_> {
    pub(super) fn position(&self, id: &str, names: &Names) -> Result<usize, String> {
        names.position(self, id).ok_or_else(|| {
            let listed = 0..self.cells.len().min(MAX_LISTED_IDS);
            let ids: Option<Vec<_>> =
                listed.map(|index| Some(clip(&names.label(self, index)?, 64))).collect();
            let known = match (self.cells.len(), ids) {
                (0, _) => "It has no cells; use edit_mode \"insert\" without a cell_id.".to_owned(),
                (_, None) => "Read it to see the ids that its cells have now.".to_owned(),
                (1..=MAX_LISTED_IDS, Some(ids)) => format!("Use one of: {}.", ids.join(", ")),
                (_, Some(ids)) => {
                    format!("Its first ids are {}; Read shows them all.", ids.join(", "))
                }
            };
            format!("The notebook has no cell with the id {:?}. {known}", clip(id, 64))
        })
    }

    /// Outputs belong to the old source, so they are cleared with it.
    pub(super) fn replace(&self, index: usize, source: &str, kind: Option<&str>) -> Vec<Splice> {
        let cell = &self.cells[index];
        let layout = Layout::of(self);
        let old_kind = cell.kind();
        let kind = kind.unwrap_or(&old_kind);
        if kind == old_kind && source == cell.source() {
            return Vec::new();
        }
        let mut changes = content_fields(&layout, kind, source);
        if cell.field("source").is_string() {
            changes.insert("source".to_owned(), quoted(source));
        }

        let in_place = changes.iter().map(|(name, text)| {
            Some(Splice { range: self.span(cell.fields.get(name)?.get()), text: text.clone() })
        });
        if let Some(mut splices) = in_place.collect::<Option<Vec<_>>>().filter(|_| kind == old_kind)
        {
            splices.sort_by_key(|splice| splice.range.start);
            return splices;
        }

        let foreign: &[&str] =
            if kind == "code" { &["attachments"] } else { &["outputs", "execution_count"] };
        let kept = cell.fields.iter().filter(|(name, _)| !foreign.contains(&name.as_str()));
        let mut fields: BTreeMap<_, _> =
            kept.map(|(name, raw)| (name.clone(), raw.get().to_owned())).collect();
        fields.extend(changes);
        vec![Splice { range: self.span(cell.json), text: layout.object(fields, CELL) }]
    }

    /// Inserts a cell so that it gets this index.
    pub(super) fn insert(&self, index: usize, source: &str, kind: &str) -> Splice {
        let layout = Layout::of(self);
        let mut fields = content_fields(&layout, kind, source);
        fields.insert("metadata".to_owned(), "{}".to_owned());
        if self.has_ids {
            fields.insert("id".to_owned(), quoted(&self.fresh_id(source)));
        }
        let cell = layout.object(fields, CELL);
        let separator = layout.separator(CELL);
        match (self.cells.get(index), self.cells.last()) {
            (Some(next), _) => {
                let start = self.span(next.json).start;
                Splice { range: start..start, text: cell + &separator }
            }
            (None, Some(last)) => {
                let end = self.span(last.json).end;
                Splice { range: end..end, text: separator + &cell }
            }
            (None, None) => {
                Splice { range: self.span(self.list), text: layout.array(vec![cell], LIST) }
            }
        }
    }

    pub(super) fn delete(&self, index: usize) -> Splice {
        let own = self.span(self.cells[index].json);
        let (range, text) = match (self.cells[..index].last(), self.cells.get(index + 1)) {
            (_, Some(next)) => (own.start..self.span(next.json).start, ""),
            (Some(previous), None) => (self.span(previous.json).end..own.end, ""),
            (None, None) => (self.span(self.list), "[]"),
        };
        Splice { range, text: text.to_owned() }
    }

    /// Not random, so that a preview shows the id that is then written.
    fn fresh_id(&self, source: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (self.text, source).hash(&mut hasher);
        loop {
            let id = format!("{:08x}", hasher.finish() as u32);
            if !self.ids.contains(&id) {
                return id;
            }
            hasher.write_u8(0);
        }
    }
}

/// The fields that a kind and a source decide, as JSON, in the order that Jupyter saves them.
fn content_fields(layout: &Layout<'_>, kind: &str, source: &str) -> BTreeMap<String, String> {
    let lines = layout.array(source.split_inclusive('\n').map(quoted).collect(), FIELD);
    let mut fields = vec![("cell_type", quoted(kind)), ("source", lines)];
    if kind == "code" {
        fields.extend([("execution_count", "null".to_owned()), ("outputs", "[]".to_owned())]);
    }
    fields.into_iter().map(|(name, json)| (name.to_owned(), json)).collect()
}
