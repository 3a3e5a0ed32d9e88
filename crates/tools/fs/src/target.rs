//! The path that a call names, and what to say when nothing is there.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toolyard_core::{Access, Context, PathAccess, ToolError, Verdict};
use toolyard_disk::{ErrorKind, MAX_FILE_BYTES, open_regular};
use unicode_normalization::UnicodeNormalization;

use crate::text::straighten;

/// How many names of one folder are compared in search of a look-alike.
const MAX_NAMES: usize = 50_000;

/// Resolves the path. Its errors depend on the name alone, so they may precede permission.
pub(crate) async fn resolve(given: &str, cx: &Context) -> Result<PathAccess, ToolError> {
    let path = PathAccess::file(given);
    cx.blocking(move |cx| locate(path, cx)).await
}

/// [`resolve`], for code that may block.
pub(crate) fn locate(mut path: PathAccess, cx: &Context) -> Result<PathAccess, ToolError> {
    let given = path.given().display().to_string();
    if given.is_empty() || given.contains('\0') {
        return Err(ToolError::invalid(
            "The path is empty or has a NUL character in it. Name a file.",
        ));
    }
    path.resolve_in(cx);
    if names_a_descriptor(path.typed()) || names_a_descriptor(path.resolved()) {
        return Err(ToolError::invalid(format!(
            "{given} stands for an open stream of a process, not for a file. Name a regular file."
        )));
    }
    Ok(path)
}

/// [`locate`], for a path that must not be spelt as a folder's.
pub(crate) fn locate_file(path: PathAccess, cx: &Context) -> Result<PathAccess, ToolError> {
    let path = locate(path, cx)?;
    refuse_folder_name(&path.given().to_string_lossy())?;
    Ok(path)
}

pub(crate) fn refuse_folder_name(given: &str) -> Result<(), ToolError> {
    if matches!(given.rsplit(std::path::is_separator).next(), Some("" | "." | "..")) {
        return Err(ToolError::invalid(format!(
            "The path {given} ends with a slash or a dot, so it names a folder. Name a file."
        )));
    }
    Ok(())
}

fn names_a_descriptor(path: &Path) -> bool {
    let path = path.to_string_lossy();
    matches!(
        path.split('/').collect::<Vec<_>>()[..],
        ["", "dev", "stdin" | "stdout" | "stderr"]
            | ["", "dev", "fd", _, ..]
            | ["", "proc", _, "fd", _, ..]
            | ["", "proc", _, "task", _, "fd", _, ..]
    )
}

/// Relative to the working directory, if it is inside.
pub(crate) fn shown(path: &Path, cx: &Context) -> String {
    path.strip_prefix(cx.cwd()).unwrap_or(path).display().to_string()
}

pub(crate) fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// All of a file; `None` if it is too large to change.
pub(crate) fn read_whole(file: &File) -> io::Result<Option<Vec<u8>>> {
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let length = file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok((length as u64 <= MAX_FILE_BYTES).then_some(bytes))
}

/// What the file at a real path holds, read without its lock; `None` if there is no file.
pub(crate) fn content(path: &Path) -> Result<Option<Vec<u8>>, ToolError> {
    let file = match open_regular(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    match read_whole(&file)? {
        Some(bytes) => Ok(Some(bytes)),
        None => Err(ToolError::failed(format!(
            "{} is over the limit of 64 MiB. Use the shell.",
            path.display()
        ))),
    }
}

/// Says that a file does not exist, and offers one whose name looks the same.
pub(crate) fn missing(path: &Path, cx: &Context) -> String {
    let advice = match look_alike(path).filter(|found| may_be_named(found, cx)) {
        Some(found) => format!(
            "Did you mean \"{}\"? It differs only in letter case, Unicode form, or the kind of \
             space or quote, so copy it exactly.",
            shown(&found, cx)
        ),
        None => {
            format!("Relative paths start at {}. Use Glob to find the file.", cx.cwd().display())
        }
    };
    format!("{} does not exist. {advice}", path.display())
}

fn may_be_named(path: &Path, cx: &Context) -> bool {
    let mut access = PathAccess::file(path);
    access.resolve_in(cx);
    cx.policy().check(&Access::Read(access)) != Verdict::Deny
}

fn look_alike(path: &Path) -> Option<PathBuf> {
    let mut found = PathBuf::new();
    for part in path {
        if found.join(part).exists() {
            found.push(part);
            continue;
        }
        let wanted = appearance(part);
        let names =
            fs::read_dir(&found).ok()?.flatten().take(MAX_NAMES).map(|entry| entry.file_name());
        found.push(names.filter(|name| appearance(name) == wanted).min()?);
    }
    (found != path).then_some(found)
}

fn appearance(name: &OsStr) -> String {
    let name: String = name.to_string_lossy().nfkc().map(straighten).collect();
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}
