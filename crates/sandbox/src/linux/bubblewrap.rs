//! The bubblewrap back end.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use rustix::fs::Access;

use super::bridge::{Bridge, PROXY_PORTS, Services};
use super::container::Container;
use super::entrance::{Entrance, Network};
use super::namespaces::Isolation;
use super::private_tmp::TMP;
use super::seccomp::{self, Internet, UnixSockets};
use super::supervisor::{self, Connections, Supervisor, Writes};
use super::{Space, memory_file, mounts, out_of_the_way, trial};
use crate::domains::Gate;
use crate::error::Step;
use crate::layout::Layout;
use crate::plan::Plan;
use crate::{Error, Guard, Policy};

#[derive(Clone, Debug)]
pub(crate) struct Bubblewrap {
    program: PathBuf,
    /// bubblewrap makes one by itself for an ordinary user. Root needs one only without `CAP_SYS_ADMIN`.
    user_namespace: bool,
    own_network_trial: Arc<OnceLock<Result<(), String>>>,
    supervisor_trial: Arc<OnceLock<bool>>,
}

impl Bubblewrap {
    pub(crate) fn detect() -> Result<Self, String> {
        let program =
            find_on_path().ok_or("bwrap is not on PATH; install the bubblewrap package")?;
        seccomp::filter(Internet::Isolated, UnixSockets::None)
            .map_err(|error| error.to_string())?;
        let mut found = Self {
            program,
            user_namespace: false,
            own_network_trial: Arc::default(),
            supervisor_trial: Arc::default(),
        };
        if trial(&mut found.trial_command(&Network::LeftToBubblewrap)).is_err() {
            found.user_namespace = true;
            trial(&mut found.trial_command(&Network::LeftToBubblewrap))
                .map_err(|why| format!("a trial run failed: {why}"))?;
        }
        Ok(found)
    }

    pub(crate) fn program(&self) -> &Path {
        &self.program
    }

    /// It needs Linux 5.6, a `bwrap` that is not setuid, and no other supervisor above this process.
    pub(crate) fn can_supervise(&self) -> bool {
        *self.supervisor_trial.get_or_init(|| self.try_supervisor().is_ok())
    }

    pub(crate) fn command(&self, mut plan: Plan, guard: &mut Guard) -> Result<Command, Error> {
        let mut services = Services::default();
        let mut entrance = self.plan_network(&mut plan, &mut services)?;
        let writes = plan.shared.as_ref().is_some_and(|shared| !shared.run.only_reads);
        guard.is_supervised = writes && self.can_supervise();
        let unix = match (plan.unix_sockets, guard.is_supervised) {
            (true, _) => UnixSockets::Any,
            (false, true) => UnixSockets::Supervised,
            (false, false) => UnixSockets::None,
        };
        let filter = seccomp::filter(Internet::Isolated, unix)
            .and_then(|filter| memory_file(&seccomp::to_bytes(&filter)))
            .step("build its system call filter")?;
        let (info, child_info) = UnixStream::pair().step("open a socket")?;
        let child_info = out_of_the_way(child_info).step("open a socket")?;

        let (mut command, withheld) = plan.invocation.wrapper(&self.program);
        self.isolate(&mut command, &entrance.network);
        if plan.open_network {
            command.arg("--share-net");
        }
        command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
        command.arg("--info-fd").arg(child_info.as_raw_fd().to_string());
        entrance.inherited = vec![filter, child_info];
        let held = mounts::add(&mut command, &plan, &mut entrance.inherited)?;
        if held.has_private_tmp && plan.shared.as_ref().is_some_and(|it| it.run.prefers_tmp) {
            command.env("TMPDIR", TMP);
        }
        for (name, value) in withheld {
            command.arg("--setenv").arg(name).arg(value);
        }
        command
            .arg("--chdir")
            .arg(&plan.directory)
            .arg("--")
            .arg(&plan.invocation.program)
            .args(&plan.invocation.args);

        if guard.is_supervised {
            entrance.supervised_calls =
                Some(supervisor::supervised_calls().step("build its system call filter")?);
            services.supervisor = supervisor_for(plan, entrance.proxy_port, guard);
        }
        services.placeholders = held.placeholder_paths();
        let mut bridge = None;
        if services.gate.is_some() || services.supervisor.is_some() {
            let (ours, theirs) = Bridge::start(services).step("start its proxy")?;
            bridge = Some(ours);
            entrance.bridge = Some(theirs);
        }
        let entrance = Arc::new(entrance);
        entrance.attach(&mut command);
        guard.container = Some(Container::new(info, bridge, entrance, held));
        Ok(command)
    }

    /// Chooses the command's network, and gives it a proxy there if it needs one.
    fn plan_network(&self, plan: &mut Plan, services: &mut Services) -> Result<Entrance, Error> {
        let mut gate = plan.gate.take();
        let mut entrance;
        if let Some(shared) = &plan.shared
            && let Some(space) = &shared.space.linux
            && let Some(namespaces) = &space.namespaces
        {
            let with_overlays = !shared.overlaid.is_empty();
            entrance = Entrance::new(Network::Shared {
                namespaces: Arc::clone(namespaces),
                with_overlays,
            });
            if let Some(gate) = &mut gate {
                let port = space.proxy_port().step("find a port for its proxy")?;
                entrance.proxy_port = Some(port.number);
                services.proxy_port = Some(port);
                let namespaces = Arc::clone(namespaces);
                gate.dial_inside = Some(Box::new(move |address| namespaces.dial(address)));
            }
        } else if gate.as_ref().is_some_and(Gate::has_allowed_domains) {
            let works = self.own_network_trial.get_or_init(|| self.try_own_network()).clone();
            works
                .map_err(io::Error::other)
                .step("make the network namespace that allowed domains need")?;
            entrance = Entrance::new(Network::Own(Isolation::new()));
            entrance.proxy_port = Some(PROXY_PORTS.start);
        } else {
            entrance = Entrance::new(Network::LeftToBubblewrap);
        }
        if let Some((gate, port)) = gate.zip(entrance.proxy_port) {
            gate.announce(port, &mut plan.invocation);
            services.gate = Some(gate);
        }
        Ok(entrance)
    }

    fn isolate(&self, command: &mut Command, network: &Network) {
        // With its capabilities, root could unmount what hides or protects a path.
        command.args(["--unshare-pid", "--cap-drop", "ALL"]);
        match network {
            Network::LeftToBubblewrap => command.args(["--unshare-ipc", "--unshare-net"]),
            Network::Own(_) => command.arg("--unshare-ipc"),
            Network::Shared { .. } => command,
        }
        .args(self.user_namespace.then_some("--unshare-user"));
    }

    fn trial_command(&self, network: &Network) -> Command {
        let mut command = Command::new(&self.program);
        self.isolate(command.env_clear().current_dir("/"), network);
        command.args(["--ro-bind", "/", "/", "--perms", "0111", "--tmpfs", "/dev"]);
        command.args(["--dev", "/dev", "--proc", "/proc", "--", "/bin/sh", "-c", ":"]);
        command
    }

    /// Some systems let bubblewrap make namespaces but no other program. At spawn, that would show as a bare errno.
    fn try_own_network(&self) -> Result<(), String> {
        let entrance = Arc::new(Entrance::new(Network::Own(Isolation::new())));
        let mut command = self.trial_command(&entrance.network);
        entrance.attach(&mut command);
        trial(&mut command)
    }

    fn try_supervisor(&self) -> io::Result<()> {
        let mut reader = Command::new("/bin/sh");
        let mut reader =
            reader.args(["-c", "read line"]).env_clear().stdin(Stdio::piped()).spawn()?;
        let can_inspect = supervisor::can_inspect(reader.id());
        reader.wait()?;
        if !can_inspect {
            return Err(io::ErrorKind::Unsupported.into());
        }

        let layout = Layout::new(&Policy::new()).map_err(io::Error::other)?;
        let supervisor = Supervisor {
            connections: Connections::default(),
            writes: Writes::new(layout, Vec::new(), Default::default()),
        };
        let (_bridge, theirs) =
            Bridge::start(Services { supervisor: Some(supervisor), ..Services::default() })?;
        let mut entrance = Entrance::new(Network::LeftToBubblewrap);
        entrance.supervised_calls = Some(supervisor::supervised_calls()?);
        entrance.bridge = Some(theirs);
        let entrance = Arc::new(entrance);
        let mut command = self.trial_command(&entrance.network);
        entrance.attach(&mut command);
        trial(&mut command).map_err(io::Error::other)
    }
}

fn supervisor_for(plan: Plan, proxy_port: Option<u16>, guard: &Guard) -> Option<Supervisor> {
    let shared = plan.shared?;
    let space: &Space = shared.space.linux.as_ref()?;
    let mut connections = Connections::new(space, proxy_port, guard.obstacles.clone());
    connections.allows_all_sockets = plan.unix_sockets;
    connections.allowed_sockets = shared.run.allowed_sockets;
    connections.forwarded_network = space.namespaces.clone().filter(|_| shared.run.forwards_ports);
    let mut writes = Writes::new(plan.layout, shared.overlaid, guard.obstacles.clone());
    writes.git_configs = shared.run.git_configs;
    writes.git_watcher = shared.run.git_watcher;
    Some(Supervisor { connections, writes })
}

/// Relative entries are skipped: they would find a program in the project that is to be confined.
fn find_on_path() -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| folder.join("bwrap").canonicalize().ok())
        .find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}
