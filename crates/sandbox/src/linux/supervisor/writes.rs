//! Notes the changes to files that the mounts are about to refuse.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Access, FileType, OFlags, StatVfsMountFlags};
use rustix::io::Errno;

use super::branch_settings;
use super::call::{Answer, Call};
use crate::holder::Holder;
use crate::layout::{Layout, Level};
use crate::linux::{path_to, private_tmp};
use crate::obstacle::Obstacles;
use crate::resolve::Kind;
use crate::{GitWatcher, Obstacle};

/// A system call that changes a path.
pub(super) struct WritingCall {
    pub(super) number: libc::c_long,
    pub(super) effect: Effect,
    /// The arguments that hold its paths. Each may come after one for the folder that it starts in.
    paths: &'static [u8],
    has_folders: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// The argument `flags` says which of the next two it is.
    Open {
        flags: u8,
    },
    Create,
    Write,
    Remove,
    Rename,
}

impl WritingCall {
    pub(super) fn of(call: &Call) -> Option<&'static Self> {
        WRITING_CALLS.iter().find(|kind| kind.number == call.number())
    }

    /// The absolute paths that a call of this kind names, as far as they can be read.
    pub(super) fn paths_in(&self, call: &Call) -> Vec<PathBuf> {
        let path_in = |&argument: &u8| {
            let start = if self.has_folders { call.integer(argument - 1) } else { libc::AT_FDCWD };
            call.absolute(start, &call.path(argument).ok()?).ok()
        };
        self.paths.iter().filter_map(path_in).collect()
    }
}

const fn plain(number: libc::c_long, effect: Effect, paths: &'static [u8]) -> WritingCall {
    WritingCall { number, effect, paths, has_folders: false }
}

const fn at(number: libc::c_long, effect: Effect, paths: &'static [u8]) -> WritingCall {
    WritingCall { number, effect, paths, has_folders: true }
}

pub(super) const WRITING_CALLS: &[WritingCall] = &[
    at(libc::SYS_openat, Effect::Open { flags: 2 }, &[1]),
    at(libc::SYS_mkdirat, Effect::Create, &[1]),
    at(libc::SYS_symlinkat, Effect::Create, &[2]),
    at(libc::SYS_linkat, Effect::Create, &[3]),
    at(libc::SYS_unlinkat, Effect::Remove, &[1]),
    at(libc::SYS_renameat2, Effect::Rename, &[1, 3]),
    plain(libc::SYS_truncate, Effect::Write, &[0]),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    at(libc::SYS_renameat, Effect::Rename, &[1, 3]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_open, Effect::Open { flags: 1 }, &[0]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_creat, Effect::Write, &[0]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_mkdir, Effect::Create, &[0]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_symlink, Effect::Create, &[1]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_link, Effect::Create, &[1]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_unlink, Effect::Remove, &[0]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_rmdir, Effect::Remove, &[0]),
    #[cfg(target_arch = "x86_64")]
    plain(libc::SYS_rename, Effect::Rename, &[0, 1]),
];

pub(in crate::linux) struct Writes {
    layout: Layout,
    /// The caches under overlays, which can be written although the layout says not.
    overlaid: Vec<PathBuf>,
    /// The configuration files in which git may record its branches.
    pub(in crate::linux) git_configs: Vec<PathBuf>,
    pub(in crate::linux) git_watcher: Option<Arc<dyn GitWatcher>>,
    obstacles: Obstacles,
    /// The latest thread to lock git's index. git holds that lock while it updates a work tree.
    index_locker: Option<u32>,
    /// The latest of bubblewrap's own processes to call. They make a hundred calls while they set the sandbox up.
    bubblewrap: Option<u32>,
    is_set_up: bool,
}

impl Writes {
    pub(in crate::linux) fn new(
        layout: Layout,
        overlaid: Vec<PathBuf>,
        obstacles: Obstacles,
    ) -> Self {
        Self {
            layout,
            overlaid,
            git_configs: Vec::new(),
            git_watcher: None,
            obstacles,
            index_locker: None,
            bubblewrap: None,
            is_set_up: false,
        }
    }

    pub(super) fn observe(&mut self, call: &Call) -> Answer {
        if self.is_setting_up(call) {
            return Answer::Proceed;
        }
        let Some(kind) = WritingCall::of(call) else {
            return Answer::Proceed;
        };
        let effect = match kind.effect {
            Effect::Open { flags } if call.integer(flags) & libc::O_EXCL != 0 => Effect::Create,
            Effect::Open { .. } => Effect::Write,
            effect => effect,
        };
        for &argument in kind.paths {
            let start = if kind.has_folders { call.integer(argument - 1) } else { libc::AT_FDCWD };
            if let Ok(given) = call.path(argument)
                && let Ok(path) = call.absolute(start, &given)
                && let Some(answer) = self.observe_path(call, effect, &given, &path)
            {
                return answer;
            }
        }
        Answer::Proceed
    }

    fn is_setting_up(&mut self, call: &Call) -> bool {
        if !self.is_set_up && self.bubblewrap != Some(call.thread()) {
            self.bubblewrap = Some(call.thread());
            self.is_set_up = call.program() != "bwrap";
        }
        !self.is_set_up
    }

    /// Gives an answer only where the kernel's own would do harm.
    fn observe_path(
        &mut self,
        call: &Call,
        effect: Effect,
        given: &Path,
        path: &Path,
    ) -> Option<Answer> {
        if effect == Effect::Create && path.ends_with("index.lock") {
            self.index_locker = Some(call.thread());
            if let Some((watcher, git_folder)) = self.git_watcher.as_ref().zip(path.parent())
                && let Some(why) = watcher.objection(git_folder)
            {
                self.obstacles.add(Obstacle::IndexClosed(why));
                return Some(Answer::Fail(Errno::ROFS));
            }
        }
        if self.is_plainly_writable(path) {
            return None;
        }
        let target = Target::find(call, effect, path)?;
        let held =
            self.layout.region_around(&target.path).filter(|region| region.kind == Kind::Missing);
        if held.is_some() && effect == Effect::Remove && target.file.is_some() {
            // To the command a placeholder is litter, and `git clean -x` would fail on it.
            return Some(Answer::Succeed);
        }
        if effect == Effect::Rename
            && self.git_configs.contains(&target.path)
            && let Some(config) = &target.file
            && branch_settings::apply(&target.folder, config, &target.path).is_ok()
        {
            return Some(Answer::Succeed);
        }
        let is_unheld = held.is_some_and(|region| Holder::of(&region.path) == Holder::Nothing);
        if held.is_none() && !target.is_refused(effect) {
            return None;
        }

        let is_in_work_tree = given.is_relative()
            && given
                .components()
                .all(|part| matches!(part, Component::Normal(name) if name != ".git"));
        let is_checking_out =
            self.index_locker == Some(call.thread()) && call.program().starts_with("git");
        if is_checking_out && is_in_work_tree && effect != Effect::Write {
            if let Some(watcher) = &self.git_watcher {
                watcher.left_behind(&target.path);
            }
            self.obstacles.add(Obstacle::LeftBehindByGit(target.path));
        } else if !is_unremarkable(&target.path, &call.program()) {
            self.obstacles.add(Obstacle::Write(target.path));
        }
        is_unheld.then_some(Answer::Fail(Errno::ROFS))
    }

    /// Settles nearly every call without looking at the disk.
    fn is_plainly_writable(&self, path: &Path) -> bool {
        let is_special = ["/dev", "/proc"].iter().any(|folder| path.starts_with(folder));
        let is_writable = self.layout.level(path) == Level::Write
            || self
                .overlaid
                .iter()
                .any(|cache| path.starts_with(cache) && !path.starts_with(cache.join("bin")));
        is_special || is_writable && !path.components().any(|part| part == Component::ParentDir)
    }
}

/// Whether programs try to write this path in passing, and do well without.
fn is_unremarkable(path: &Path, program: &str) -> bool {
    const PARTS: [&str; 5] = ["__pycache__", "/go/telemetry", "_history", ".lesshst", "/_tmp_"];
    let leads_to_telemetry =
        program == "go" && (path.ends_with(".config") || path.ends_with(".config/go"));
    leads_to_telemetry || PARTS.iter().any(|part| path.to_string_lossy().contains(part))
}

/// What a path of the command's leads to.
struct Target {
    /// With its links followed, as it is known outside the sandbox.
    path: PathBuf,
    folder: OwnedFd,
    file: Option<OwnedFd>,
}

impl Target {
    fn find(call: &Call, effect: Effect, path: &Path) -> Option<Self> {
        let folder = call.pin(path.parent()?, OFlags::DIRECTORY).ok()?;
        let follows = if effect == Effect::Write { OFlags::empty() } else { OFlags::NOFOLLOW };
        let file = call.pin(path, follows).ok();
        let path = match &file {
            Some(file) => fs::read_link(path_to(file)).ok()?,
            None => fs::read_link(path_to(&folder)).ok()?.join(path.file_name()?),
        };
        Some(Self { path: private_tmp::outside_name(path), folder, file })
    }

    /// Whether the sandbox refuses what would work outside it.
    fn is_refused(&self, effect: Effect) -> bool {
        let is_read_only = |place: &OwnedFd| {
            rustix::fs::fstatvfs(place)
                .is_ok_and(|found| found.f_flag.contains(StatVfsMountFlags::RDONLY))
        };
        let is_writable_outside = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        let folder_is_writable_outside = || self.path.parent().is_some_and(is_writable_outside);
        let Some(file) = &self.file else {
            return effect != Effect::Remove
                && is_read_only(&self.folder)
                && folder_is_writable_outside();
        };
        let is_folder =
            rustix::fs::fstat(file).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_dir());
        match effect {
            // It exists already, so the call would fail anywhere.
            Effect::Create => false,
            // Programs try this on folders that are not empty, and expect it to fail.
            Effect::Remove if is_folder => false,
            Effect::Remove | Effect::Rename => is_read_only(file) && folder_is_writable_outside(),
            Effect::Write | Effect::Open { .. } => {
                is_read_only(file) && is_writable_outside(&self.path)
            }
        }
    }
}
