//! The path that a call names, and what to say when nothing is there.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use toolyard_core::{Access, Context, PathAccess, ToolError};
use toolyard_disk::names::{as_stored, escaped, is_spelt_as, may_be_escaped, may_be_named};
use toolyard_disk::{ErrorKind, is_known_real, open_regular, read_within_limit};
use unicode_normalization::UnicodeNormalization;

use crate::text::straighten;

/// How many names of one folder are compared in search of a look-alike.
const MAX_NAMES: usize = 50_000;

/// Whether a path that ends in a symbolic link stands for the link's target, or for the link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LastLink {
    Followed,
    Itself,
}

/// Resolves the path. Its errors tell nothing of a file's content, so they may precede permission.
pub(crate) async fn resolve(given: &str, cx: &Context) -> Result<PathAccess, ToolError> {
    if let Some(path) = locate_at_once(given, cx) {
        return Ok(path);
    }
    let given = given.to_owned();
    cx.blocking(move |cx| locate(&given, LastLink::Followed, cx)).await
}

/// What [`locate`] would return, for a file in the working directories that the kernel knows under
/// this very name. That is the usual case, and it saves a hand-off to a thread.
fn locate_at_once(given: &str, cx: &Context) -> Option<PathAccess> {
    let absolute = cx.absolute(given);
    if given.is_empty() || may_be_escaped(absolute.to_str()?) || !is_known_real(&absolute) {
        return None;
    }
    let mut path = PathAccess::file(given);
    path.resolve_without_links(cx);
    let real = path.resolved();
    // Elsewhere, the name may stand for a private file of the session's commands.
    (cx.directories().contains(real) && !names_a_descriptor(real)).then_some(path)
}

/// The real path that permission was given for, after [`resolve`].
pub(crate) fn approved<'a>(given: &str, cx: &'a Context) -> Result<&'a Path, ToolError> {
    cx.approved_path(given).or_else(|undeclared| {
        let absolute = cx.absolute(given);
        let mut declared = cx.accesses().iter().filter_map(Access::path);
        let respelt = declared.find(|path| is_spelt_as(path.given(), &absolute));
        respelt.map(PathAccess::resolved).ok_or(undeclared)
    })
}

/// What to tell the model if [`resolve`] found the file under its name's other Unicode form.
pub(crate) fn other_form_note(given: &str, cx: &Context) -> Option<String> {
    let declared = cx.accesses().iter().find_map(Access::path)?.given();
    if declared.as_os_str() == given {
        return None;
    }
    let stored = cx.absolute(declared);
    let typed = cx.absolute(given);
    let is_other_form = stored != typed && stored.to_str()?.nfc().eq(typed.to_str()?.nfc());
    is_other_form.then(|| {
        format!(
            "The name is stored as \"{}\", in another Unicode form. Copy that into commands and code.",
            shown(&stored, cx)
        )
    })
}

/// [`resolve`], for code that may block.
fn locate(given: &str, last_link: LastLink, cx: &Context) -> Result<PathAccess, ToolError> {
    if given.is_empty() || given.contains('\0') {
        return Err(ToolError::invalid(
            "The path is empty or has a NUL character in it. Name a file.",
        ));
    }
    let mut path = PathAccess::file(as_stored(Path::new(given), cx)?);
    if last_link == LastLink::Itself {
        path = path.link_itself();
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
pub(crate) fn locate_file(
    given: &str,
    last_link: LastLink,
    cx: &Context,
) -> Result<PathAccess, ToolError> {
    let path = locate(given, last_link, cx)?;
    refuse_folder_name(given)?;
    Ok(path)
}

/// Where a move takes the file `from`; `None` if that is where it is.
pub(crate) fn locate_destination(
    given: &str,
    from_given: &str,
    from: &PathAccess,
    cx: &Context,
) -> Result<Option<PathAccess>, ToolError> {
    let mut to = locate_file(given, LastLink::Itself, cx)?;
    // A move to another spelling of the file's own name is meant to give it that spelling.
    if to.resolved() == from.resolved()
        && let Some(name) = Path::new(given).file_name()
        && Some(name) != Path::new(from_given).file_name()
    {
        to = PathAccess::file(to.given().with_file_name(name)).link_itself();
        to.resolve_in(cx);
    }
    Ok(Some(to).filter(|to| to.resolved() != from.resolved()))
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
    escaped(path.strip_prefix(cx.cwd()).unwrap_or(path))
}

pub(crate) fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// What the file at a real path holds, read without its lock; `None` if there is no file.
pub(crate) fn content(path: &Path) -> Result<Option<Vec<u8>>, ToolError> {
    let file = match open_regular(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    match read_within_limit(&file)? {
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
