//! A network of nothing but loopback, and the other namespaces that outlive each of the commands that enter them.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::mount::MountPropagationFlags;
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::courier::{self, MOST_DESCRIPTORS};
use super::overlay::Overlay;
use crate::obstacle::lock;

const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// In the label of the parcel: a user namespace was needed. The bits below it say which overlays are mounted.
const HAS_OWN_USERS: u32 = 1 << 31;

/// Open descriptors keep the namespaces alive, so no process has to.
#[derive(Debug)]
pub(crate) struct Namespaces {
    users: Option<OwnedFd>,
    network: OwnedFd,
    /// By its shared memory, PostgreSQL knows that another command's server has the same data open.
    shared_memory: OwnedFd,
    /// Where the overlays are mounted, if there are any.
    mounts: Option<OwnedFd>,
    overlays: Vec<Overlay>,
    /// This network's `/proc/net/tcp` and `tcp6`.
    tcp_tables: Mutex<Vec<File>>,
    /// Unconnected sockets of this network. Each batch costs a `fork`.
    spare_sockets: Mutex<Vec<(AddressFamily, OwnedFd)>>,
}

impl Namespaces {
    /// It keeps those of `overlays` that could be mounted.
    #[expect(unsafe_code)]
    pub(super) fn create(overlays: Vec<Overlay>) -> io::Result<Self> {
        let isolation = Isolation::new();
        let wanted = overlays.clone();
        let errand = move |parent: BorrowedFd<'_>| {
            let mut label = if isolation.isolate()? { HAS_OWN_USERS } else { 0 };
            unshare(UnshareFlags::NEWIPC)?;
            if !wanted.is_empty() && leave_shared_mounts().is_ok() {
                for (index, overlay) in wanted.iter().enumerate() {
                    label |= u32::from(overlay.mount().is_ok()) << index;
                }
            }
            let open = |path: &CStr| rustix::fs::open(path, OFlags::CLOEXEC, Mode::empty());
            let descriptors = [
                Some(open(c"/proc/self/ns/user")?),
                Some(open(c"/proc/self/ns/net")?),
                Some(open(c"/proc/self/ns/ipc")?),
                Some(open(c"/proc/self/ns/mnt")?),
                open(c"/proc/self/net/tcp").ok(),
                open(c"/proc/self/net/tcp6").ok(),
            ];
            courier::send(parent, label, &descriptors)
        };
        // SAFETY: the errand makes only system calls.
        let parcel = unsafe { courier::fetch(errand) }?;

        let mut descriptors = parcel.descriptors.into_iter();
        let mut next =
            || descriptors.next().ok_or_else(|| io::Error::other("too many files are open"));
        let users = Some(next()?).filter(|_| parcel.label & HAS_OWN_USERS != 0);
        let network = next()?;
        let shared_memory = next()?;
        let mounts = Some(next()?).filter(|_| parcel.label & !HAS_OWN_USERS != 0);
        let tcp_tables = Mutex::new(descriptors.map(File::from).collect());
        let mounted =
            overlays.into_iter().enumerate().filter(|(index, _)| parcel.label >> index & 1 == 1);
        let overlays = mounted.map(|(_, overlay)| overlay).collect();
        let spare_sockets = Mutex::default();
        Ok(Self { users, network, shared_memory, mounts, overlays, tcp_tables, spare_sockets })
    }

    pub(super) fn overlays(&self) -> &[Overlay] {
        &self.overlays
    }

    /// Runs in a child, and makes only system calls.
    pub(super) fn enter(&self, with_overlays: bool) -> io::Result<()> {
        let mounts = self.mounts.as_ref().filter(|_| with_overlays);
        let all = [self.users.as_ref(), Some(&self.network), Some(&self.shared_memory), mounts];
        for namespace in all.into_iter().flatten() {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        if mounts.is_some() {
            self.overlays.iter().for_each(Overlay::refresh);
        }
        Ok(())
    }

    /// Connects to an address in this network.
    pub(super) fn dial(self: &Arc<Self>, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        })?;
        sockopt::set_socket_timeout(&socket, Timeout::Send, Some(DIAL_TIMEOUT))?;
        net::connect(&socket, &address)?;
        sockopt::set_socket_timeout(&socket, Timeout::Send, None)?;
        sockopt::set_tcp_nodelay(&socket, true)?;
        Ok(socket.into())
    }

    /// Whether a command listens on this port.
    pub(super) fn listens_on(&self, port: u16) -> bool {
        lock(&self.tcp_tables)
            .iter()
            .any(|mut table| table.rewind().is_ok() && lists_listener(table, port))
    }

    #[expect(unsafe_code)]
    fn socket(self: &Arc<Self>, family: AddressFamily) -> io::Result<OwnedFd> {
        let mut spare = lock(&self.spare_sockets);
        if let Some(index) = spare.iter().position(|(its_family, _)| *its_family == family) {
            return Ok(spare.swap_remove(index).1);
        }
        let this = Arc::clone(self);
        let errand = move |parent: BorrowedFd<'_>| {
            this.enter(false)?;
            let sockets: [_; MOST_DESCRIPTORS] = std::array::from_fn(|_| tcp_socket(family).ok());
            courier::send(parent, 0, &sockets)
        };
        // SAFETY: the errand makes only system calls.
        let mut sockets = unsafe { courier::fetch(errand) }?.descriptors;
        let socket = sockets.pop().ok_or(io::ErrorKind::Unsupported)?;
        spare.extend(sockets.into_iter().map(|socket| (family, socket)));
        Ok(socket)
    }
}

/// Whether a table in the form of `/proc/net/tcp` has a listener on this port. Listeners come first in it.
pub(super) fn lists_listener(table: &File, port: u16) -> bool {
    const LISTENING: &str = "0A";
    let ending = format!(":{port:04X}");
    for line in BufReader::new(table).lines().skip(1).map_while(Result::ok) {
        match line.split_whitespace().collect::<Vec<_>>().as_slice() {
            [_, local, _, LISTENING, ..] if local.ends_with(&ending) => return true,
            [_, _, _, LISTENING, ..] => {}
            _ => break,
        }
    }
    false
}

/// What a child needs in order to make a network of its own, since it may not allocate.
#[derive(Debug)]
pub(super) struct Isolation {
    uid_map: String,
    gid_map: String,
}

impl Isolation {
    pub(super) fn new() -> Self {
        let uid = rustix::process::geteuid().as_raw();
        let gid = rustix::process::getegid().as_raw();
        Self { uid_map: format!("{uid} {uid} 1"), gid_map: format!("{gid} {gid} 1") }
    }

    /// Runs in a child, and makes only system calls. Says whether it had to make a user namespace too.
    pub(super) fn isolate(&self) -> io::Result<bool> {
        let needs_own_users = unshare(UnshareFlags::NEWNET).is_err();
        if needs_own_users {
            unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.uid_map)?;
            write(c"/proc/self/gid_map", &self.gid_map)?;
        }
        bring_loopback_up(&tcp_socket(AddressFamily::INET)?)?;
        Ok(needs_own_users)
    }
}

pub(super) fn tcp_socket(family: AddressFamily) -> io::Result<OwnedFd> {
    Ok(net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

/// From here on, the machine's new mounts still arrive, and ours do not spread.
fn leave_shared_mounts() -> rustix::io::Result<()> {
    unshare(UnshareFlags::NEWNS)?;
    rustix::mount::mount_change(
        c"/",
        MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
    )
}

#[expect(unsafe_code)]
fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: only unsharing the descriptor table is unsound, and no caller asks for that.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    rustix::io::write(
        rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?,
        text.as_bytes(),
    )?;
    Ok(())
}

#[expect(unsafe_code)]
fn bring_loopback_up(socket: &OwnedFd) -> io::Result<()> {
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the socket is open, and this request reads one `ifreq`, which outlives the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
