//! One HTTP connection. There is a limit to their number, so none may stall for ever.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_io_timeout::TimeoutWriter;

use super::STALL_TIME;
use super::door::{Door, respond};

pub(super) async fn converse(stream: impl AsyncRead + AsyncWrite, doors: Arc<[Door]>) {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(STALL_TIME));
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(respond(request, &doors).await) });
    // The timer gives a client 30 seconds to send its headers.
    let serving = http1::Builder::new()
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    if let Err(error) = serving.await {
        tracing::debug!("an HTTP connection ended: {error}");
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::server::guest::Guests;
    use crate::server::http::roster::Roster;

    /// Sends this, and then does nothing until the connection ends. Returns what fitted in `room`.
    async fn stall(request: &str, room: usize) -> String {
        let guests =
            Guests::new(crate::server::Sessions::new(|| Err("no session is needed".into())));
        let door = Door::new("one", guests, Arc::new(Roster::new(1)), Default::default());
        let (mut client, ours) = tokio::io::duplex(room);
        let serving = tokio::time::timeout(STALL_TIME * 2, converse(ours, Arc::new([door])));
        let (sent, ended) = tokio::join!(client.write_all(request.as_bytes()), serving);
        sent.unwrap();
        ended.unwrap();
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        reply
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_reads_loses_its_connection() {
        assert_eq!(stall("GET /mcp HTTP/1.1\r\n\r\n", 12).await, "HTTP/1.1 401");
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_finishes_its_request_is_told_so() {
        let request =
            "POST /mcp HTTP/1.1\r\nAuthorization: Bearer one\r\nContent-Length: 9\r\n\r\n{";
        assert!(stall(request, 4096).await.starts_with("HTTP/1.1 408"));
    }
}
