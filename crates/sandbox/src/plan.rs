//! One command, and all that a back end needs to confine it.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_net::OuterProxies;

use crate::domains::{Domains, Gate};
use crate::error::Step;
use crate::layout::{Layout, Level};
use crate::removal::Scratch;
use crate::resolve::{Kind, Reached, resolve};
use crate::{Error, Guard, Invocation, Policy, SharedRun, SharedSpace};

pub(crate) struct Plan {
    pub(crate) invocation: Invocation,
    /// The invocation's directory, resolved.
    pub(crate) directory: PathBuf,
    /// The command's `$TMPDIR`, resolved.
    pub(crate) temp_dir: PathBuf,
    pub(crate) layout: Layout,
    /// Present if the command may get a proxy.
    pub(crate) gate: Option<Gate>,
    pub(crate) unix_sockets: bool,
    pub(crate) open_network: bool,
    pub(crate) shared: Option<Shared>,
}

/// The command's part in a [`SharedSpace`].
pub(crate) struct Shared {
    pub(crate) space: Arc<SharedSpace>,
    /// Its allowed sockets are resolved.
    pub(crate) run: SharedRun,
    /// The user's caches to show under their overlays, and what stays read-only in them.
    pub(crate) overlaid: Vec<PathBuf>,
    pub(crate) read_only_in_overlays: Vec<PathBuf>,
}

impl Plan {
    pub(crate) fn new(
        mut policy: Policy,
        mut invocation: Invocation,
        shared: Option<(Arc<SharedSpace>, SharedRun)>,
        guard: &mut Guard,
    ) -> Result<Self, Error> {
        let gate = gate(&policy, &invocation, shared.as_ref().map(|(_, run)| run), guard)?;
        for name in &policy.hidden_variables {
            invocation.env.remove(OsStr::new(name));
        }
        let temp_dir = match policy.temp_dir.clone() {
            Some(path) => path,
            None => {
                let path = private_folder().step("create a temporary folder")?;
                guard.temp_dir = Some(Scratch(path.clone()));
                path
            }
        };
        policy.temp_dir = Some(temp_dir.clone());
        invocation.env.insert("TMPDIR".into(), temp_dir.clone().into());

        let unix_sockets = policy.unix_sockets;
        let open_network = policy.open_network;
        let mut layout = Layout::new(&policy)?;
        let shared = match shared {
            Some((space, run)) => {
                Some(Shared::new(space, run, policy, &mut layout, &mut invocation)?)
            }
            None => None,
        };
        let temp_dir = visible_folder(&layout, &temp_dir)?;
        let directory = visible_folder(&layout, &invocation.directory)?;
        Ok(Self {
            invocation,
            directory,
            temp_dir,
            layout,
            gate,
            unix_sockets,
            open_network,
            shared,
        })
    }

    /// Starts the proxy on the machine's own loopback, if any domain is allowed. Returns its port.
    pub(crate) fn start_proxy(&mut self, guard: &mut Guard) -> Result<Option<u16>, Error> {
        let Some(gate) = self.gate.take().filter(Gate::has_allowed_domains) else {
            return Ok(None);
        };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).step("open a port for its proxy")?;
        let port = listener.local_addr().step("open a port for its proxy")?.port();
        gate.announce(port, &mut self.invocation);
        guard.proxy = Some(gate.serve(listener).step("start its proxy")?);
        Ok(Some(port))
    }
}

impl Shared {
    /// Adds the caches to the layout and to the invocation's variables.
    fn new(
        space: Arc<SharedSpace>,
        mut run: SharedRun,
        policy: Policy,
        layout: &mut Layout,
        invocation: &mut Invocation,
    ) -> Result<Self, Error> {
        let layered = space.layered_caches();
        let has_overlay = |cache: &Path| layered.iter().any(|(users, _)| users == cache);
        let caches = space.caches.arrange(layout, &run, invocation, has_overlay);

        let mut read_only_in_overlays = Vec::new();
        for path in policy.read_only.iter().chain(&space.caches.installed_programs()) {
            if caches.overlaid.iter().any(|cache| path.starts_with(cache) && path != cache)
                && let Ok(real) = path.canonicalize()
                && layout.level(&real) == Level::Read
            {
                read_only_in_overlays.push(real);
            }
        }

        let mut widened = policy.clone();
        widened.writable.extend(caches.writable);
        // Where the overlays are mounted, each shows a cache a second time, with nothing in it hidden.
        #[cfg(target_os = "linux")]
        if let Some(linux) = &space.linux
            && layered.iter().any(|(users, _)| {
                layout.level(users) == Level::Hidden || layout.has_beneath(users, Level::Hidden)
            })
        {
            let mount_points = resolve(&linux.mount_points)?.path;
            let is_inside =
                |path: &Path| resolve(path).is_ok_and(|it| it.path.starts_with(&mount_points));
            widened.readable.retain(|path| !is_inside(path));
            widened.hidden.push(mount_points);
        }
        if widened != policy {
            *layout = Layout::new(&widened)?;
        }
        run.allowed_sockets = layout.sockets(&run.allowed_sockets)?;
        Ok(Self { space, run, overlaid: caches.overlaid, read_only_in_overlays })
    }
}

fn gate(
    policy: &Policy,
    invocation: &Invocation,
    run: Option<&SharedRun>,
    guard: &Guard,
) -> Result<Option<Gate>, Error> {
    let domains = Domains::new(policy)?;
    let ask = run.and_then(|run| run.ask_for_host.clone());
    if run.is_some_and(|run| run.only_reads) || !policy.needs_proxy() && ask.is_none() {
        return Ok(None);
    }
    let outer_proxies = OuterProxies::from_variables(|name| {
        let value = invocation.env.get(OsStr::new(name)).filter(|_| policy.outer_proxy)?;
        value.to_str().map(str::to_owned)
    });
    let mut gate = Gate::new(domains, outer_proxies, guard.obstacles.clone());
    gate.ask = ask;
    Ok(Some(gate))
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

fn private_folder() -> std::io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(builder.prefix("toolyard-sandbox-").tempdir()?.keep())
}
