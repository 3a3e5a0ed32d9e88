//! The sandbox of one command: settings, the session's directories and its rules, as one policy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::support::{CREDENTIALS, create_private_folder};
use toolyard_core::{
    Access, Confinement, Context, PathAccess, RunAccess, StateDir, ToolError, Verdict,
};
use toolyard_sandbox::{Backend, Policy, Sandbox};

use super::Inner;
use super::located::Located;
use super::settings::NetworkSettings;
use crate::git::GitPaths;

const MOST_GAPS_SHOWN: usize = 3;

#[derive(Debug, Clone)]
pub(crate) struct Enclosure {
    pub(super) sandbox: Sandbox,
    pub(super) configured: Arc<Inner>,
    pub(super) policy: Policy,
    /// The same, with nothing writable but `$TMPDIR`.
    reading_policy: Policy,
    pub(super) paths: Arc<Paths>,
    /// The working directories that the policy makes writable.
    open: Vec<PathBuf>,
    /// What is not enforced.
    gaps: Vec<String>,
    /// The host has confined the session to given roots, and all else seems not to exist.
    pub(super) is_rooted: bool,
    /// It holds a server, which must not be shown even what git has for a hidden file.
    pub(super) is_for_a_server: bool,
    /// What the model is told to do when the sandbox is in its way.
    pub(super) way_out: &'static str,
}

/// The policy's paths, by where they come from.
#[derive(Debug)]
pub(super) struct Paths {
    pub(super) writable: Vec<PathBuf>,
    /// Although they may be inside hidden ones.
    readable: Vec<PathBuf>,
    /// By `Edit` deny rules, or because they are protected.
    pub(super) read_only: Vec<PathBuf>,
    pub(super) deny_write: Vec<PathBuf>,
    /// By `Read` deny rules.
    pub(super) unreadable: Vec<PathBuf>,
    pub(super) deny_read: Vec<PathBuf>,
    /// They are read-only just because they are protected, so git may record its branches in them.
    pub(super) git_configs: Vec<PathBuf>,
    git_folders: Vec<PathBuf>,
}

impl Paths {
    pub(super) fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.unreadable.iter().chain(&self.deny_read)
    }

    /// Whether the innermost setting around this real path hides it.
    pub(super) fn hides(&self, path: &Path) -> bool {
        let depth =
            |folder: &PathBuf| path.starts_with(folder).then(|| folder.components().count());
        let hidden = self.hidden().filter_map(depth).max();
        let shown = self.readable.iter().chain(&self.writable).filter_map(depth).max();
        hidden.is_some() && hidden >= shown
    }

    pub(super) fn unchangeable(&self) -> impl Iterator<Item = &PathBuf> {
        self.read_only.iter().chain(&self.deny_write)
    }

    pub(super) fn closes(&self, path: &Path) -> bool {
        self.hidden().chain(self.unchangeable()).any(|closed| path.starts_with(closed))
    }

    pub(super) fn lets_write(&self, path: &Path) -> bool {
        is_beneath(path, &self.writable) && !self.closes(path)
    }
}

impl Enclosure {
    /// `roots` are those that the host confined the session to. Blocks on the file system.
    pub(super) fn new(
        sandbox: &Sandbox,
        configured: &Arc<Inner>,
        roots: Option<&[PathBuf]>,
        cx: &Context,
    ) -> Result<Self, ToolError> {
        let settings = &configured.settings;
        let files = Located::new(&configured.sources.files, cx);
        make_room_for_tokens(configured, cx);
        let rules = cx.policy().path_limits();
        let in_roots = |path: &Path| roots.is_none_or(|roots| is_beneath(&real(path), roots));
        let deny_write = files.deny_write;
        let deny_read = files.deny_read;
        // In a policy the innermost path decides, but a denial must beat a grant inside it.
        let may_read = |path: &PathBuf| {
            in_roots(path)
                && !is_beneath(path, &rules.unreadable)
                && !is_beneath(&real(path), rules.credentials.as_slice())
        };
        let may_write = |path: &PathBuf| {
            may_read(path) && !is_beneath(path, &deny_write) && !is_beneath(path, &rules.read_only)
        };

        let state = cx.session().state_dir.path();
        let mut open: Vec<_> = cx.directories().iter().map(Path::to_owned).collect();
        open.retain(|path| may_write(path) && !files.idle_directories.contains(path));
        let mut writable: Vec<_> = files.allow_write.into_iter().filter(may_write).collect();
        writable.extend(open.iter().cloned());
        let git = GitPaths::of(&open, cx.home(), |path| {
            is_beneath(path, &writable) && may_write(&path.into())
        });
        let is_shown = |path: &&PathBuf| !is_beneath(path, &deny_read);
        writable
            .extend(git.writable.iter().filter(is_shown).filter(|path| may_write(path)).cloned());
        let readable: Vec<_> = (files.allow_read.into_iter())
            .filter(|path| !passes_a_link_in(&writable, path))
            .chain(roots.unwrap_or_default().iter().cloned())
            .filter(may_read)
            .chain([StateDir::RESULTS, StateDir::JOBS].map(|folder| state.join(folder)))
            .collect();
        let mut read_only =
            [rules.read_only.as_slice(), &git.read_only, &[state.to_owned()]].concat();
        read_only.retain(|path| !git.needs_no_protection(path));

        let mut policy = network_policy(&settings.network).listed_paths_only(roots.is_some());
        policy = settings.credentials.variables().fold(policy, Policy::hidden_variable);
        policy = readable.iter().fold(policy, Policy::readable);
        policy = rules.unreadable.iter().chain(&deny_read).fold(policy, Policy::hidden);
        policy = rules.credentials.iter().fold(policy, Policy::hidden);
        let reading_policy = writable.iter().fold(policy.clone(), Policy::readable);
        policy = writable.iter().fold(policy, Policy::writable);
        policy = read_only.iter().chain(&deny_write).fold(policy, Policy::read_only);

        let gaps = sandbox.gaps(&policy).map_err(not_started)?;
        let mut gaps: Vec<_> = gaps.iter().map(ToString::to_string).collect();
        let all_real = |paths: Vec<PathBuf>| paths.iter().map(|path| real(path)).collect();
        let writable: Vec<_> = all_real(writable);
        for path in files.unheld.iter().chain(&rules.unheld) {
            let is_held = is_beneath(path, &read_only) || is_beneath(path, &deny_write);
            if is_beneath(path, &writable) && !is_held {
                gaps.push(format!("{} can be created", path.display()));
            }
        }
        if rules.incomplete || files.is_incomplete {
            gaps.insert(0, "a path pattern could not be applied in full".into());
        }
        let way_out = if settings.allow_unsandboxed_commands && roots.is_none() {
            include_str!("may_leave.md")
        } else {
            include_str!("may_not_leave.md")
        };
        let deny_write: Vec<_> = all_real(deny_write);
        let mut git_configs = git.configs;
        git_configs.retain(|path| {
            let write = Access::Write(PathAccess::file(path));
            !is_beneath(path, &deny_write) && cx.policy().check_vouched(&write) != Verdict::Deny
        });
        let paths = Paths {
            writable,
            readable: all_real(readable),
            read_only,
            deny_write,
            git_configs,
            git_folders: git.writable,
            unreadable: rules.unreadable,
            deny_read: all_real(deny_read),
        };
        Ok(Self {
            sandbox: sandbox.clone(),
            configured: Arc::clone(configured),
            policy,
            reading_policy,
            paths: Arc::new(paths),
            open,
            gaps,
            is_rooted: roots.is_some(),
            is_for_a_server: false,
            way_out,
        })
    }

    /// Tells the permissions how far `run` is held.
    pub(crate) fn mark(&self, run: &mut RunAccess) {
        run.confinement = if self.is_full() { Confinement::Full } else { Confinement::Partial };
        let settings = &self.configured.settings;
        run.auto_allow_when_confined = settings.enabled && settings.auto_allow_bash_if_sandboxed;
    }

    /// Holds a read-only command to its word. It then needs no placeholders for protected paths,
    /// which take time and would show in its listings.
    pub(crate) fn forbid_writing(&mut self) {
        self.policy = self.reading_policy.clone();
        self.open.clear();
    }

    /// A server gets no stand-ins for hidden files, so its git must not record what it sees.
    pub(super) fn suit_a_server(&mut self, writes: bool) {
        self.is_for_a_server = true;
        if writes {
            self.policy =
                self.paths.git_folders.iter().fold(self.policy.clone(), Policy::read_only);
        } else {
            self.forbid_writing();
        }
    }

    /// For a tool whose input has no `dangerouslyDisableSandbox`, so that no advice names that.
    pub(crate) fn offer_no_way_out(&mut self) {
        self.way_out = include_str!("no_way_out.md");
    }

    pub(crate) fn forbids_writing(&self) -> bool {
        self.policy == self.reading_policy
    }

    /// Whether this one, made earlier, still holds a program to all that `now` would.
    pub(crate) fn is_as_strict_as(&self, now: &Self) -> bool {
        now.is_full()
            && self.reading_policy == now.reading_policy
            && self.open.iter().all(|path| now.open.contains(path))
            && now.paths.unchangeable().all(|path| self.paths.closes(path))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Whether a confined command could surely write this real path. Blocks on the file system.
    pub(crate) fn lets_write(&self, path: &Path) -> bool {
        let mut closed = self.paths.hidden().chain(self.paths.unchangeable());
        is_beneath(path, &self.open) && !closed.any(|each| path.starts_with(real(each)))
    }

    /// Whether the sandbox must come down, with all that is in it, when its shell exits.
    pub(crate) fn ends_with_its_shell(&self) -> bool {
        self.sandbox.backend() == Backend::Bubblewrap
    }

    /// A sentence on what is not enforced, if anything is not.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let (shown, rest) = self.gaps.split_at(self.gaps.len().min(MOST_GAPS_SHOWN));
        let more =
            if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
        let backend = self.sandbox.backend();
        let shown = shown.join("; ");
        (!self.is_full())
            .then(|| format!("Commands are only partly confined by {backend}: {shown}{more}."))
    }
}

/// Only a folder that exists can be hidden, and the user may sign in while a command still runs. A
/// home that toolyard has no other use for is left alone.
fn make_room_for_tokens(configured: &Inner, cx: &Context) {
    let Some(home) = cx.home() else { return };
    let folder = home.join(CREDENTIALS);
    let Some(own) = folder.parent() else { return };
    if own.is_dir() || configured.cache_root.as_ref().is_some_and(|it| it.starts_with(own)) {
        // If it cannot be made here, a sign-in cannot make it either.
        let _ = create_private_folder(&folder);
    }
}

pub(super) fn network_policy(network: &NetworkSettings) -> Policy {
    let policy = Policy::new().outer_proxy(true).allow_unix_sockets(network.allow_all_unix_sockets);
    let policy = network.allowed_domains.iter().fold(policy, Policy::allow_domain);
    network.denied_domains.iter().fold(policy, Policy::deny_domain)
}

pub(super) fn is_beneath(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// A command could have planted such a link. A policy in which nothing is writable cannot know that.
fn passes_a_link_in(writable: &[PathBuf], path: &Path) -> bool {
    let folders = path.ancestors().filter(|each| each.is_symlink()).filter_map(Path::parent);
    folders.map(real).any(|folder| writable.iter().any(|open| folder.starts_with(real(open))))
}

/// Where an absolute path leads, whether or not anything is there.
pub(crate) fn real(path: &Path) -> PathBuf {
    let mut located = PathAccess::file(path);
    located.resolve(Path::new("/"), None);
    located.resolved().to_owned()
}

pub(super) fn not_started(error: toolyard_sandbox::Error) -> ToolError {
    ToolError::failed(format!("The command was not run, because {error}. Tell the user."))
        .with_source(error)
}
