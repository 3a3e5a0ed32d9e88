use std::fmt;
use std::process::Command;
use std::sync::Arc;

use crate::domains::Domains;
use crate::layout::Layout;
#[cfg(target_os = "linux")]
use crate::linux::{Bubblewrap, Landlock};
use crate::plan::Plan;
use crate::{Error, Gap, Guard, Invocation, Policy, SharedRun, SharedSpace, Unavailable, seatbelt};

/// A way to confine a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Linux namespaces through the `bwrap` program on `PATH`, plus seccomp.
    Bubblewrap,
    /// Linux's Landlock plus seccomp. It needs nothing installed, and always leaves [gaps](Gap).
    Landlock,
    /// macOS's `sandbox-exec`. Its profiles have not been run on a Mac.
    Seatbelt,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "Seatbelt",
        })
    }
}

/// A back end that works on this machine. Finding one runs a trial command, so do it once, and clone the result.
#[derive(Clone, Debug)]
pub struct Sandbox {
    engine: Engine,
}

#[derive(Clone, Debug)]
enum Engine {
    #[cfg(target_os = "linux")]
    Bubblewrap(Bubblewrap),
    #[cfg(target_os = "linux")]
    Landlock(Landlock),
    Seatbelt,
}

impl Sandbox {
    /// The strongest back end that works: bubblewrap and then Landlock on Linux, Seatbelt on macOS.
    pub fn detect() -> Result<Self, Unavailable> {
        if cfg!(target_os = "linux") {
            Self::new(Backend::Bubblewrap).or_else(|first| {
                Self::new(Backend::Landlock)
                    .map_err(|second| Unavailable::new(format!("{first}; {second}")))
            })
        } else if cfg!(target_os = "macos") {
            Self::new(Backend::Seatbelt)
        } else {
            Err(Unavailable::new("there is no sandbox for this operating system"))
        }
    }

    /// The chosen back end, or why it does not work here.
    pub fn new(backend: Backend) -> Result<Self, Unavailable> {
        let engine = match backend {
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap => Bubblewrap::detect().map(Engine::Bubblewrap),
            #[cfg(target_os = "linux")]
            Backend::Landlock => Landlock::detect().map(Engine::Landlock),
            #[cfg(not(target_os = "linux"))]
            Backend::Bubblewrap | Backend::Landlock => Err("it needs Linux".to_owned()),
            Backend::Seatbelt => seatbelt::detect().map(|()| Engine::Seatbelt),
        };
        engine
            .map(|engine| Self { engine })
            .map_err(|why| Unavailable::new(format!("{backend} is unavailable: {why}")))
    }

    /// Which back end this is.
    pub fn backend(&self) -> Backend {
        match self.engine {
            #[cfg(target_os = "linux")]
            Engine::Bubblewrap(_) => Backend::Bubblewrap,
            #[cfg(target_os = "linux")]
            Engine::Landlock(_) => Backend::Landlock,
            Engine::Seatbelt => Backend::Seatbelt,
        }
    }

    /// What this back end cannot enforce of `policy`, as the files are now. With none, a command is fully confined.
    /// It changes nothing and runs nothing.
    pub fn gaps(&self, policy: &Policy) -> Result<Vec<Gap>, Error> {
        Domains::new(policy)?;
        let layout = Layout::new(policy)?;
        Ok(match &self.engine {
            #[cfg(target_os = "linux")]
            Engine::Landlock(landlock) => landlock.gaps(&layout, policy.needs_proxy()),
            _ => layout.replaceable_links(),
        })
    }

    /// A command that runs `invocation` under `policy`, but for its [gaps](Self::gaps), and the guard to keep until
    /// it has ended.
    ///
    /// Spawn the command once, from any thread. Its standard streams, process group and terminal are yours to set;
    /// other descriptors are closed. It does not start a session of its own, so signals to its group reach every
    /// process in it. Under bubblewrap, death by signal *n* shows as exit code 128 + *n*.
    pub fn prepare(
        &self,
        policy: &Policy,
        invocation: &Invocation,
    ) -> Result<(Command, Guard), Error> {
        self.prepare_in(policy, invocation, None)
    }

    pub(crate) fn prepare_in(
        &self,
        policy: &Policy,
        invocation: &Invocation,
        shared: Option<(Arc<SharedSpace>, SharedRun)>,
    ) -> Result<(Command, Guard), Error> {
        let mut guard = Guard::empty();
        let policy = policy.clone();
        // It runs unconfined, so no command may replace it.
        #[cfg(target_os = "linux")]
        let policy = match self.bubblewrap() {
            Some(bubblewrap) => policy.read_only(bubblewrap.program()),
            None => policy,
        };
        let plan = Plan::new(policy, invocation.clone(), shared, &mut guard)?;
        let command = match &self.engine {
            #[cfg(target_os = "linux")]
            Engine::Bubblewrap(bubblewrap) => bubblewrap.command(plan, &mut guard)?,
            #[cfg(target_os = "linux")]
            Engine::Landlock(landlock) => landlock.command(plan, &mut guard)?,
            Engine::Seatbelt => seatbelt::command(plan, &mut guard)?,
        };
        Ok((command, guard))
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn bubblewrap(&self) -> Option<&Bubblewrap> {
        match &self.engine {
            Engine::Bubblewrap(bubblewrap) => Some(bubblewrap),
            _ => None,
        }
    }

    /// Whether commands in a [`SharedSpace`] can use the Unix sockets that they make, while all others stay closed. The
    /// first call may run a trial command.
    #[doc(hidden)] // For toolyard-shell.
    pub fn tells_sockets_apart(&self) -> bool {
        match &self.engine {
            #[cfg(target_os = "linux")]
            Engine::Bubblewrap(bubblewrap) => bubblewrap.can_supervise(),
            #[cfg(target_os = "linux")]
            Engine::Landlock(landlock) => landlock.tells_sockets_apart(),
            Engine::Seatbelt => false,
        }
    }
}
