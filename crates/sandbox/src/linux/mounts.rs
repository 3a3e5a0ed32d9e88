//! Turns a plan into bubblewrap's mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::placeholder::{Placeholder, Unheld};
use super::private_tmp::{self, OUTER_TMP, TMP};
use super::{Space, memory_file};
use crate::Error;
use crate::error::Step;
use crate::holder::Holder;
use crate::invocation::contains;
use crate::layout::{Layout, Level};
use crate::plan::{Plan, Shared};
use crate::resolve::Kind;

/// bubblewrap takes 9,000 arguments, and each mount costs time. A placeholder takes twice as many as other paths.
const MAX_MOUNTS: usize = 1500;

/// What goes on a path. Each path that it holds is the source of the mount.
#[derive(Debug)]
enum Mount {
    Writable(PathBuf),
    ReadOnly(PathBuf),
    /// Like `ReadOnly`, but mount points can be made inside it first.
    StandInFolder(PathBuf),
    PlaceholderFolder,
    HiddenFolder,
    HiddenFile,
}

/// By their paths, and so with the outer ones first.
type Mounts = BTreeMap<PathBuf, Mount>;

/// What the mounts stand on. Keep it until the command has ended.
#[derive(Debug, Default)]
pub(super) struct Held {
    placeholders: Vec<Placeholder>,
    unheld: Vec<Unheld>,
    tmp_entries: Vec<private_tmp::Entry>,
    pub(super) has_private_tmp: bool,
}

impl Held {
    pub(super) fn placeholder_paths(&self) -> Vec<PathBuf> {
        self.placeholders.iter().map(|placeholder| placeholder.path().to_owned()).collect()
    }

    pub(super) fn has_placeholders(&self) -> bool {
        !self.placeholders.is_empty() || !self.unheld.is_empty()
    }
}

impl Mount {
    fn of(path: &Path, level: Level, is_folder: bool) -> Self {
        match level {
            Level::Write => Self::Writable(path.to_owned()),
            Level::Read => Self::ReadOnly(path.to_owned()),
            Level::Hidden if is_folder => Self::HiddenFolder,
            Level::Hidden => Self::HiddenFile,
        }
    }
}

/// Adds the descriptors that the mounts need to `inherited`.
pub(super) fn add(
    command: &mut Command,
    plan: &Plan,
    inherited: &mut Vec<OwnedFd>,
) -> Result<Held, Error> {
    let layout = &plan.layout;
    let mut mounts = Mounts::new();
    for anchor in layout.anchors() {
        mounts.insert(anchor.to_owned(), Mount::Writable(anchor.to_owned()));
    }
    for region in &layout.regions {
        mounts.insert(
            region.path.clone(),
            Mount::of(&region.path, region.level, region.kind == Kind::Folder),
        );
    }
    let count = mounts.len() + layout.regions.iter().filter(|it| it.kind == Kind::Missing).count();
    if count > MAX_MOUNTS {
        return Err(Error::TooManyPaths { count, limit: MAX_MOUNTS });
    }

    let mut held = Held::default();
    hold_missing(plan, &mut mounts, &mut held)?;
    if let Some(shared) = &plan.shared
        && let Some(space) = &shared.space.linux
    {
        add_overlays(shared, space, &mut mounts);
        add_stand_ins(shared, layout, &mut mounts);
        // If the policy lets the real one be written, that is what the user wants.
        let is_open = layout.level(Path::new(TMP)) == Level::Write;
        if !is_open && !Path::new(TMP).is_symlink() && !real_tmp_will_do(plan, shared, space) {
            held.tmp_entries = add_private_tmp(plan, shared, space, &mut mounts)?;
            held.has_private_tmp = true;
        }
    }
    write_arguments(command, layout, &mounts, inherited)?;
    Ok(held)
}

fn hold_missing(plan: &Plan, mounts: &mut Mounts, held: &mut Held) -> Result<(), Error> {
    for region in plan.layout.regions.iter().filter(|region| region.kind == Kind::Missing) {
        let path = &region.path;
        let is_tracked =
            plan.shared.as_ref().is_some_and(|shared| shared.run.tracked.contains(path));
        let holder = if is_tracked { Holder::Folder } else { Holder::of(path) };
        if holder == Holder::Nothing {
            mounts.remove(path);
            held.unheld.push(Unheld(path.clone()));
            continue;
        }
        match Placeholder::hold(path, holder) {
            Ok(placeholder) => {
                if placeholder.is_folder() {
                    mounts.insert(path.clone(), Mount::PlaceholderFolder);
                }
                held.placeholders.push(placeholder);
            }
            Err(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                // The command cannot create it either, unless it first changes the parent's mode.
                mounts.remove(path);
                if let Some(parent) = path.parent() {
                    mounts.insert(parent.to_owned(), Mount::ReadOnly(parent.to_owned()));
                }
            }
            Err(cause) => {
                return Err(Error::Setup { step: format!("protect {}", path.display()), cause });
            }
        }
    }
    Ok(())
}

fn add_overlays(shared: &Shared, space: &Space, mounts: &mut Mounts) {
    for overlay in
        space.overlays().iter().filter(|overlay| shared.overlaid.contains(&overlay.lower))
    {
        let merged = overlay.merged.clone();
        let mount =
            if shared.run.only_reads { Mount::ReadOnly(merged) } else { Mount::Writable(merged) };
        mounts.insert(overlay.lower.clone(), mount);
    }
    for path in &shared.read_only_in_overlays {
        mounts.entry(path.clone()).or_insert_with(|| Mount::ReadOnly(path.clone()));
    }
}

fn add_stand_ins(shared: &Shared, layout: &Layout, mounts: &mut Mounts) {
    for (path, source) in &shared.run.stand_ins {
        let is_replaceable = match layout.level(path) {
            Level::Hidden => mounts.contains_key(path),
            Level::Read => true,
            Level::Write => false,
        };
        let is_folder = source.is_dir();
        let is_alike =
            path.symlink_metadata().is_ok_and(|it| !it.is_symlink() && it.is_dir() == is_folder);
        if is_replaceable && is_alike {
            let source = source.clone();
            let mount =
                if is_folder { Mount::StandInFolder(source) } else { Mount::ReadOnly(source) };
            mounts.insert(path.clone(), mount);
        }
    }
}

/// The private one costs a millisecond, and shows a reader nothing more until a command has made something there. A
/// reader that names it may be waiting for just that.
fn real_tmp_will_do(plan: &Plan, shared: &Shared, space: &Space) -> bool {
    let arguments = plan.invocation.args.iter().map(|text| text.as_encoded_bytes());
    let mut texts = arguments.chain([shared.run.script.as_slice()]);
    shared.run.only_reads
        && !shared.run.prefers_tmp
        && !texts.any(|text| contains(text, b"tmp"))
        && !space.tmp.has_commands_entries()
}

fn add_private_tmp(
    plan: &Plan,
    shared: &Shared,
    space: &Space,
    mounts: &mut Mounts,
) -> Result<Vec<private_tmp::Entry>, Error> {
    let layout = &plan.layout;
    let is_visible = layout.level(Path::new(TMP)) == Level::Read;
    let paths = mounts.keys().chain([&plan.directory]);
    let needed: BTreeSet<_> = paths.filter_map(|path| private_tmp::entry_of(path)).collect();
    let invocation = &plan.invocation;
    let texts =
        invocation.args.iter().chain(invocation.env.values()).map(|text| text.as_encoded_bytes());
    let texts = [shared.run.script.as_slice()].into_iter().chain(texts).filter(|_| is_visible);
    let entries = space.tmp.arrange(&needed, private_tmp::named_in(texts), is_visible);
    let entries = entries.step("prepare its /tmp")?;

    let private = space.tmp.folder.clone();
    let is_writable = !shared.run.only_reads || shared.run.prefers_tmp;
    let mount = if is_writable { Mount::Writable(private) } else { Mount::ReadOnly(private) };
    mounts.insert(TMP.into(), mount);
    if is_visible {
        mounts.insert(OUTER_TMP.into(), Mount::ReadOnly(TMP.into()));
    }
    for entry in &entries {
        let path = &entry.path;
        mounts
            .entry(path.clone())
            .or_insert_with(|| Mount::of(path, layout.level(path), entry.is_folder));
    }
    // A hidden path must not show in the second mount of the real `/tmp`.
    for region in layout.regions.iter().filter(|region| is_visible && region.level == Level::Hidden)
    {
        if let Some(name) = private_tmp::entry_of(&region.path) {
            let is_folder = Path::new(TMP).join(&name).is_dir();
            let mask = if is_folder { Mount::HiddenFolder } else { Mount::HiddenFile };
            mounts.insert(Path::new(OUTER_TMP).join(name), mask);
        }
    }
    Ok(entries)
}

fn write_arguments(
    command: &mut Command,
    layout: &Layout,
    mounts: &Mounts,
    inherited: &mut Vec<OwnedFd>,
) -> Result<(), Error> {
    match layout.base {
        Level::Hidden => &mut *command,
        Level::Read => command.args(["--ro-bind", "/", "/"]),
        Level::Write => command.args(["--bind", "/", "/"]),
    }
    .args(["--dev", "/dev", "--proc", "/proc"]);
    for (path, mount) in mounts {
        match mount {
            Mount::Writable(source) | Mount::StandInFolder(source) => {
                command.arg("--bind").arg(source)
            }
            Mount::ReadOnly(source) => command.arg("--ro-bind").arg(source),
            // `git clean` and `git stash -u` fail on an empty folder that they cannot remove, but spare one whose
            // contents are ignored.
            Mount::PlaceholderFolder => {
                let rules = memory_file(b"*\n").step("fill a placeholder")?;
                command.arg("--tmpfs").arg(path);
                command
                    .arg("--file")
                    .arg(rules.as_raw_fd().to_string())
                    .arg(path.join(".gitignore"));
                inherited.push(rules);
                command.arg("--remount-ro")
            }
            // Without read permission, a listing fails instead of showing an empty folder.
            Mount::HiddenFolder => command.args(["--perms", "0111", "--tmpfs"]),
            // The mount forbids devices, so opening it fails.
            Mount::HiddenFile => command.args(["--ro-bind", "/dev/null"]),
        }
        .arg(path);
    }
    for (link, text) in
        layout.granted_links.iter().filter(|(link, _)| layout.level(link) == Level::Hidden)
    {
        command.arg("--symlink").arg(text).arg(link);
    }
    // Last, because mount points had to be made inside them.
    for (path, mount) in mounts {
        if matches!(mount, Mount::HiddenFolder | Mount::StandInFolder(_)) {
            command.arg("--remount-ro").arg(path);
        }
    }
    if layout.base == Level::Hidden {
        command.args(["--remount-ro", "/"]);
    }
    Ok(())
}
