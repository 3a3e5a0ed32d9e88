//! Turns a layout into bubblewrap's mounts.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use super::memory_file;
use super::placeholder::Placeholder;
use crate::Error;
use crate::error::Step;
use crate::layout::{Layout, Level};
use crate::resolve::{Kind, is_held_by_a_file};

/// bubblewrap takes 9,000 arguments, and each mount costs time. A placeholder takes twice as many as other paths.
const MAX_MOUNTS: usize = 1500;

/// Adds the descriptors that the mounts need to `inherited`.
pub(super) fn add(
    command: &mut Command,
    layout: &Layout,
    inherited: &mut Vec<OwnedFd>,
) -> Result<Vec<Placeholder>, Error> {
    let mut mounts: BTreeMap<_, _> =
        layout.anchors().into_iter().map(|path| (path, (Level::Write, Kind::Folder))).collect();
    mounts.extend(
        layout.regions.iter().map(|region| (region.path.as_path(), (region.level, region.kind))),
    );
    let count = mounts.len() + mounts.values().filter(|(_, kind)| *kind == Kind::Missing).count();
    if count > MAX_MOUNTS {
        return Err(Error::TooManyPaths { count, limit: MAX_MOUNTS });
    }
    let placeholders = hold_missing(layout, &mut mounts)?;

    match layout.base {
        Level::Hidden => &mut *command,
        Level::Read => command.args(["--ro-bind", "/", "/"]),
        Level::Write => command.args(["--bind", "/", "/"]),
    }
    .args(["--dev", "/dev", "--proc", "/proc"]);
    for (path, mount) in &mounts {
        match mount {
            // `git clean` and `git stash -u` fail on an empty folder that they cannot remove, but spare one whose
            // contents are ignored.
            (Level::Read, Kind::Missing) if !is_held_by_a_file(path) => {
                let rules = memory_file(b"*\n").step("fill a placeholder")?;
                command.arg("--tmpfs").arg(path);
                command
                    .arg("--file")
                    .arg(rules.as_raw_fd().to_string())
                    .arg(path.join(".gitignore"));
                inherited.push(rules);
                command.arg("--remount-ro")
            }
            (Level::Write, _) => command.arg("--bind").arg(path),
            (Level::Read, _) => command.arg("--ro-bind").arg(path),
            // Without read permission, a listing fails instead of showing an empty folder.
            (Level::Hidden, Kind::Folder) => command.args(["--perms", "0111", "--tmpfs"]),
            // The mount forbids devices, so opening it fails.
            (Level::Hidden, _) => command.args(["--ro-bind", "/dev/null"]),
        }
        .arg(path);
    }
    for (link, text) in
        layout.granted_links.iter().filter(|(link, _)| layout.level(link) == Level::Hidden)
    {
        command.arg("--symlink").arg(text).arg(link);
    }
    // Last, because mount points had to be made inside them.
    let hidden = mounts
        .iter()
        .filter(|(_, mount)| **mount == (Level::Hidden, Kind::Folder))
        .map(|(path, _)| *path);
    for folder in hidden.chain((layout.base == Level::Hidden).then_some(Path::new("/"))) {
        command.arg("--remount-ro").arg(folder);
    }
    Ok(placeholders)
}

fn hold_missing<'a>(
    layout: &'a Layout,
    mounts: &mut BTreeMap<&'a Path, (Level, Kind)>,
) -> Result<Vec<Placeholder>, Error> {
    let mut placeholders = Vec::new();
    for path in layout
        .regions
        .iter()
        .filter(|region| region.kind == Kind::Missing)
        .map(|region| &region.path)
    {
        match Placeholder::hold(path) {
            Ok(placeholder) => placeholders.push(placeholder),
            Err(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                // The command cannot create it either, unless it first changes the parent's mode.
                mounts.remove(path.as_path());
                mounts.extend(path.parent().map(|parent| (parent, (Level::Read, Kind::Folder))));
            }
            Err(cause) => {
                return Err(Error::Setup { step: format!("protect {}", path.display()), cause });
            }
        }
    }
    Ok(placeholders)
}
