//! What the child does between `fork` and starting bubblewrap.

use std::io;
use std::mem::ManuallyDrop;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use rustix::io::{Errno, FdFlags};
use rustix::net::{self, AddressFamily, sockopt};
use seccompiler::BpfProgram;

use super::namespaces::{Isolation, Namespaces, tcp_socket};
use super::{close_inherited_on_exec, courier, supervisor};

/// Bits of the parcel's label, which say what it holds, in this order.
pub(super) const HAS_PROXY_LISTENER: u32 = 1;
pub(super) const HAS_NOTIFICATIONS: u32 = 2;

#[derive(Debug)]
pub(super) enum Network {
    /// bubblewrap makes one. Nothing can listen there before the command starts, so it has no proxy.
    LeftToBubblewrap,
    Own(Isolation),
    Shared {
        namespaces: Arc<Namespaces>,
        with_overlays: bool,
    },
}

/// It holds all that the child needs, since the child may not allocate.
#[derive(Debug)]
pub(crate) struct Entrance {
    pub(super) network: Network,
    pub(super) proxy_port: Option<u16>,
    /// Picks the system calls that the supervisor is told of.
    pub(super) supervised_calls: Option<BpfProgram>,
    /// The child's end of the bridge, if it has a proxy or a supervisor.
    pub(super) bridge: Option<OwnedFd>,
    /// What bubblewrap inherits.
    pub(super) inherited: Vec<OwnedFd>,
}

impl Entrance {
    pub(super) fn new(network: Network) -> Self {
        Self {
            network,
            proxy_port: None,
            supervised_calls: None,
            bridge: None,
            inherited: Vec::new(),
        }
    }

    /// The command refers to it weakly, and so cannot start once its guard is gone.
    #[expect(unsafe_code)]
    pub(super) fn attach(self: &Arc<Self>, command: &mut Command) {
        let weak = Arc::downgrade(self);
        let hook = move || ManuallyDrop::new(weak.upgrade().ok_or(Errno::CANCELED)?).pass();
        // SAFETY: the hook makes only system calls and one atomic update; it does not allocate, free or lock.
        unsafe { command.pre_exec(hook) };
    }

    /// Runs in the child, and makes only system calls.
    pub(crate) fn pass(&self) -> io::Result<()> {
        match &self.network {
            Network::LeftToBubblewrap => {}
            Network::Own(isolation) => drop(isolation.isolate()?),
            Network::Shared { namespaces, with_overlays } => namespaces.enter(*with_overlays)?,
        }
        if let Some(bridge) = &self.bridge {
            // In this order, or `listen` would wait for a supervisor that has not started.
            let listener = self.proxy_port.map(listen).transpose()?;
            let notifications =
                self.supervised_calls.as_ref().map(supervisor::install).transpose()?;
            let label = if listener.is_some() { HAS_PROXY_LISTENER } else { 0 }
                | if notifications.is_some() { HAS_NOTIFICATIONS } else { 0 };
            courier::send(bridge.as_fd(), label, &[listener, notifications])?;
        }
        close_inherited_on_exec();
        for descriptor in &self.inherited {
            rustix::io::fcntl_setfd(descriptor, FdFlags::empty())?;
        }
        Ok(())
    }
}

fn listen(port: u16) -> io::Result<OwnedFd> {
    let listener = tcp_socket(AddressFamily::INET)?;
    // An earlier command had this port. Its connections may linger, and so may a forked copy of its listener.
    sockopt::set_socket_reuseaddr(&listener, true)?;
    sockopt::set_socket_reuseport(&listener, true)?;
    net::bind(&listener, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))?;
    net::listen(&listener, 256)?;
    Ok(listener)
}
