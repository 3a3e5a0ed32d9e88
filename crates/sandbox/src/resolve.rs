//! Follows a path as the kernel would, and says where that ends.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use crate::Error;
use crate::holder::is_unused_placeholder;

const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Folder,
    File,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reached {
    Target,
    /// The first component that does not exist, or a file where a folder should be.
    DeadEnd,
    /// A folder that could not be searched. Its owner could open it up again.
    ClosedFolder,
    Loop,
}

#[derive(Debug)]
pub(crate) struct Resolved {
    pub(crate) path: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) reached: Reached,
    /// Each symbolic link on the way, with its text.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
}

/// The real folders that have been passed already, since a policy's paths share most of theirs.
pub(crate) type Passed = HashSet<OsString>;

pub(crate) fn resolve(path: &Path) -> Result<Resolved, Error> {
    resolve_with(path, &mut Passed::new())
}

pub(crate) fn resolve_with(path: &Path, passed: &mut Passed) -> Result<Resolved, Error> {
    if !path.is_absolute() {
        return Err(Error::RelativePath { path: path.to_owned() });
    }
    let mut at = Resolved {
        path: PathBuf::new(),
        kind: Kind::Folder,
        reached: Reached::Target,
        links: Vec::new(),
    };
    if let Err(reached) = walk(&mut at, path, passed) {
        at.reached = reached;
    }
    Ok(at)
}

fn walk(at: &mut Resolved, path: &Path, passed: &mut Passed) -> Result<(), Reached> {
    for component in path.components() {
        match component {
            _ if at.kind != Kind::Folder => return Err(Reached::DeadEnd),
            Component::Prefix(_) | Component::RootDir => at.path.push(component),
            Component::CurDir => {}
            Component::ParentDir => drop(at.path.pop()),
            Component::Normal(name) => {
                at.path.push(name);
                if !passed.contains(at.path.as_os_str()) {
                    enter(at, passed)?;
                }
            }
        }
    }
    Ok(())
}

fn enter(at: &mut Resolved, passed: &mut Passed) -> Result<(), Reached> {
    match fs::symlink_metadata(&at.path) {
        Ok(metadata) if metadata.is_symlink() => {
            let link = at.path.clone();
            at.path.pop();
            let text = fs::read_link(&link).map_err(|_| Reached::ClosedFolder)?;
            at.links.push((link, text.clone()));
            if at.links.len() > MAX_LINKS { Err(Reached::Loop) } else { walk(at, &text, passed) }
        }
        // Another command's placeholder may go at any moment, so it counts as missing, and this command holds it too.
        Ok(metadata) if !is_unused_placeholder(&at.path, &metadata) => {
            at.kind = if metadata.is_dir() { Kind::Folder } else { Kind::File };
            passed.extend(metadata.is_dir().then(|| at.path.clone().into()));
            Ok(())
        }
        Err(error) if error.kind() != ErrorKind::NotFound => {
            at.path.pop();
            Err(Reached::ClosedFolder)
        }
        _ => {
            at.kind = Kind::Missing;
            Err(Reached::DeadEnd)
        }
    }
}
