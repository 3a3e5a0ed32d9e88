//! Names for cells that have no id of their own.
//!
//! Read calls such a cell `cell-N`, after its place when the notebook was first read. The session
//! remembers which cell that was, so the name follows the cell and is never given to another.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, ChildKind, Context, Extension, Inherit, check_format_version};
use toolyard_disk::Fingerprint;

use super::parse::{Cell, Notebook};

const VERSION: u64 = 1;
const MAX_NOTEBOOKS: usize = 1000;

/// The names in one notebook.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Names {
    /// One for each cell, in order.
    cells: Vec<Named>,
    /// The highest number that has been used.
    last: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Named {
    /// The N of `cell-N`, if the model has been told one.
    number: Option<u64>,
    content: Fingerprint,
}

fn content(cell: &Cell<'_>) -> Fingerprint {
    Fingerprint::of(format!("{}\n{}", cell.kind(), cell.source()).as_bytes())
}

impl Names {
    /// Names every cell that needs it, for Read to show.
    pub(crate) fn give(notebook: &Notebook<'_>, path: &Path, cx: &Context) -> Self {
        let record = cx.extension::<CellNames>();
        // Two Reads may run at once, so the lock is held from looking to keeping.
        let mut notebooks = lock(&record.0);
        let mut names = find(&notebooks, path).carried_to(notebook);
        let is_first = names.last == 0;
        for (index, cell) in notebook.cells.iter().enumerate() {
            if cell.id.is_none() && names.cells[index].number.is_none() {
                names.last = if is_first { index as u64 + 1 } else { names.last.saturating_add(1) };
                names.cells[index].number = Some(names.last);
            }
        }
        keep(&mut notebooks, path, names.clone());
        names
    }

    /// The names that have been given, for the cells that still answer to them.
    pub(super) fn given(notebook: &Notebook<'_>, path: &Path, cx: &Context) -> Self {
        find(&lock(&cx.extension::<CellNames>().0), path).carried_to(notebook)
    }

    /// Keeps these names, once the change that they describe has been written.
    pub(crate) fn record(&self, path: &Path, cx: &Context) {
        keep(&mut lock(&cx.extension::<CellNames>().0), path, self.clone());
    }

    /// What to call a cell: its own id, or else its name.
    pub(crate) fn label(&self, notebook: &Notebook<'_>, index: usize) -> Option<String> {
        notebook.cells.get(index)?.id.clone().or_else(|| self.name(notebook, index))
    }

    pub(super) fn position(&self, notebook: &Notebook<'_>, id: &str) -> Option<usize> {
        let is_it = |&index: &usize| {
            notebook.cells[index].id.as_deref() == Some(id)
                || self.name(notebook, index).as_deref() == Some(id)
        };
        (0..notebook.cells.len()).find(is_it)
    }

    /// Follows NotebookEdit's change of the cell at `index`, which gave the notebook `changed`.
    pub(super) fn follow(&mut self, index: usize, changed: &Notebook<'_>) {
        if changed.cells.len() < self.cells.len() {
            self.cells.remove(index);
            return;
        }
        let cell = &changed.cells[index];
        if changed.cells.len() == self.cells.len() {
            self.cells[index].content = content(cell);
            return;
        }
        let mut number = None;
        if cell.id.is_none() {
            self.last = self.last.saturating_add(1);
            number = Some(self.last);
        }
        self.cells.insert(index, Named { number, content: content(cell) });
    }

    fn name(&self, notebook: &Notebook<'_>, index: usize) -> Option<String> {
        let mut name = format!("cell-{}", self.cells.get(index)?.number?);
        while notebook.ids.contains(&name) {
            name.push('_');
        }
        Some(name)
    }

    /// Something else may have changed the file. A cell keeps its name if it is unchanged and can be
    /// told from the others: by its content, or else by the cell above it.
    fn carried_to(self, notebook: &Notebook<'_>) -> Self {
        let contents: Vec<_> = notebook.cells.iter().map(content).collect();
        let old_contents: Vec<_> = self.cells.iter().map(|cell| cell.content).collect();
        if contents == old_contents {
            return self;
        }
        let old_places = unique_places(&old_contents);
        let new_places = unique_places(&contents);
        let mut taken = HashSet::new();
        let mut above = None::<usize>;
        let mut cells = Vec::new();
        for content in contents {
            let by_content = old_places.get(&content).filter(|_| new_places.contains_key(&content));
            let next = above.map(|above| above + 1);
            let by_neighbour = next.filter(|&next| old_contents.get(next) == Some(&content));
            above = by_content.copied().or(by_neighbour).filter(|&place| taken.insert(place));
            cells.push(Named { number: above.and_then(|place| self.cells[place].number), content });
        }
        Self { cells, last: self.last }
    }
}

/// The place of each content that occurs just once.
fn unique_places(contents: &[Fingerprint]) -> HashMap<Fingerprint, usize> {
    let mut places = HashMap::new();
    for (place, &content) in contents.iter().enumerate() {
        places.entry(content).and_modify(|first| *first = None).or_insert(Some(place));
    }
    places.into_iter().filter_map(|(content, place)| Some((content, place?))).collect()
}

/// By real path. The one that was used last comes last.
type Notebooks = Vec<(PathBuf, Names)>;

fn find(notebooks: &Notebooks, path: &Path) -> Names {
    let found = notebooks.iter().find(|(other, _)| other == path);
    found.map(|(_, names)| names.clone()).unwrap_or_default()
}

fn keep(notebooks: &mut Notebooks, path: &Path, names: Names) {
    if names.last == 0 {
        return;
    }
    notebooks.retain(|(other, _)| other != path);
    notebooks.drain(..notebooks.len().saturating_sub(MAX_NOTEBOOKS - 1));
    notebooks.push((path.to_owned(), names));
}

/// The names are part of the conversation, so they are copied, saved and rewound with it.
#[derive(Default)]
struct CellNames(Mutex<Notebooks>);

impl Extension for CellNames {
    const SAVED_AS: Option<&'static str> = Some("toolyard.cell_names");

    fn inherit(kind: ChildKind) -> Inherit {
        if kind == ChildKind::Fork { Inherit::Copied } else { Inherit::Fresh }
    }

    fn save(&self) -> Value {
        // JSON cannot hold a path that is not Unicode.
        let notebooks = lock(&self.0);
        let saved = notebooks.iter().filter_map(|notebook| serde_json::to_value(notebook).ok());
        json!({"version": VERSION, "notebooks": Vec::from_iter(saved)})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        check_format_version(saved, VERSION)?;
        Ok(Self(Mutex::new(Notebooks::deserialize(&saved["notebooks"])?)))
    }

    fn rewind(&self, earlier: Option<Self>) {
        *lock(&self.0) = std::mem::take(&mut lock(&earlier.unwrap_or_default().0));
    }
}
