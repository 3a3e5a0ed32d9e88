//! Tells the model what the sandbox kept a command from doing, and which setting would open it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::support::spawn_blocking;
use toolyard_sandbox::{HostRefusal, Obstacle, Obstacles};

use super::enclosure::{Enclosure, is_beneath};
use super::symptoms::{
    self, MISSING_FILES, MOUNTS, NO_NETWORK, NO_SERVER, PERMISSIONS, PRIVILEGES, SOCKETS, mentions,
};
use crate::git::{self, GitView};

const MOST_FACTS: usize = 6;
const MOST_FILES_NAMED: usize = 20;
const ALLOWED_DOMAINS: &str = "`sandbox.network.allowedDomains`";
const EXCLUDED_COMMANDS: &str = "`sandbox.excludedCommands`";

/// Knows what one command has run into. Clones share that.
#[derive(Debug, Clone)]
pub(crate) struct Witness {
    pub(super) enclosure: Enclosure,
    pub(super) directory: PathBuf,
    pub(super) home: Option<PathBuf>,
    pub(super) obstacles: Obstacles,
    /// Refused writes and sockets are among the obstacles, so its output need not be searched for them.
    pub(super) is_supervised: bool,
    pub(super) shares_network: bool,
    /// The git folders that are read-only for this command, and why.
    pub(super) closed_repositories: Vec<(PathBuf, String)>,
    pub(super) git_view: Arc<GitView>,
    pub(super) stale_at_start: Vec<PathBuf>,
    /// Jobs were running when it started, and it cannot see their processes.
    pub(super) has_neighbours: bool,
}

/// The sandbox's part in how a command went.
#[derive(Debug, Default)]
pub(crate) struct Account {
    pub(crate) advice: Option<String>,
    /// git has done half of its work. The command has failed, even if it says otherwise.
    pub(crate) is_half_done: bool,
}

impl Witness {
    /// Covers the time since the last call.
    pub(crate) async fn account(self, command: &str, output: &str, failed: bool) -> Account {
        // A reader that succeeded was only showing text, which may happen to name an error.
        if self.enclosure.forbids_writing() && !failed {
            return Account::default();
        }
        let command = command.to_owned();
        let output = output.to_owned();
        let work_out = move || self.work_out(&command, &output, failed);
        spawn_blocking(work_out).await.unwrap_or_default()
    }

    /// What is known to have been refused since the last call, for a program whose failures cannot be seen.
    #[cfg(feature = "terminal")]
    pub(crate) async fn news(self) -> Option<String> {
        let work_out = move || {
            let obstacles = self.obstacles.take();
            let left_behind = self.left_behind(&obstacles, "");
            self.how_to_finish(&left_behind, false)
                .or_else(|| self.advise(obstacles.iter().map(|it| self.describe(it)).collect()))
        };
        spawn_blocking(work_out).await.unwrap_or_default()
    }

    fn work_out(&self, command: &str, output: &str, failed: bool) -> Account {
        let obstacles = self.obstacles.take();
        if let Some(advice) = self.how_to_finish(&self.left_behind(&obstacles, output), true) {
            return Account { advice: Some(advice), is_half_done: true };
        }

        // Many programs try a path or a socket in passing, and that is no news unless something has gone wrong.
        let has_trouble =
            failed || [MOUNTS, PERMISSIONS, NO_NETWORK].iter().any(|it| mentions(output, it));
        let is_news = |obstacle: &&Obstacle| {
            has_trouble || matches!(obstacle, Obstacle::Host { .. } | Obstacle::PortTaken(_))
        };
        let mut facts: Vec<_> =
            obstacles.iter().filter(is_news).map(|it| self.describe(it)).collect();
        if has_trouble {
            facts.extend(self.hidden_paths_in(if failed { command } else { "" }, output));
            if facts.is_empty() {
                facts = self.guesses(output, failed);
            }
        }
        if failed && self.has_neighbours && symptoms::looks_for_a_process(command, output) {
            facts.push(
                "A command cannot see or signal the processes of a job, so one that seems to be gone may still be \
                 running. Stop a job with TaskStop."
                    .to_owned(),
            );
        }
        Account { advice: self.advise(facts), is_half_done: false }
    }

    fn advise(&self, mut facts: Vec<String>) -> Option<String> {
        facts.dedup();
        // The last are nearest to the failure.
        facts.drain(..facts.len().saturating_sub(MOST_FACTS));
        let heading = include_str!("blocked.md").trim_end();
        let way_out = self.enclosure.way_out.trim_end();
        (!facts.is_empty()).then(|| format!("{heading}\n- {}\n{way_out}", facts.join("\n- ")))
    }

    fn left_behind(&self, obstacles: &[Obstacle], output: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for obstacle in obstacles {
            if let Obstacle::LeftBehindByGit(path) = obstacle {
                paths.push(path.clone());
            }
        }
        let named = symptoms::left_behind_by_git(output);
        if !self.is_supervised
            && !self.enclosure.forbids_writing()
            && !named.is_empty()
            && let Some(top) = git::work_tree_of(&self.directory)
        {
            let named = named.into_iter().map(|name| top.join(name));
            for path in named.filter(|path| !self.enclosure.paths.lets_write(path)) {
                self.git_view.note_left_behind(&path, false);
                paths.push(path);
            }
        }
        paths
    }

    fn how_to_finish(&self, left_behind: &[PathBuf], has_ended: bool) -> Option<String> {
        let stale = self.git_view.stale_among(left_behind);
        // A file that was stale and is so no longer has been put right, by going back to the earlier commit.
        let has_gone_back = left_behind.iter().all(|path| self.stale_at_start.contains(path));
        let (paths, advice) = if !stale.is_empty() {
            (stale.as_slice(), include_str!("left_behind.md"))
        } else if has_ended && !has_gone_back {
            (left_behind, include_str!("gave_up.md"))
        } else {
            return None;
        };
        let shown = paths.iter().take(MOST_FILES_NAMED);
        let shown =
            shown.map(|path| path.strip_prefix(&self.directory).unwrap_or(path).to_string_lossy());
        let mut files = shown.collect::<Vec<_>>().join(", ");
        if paths.len() > MOST_FILES_NAMED {
            files += &format!(
                " and {} more, which `git status` lists outside the sandbox",
                paths.len() - MOST_FILES_NAMED
            );
        }
        Some(advice.replace("{files}", &files) + self.enclosure.way_out.trim_end())
    }

    fn describe(&self, obstacle: &Obstacle) -> String {
        match obstacle {
            Obstacle::Host { host, refusal, sentence } => {
                let sentence = sentence.trim_start_matches("the sandbox").trim_end_matches('.');
                let remedy = match refusal {
                    HostRefusal::NotAllowed => {
                        format!(" Adding `{host}` to {ALLOWED_DOMAINS} would open it.")
                    }
                    HostRefusal::NotPublic(address) => {
                        format!(" Adding `{address}` to {ALLOWED_DOMAINS} would open it.")
                    }
                    HostRefusal::Denied => {
                        " That is set in `sandbox.network.deniedDomains`.".to_owned()
                    }
                    HostRefusal::Other => String::new(),
                };
                format!("It{sentence}.{remedy}")
            }
            Obstacle::Unproxied(address) => {
                format!("It has no route to {address}. {}", no_network())
            }
            Obstacle::LocalService(port) => format!(
                "Its `localhost` is not this machine's, where a service listens on port {port}. Adding \
                 `localhost:{port}` to {ALLOWED_DOMAINS} would open that to programs that use the HTTP proxy. Others \
                 need {EXCLUDED_COMMANDS}."
            ),
            Obstacle::PortTaken(port) => format!(
                "Port {port} of this machine is in use, so only commands reach this server. Choose another port if a \
                 browser is to reach it."
            ),
            Obstacle::Socket(path) => format!(
                "It refused the socket {}. Adding that to `sandbox.network.allowUnixSockets` would open it.",
                path.display()
            ),
            Obstacle::IndexClosed(why) => {
                format!("It kept git from staging or committing, because {why}.")
            }
            Obstacle::Write(path) | Obstacle::LeftBehindByGit(path) => self.describe_write(path),
        }
    }

    fn describe_write(&self, path: &Path) -> String {
        let paths = &self.enclosure.paths;
        if let Some((folder, why)) =
            self.closed_repositories.iter().find(|(it, _)| path.starts_with(it))
        {
            return format!(
                "It keeps {} read-only, because git would be misled about hidden or protected files: {why}.",
                folder.display()
            );
        }
        let remedy = if paths.hidden().any(|hidden| path.starts_with(hidden)) {
            self.why_hidden(path).to_owned()
        } else if is_beneath(path, &paths.deny_write) {
            "That is set in `sandbox.filesystem.denyWrite`.".to_owned()
        } else if paths.writable.iter().any(|open| open.starts_with(path) && !open.exists()) {
            "A path in `sandbox.filesystem.allowWrite` counts only if it exists, so it must be made outside the sandbox."
                .to_owned()
        } else if is_beneath(path, &paths.read_only) || paths.lets_write(path) {
            format!(
                "It is protected, or an `Edit` deny rule covers it, so only {EXCLUDED_COMMANDS} would open it."
            )
        } else if self.enclosure.is_rooted {
            "This session may write only in its own folders.".to_owned()
        } else {
            "Adding it or its folder to `sandbox.filesystem.allowWrite` would open it.".to_owned()
        };
        format!("It refused a change to {}. {remedy}", path.display())
    }

    fn why_hidden(&self, path: &Path) -> &'static str {
        if is_beneath(path, &self.enclosure.paths.unreadable) {
            "A `Read` deny rule covers it."
        } else {
            "That is set in `sandbox.filesystem.denyRead` or `sandbox.credentials`. `sandbox.filesystem.allowRead` can open a part of a hidden folder."
        }
    }

    /// A deny rule hides a file's name too, so only one that the command or its output has named is named.
    fn hidden_paths_in(&self, command: &str, output: &str) -> Vec<String> {
        let is_named = |path: &&PathBuf| {
            let from_here = path.strip_prefix(&self.directory).ok().map(Path::to_owned);
            let from_home = self
                .home
                .as_ref()
                .and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
            let spellings = [Some(path.to_path_buf()), from_here, from_home].into_iter().flatten();
            spellings.filter(|spelling| !spelling.as_os_str().is_empty()).any(|spelling| {
                [command, output]
                    .iter()
                    .any(|text| symptoms::names_path(text, &spelling.to_string_lossy()))
            })
        };
        let named = self.enclosure.paths.hidden().filter(is_named).filter(|path| path.exists());
        named
            .map(|path| format!("It hides {}. {}", path.display(), self.why_hidden(path)))
            .collect()
    }

    /// What the output suggests, where nothing is known for certain.
    fn guesses(&self, output: &str, failed: bool) -> Vec<String> {
        let mut guesses = Vec::new();
        if self.enclosure.is_rooted && mentions(output, MISSING_FILES) {
            guesses.push(
                "It shows only this session's own folders, and the system's programs.".to_owned(),
            );
        }
        if self.enclosure.forbids_writing() {
            return guesses;
        }
        let refusals =
            if self.is_supervised { MOUNTS.to_vec() } else { [MOUNTS, PERMISSIONS].concat() };
        for word in symptoms::paths_beside(output, &refusals) {
            let path = self.directory.join(word);
            let path = path.canonicalize().unwrap_or(path);
            // The program that complains is often named in the same line.
            if !self.enclosure.paths.lets_write(&path)
                && !path.parent().is_some_and(|it| it.ends_with("bin"))
            {
                guesses.push(self.describe_write(&path));
            }
        }
        if guesses.is_empty() && mentions(output, &refusals) {
            guesses.push(
                "It lets a command change only the working directories and `sandbox.filesystem.allowWrite`, and \
                 cannot move a folder that holds a protected path."
                    .to_owned(),
            );
        }
        if mentions(output, NO_NETWORK) {
            guesses.push(no_network());
        }
        if mentions(output, NO_SERVER) && !(self.shares_network && self.is_supervised) {
            guesses.push(
                "Its `localhost` is not this machine's, and may not be other commands' either."
                    .to_owned(),
            );
        }
        if mentions(output, PRIVILEGES) && mentions(output, SOCKETS) {
            let closed = if self.enclosure.sandbox.tells_sockets_apart() {
                "Unix sockets for datagrams"
            } else {
                "all Unix sockets, since this system cannot tell a command's own from others"
            };
            guesses.push(format!(
                "It refuses {closed}. `sandbox.network.allowAllUnixSockets` would open those."
            ));
        } else if mentions(output, PRIVILEGES) {
            guesses.push(format!(
                "It grants no privileges. A program that needs them needs {EXCLUDED_COMMANDS}."
            ));
        }
        let may_have_met_it =
            !self.is_supervised || self.enclosure.paths.hidden().any(|path| path.exists());
        if failed && may_have_met_it && output.trim().is_empty() {
            guesses.push(
                "If the command needed a path that a deny rule or `sandbox.filesystem` closes, that is why."
                    .to_owned(),
            );
        }
        guesses
    }
}

fn no_network() -> String {
    format!(
        "Only programs that obey `HTTPS_PROXY` reach the network, and only the hosts in {ALLOWED_DOMAINS}. Others, \
         such as ssh, need {EXCLUDED_COMMANDS}."
    )
}
