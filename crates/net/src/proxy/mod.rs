mod body;
mod head;
mod relay;
mod route;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinSet;

pub use self::route::{Destination, OuterProxies, Route};

const MAX_CONNECTIONS: usize = 256;
const MAX_REFUSALS: usize = 32;

/// An HTTP proxy (`CONNECT`, and plain requests) that connects only where its gate sends it.
///
/// It runs on a thread of its own, so it needs no async runtime. Dropping it closes the listener and every connection.
#[doc(hidden)]
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    refusals: Refusals,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

type Gate = Arc<dyn Fn(&Destination) -> Result<Route, String> + Send + Sync>;

impl Proxy {
    /// Serves on `listener`. For each connection, `gate` chooses the route. It may block. The
    /// text of its error goes to the client in a 403 response.
    pub fn start(
        listener: TcpListener,
        gate: impl Fn(&Destination) -> Result<Route, String> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let refusals = Refusals::default();
        let record = refusals.clone();
        let gate: Gate =
            Arc::new(move |destination| gate(destination).inspect_err(|reason| record.add(reason)));
        let (stop, stopped) = oneshot::channel();
        let (report, started) = std::sync::mpsc::channel();
        let thread =
            std::thread::Builder::new().name("toolyard-proxy".into()).spawn(move || {
                let outcome = tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .and_then(|runtime| {
                        let served = runtime.block_on(async {
                            let listener = tokio::net::TcpListener::from_std(listener)?;
                            let _ = report.send(Ok(()));
                            tokio::select! {
                                () = accept(listener, gate) => Ok(()),
                                _ = stopped => Ok(()),
                            }
                        });
                        // A name look-up cannot be cancelled, so it is not waited for.
                        runtime.shutdown_background();
                        served
                    });
                let _ = report.send(outcome);
            })?;
        started.recv().map_err(io::Error::other)??;
        Ok(Self { address, refusals, running: Some((stop, thread)) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The gate's refusals since the last call, without repeats, 32 at most.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.refusals.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: tokio::net::TcpListener, gate: Gate) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(relay::serve(client, gate.clone()))),
                // Most likely out of descriptors: give open connections time to end.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Refusals(Arc<Mutex<Vec<String>>>);

impl Refusals {
    fn add(&self, reason: &String) {
        let mut reasons = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if reasons.len() < MAX_REFUSALS && !reasons.contains(reason) {
            reasons.push(reason.clone());
        }
    }
}
