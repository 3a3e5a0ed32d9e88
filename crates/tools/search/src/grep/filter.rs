//! Grep's `glob` and `type`. They only narrow a search: neither brings back an ignored file.

use std::path::Path;

use ignore::types::{Types, TypesBuilder};
use toolyard_core::ToolError;

use super::GrepInput;
use crate::names::Globs;
use crate::root::{Root, beneath};

#[derive(Clone)]
pub(super) struct Filter {
    include: Selection,
    exclude: Selection,
    types: Types,
}

/// Globs that are read as the lines of a `.gitignore` are.
#[derive(Clone)]
struct Selection {
    is_empty: bool,
    files: Globs,
    folders: Globs,
}

impl Filter {
    pub(super) fn new(input: &GrepInput) -> Result<Self, ToolError> {
        let globs = split(input.glob.as_deref().unwrap_or_default());
        let types = input.file_type.as_deref().filter(|name| !name.is_empty()).map(file_type);
        Ok(Self {
            include: compile(globs.iter().copied().filter(|glob| !glob.starts_with('!')))?,
            exclude: compile(globs.iter().filter_map(|glob| glob.strip_prefix('!')))?,
            types: types.transpose()?.unwrap_or_else(Types::empty),
        })
    }

    pub(super) fn enters(&self, root: &Root, folder: &Path) -> bool {
        folder == root.path || !fits(&self.exclude.folders, root, folder)
    }

    pub(super) fn passes(&self, root: &Root, file: &Path) -> bool {
        !self.types.matched(file, false).is_ignore()
            && (self.include.is_empty || fits(&self.include.files, root, file))
            && !fits(&self.exclude.files, root, file)
    }
}

/// Models write a glob from `path`, from the working directory or in full; each is accepted.
fn fits(globs: &Globs, root: &Root, path: &Path) -> bool {
    let from = |start: &Path| beneath(path, start).is_some_and(|rest| globs.matches(rest));
    !globs.is_empty()
        && (from(&root.path) || root.path != root.cwd && from(&root.cwd) || from(Path::new("/")))
}

/// Reads `*.js,*.ts` and `*.js !*.min.js` as lists, but `my docs/*.md` as one glob.
fn split(globs: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = globs.split(|character| {
        depth +=
            i32::from(matches!(character, '{' | '[')) - i32::from(matches!(character, '}' | ']'));
        depth == 0 && matches!(character, ',' | ' ')
    });
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    let is_list = parts.iter().all(|part| part.contains('*') || part.starts_with('!'));
    if is_list { parts } else { vec![globs] }
}

fn compile<'a>(globs: impl Iterator<Item = &'a str>) -> Result<Selection, ToolError> {
    let invalid = |why| {
        ToolError::invalid(format!("`glob` is not valid: {why}. Write it like `*.{{ts,tsx}}`."))
    };
    let mut files = Vec::new();
    let mut folders = Vec::new();
    for glob in globs.map(str::trim_end).filter(|glob| !glob.is_empty()) {
        match glob.strip_suffix('/') {
            Some(folder) => folders.push(from_the_start(folder)),
            None => {
                files.push(from_the_start(glob));
                folders.push(from_the_start(glob));
            }
        }
    }
    Ok(Selection {
        is_empty: folders.is_empty(),
        files: Globs::new(files).map_err(invalid)?,
        folders: Globs::new(folders).map_err(invalid)?,
    })
}

/// A glob for whole relative paths. One without a slash matches a name at any depth.
fn from_the_start(glob: &str) -> String {
    match glob.strip_prefix("./").or(glob.strip_prefix('/')) {
        Some(anchored) => anchored.to_owned(),
        None if glob.contains('/') => glob.to_owned(),
        None => format!("**/{glob}"),
    }
}

fn file_type(given: &str) -> Result<Types, ToolError> {
    let name = given.trim_start_matches('.').to_lowercase();
    let mut builder = TypesBuilder::new();
    let known = builder.add_defaults().definitions();
    // An extension such as `rs` or `tsx` leaves no doubt about what is meant.
    let extension = format!("*.{name}");
    if !known.iter().any(|known| known.name() == name)
        && known.iter().any(|known| known.globs().contains(&extension))
    {
        builder.add(&name, &extension)?;
    }
    let name = match name.as_str() {
        "javascript" => "js",
        "c++" => "cpp",
        name => name,
    };
    builder.select(name).build().map_err(|_| {
        ToolError::invalid(format!(
            "`{given}` is not a known file type. Use one such as `rust`, `py`, `js`, `ts`, `go`, \
             `c` or `md`, or use `glob` instead."
        ))
    })
}
