//! Serves one client of the proxy.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader, copy_buf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Gate, head};
use crate::Pinned;

const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(2);

type Client = BufReader<TcpStream>;

pub(super) async fn serve(client: TcpStream, gate: Gate) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let head = timeout(HEAD_TIMEOUT, head::read(&mut client)).await??;
    let Some(head::Request { host, port, forward }) = head::parse_request(&head) else {
        return refuse(
            client,
            "400 Bad Request",
            "expected CONNECT host:port, or an absolute http:// URL",
        )
        .await;
    };
    let pinned = match tokio::task::spawn_blocking(move || gate(&host, port)).await? {
        Ok(pinned) => pinned,
        Err(reason) => return refuse(client, "403 Forbidden", &reason).await,
    };
    match (connect(&pinned).await, forward) {
        (Err(error), _) => {
            refuse(client, "502 Bad Gateway", &format!("could not connect: {error}")).await
        }
        (Ok(server), Some(head)) => exchange(client, server, &head).await,
        (Ok(mut server), None) => {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
    }
}

async fn connect(pinned: &Pinned) -> io::Result<TcpStream> {
    let mut failure = io::ErrorKind::TimedOut.into();
    for address in pinned.addresses() {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(server)) => return server.set_nodelay(true).map(|()| server),
            Ok(Err(error)) => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

async fn exchange(client: Client, mut server: TcpStream, request: &[u8]) -> io::Result<()> {
    server.write_all(request).await?;
    let (from_client, mut to_client) = tokio::io::split(client);
    let (from_server, mut to_server) = server.split();
    let upload = async {
        // A server may answer before it has read the body, so a failure here does not end the exchange.
        let _ = copy_buf(&mut BufReader::new(from_client), &mut to_server).await;
        let _ = to_server.shutdown().await;
        std::future::pending().await
    };
    let download = async {
        let mut from_server = BufReader::new(from_server);
        let response = loop {
            let head = head::read(&mut from_server).await?;
            match head::final_response(&head)? {
                Some(response) => break response,
                None => to_client.write_all(&head).await?,
            }
        };
        to_client.write_all(&response).await?;
        copy_buf(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    tokio::select! {
        result = upload => result,
        result = download => result,
    }
}

async fn refuse(mut client: Client, status: &str, reason: &str) -> io::Result<()> {
    let length = reason.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{reason}\n"
    );
    client.write_all(response.as_bytes()).await?;
    client.shutdown().await?;
    // Closing with a request's body unread would reset the connection, and the client could lose the reason.
    timeout(LINGER, copy_buf(&mut client, &mut tokio::io::sink())).await?.map(drop)
}
