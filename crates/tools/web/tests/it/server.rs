use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub(crate) struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
    drips: bool,
}

impl Response {
    pub(crate) fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: format!("Content-Type: {content_type}\r\n"),
            body: body.into(),
            drips: false,
        }
    }

    pub(crate) fn text(body: impl Into<Vec<u8>>) -> Self {
        Self::new("text/plain", body)
    }

    pub(crate) fn html(body: impl Into<Vec<u8>>) -> Self {
        Self::new("text/html", body)
    }

    pub(crate) fn redirect(location: &str) -> Self {
        Self::text("").status(302).header("Location", location)
    }

    /// A body that comes a byte at a time and never ends.
    pub(crate) fn drip() -> Self {
        Self { drips: true, ..Self::text("") }
    }

    pub(crate) fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }
}

/// A loopback HTTP server that runs until the test's runtime ends.
pub(crate) struct Server {
    pub(crate) port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `respond` gets each request's path and query.
    pub(crate) async fn start(respond: impl Fn(&str) -> Response + Send + Sync + 'static) -> Self {
        Self::start_with(None, respond).await
    }

    pub(crate) async fn start_with(
        tls: Option<TlsAcceptor>,
        respond: impl Fn(&str) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        let handler = Arc::new(move |request: String| {
            let response = respond(target(&request));
            requests.lock().unwrap().push(request);
            response
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, handler) = (tls.clone(), handler.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(stream).await?, &*handler).await,
                        None => serve(stream, &*handler).await,
                    }
                });
            }
        });
        server
    }

    pub(crate) fn url(&self, path: &str) -> String {
        self.url_as("127.0.0.1", path)
    }

    pub(crate) fn url_as(&self, host: &str, path: &str) -> String {
        format!("http://{host}:{}{path}", self.port)
    }

    /// Each request, whole.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn hits(&self) -> Vec<String> {
        self.requests().iter().map(|request| target(request).to_owned()).collect()
    }
}

fn target(request: &str) -> &str {
    request.split(' ').nth(1).unwrap_or_default()
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handler: impl Fn(String) -> Response,
) -> std::io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") {
        if stream.read_line(&mut request).await? == 0 {
            return Ok(());
        }
    }
    let length = request
        .to_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await?;
    let Response { status, headers, body, drips } = handler(request);
    stream
        .write_all(format!("HTTP/1.1 {status} X\r\n{headers}Connection: close\r\n\r\n").as_bytes())
        .await?;
    stream.write_all(&body).await?;
    if drips {
        loop {
            stream.write_all(b".").await?;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    stream.shutdown().await
}
