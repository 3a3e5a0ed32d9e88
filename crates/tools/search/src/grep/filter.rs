//! Grep's `glob` and `type`. They only narrow a search: neither brings back an ignored file.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::types::{Types, TypesBuilder};
use toolyard_core::ToolError;

use super::GrepInput;
use crate::glob::with_literal_brackets;
use crate::root::Root;

pub(super) struct Filter {
    include: Gitignore,
    exclude: Gitignore,
    types: Types,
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
        folder == root.path || !fits(&self.exclude, root, folder, true)
    }

    pub(super) fn passes(&self, root: &Root, file: &Path) -> bool {
        !self.types.matched(file, false).is_ignore()
            && (self.include.is_empty() || fits(&self.include, root, file, false))
            && !fits(&self.exclude, root, file, false)
    }
}

/// Models write a glob from `path`, from the working directory or in full; each is accepted.
fn fits(globs: &Gitignore, root: &Root, path: &Path, is_dir: bool) -> bool {
    let from = |start: &Path| {
        path.strip_prefix(start).is_ok_and(|rest| globs.matched(rest, is_dir).is_ignore())
    };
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

fn compile<'a>(globs: impl Iterator<Item = &'a str>) -> Result<Gitignore, ToolError> {
    let invalid = |error| {
        ToolError::invalid(format!("`glob` is not valid: {error}. Write it like `*.{{ts,tsx}}`."))
    };
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for glob in globs {
        let line = match glob.as_bytes() {
            [b'.', b'/', ..] => glob[1..].to_owned(),
            [b'#', ..] => format!("\\{glob}"),
            _ => glob.to_owned(),
        };
        builder.add_line(None, &line).map_err(invalid)?;
        if let Some(literal) = with_literal_brackets(&line) {
            builder.add_line(None, &literal).map_err(invalid)?;
        }
    }
    builder.build().map_err(invalid)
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
