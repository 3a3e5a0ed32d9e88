//! Puts the proxy's port inside a network that has no other way out.
//!
//! Between `fork` and `exec` the child makes a network namespace, listens on its loopback, and hands the listener to
//! the parent. The parent accepts inside and connects outside, so no relay program runs in the sandbox.

use std::ffi::CStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Shutdown, SocketAddrV4};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::thread::UnshareFlags;
use toolyard_net::Proxy;

use crate::domains::Domains;

/// Below the ephemeral range, and not one that development servers favour.
pub(super) const PORT: u16 = 31280;

/// The parent's side.
#[derive(Debug)]
pub(super) struct Bridge {
    socket: UnixStream,
    proxy: Arc<OnceLock<Proxy>>,
    receiver: Option<JoinHandle<()>>,
}

/// The child's side. It holds all that it needs, since nothing may be allocated after `fork`.
pub(super) struct Landing {
    socket: OwnedFd,
    uid_map: String,
    gid_map: String,
}

impl Bridge {
    pub(super) fn new(domains: Domains) -> io::Result<(Self, Landing)> {
        let (socket, child_socket) = UnixStream::pair()?;
        let proxy = Arc::new(OnceLock::new());
        let inbox = socket.try_clone()?;
        let slot = Arc::clone(&proxy);
        let landing = Landing::new(child_socket.into());
        let receiver =
            std::thread::Builder::new().name("toolyard-bridge".into()).spawn(move || {
                // On failure the listener closes, and the command's connections are refused.
                if let Some(Ok(proxy)) =
                    receive(&inbox).map(|listener| domains.serve(listener.into()))
                {
                    let _ = slot.set(proxy);
                }
            })?;
        Ok((Self { socket, proxy, receiver: Some(receiver) }, landing))
    }

    pub(super) fn take_refusals(&self) -> Vec<String> {
        self.proxy.get().map(Proxy::take_refusals).unwrap_or_default()
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.receiver.take().map(JoinHandle::join);
    }
}

fn receive(socket: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    })
    .ok()?;
    control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    })
}

impl Landing {
    pub(super) fn new(socket: OwnedFd) -> Self {
        let uid = rustix::process::geteuid().as_raw();
        let gid = rustix::process::getegid().as_raw();
        Self { socket, uid_map: format!("{uid} {uid} 1"), gid_map: format!("{gid} {gid} 1") }
    }

    /// Runs in the child, and makes only system calls.
    pub(super) fn isolate_and_listen(&self) -> io::Result<()> {
        if unshare(UnshareFlags::NEWNET).is_err() {
            unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.uid_map)?;
            write(c"/proc/self/gid_map", &self.gid_map)?;
        }
        let listener =
            net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        bring_loopback_up(&listener)?;
        net::bind(&listener, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, PORT))?;
        net::listen(&listener, 256)?;

        let descriptors = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        net::sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }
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
