//! The single steps of an undo. Each looks once more before it changes anything, and follows no link.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use toolyard_journal::Stamp;

use super::chain::{Link, NOT_EMPTY, changed_since};
use super::plan::Plan;
use crate::LockedFile;
use crate::checkpoints::node::{Found, Identity, Node};
use crate::dir::{Attributes, Audience, Entry};
use crate::error::{Error, ErrorKind, Fault};
use crate::place::Place;
use crate::whole::read_whole;

const OWNER_MAY_DO_ALL: u32 = 0o700;
const OWNER_MAY_WRITE: u32 = 0o200;

fn at_place(plan: &Plan, work: impl FnOnce(&mut Place) -> Result<(), Fault>) -> Result<(), Error> {
    let path = plan.chain.path;
    Place::find(path).and_then(|mut place| work(&mut place)).map_err(|fault| match fault {
        Fault::Kind(ErrorKind::Changed) => changed_since(path),
        other => other.at(path),
    })
}

fn confirm(path: &Path, expected: Option<Identity>) -> Result<(), Fault> {
    let now = Stamp::at(path).as_ref().map(Identity::of);
    if now == expected { Ok(()) } else { Err(ErrorKind::Changed.into()) }
}

/// Whether only tools changed the path. A tool changes no read-only file, and neither does its undo.
pub(super) fn is_tools_work(plan: &Plan) -> bool {
    !plan.chain.links.iter().any(Link::is_observed)
}

/// Lets the owner change what is in a folder. Returns whether that took another mode.
pub(super) fn open_folder(path: &Path, now: &Found) -> bool {
    let mode = now.node.attributes().map_or(OWNER_MAY_DO_ALL, Attributes::mode);
    let open = || -> Result<(), Fault> {
        let place = Place::find(path)?;
        confirm(path, now.identity())?;
        Ok(place.dir.set_mode(&place.name, mode | OWNER_MAY_DO_ALL)?)
    };
    let is_closed =
        cfg!(unix) && now.node.is_folder() && mode & OWNER_MAY_DO_ALL != OWNER_MAY_DO_ALL;
    is_closed && open().is_ok()
}

/// Removes a file, a link or an empty folder.
pub(super) fn remove(plan: &Plan, now: &Found) -> Result<(), Error> {
    let path = plan.chain.path;
    if is_tools_work(plan) && now.node.content().is_some() {
        return locked(path, now)?.remove();
    }
    at_place(plan, |place| {
        confirm(path, now.identity())?;
        if !now.node.is_folder() {
            place.dir.remove_file(&place.name)?;
        } else if let Err(error) = place.dir.remove_dir(&place.name) {
            if error.kind() != io::ErrorKind::DirectoryNotEmpty {
                return Err(error.into());
            }
            return Err(match plan.chain.links.last().map(|link| &link.became) {
                Some(Node::Unkept { .. }) => Fault::Worded(
                    ErrorKind::NotKept,
                    "was not removed, because undo leaves a large ignored folder and .git alone.",
                ),
                _ => NOT_EMPTY,
            });
        }
        Ok(())
    })
}

/// Makes a folder. It gets its exact mode later, from [`attributes`].
pub(super) fn folder(plan: &Plan, _: &Found) -> Result<(), Error> {
    at_place(plan, |place| {
        place.create_parents(Audience::Umask)?;
        // Restoring a file may have made it.
        if place.dir.entry(&place.name)? == Entry::Directory {
            return Ok(());
        }
        let Some(wanted) = plan.target.node.attributes() else {
            return Ok(place.dir.create_dir(&place.name, Audience::Umask)?);
        };
        place.dir.create_dir(&place.name, Audience::Owner)?;
        give(place, &wanted.widened(OWNER_MAY_DO_ALL))?;
        Ok(())
    })
}

/// Gives what is there its mode and owner.
pub(super) fn attributes(plan: &Plan, _: &Found) -> Result<(), Error> {
    let Some(wanted) = plan.target.node.attributes() else { return Ok(()) };
    at_place(plan, |place| give(place, wanted))
}

/// Only root can give an entry away, so for anyone else another user's gets just its mode.
fn give(place: &Place, wanted: &Attributes) -> Result<(), Fault> {
    if !place.missing.is_empty() {
        return Err(ErrorKind::Changed.into());
    }
    match place.dir.entry(&place.name)? {
        Entry::File | Entry::Directory if place.dir.set_attributes(&place.name, wanted).is_ok() => {
            Ok(())
        }
        Entry::Link | Entry::Missing => Err(ErrorKind::Changed.into()),
        _ => Ok(place.dir.set_mode(&place.name, wanted.only_mode().mode())?),
    }
}

/// Moves what the plan wants from where it lies now.
pub(super) fn rename(from: &Path, identity: Option<Identity>, plan: &Plan) -> Result<(), Error> {
    at_place(plan, |place| {
        let source = Place::find(from)?;
        confirm(from, identity)?;
        place.create_parents(Audience::Umask)?;
        place.take_unsynced(&source.dir, &source.name)
    })
}

pub(super) fn file_or_link(plan: &Plan, now: &Found) -> Result<(), Error> {
    let path = plan.chain.path;
    if let Node::Link(target) = &plan.target.node {
        return at_place(plan, |place| {
            place.create_parents(Audience::Umask)?;
            let staged = place.dir.stage_link(target)?;
            rename_into_place(place, &staged, path, now)
        });
    }

    let has_the_content = now.node.content() == plan.target.node.content();
    let content = match plan.target.kept {
        _ if has_the_content && plan.splits_hard_link() => read_whole(path)?,
        _ if has_the_content => {
            at_place(plan, |_| confirm(path, now.identity()))?;
            return attributes(plan, now);
        }
        Some(kept) => kept.read(path)?,
        None => return Err(Fault::from(ErrorKind::NotKept).at(path)),
    };
    let wanted = plan.target.node.attributes();
    if now.node == Node::Absent {
        let file = locked(path, now)?;
        return match wanted {
            Some(attributes) => file.restore(&content, attributes),
            None => file.replace(&content),
        };
    }
    if now.node.content().is_some() && suits_a_tools_write(plan, now) {
        let file = LockedFile::open(path)?;
        return match file.fingerprint() {
            // It is another name of a file that has just been restored.
            found if found == plan.target.node.content() => Ok(()),
            found if found == now.node.content() => file.replace(&content),
            _ => Err(changed_since(path)),
        }
        .and_then(|()| if keeps_attributes(plan, now) { Ok(()) } else { attributes(plan, now) });
    }
    at_place(plan, |place| {
        let present = match place.dir.entry(&place.name)? {
            Entry::File => place.dir.attributes(&place.name).unwrap_or_default(),
            _ => Attributes::default(),
        };
        let stage = |like: Option<&Attributes>| place.dir.stage(&content, like, Audience::Umask);
        let staged = match stage(wanted.map(|wanted| wanted.completed_by(present)).as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                stage(wanted.map(Attributes::only_mode).as_ref())?
            }
            staged => staged?,
        };
        rename_into_place(place, &staged, path, now)
    })
}

/// Makes the changes of names durable. Doing that in each step is slow for thousands of files.
pub(super) fn sync_folders<'a>(paths: impl Iterator<Item = &'a Path>) {
    let mut folders = HashSet::new();
    for path in paths.filter(|path| folders.insert(path.parent())) {
        if let Ok(place) = Place::find(path) {
            place.dir.sync();
        }
    }
}

/// Whether to write as a tool does, which keeps the file's attributes and hard links.
fn suits_a_tools_write(plan: &Plan, now: &Found) -> bool {
    let Some(stamp) = now.stamp else { return false };
    if is_tools_work(plan) {
        return true;
    }
    if cfg!(unix) && stamp.mode & OWNER_MAY_WRITE == 0 {
        return false;
    }
    if stamp.has_other_names { !plan.splits_hard_link() } else { keeps_attributes(plan, now) }
}

fn keeps_attributes(plan: &Plan, now: &Found) -> bool {
    now.node.has_attributes_of(&plan.target.node)
}

fn locked(path: &Path, now: &Found) -> Result<LockedFile, Error> {
    let file = LockedFile::open(path)?;
    if file.fingerprint() == now.node.content() { Ok(file) } else { Err(changed_since(path)) }
}

fn rename_into_place(
    place: &Place,
    staged: &std::ffi::OsStr,
    path: &Path,
    now: &Found,
) -> Result<(), Fault> {
    confirm(path, now.identity())
        .and_then(|()| Ok(place.dir.rename_over(staged, &place.name)?))
        .inspect_err(|_| drop(place.dir.remove_file(staged)))
}
