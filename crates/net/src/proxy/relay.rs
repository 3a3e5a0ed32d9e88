//! Serves one client of the proxy.

use std::io;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Intercept;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy_buf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::body::Body;
use super::{Destination, Gate, Route, head};
use crate::Pinned;

const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(2);

type Client = BufReader<TcpStream>;

pub(super) async fn serve(client: TcpStream, gate: Gate) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let head = timeout(HEAD_TIMEOUT, head::read(&mut client)).await??;
    let Some(head::Request { destination, plain }) = head::parse_request(&head) else {
        return refuse(
            client,
            "400 Bad Request",
            "expected CONNECT host:port, or an absolute http:// URL and a body of clear length",
        )
        .await;
    };
    let wanted = destination.clone();
    let route = match tokio::task::spawn_blocking(move || gate(&wanted)).await? {
        Ok(route) => route,
        Err(reason) => return refuse(client, "403 Forbidden", &reason).await,
    };
    let login = match &route {
        Route::Through(outer) => Some(login_header(outer)),
        _ => None,
    };
    let server = match open(route).await {
        Ok(server) => server,
        Err(error) => {
            return refuse(client, "502 Bad Gateway", &format!("could not connect: {error}")).await;
        }
    };
    match (plain, login) {
        (Some(request), None) => {
            exchange(client, server, &request.for_server(), request.body).await
        }
        (Some(request), Some(login)) => {
            exchange(client, server, &request.for_proxy(&login), request.body).await
        }
        (None, None) => tunnel(client, server).await,
        (None, Some(login)) => tunnel_through(client, server, &destination, &login).await,
    }
}

async fn tunnel(
    mut client: Client,
    mut server: impl AsyncRead + AsyncWrite + Unpin,
) -> io::Result<()> {
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn open(route: Route) -> io::Result<TcpStream> {
    match route {
        Route::Direct(pinned) => connect(&pinned).await,
        Route::Connected(server) => {
            server.set_nonblocking(true)?;
            TcpStream::from_std(server)
        }
        Route::Through(outer) => {
            let host = outer.uri().host().unwrap_or_default().trim_matches(['[', ']']);
            let port = outer.uri().port_u16().unwrap_or(80);
            let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await;
            connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| {
                io::Error::other(format!("the outer proxy {host}:{port} did not answer: {error}"))
            })
        }
    }
}

fn login_header(outer: &Intercept) -> String {
    match outer.basic_auth().and_then(|value| value.to_str().ok()) {
        Some(value) => format!("Proxy-Authorization: {value}\r\n"),
        None => String::new(),
    }
}

/// The client's bytes pass only once the tunnel stands. After a refusal, the outer proxy would read them as a request
/// of their own, which our gate has not seen.
async fn tunnel_through(
    client: Client,
    outer: TcpStream,
    destination: &Destination,
    login: &str,
) -> io::Result<()> {
    let mut outer = BufReader::new(outer);
    let authority = destination.authority();
    let request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n");
    outer.write_all(request.as_bytes()).await?;
    let response = timeout(HEAD_TIMEOUT, head::read(&mut outer)).await??;
    match head::status(&response)? {
        200..300 => tunnel(client, outer).await,
        status => {
            let reason = format!("the outer proxy answered {status} for {authority}");
            refuse(client, "502 Bad Gateway", &reason).await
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

async fn exchange(
    client: Client,
    mut server: TcpStream,
    request: &[u8],
    body: Body,
) -> io::Result<()> {
    server.write_all(request).await?;
    let (from_client, mut to_client) = tokio::io::split(client);
    let (from_server, mut to_server) = server.split();
    let upload = async {
        // A server may answer before it has read the body, so a failure here does not end the exchange.
        let mut from_client = BufReader::new(from_client);
        if body.copy(&mut from_client, &mut to_server).await.is_ok() {
            // The server is told when the client has gone, and not sooner.
            let _ = copy_buf(&mut from_client, &mut tokio::io::sink()).await;
        }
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
