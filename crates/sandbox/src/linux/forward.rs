//! Opens a command's server to the programs of this machine, on the same port of its loopback.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::net::sockopt::{self, Timeout};

use super::namespaces::Namespaces;

/// How soon the machine gets its port back after the server has closed.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const MOST_CONNECTIONS: usize = 256;

/// Dropping it gives the port back. Open connections end with the server.
#[derive(Debug)]
pub(super) struct Forward {
    pub(super) port: u16,
    listener: Arc<TcpListener>,
    acceptor: JoinHandle<()>,
}

impl Forward {
    /// `server` is the address that the command listens on.
    pub(super) fn open(namespaces: Arc<Namespaces>, server: SocketAddr) -> io::Result<Self> {
        let port = server.port();
        let is_only_v6 = server.ip() == Ipv6Addr::LOCALHOST;
        let loopback: IpAddr = if is_only_v6 { server.ip() } else { Ipv4Addr::LOCALHOST.into() };
        let listener = Arc::new(TcpListener::bind((loopback, port))?);
        sockopt::set_socket_timeout(&*listener, Timeout::Recv, Some(CHECK_EVERY))?;
        let shared = Arc::clone(&listener);
        let acceptor = thread::Builder::new().name("toolyard-forward".into()).spawn(move || {
            accept(&shared, &namespaces, server);
            close(&shared);
        })?;
        Ok(Self { port, listener, acceptor })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.acceptor.is_finished()
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        close(&self.listener);
    }
}

fn close(listener: &TcpListener) {
    let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
}

fn accept(listener: &TcpListener, namespaces: &Arc<Namespaces>, server: SocketAddr) {
    // Each connection holds a clone, so its count is theirs.
    let connections = Arc::new(());
    loop {
        match listener.accept() {
            Ok((client, _)) if Arc::strong_count(&connections) <= MOST_CONNECTIONS => {
                let counted = Arc::clone(&connections);
                let namespaces = Arc::clone(namespaces);
                let _ = thread::Builder::new().spawn(move || {
                    let reached = dial(&namespaces, server);
                    drop(namespaces);
                    let _ = reached.and_then(|server| relay(&client, &server));
                    drop(counted);
                });
            }
            Ok(_) => {}
            Err(error)
                if error.kind() == ErrorKind::WouldBlock
                    && namespaces.listens_on(server.port()) => {}
            Err(_) => return,
        }
    }
}

/// A server may have come back on the same port with the other version of IP.
fn dial(namespaces: &Arc<Namespaces>, server: SocketAddr) -> io::Result<TcpStream> {
    let other: IpAddr =
        if server.is_ipv4() { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
    namespaces.dial(server).or_else(|_| namespaces.dial((other, server.port()).into()))
}

fn relay(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    // It has inherited the listener's timeout.
    client.set_read_timeout(None)?;
    client.set_nodelay(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            let _ = io::copy(&mut &*client, &mut &*server);
            let _ = server.shutdown(Shutdown::Write);
        })?;
        let _ = io::copy(&mut &*server, &mut &*client);
        // Both ways, so that a silent client cannot keep the threads after the server has gone.
        client.shutdown(Shutdown::Both)
    })
}
