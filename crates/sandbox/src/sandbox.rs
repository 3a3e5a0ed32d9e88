use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::domains::Domains;
use crate::error::Step;
use crate::layout::{Layout, Level};
#[cfg(target_os = "linux")]
use crate::linux::{Bubblewrap, Landlock};
use crate::resolve::{Kind, Reached, resolve};
use crate::{Error, Gap, Guard, Invocation, Policy, Unavailable, seatbelt};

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

/// One command, and all that a back end needs to confine it.
pub(crate) struct Plan {
    pub(crate) invocation: Invocation,
    /// The invocation's directory, resolved.
    pub(crate) directory: PathBuf,
    pub(crate) layout: Layout,
    /// Present if the command gets a proxy.
    pub(crate) domains: Option<Domains>,
    pub(crate) unix_sockets: bool,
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
        let mut guard = Guard::empty();
        let plan = self.plan(policy.clone(), invocation.clone(), &mut guard)?;
        let command = match &self.engine {
            #[cfg(target_os = "linux")]
            Engine::Bubblewrap(bubblewrap) => bubblewrap.command(plan, &mut guard)?,
            #[cfg(target_os = "linux")]
            Engine::Landlock(landlock) => landlock.command(plan, &mut guard)?,
            Engine::Seatbelt => seatbelt::command(plan, &mut guard)?,
        };
        Ok((command, guard))
    }

    fn plan(
        &self,
        mut policy: Policy,
        mut invocation: Invocation,
        guard: &mut Guard,
    ) -> Result<Plan, Error> {
        let domains = Some(Domains::new(&policy)?).filter(|_| policy.needs_proxy());
        let temp_dir = match policy.temp_dir.take() {
            Some(path) => path,
            None => guard
                .temp_dir
                .insert(private_folder().step("create a temporary folder")?)
                .path()
                .to_owned(),
        };
        policy.temp_dir = Some(temp_dir.clone());
        #[cfg(target_os = "linux")]
        if let Engine::Bubblewrap(bubblewrap) = &self.engine {
            // It runs unconfined, so no command may replace it.
            policy.read_only.push(bubblewrap.program().to_owned());
        }
        let layout = Layout::new(&policy)?;
        visible_folder(&layout, &temp_dir)?;
        let directory = visible_folder(&layout, &invocation.directory)?;
        invocation.env.insert("TMPDIR".into(), temp_dir.into());
        Ok(Plan { invocation, directory, layout, domains, unix_sockets: policy.unix_sockets })
    }
}

impl Plan {
    /// Starts the proxy, if there is one, on the machine's own loopback. Returns its port.
    pub(crate) fn start_proxy(&mut self, guard: &mut Guard) -> Result<Option<u16>, Error> {
        let Some(domains) = self.domains.take() else { return Ok(None) };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).step("open a port for its proxy")?;
        let port = listener.local_addr().step("open a port for its proxy")?.port();
        domains.announce(port, &mut self.invocation);
        guard.proxy = Some(domains.serve(listener).step("start its proxy")?);
        Ok(Some(port))
    }
}

fn visible_folder(layout: &Layout, path: &Path) -> Result<PathBuf, Error> {
    let found = resolve(path)?;
    if found.reached == Reached::Target
        && found.kind == Kind::Folder
        && layout.level(&found.path) != Level::Hidden
    {
        Ok(found.path)
    } else {
        Err(Error::Directory { path: path.to_owned() })
    }
}

fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("toolyard-sandbox-").tempdir()
}
