//! The sandbox of a server that another tool starts and talks to, such as a language server.

use std::any::Any;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use toolyard_core::{Context, RunAccess, ToolError};
use toolyard_process::Command;
use toolyard_sandbox::{Backend, Invocation, Policy, Sandbox, is_placeholder};

use super::confine::without_fork;
use super::enclosure::{Enclosure, is_beneath, not_started, real};
use super::{Placement, ShellSandbox};
use crate::run::{Environment, Launch, Site};

/// Each takes a mount, and so does each folder above it.
const MOST_COVERED_PATHS: usize = 300;

/// What a server is held to.
#[derive(Debug)]
pub struct ServerSandbox {
    hold: Hold,
    fingerprint: u64,
}

#[derive(Debug)]
enum Hold {
    /// All that commands are held to.
    Enclosure(Box<Enclosure>),
    /// The sandbox is off. What `Read` deny rules match is covered, and all else is open.
    Cover { sandbox: Sandbox, hidden: Vec<PathBuf>, is_incomplete: bool },
}

impl ShellSandbox {
    /// Decides how the server `program`, whose line is `run`, will be held, and marks `run`. One
    /// that never `writes` the project needs no placeholders there. Blocks on the file system.
    ///
    /// # Errors
    ///
    /// If the settings cannot be made into a policy.
    #[doc(hidden)] // For the `toolyard` crate, which gives it to the LSP tool.
    pub fn place_server(
        &self,
        program: &Path,
        run: &mut RunAccess,
        writes: bool,
        cx: &Context,
    ) -> Result<Option<ServerSandbox>, ToolError> {
        let line = std::slice::from_ref(&*run);
        if self.excludes(line) {
            return Ok(None);
        }
        let hold = match self.place(line, false, cx)? {
            Placement::Inside(mut enclosure) => {
                enclosure.mark(run);
                enclosure.suit_a_server(writes);
                Some(Hold::Enclosure(enclosure))
            }
            Placement::Outside | Placement::Leaving => self.cover(program, cx),
        };
        Ok(hold.map(|hold| ServerSandbox { fingerprint: hold.fingerprint(), hold }))
    }

    fn cover(&self, program: &Path, cx: &Context) -> Option<Hold> {
        let limits = cx.policy().path_limits();
        let mut hidden = limits.unreadable;
        hidden.retain(|path| path.exists());
        if hidden.is_empty() || hidden.len() > MOST_COVERED_PATHS {
            return None;
        }
        // It could not start if it lay in a denied folder, such as `node_modules`.
        let environment = Environment::new(cx, cx.cwd());
        let found = toolyard_process::find_program(program, environment.get("PATH")?);
        let program = found.unwrap_or_else(|| cx.absolute(program));
        if [&program, &real(&program), cx.cwd()].iter().any(|path| is_beneath(path, &hidden)) {
            return None;
        }
        let sandbox = self.detected().as_ref().ok()?.clone();
        if sandbox.backend() != Backend::Bubblewrap {
            return None;
        }
        Some(Hold::Cover { sandbox, hidden, is_incomplete: limits.incomplete })
    }
}

impl ServerSandbox {
    /// The command to spawn, and what to keep until it has ended. Blocks, and so does dropping that.
    ///
    /// # Errors
    ///
    /// If the sandbox cannot be set up.
    pub fn command(
        &self,
        program: &Path,
        args: &[String],
        directory: &Path,
        cx: &Context,
    ) -> Result<(Command, Box<dyn Any + Send>), ToolError> {
        match &self.hold {
            Hold::Enclosure(enclosure) => {
                let mut environment = Environment::new(cx, directory);
                // rust-analyzer runs cargo several times as it starts, and each would spend ten
                // seconds asking again for a host that the sandbox has refused.
                if environment.get("CARGO_NET_RETRY").is_none() {
                    environment.set("CARGO_NET_RETRY", "0");
                }
                let site = Site {
                    session_cwd: cx.cwd().to_owned(),
                    directory: directory.to_owned(),
                    environment,
                    enclosure: None,
                };
                let args = args.iter().map(Into::into).collect();
                let launch = Launch { program: program.to_owned(), args, stdin: None };
                let (command, confined) = enclosure.confine(&site, &launch, cx)?;
                Ok((command, Box::new(confined)))
            }
            Hold::Cover { sandbox, hidden, .. } => {
                let mut policy =
                    Policy::new().writable("/").allow_unix_sockets(true).open_network();
                for path in hidden {
                    policy = policy.hidden(path);
                }
                let invocation =
                    Invocation::new(program, directory).args(args).envs(cx.child_env());
                let (command, guard) =
                    sandbox.prepare(&policy, &invocation).map_err(not_started)?;
                Ok((without_fork(command, &guard), Box::new(guard)))
            }
        }
    }

    /// Whether it is held as commands are, and not just kept from denied files.
    pub fn is_sandboxed(&self) -> bool {
        matches!(self.hold, Hold::Enclosure(_))
    }

    /// A sentence on what is not enforced, if anything is not.
    pub fn shortfall(&self) -> Option<String> {
        match &self.hold {
            Hold::Enclosure(enclosure) => enclosure.shortfall(),
            Hold::Cover { is_incomplete: false, .. } => None,
            Hold::Cover { .. } => {
                Some("There was too much to search, so it may be able to read denied files.".into())
            }
        }
    }

    /// Whether the server is not meant to read this path. Blocks on the file system.
    pub fn hides(&self, path: &Path) -> bool {
        match &self.hold {
            Hold::Enclosure(enclosure) => enclosure.paths.hides(&real(path)),
            Hold::Cover { hidden, .. } => is_beneath(&real(path), hidden),
        }
    }

    /// It changes when a running server would no longer be held as a new one would.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}

impl Hold {
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let hidden: Vec<_> = match self {
            Self::Cover { hidden, .. } => hidden.iter().collect(),
            Self::Enclosure(enclosure) => {
                enclosure.paths.writable.hash(&mut hasher);
                if !enclosure.forbids_writing() {
                    for path in enclosure.paths.unchangeable() {
                        // Placeholders come and go, and a wildcard may match one.
                        if is_beneath(path, &enclosure.paths.writable) && real_entry(path).is_some()
                        {
                            path.hash(&mut hasher);
                        }
                    }
                }
                enclosure.paths.hidden().collect()
            }
        };
        // A file that is replaced, as an editor does when it saves, loses what covered it.
        for path in hidden {
            if let Some(entry) = real_entry(path) {
                (path, entry.created().ok()).hash(&mut hasher);
                #[cfg(unix)]
                std::os::unix::fs::MetadataExt::ino(&entry).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

fn real_entry(path: &Path) -> Option<Metadata> {
    path.metadata().ok().filter(|entry| !is_placeholder(entry))
}
