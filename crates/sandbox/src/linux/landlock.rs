//! The Landlock back end. Its rules only grant, and a folder's rule covers all beneath it, so a path is hidden by
//! granting everything beside it.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use super::seccomp::{self, Internet, UnixSockets};
use super::{close_inherited_on_exec, out_of_the_way, trial};
use crate::domains::Gate;
use crate::error::Step;
use crate::layout::{Layout, Level, Region};
use crate::plan::Plan;
use crate::resolve::Kind;
use crate::{Error, Gap, Guard};

/// The newest rights that are asked for. An older kernel gets those that it knows.
const RIGHTS: ABI = ABI::V6;
const TRUNCATE_SINCE: i64 = 3;
const PORTS_SINCE: i64 = 4;
const SIGNALS_SINCE: i64 = 6;
const SOCKETS_SINCE: i64 = 9;

/// The rest of `/dev` is closed: it holds raw disks and other people's terminals.
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

#[derive(Clone, Debug)]
pub(crate) struct Landlock {
    version: i64,
}

/// Which Unix sockets a command may connect to.
enum Sockets {
    Closed,
    /// Those that it has made itself, and those at or beneath these paths.
    OwnAnd(Vec<PathBuf>),
    Open,
}

impl Landlock {
    pub(crate) fn detect() -> Result<Self, String> {
        let version = kernel_version()
            .map_err(|error| format!("it needs Linux 5.13 with Landlock on ({error})"))?;
        let everything = Layout::new(&crate::Policy::new()).map_err(|error| error.to_string())?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", ":"]).env_clear().current_dir("/");
        confine(&mut command, &everything, None, &Sockets::Closed)
            .map_err(|error| error.to_string())?;
        trial(&mut command).map_err(|why| format!("a trial run failed: {why}"))?;
        Ok(Self { version })
    }

    pub(crate) fn tells_sockets_apart(&self) -> bool {
        self.version >= SOCKETS_SINCE
    }

    pub(crate) fn gaps(&self, layout: &Layout, proxy: bool) -> Vec<Gap> {
        let mut gaps: Vec<_> =
            layout.regions.iter().filter_map(|region| gap(layout, region)).collect();
        gaps.extend(layout.replaceable_links());
        gaps.push(Gap::Metadata);
        gaps.extend((self.version < TRUNCATE_SINCE).then_some(Gap::Truncation));
        gaps.extend((self.version < SIGNALS_SINCE).then_some(Gap::Signals));
        gaps.extend(proxy.then_some(Gap::ProxyPort));
        gaps
    }

    pub(crate) fn command(&self, mut plan: Plan, guard: &mut Guard) -> Result<Command, Error> {
        if plan.gate.as_ref().is_some_and(Gate::has_allowed_domains) && self.version < PORTS_SINCE {
            return Err(io::Error::other("that needs Linux 6.7, or bubblewrap"))
                .step("allow domains under Landlock");
        }
        let proxy_port = plan.start_proxy(guard)?;
        let sockets = match &plan.shared {
            _ if plan.unix_sockets => Sockets::Open,
            // To the kernel, another command is a stranger. So commands meet in the one folder that only they write.
            Some(shared) if self.tells_sockets_apart() => Sockets::OwnAnd(
                [&shared.run.allowed_sockets[..], &[plan.temp_dir.clone()]].concat(),
            ),
            _ => Sockets::Closed,
        };
        let mut command = Command::new(&plan.invocation.program);
        command
            .args(&plan.invocation.args)
            .env_clear()
            .envs(&plan.invocation.env)
            .current_dir(&plan.directory);
        confine(&mut command, &plan.layout, proxy_port, &sockets)
            .step("build its Landlock rules")?;
        Ok(command)
    }
}

fn gap(layout: &Layout, region: &Region) -> Option<Gap> {
    let path = region.path.clone();
    match (region.level, region.path.ancestors().skip(1).map(|folder| layout.level(folder)).max()?)
    {
        (Level::Read, Level::Write) => Some(Gap::Writable { path }),
        (Level::Hidden, Level::Write) => Some(Gap::Readable { path }),
        (Level::Hidden, _) if region.kind == Kind::Folder => Some(Gap::Listable { path }),
        _ => None,
    }
}

#[expect(unsafe_code)]
fn kernel_version() -> io::Result<i64> {
    const QUERY_VERSION: u32 = 1;
    // SAFETY: with this flag, the call takes a null pointer and creates nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0usize,
            QUERY_VERSION,
        )
    };
    if version > 0 { Ok(version as _) } else { Err(io::Error::last_os_error()) }
}

#[expect(unsafe_code)]
fn confine(
    command: &mut Command,
    layout: &Layout,
    proxy_port: Option<u16>,
    sockets: &Sockets,
) -> io::Result<()> {
    let rules: Option<OwnedFd> =
        rules(layout, proxy_port, sockets).map_err(io::Error::other)?.into();
    let rules = out_of_the_way(rules.ok_or(io::ErrorKind::Unsupported)?)?;
    let internet = if proxy_port.is_some() { Internet::OutgoingTcp } else { Internet::None };
    let unix =
        if matches!(sockets, Sockets::Closed) { UnixSockets::None } else { UnixSockets::Any };
    let filter = seccomp::filter(internet, unix)?;
    // SAFETY: the hook makes only system calls; it does not allocate or lock.
    unsafe { command.pre_exec(move || restrict_self(&rules, &filter)) };
    Ok(())
}

#[expect(unsafe_code)]
fn restrict_self(rules: &OwnedFd, filter: &BpfProgram) -> io::Result<()> {
    close_inherited_on_exec();
    // Together, these keep root from getting its capabilities back at `exec`.
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    // SAFETY: the descriptor is open, and the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) } != 0 {
        return Err(io::Error::last_os_error());
    }
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
}

fn rules(
    layout: &Layout,
    proxy_port: Option<u16>,
    sockets: &Sockets,
) -> Result<RulesetCreated, RulesetError> {
    let mut handled = AccessFs::from_all(RIGHTS);
    if let Sockets::OwnAnd(_) = sockets {
        handled |= AccessFs::ResolveUnix;
    }
    let mut rules = Ruleset::default()
        .handle_access(handled)?
        .handle_access(AccessNet::from_all(RIGHTS))?
        .scope(Scope::from_all(RIGHTS))?
        .create()?;
    if let Some(port) = proxy_port {
        rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    if let Sockets::OwnAnd(paths) = sockets {
        for path in paths {
            grant(&mut rules, path, AccessFs::ResolveUnix.into())?;
        }
    }
    let hidden = layout.regions.iter().filter(|region| region.level == Level::Hidden);
    let closed: Vec<_> =
        hidden.map(|region| region.path.as_path()).chain([Path::new("/dev")]).collect();
    let regions = layout.regions.iter().map(|region| (region.path.as_path(), region.level));
    let processes = (layout.base == Level::Hidden).then_some((Path::new("/proc"), Level::Read));
    let devices = DEVICES.map(|device| (Path::new(device), Level::Write));
    for (path, level) in
        regions.chain([(Path::new("/"), layout.base)]).chain(processes).chain(devices)
    {
        match level {
            Level::Hidden => {}
            Level::Read => grant_reading(&mut rules, path, &closed)?,
            Level::Write => grant(&mut rules, path, AccessFs::from_all(RIGHTS))?,
        }
    }
    Ok(rules)
}

fn grant_reading(
    rules: &mut RulesetCreated,
    path: &Path,
    closed: &[&Path],
) -> Result<(), RulesetError> {
    if closed.contains(&path) {
        return Ok(());
    }
    let inside: Vec<_> = closed.iter().copied().filter(|closed| closed.starts_with(path)).collect();
    if inside.is_empty() {
        return grant(rules, path, AccessFs::from_read(RIGHTS));
    }
    grant(rules, path, AccessFs::ReadDir.into())?;
    std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .try_for_each(|entry| grant_reading(rules, &entry.path(), &inside))
}

/// A link's rule is on the link, not its target. What cannot be opened stays closed.
fn grant(
    rules: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    match rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
        Ok(place) => rules.add_rule(PathBeneath::new(place, rights)).map(drop),
        Err(_) => Ok(()),
    }
}
