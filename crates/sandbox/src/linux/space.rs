//! What the commands of a [`SharedSpace`](crate::SharedSpace) have in common under bubblewrap.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::bridge::PROXY_PORTS;
use super::namespaces::Namespaces;
use super::overlay::Overlay;
use super::private_tmp::PrivateTmp;
use super::supervisor::OwnSockets;
use crate::caches::Caches;
use crate::obstacle::lock;

#[derive(Debug)]
pub(crate) struct Space {
    /// `None` on a system that lets bubblewrap make namespaces, but no other program. Each command then has a network
    /// of its own.
    pub(crate) namespaces: Option<Arc<Namespaces>>,
    _reservation: Option<File>,
    /// The folder in which the overlays are mounted.
    pub(crate) mount_points: PathBuf,
    pub(super) tmp: PrivateTmp,
    pub(super) sockets: Arc<OwnSockets>,
    /// Every port that a command has listened on.
    pub(super) server_ports: Arc<Mutex<BTreeSet<u16>>>,
    proxy_ports: Arc<Mutex<BTreeSet<u16>>>,
}

/// The port of one command's proxy. It is free again when this is dropped.
#[derive(Debug)]
pub(super) struct ProxyPort {
    pub(super) number: u16,
    in_use: Arc<Mutex<BTreeSet<u16>>>,
}

impl Space {
    pub(crate) fn new(private_tmp: &Path, mount_points: &Path, caches: &Caches) -> Self {
        let (wanted, reservation) = Overlay::for_caches(caches, mount_points).unzip();
        Self {
            namespaces: Namespaces::create(wanted.unwrap_or_default()).ok().map(Arc::new),
            _reservation: reservation,
            mount_points: mount_points.to_owned(),
            tmp: PrivateTmp::new(private_tmp),
            sockets: Arc::default(),
            server_ports: Arc::default(),
            proxy_ports: Arc::default(),
        }
    }

    pub(crate) fn overlays(&self) -> &[Overlay] {
        self.namespaces.as_deref().map_or(&[], Namespaces::overlays)
    }

    /// Each command has a proxy of its own, so that it is held to its own policy and told of its own refusals.
    pub(super) fn proxy_port(&self) -> io::Result<ProxyPort> {
        let servers = lock(&self.server_ports);
        let mut in_use = lock(&self.proxy_ports);
        let mut free = PROXY_PORTS.filter(|port| !servers.contains(port) && !in_use.contains(port));
        let number = free.next().ok_or(io::ErrorKind::AddrInUse)?;
        in_use.insert(number);
        Ok(ProxyPort { number, in_use: Arc::clone(&self.proxy_ports) })
    }
}

impl Drop for ProxyPort {
    fn drop(&mut self) {
        lock(&self.in_use).remove(&self.number);
    }
}
