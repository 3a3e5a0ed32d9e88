//! `connect` and `listen`.
//!
//! A filter cannot see what kind of socket a call is for, and the command could swap the socket or the address after we
//! have looked. So the supervisor makes every connection itself, with its own copies of both.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType, sockopt};

use super::call::{Answer, Call, connect_raw};
use super::own_sockets::{OwnSockets, is_abandoned, is_same_file};
use crate::Obstacle;
use crate::linux::forward::Forward;
use crate::linux::namespaces::{Namespaces, lists_listener};
use crate::linux::space::Space;
use crate::linux::{path_to, private_tmp};
use crate::obstacle::{Obstacles, lock};

const MOST_WAITING: usize = 512;
const MOST_FORWARDS: usize = 64;
/// Looking a port up in the machine's table takes a millisecond or two, and a command may try thousands.
const MOST_PORTS_LOOKED_UP: usize = 16;
/// The C library tries these whenever it looks up a user or a host, and does well without.
const UNREMARKABLE_SOCKETS: [&str; 3] = ["/run/nscd", "/run/systemd", "/var/lib/sss"];

#[derive(Default)]
pub(in crate::linux) struct Connections {
    obstacles: Obstacles,
    own_sockets: Arc<OwnSockets>,
    server_ports: Arc<Mutex<BTreeSet<u16>>>,
    pub(in crate::linux) allows_all_sockets: bool,
    pub(in crate::linux) allowed_sockets: Vec<PathBuf>,
    /// Present if the command's ports are forwarded.
    pub(in crate::linux) forwarded_network: Option<Arc<Namespaces>>,
    forwards: Vec<Forward>,
    /// Loopback ports that the command has tried. The proxy's is among them from the start.
    tried_ports: BTreeSet<u16>,
    /// Each thread that waits in `connect` holds a clone.
    waiting: Arc<()>,
}

/// Where a connection is to go.
enum Peer {
    Address(Vec<u8>),
    /// The very file that was checked, whatever becomes of its name.
    SocketFile(OwnedFd),
}

impl Connections {
    pub(in crate::linux) fn new(
        space: &Space,
        proxy_port: Option<u16>,
        obstacles: Obstacles,
    ) -> Self {
        Self {
            obstacles,
            own_sockets: Arc::clone(&space.sockets),
            server_ports: Arc::clone(&space.server_ports),
            allows_all_sockets: false,
            allowed_sockets: Vec::new(),
            forwarded_network: None,
            forwards: Vec::new(),
            tried_ports: proxy_port.into_iter().collect(),
            waiting: Arc::default(),
        }
    }

    pub(super) fn connect(&mut self, call: Call) {
        let checked = self.check(&call);
        if self.allows_all_sockets {
            return call.answer(Answer::Proceed);
        }
        let (socket, peer) = match checked {
            Ok(checked) => checked,
            Err(error) => return call.answer(Err(error).into()),
        };
        let may_wait =
            !rustix::fs::fcntl_getfl(&socket).is_ok_and(|it| it.contains(OFlags::NONBLOCK));
        let call = Arc::new(call);
        let caller = Arc::clone(&call);
        let counted = Arc::clone(&self.waiting);
        let finish = move || {
            let result = peer.connect(&socket);
            // First, so that the socket really closes when the command closes it.
            drop((socket, counted));
            caller.answer(result.into());
        };
        if !may_wait {
            finish();
        } else if Arc::strong_count(&self.waiting) > MOST_WAITING
            || std::thread::Builder::new().spawn(finish).is_err()
        {
            call.answer(Answer::Fail(Errno::AGAIN));
        }
    }

    pub(super) fn listen(&mut self, call: Call) {
        let answer = call.descriptor(0).and_then(|socket| {
            if sockopt::socket_domain(&socket)? == AddressFamily::UNIX {
                self.own_sockets.add(&socket);
                // If we listened for it, its clients would be told that the server is this process.
                return Ok(Answer::Proceed);
            }
            // Only afterwards does an unbound socket have a port.
            net::listen(&socket, call.integer(1))?;
            if let Ok(address) = SocketAddr::try_from(net::getsockname(&socket)?) {
                lock(&self.server_ports).insert(address.port());
                self.forward(address);
            }
            Ok(Answer::Succeed)
        });
        call.answer(answer.unwrap_or(Answer::Proceed));
    }

    fn check(&mut self, call: &Call) -> io::Result<(OwnedFd, Peer)> {
        let socket = call.descriptor(0)?;
        let family = sockopt::socket_domain(&socket)?;
        let length = usize::try_from(call.integer(2)).ok();
        let length = length.filter(|length| *length <= size_of::<libc::sockaddr_storage>());
        let address = call.bytes(1, length.ok_or(Errno::INVAL)?)?;
        if family != AddressFamily::UNIX {
            // Programs connect sockets for datagrams just to learn their own address.
            if let Some(address) = internet_address(&address)
                && sockopt::socket_type(&socket)? == SocketType::STREAM
            {
                self.note_attempt(address);
            }
            return Ok((socket, Peer::Address(address)));
        }
        // After the family comes a path, or a zero for a name that exists only in the commands' own network.
        let path = address.get(2..).and_then(|rest| rest.split(|byte| *byte == 0).next());
        match path.filter(|path| !path.is_empty() && !self.allows_all_sockets) {
            Some(path) => {
                let file = self.permitted_socket(call, Path::new(OsStr::from_bytes(path)))?;
                Ok((socket, Peer::SocketFile(file)))
            }
            None => Ok((socket, Peer::Address(address))),
        }
    }

    fn permitted_socket(&self, call: &Call, path: &Path) -> io::Result<OwnedFd> {
        let file = call.pin(&call.absolute(libc::AT_FDCWD, path)?, OFlags::empty())?;
        if self.own_sockets.contains(&file) {
            return Ok(file);
        }
        let path = private_tmp::outside_name(fs::read_link(path_to(&file))?);
        // In a namespace of its own, a command can mount any socket under an allowed name.
        let is_there_outside = || {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            let outside =
                rustix::fs::openat2(CWD, &path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
            outside.is_ok_and(|outside| is_same_file(&outside, &file))
        };
        if self.allowed_sockets.iter().any(|allowed| path.starts_with(allowed))
            && is_there_outside()
        {
            return Ok(file);
        }
        // A server that is refused a connection removes the file as stale, so a live socket gets another error.
        if is_abandoned(&file) {
            return Err(Errno::CONNREFUSED.into());
        }
        if !UNREMARKABLE_SOCKETS.iter().any(|folder| path.starts_with(folder)) {
            self.obstacles.add(Obstacle::Socket(path));
        }
        Err(Errno::ACCESS.into())
    }

    /// Notes a connection that would have got somewhere outside the sandbox.
    fn note_attempt(&mut self, address: SocketAddr) {
        let port = address.port();
        let is_loopback = address.ip().is_loopback() || address.ip().is_unspecified();
        if !is_loopback {
            self.obstacles.add(Obstacle::Unproxied(address));
        } else if !lock(&self.server_ports).contains(&port)
            && self.tried_ports.len() < MOST_PORTS_LOOKED_UP
            && self.tried_ports.insert(port)
        {
            let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
            if tables.any(|table| lists_listener(&table, port)) {
                self.obstacles.add(Obstacle::LocalService(port));
            }
        }
    }

    fn forward(&mut self, server: SocketAddr) {
        let Some(network) = &self.forwarded_network else { return };
        self.forwards.retain(Forward::is_open);
        if self.forwards.len() >= MOST_FORWARDS
            || self.forwards.iter().any(|it| it.port == server.port())
        {
            return;
        }
        match Forward::open(Arc::clone(network), server) {
            Ok(forward) => self.forwards.push(forward),
            Err(_) => self.obstacles.add(Obstacle::PortTaken(server.port())),
        }
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.own_sockets.forget_abandoned();
    }
}

impl Peer {
    fn connect(&self, socket: &OwnedFd) -> io::Result<()> {
        match self {
            Self::Address(address) => connect_raw(socket, address),
            Self::SocketFile(file) => {
                Ok(net::connect(socket, &SocketAddrUnix::new(path_to(file))?)?)
            }
        }
    }
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`.
fn internet_address(bytes: &[u8]) -> Option<SocketAddr> {
    let family = u16::from_ne_bytes(*bytes.first_chunk()?);
    let port = u16::from_be_bytes(*bytes.get(2..)?.first_chunk()?);
    let address = match i32::from(family) {
        libc::AF_INET => IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(address.to_canonical(), port))
}
