//! Carries descriptors from a child to its parent.
//!
//! Only a process with a single thread can enter a user namespace. So whatever must be made inside one is made by a
//! child, between `fork` and `exec`.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::Errno;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

pub(super) const MOST_DESCRIPTORS: usize = 8;

/// Some descriptors, and a number whose meaning the two sides agree on.
pub(super) struct Parcel {
    pub(super) label: u32,
    pub(super) descriptors: Vec<OwnedFd>,
}

/// Runs in the child, and makes only system calls. It skips the descriptors that are `None`.
pub(super) fn send(
    socket: BorrowedFd<'_>,
    label: u32,
    descriptors: &[Option<OwnedFd>],
) -> io::Result<()> {
    let mut present = [socket; MOST_DESCRIPTORS];
    let mut count = 0;
    for (slot, descriptor) in present.iter_mut().zip(descriptors.iter().flatten()) {
        *slot = descriptor.as_fd();
        count += 1;
    }
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&present[..count]));
    net::sendmsg(socket, &[IoSlice::new(&label.to_ne_bytes())], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Waits until the child has sent a parcel, or the socket is shut down.
pub(super) fn receive(socket: &UnixStream) -> io::Result<Parcel> {
    let mut label = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut label)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    if received.bytes != label.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(carried) = message {
            descriptors.extend(carried);
        }
    }
    Ok(Parcel { label: u32::from_ne_bytes(label), descriptors })
}

/// Forks a child that does nothing but `errand`, which must [`send`] one parcel on the socket that it is given.
///
/// # Safety
///
/// `errand` must make only system calls: it may not allocate, free or lock.
#[expect(unsafe_code)]
pub(super) unsafe fn fetch(
    errand: impl Fn(BorrowedFd<'_>) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Parcel> {
    // Failing with this ends the child before `exec`.
    const DONE: Errno = Errno::CANCELED;
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new("/bin/sh");
    // SAFETY: the caller promises this of `errand`, and an error made from a number needs no allocation.
    unsafe { command.pre_exec(move || errand(theirs.as_fd()).and(Err(DONE.into()))) };
    match command.status() {
        Err(error) if Errno::from_io_error(&error) == Some(DONE) => receive(&ours),
        Err(error) => Err(error),
        Ok(status) => Err(io::Error::other(format!("a helper ended early ({status})"))),
    }
}
