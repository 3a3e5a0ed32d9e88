//! The sandbox of one command: settings, the session's directories and its rules, as one policy.

use std::path::{Path, PathBuf};

use toolyard_core::{Confinement, Context, PathAccess, RunAccess, StateDir, ToolError};
use toolyard_sandbox::{Backend, Guard, Invocation, Policy, Sandbox};

use super::settings::{NetworkSettings, SandboxSettings, has_wildcard, literal};
use super::symptoms;
use crate::git::LinkedPaths;

const MOST_GAPS_SHOWN: usize = 3;

#[derive(Debug, Clone)]
pub(crate) struct Enclosure {
    sandbox: Sandbox,
    policy: Policy,
    /// The same, with nothing writable but `$TMPDIR`.
    reading_policy: Policy,
    /// The working directories that the policy makes writable, and what it closes.
    open: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    /// What is not enforced.
    gaps: Vec<String>,
    /// Some folder is hidden, so that the files in it seem not to exist.
    hides_folders: bool,
    auto_allow: bool,
    /// What the model is told to do when the sandbox is in its way.
    way_out: &'static str,
}

impl Enclosure {
    /// `roots` are those that the host confined the session to. Blocks on the file system.
    pub(super) fn new(
        sandbox: &Sandbox,
        settings: &SandboxSettings,
        roots: Option<&[PathBuf]>,
        cx: &Context,
    ) -> Result<Self, ToolError> {
        let files = &settings.filesystem;
        let rules = cx.policy().path_limits();
        let locate = |paths: &[String]| -> Vec<PathBuf> {
            paths.iter().map(|path| cx.absolute(literal(path))).collect()
        };
        let in_roots = |path: &Path| roots.is_none_or(|roots| is_beneath(&real(path), roots));
        let deny_write = locate(&files.deny_write);
        let deny_read = locate(&files.deny_read);
        // In a policy the innermost path decides, but a denial must beat a grant inside it.
        let may_read = |path: &PathBuf| in_roots(path) && !is_beneath(path, &rules.unreadable);
        let may_write = |path: &PathBuf| {
            may_read(path) && !is_beneath(path, &deny_write) && !is_beneath(path, &rules.read_only)
        };

        let state = cx.session().state_dir.path();
        let open: Vec<_> = cx.directories().iter().map(Path::to_owned).filter(may_write).collect();
        let git = LinkedPaths::of(&open);
        let granted = locate(&files.allow_write).into_iter().chain(git.writable);
        let writable: Vec<_> = granted.filter(may_write).chain(open.clone()).collect();
        let readable = (locate(&files.allow_read).into_iter())
            .chain(roots.unwrap_or_default().iter().cloned())
            .filter(may_read)
            .chain([StateDir::RESULTS, StateDir::JOBS].map(|folder| state.join(folder)));
        let read_only =
            [rules.read_only.as_slice(), &deny_write, &git.read_only, &[state.to_owned()]].concat();
        let hidden = [rules.unreadable.as_slice(), &deny_read].concat();

        let mut policy = network_policy(&settings.network).listed_paths_only(roots.is_some());
        policy = readable.fold(policy, Policy::readable);
        policy = hidden.iter().fold(policy, Policy::hidden);
        let reading_policy = writable.iter().fold(policy.clone(), Policy::readable);
        policy = writable.iter().fold(policy, Policy::writable);
        policy = read_only.iter().fold(policy, Policy::read_only);

        let gaps = sandbox.gaps(&policy).map_err(not_started)?;
        let mut gaps: Vec<_> = gaps.iter().map(ToString::to_string).collect();
        let mut denied = files.deny_read.iter().chain(&files.deny_write);
        if rules.incomplete || denied.any(|path| has_wildcard(path)) {
            gaps.insert(0, "a path pattern could not be applied in full".into());
        }
        let way_out = if settings.allow_unsandboxed_commands && roots.is_none() {
            include_str!("may_leave.md")
        } else {
            include_str!("may_not_leave.md")
        };
        Ok(Self {
            sandbox: sandbox.clone(),
            policy,
            reading_policy,
            open,
            hides_folders: roots.is_some() || hidden.iter().any(|path| path.is_dir()),
            closed: [read_only, hidden].concat(),
            gaps,
            auto_allow: settings.enabled && settings.auto_allow_bash_if_sandboxed,
            way_out,
        })
    }

    /// Tells the permissions how far `run` is held.
    pub(crate) fn mark(&self, run: &mut RunAccess) {
        run.confinement = if self.is_full() { Confinement::Full } else { Confinement::Partial };
        run.auto_allow_when_confined = self.auto_allow;
    }

    /// Holds a read-only command to its word. It then needs no placeholders for protected paths,
    /// which take time and would show in its listings.
    pub(crate) fn forbid_writing(&mut self) {
        self.policy = self.reading_policy.clone();
        self.open.clear();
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
            && now.closed.iter().all(|path| is_beneath(path, &self.closed))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Whether a confined command could surely write this real path. Blocks on the file system.
    pub(crate) fn lets_write(&self, path: &Path) -> bool {
        is_beneath(path, &self.open) && !self.closed.iter().any(|each| path.starts_with(real(each)))
    }

    /// Whether the sandbox must come down, with all that is in it, when its shell exits.
    pub(crate) fn ends_with_its_shell(&self) -> bool {
        self.sandbox.backend() == Backend::Bubblewrap
    }

    /// Blocks on the file system.
    pub(crate) fn confine(
        &self,
        invocation: &Invocation,
        temp_dir: &Path,
    ) -> Result<(std::process::Command, Guard), ToolError> {
        let policy = self.policy.clone().temp_dir(temp_dir);
        self.sandbox.prepare(&policy, invocation).map_err(not_started)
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

    /// What to tell the model about the sandbox's part in how a command went.
    pub(crate) fn advice(&self, output: &str, failed: bool, refusals: &[String]) -> Option<String> {
        let Some(obstacle) = self.obstacle(output, refusals) else {
            // A failure that explains itself, such as a test's, needs no other suspect.
            let unexplained = output.trim().is_empty()
                || self.hides_folders && symptoms::names_a_missing_file(output);
            return (failed && unexplained)
                .then(|| include_str!("failed.md").trim_end().to_owned());
        };
        Some(format!("{obstacle}\n{}", self.way_out.trim_end()))
    }

    /// Says so if the sandbox seems to have been in the way.
    pub(crate) fn obstacle(&self, output: &str, refusals: &[String]) -> Option<String> {
        if refusals.is_empty() && !symptoms::names_a_refusal(output) {
            return None;
        }
        let refusals = refusals.iter().take(MOST_GAPS_SHOWN).map(String::as_str);
        let lines = refusals.chain([include_str!("blocked.md")]).map(str::trim_end);
        Some(lines.collect::<Vec<_>>().join("\n"))
    }
}

pub(super) fn network_policy(network: &NetworkSettings) -> Policy {
    let policy = Policy::new().allow_unix_sockets(network.allow_all_unix_sockets);
    let policy = network.allowed_domains.iter().fold(policy, Policy::allow_domain);
    network.denied_domains.iter().fold(policy, Policy::deny_domain)
}

fn is_beneath(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn real(path: &Path) -> PathBuf {
    let mut located = PathAccess::file(path);
    located.resolve(Path::new("/"), None);
    located.resolved().to_owned()
}

fn not_started(error: toolyard_sandbox::Error) -> ToolError {
    ToolError::failed(format!("The command was not run, because {error}. Tell the user."))
        .with_source(error)
}
