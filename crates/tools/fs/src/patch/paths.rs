//! Resolves the paths of a patch, and declares what it does to each.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolyard_core::{Access, AnyTool, Context, Equivalent, PathAccess, Prepared, ToolError};

use super::section::{Hunk, Line, Section};
use crate::target::LastLink;
use crate::{Edit, Write, target};

/// Returns the sections with real paths, and their accesses. Blocks on the file system.
///
/// Only a change in place follows a final link. A file whose text the result may show, or that
/// goes where other rules hold, is declared as read too.
pub(super) fn resolve(
    sections: Vec<Section<String>>,
    cx: &Context,
) -> Result<(Vec<Section<PathBuf>>, Prepared), ToolError> {
    let file = |given: &str| target::locate_file(given, LastLink::Followed, cx);
    let name = |given: &str| target::locate_file(given, LastLink::Itself, cx);
    let mut declared = Declared(Prepared::new([]));
    let mut deleted = HashSet::new();
    let mut resolved = Vec::new();
    for section in sections {
        resolved.push(match section {
            Section::Add { path, text } => {
                let path = name(&path)?;
                if deleted.contains(path.resolved()) {
                    declared.add(Access::Read(path.clone()));
                }
                let input = json!({"content": text});
                declared.as_call(Write::new().into(), input, Access::Write, &path, cx);
                Section::Add { path: path.resolved().into(), text }
            }
            Section::Delete { path } => {
                let path = name(&path)?;
                deleted.insert(path.resolved().to_owned());
                declared.as_edit(&[], Access::Remove, &path, cx);
                Section::Delete { path: path.resolved().into() }
            }
            Section::Update { path, move_to, hunks } => {
                let from = name(&path)?;
                let to = move_to.map(|to| target::locate_destination(&to, &path, &from, cx));
                let to = to.transpose()?.flatten();
                let from = if to.is_some() { from } else { file(&path)? };
                declared.add(Access::Read(from.clone()));
                if to.is_some() {
                    declared.as_edit(&[], Access::Remove, &from, cx);
                }
                declared.as_edit(&hunks, Access::Write, to.as_ref().unwrap_or(&from), cx);
                let move_to = to.map(|to| to.resolved().into());
                Section::Update { path: from.resolved().into(), move_to, hunks }
            }
        });
    }
    Ok((resolved, declared.0))
}

struct Declared(Prepared);

impl Declared {
    fn add(&mut self, access: Access) {
        if !self.0.accesses.contains(&access) {
            self.0.accesses.push(access);
        }
    }

    /// Declares a change, and the call that would make it, so that people's hooks for Edit and
    /// Write guard patches too.
    fn as_call(
        &mut self,
        tool: AnyTool,
        mut input: Value,
        kind: fn(PathAccess) -> Access,
        path: &PathAccess,
        cx: &Context,
    ) {
        input["file_path"] = cx.absolute(path.given()).to_string_lossy().into();
        let access = kind(path.clone());
        self.add(access.clone());
        self.0.equivalents.push(Equivalent { tool, input, accesses: vec![access] });
    }

    fn as_edit(
        &mut self,
        hunks: &[Hunk],
        kind: fn(PathAccess) -> Access,
        path: &PathAccess,
        cx: &Context,
    ) {
        let side = |text: fn(&Line) -> Option<&str>| {
            let lines = hunks.iter().flat_map(|hunk| &hunk.lines).filter_map(text);
            lines.collect::<Vec<_>>().join("\n")
        };
        let input = json!({"old_string": side(Line::before), "new_string": side(Line::after)});
        self.as_call(Edit::new().into(), input, kind, path, cx);
    }
}
