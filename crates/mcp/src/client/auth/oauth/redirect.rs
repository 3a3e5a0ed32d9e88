//! Where the browser comes back to after a sign-in.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use futures_util::future::select_all;
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolyard_core::BoxError;
use toolyard_net::http::is_loopback;

use crate::client::config::SignInSettings;

const MAX_REQUEST_BYTES: u64 = 256 << 10;
const MAX_VISITORS: usize = 64;
const VISIT_TIME: Duration = Duration::from_secs(10);

pub(super) struct Redirect {
    /// As it was written, since issuers compare it byte for byte.
    text: String,
    url: Url,
    /// Empty if the page is not ours to serve.
    listeners: Vec<TcpListener>,
}

impl Redirect {
    pub(super) async fn new(
        hosts: Option<&str>,
        settings: &SignInSettings,
    ) -> Result<Self, String> {
        let given = hosts.or(settings.redirect_url.as_deref());
        let mut text = given.unwrap_or("http://localhost/callback").to_owned();
        let mut url = Url::parse(&text).map_err(|_| format!("{text:?} is no URL to return to"))?;
        let mut listeners = Vec::new();
        if hosts.is_none() && url.scheme() == "http" && is_loopback(&url) {
            let wanted = url.port().or(settings.callback_port).unwrap_or(0);
            let port = listen(wanted, &mut listeners).await.map_err(|error| {
                format!("port {wanted} cannot be opened for the browser's return: {error}")
            })?;
            if url.port() != Some(port) && url.set_port(Some(port)).is_ok() {
                text = url.to_string();
            }
        }
        Ok(Self { text, url, listeners })
    }

    pub(super) fn url(&self) -> &str {
        &self.text
    }

    pub(super) fn is_on_this_machine(&self) -> bool {
        is_loopback(&self.url)
    }

    /// Returns the URL at which the browser ended, whether the host or the browser itself brings it.
    pub(super) async fn wait(
        self,
        opening: impl Future<Output = Result<Option<String>, BoxError>>,
        state: &str,
    ) -> Result<Url, String> {
        let from_the_host = async {
            match opening.await.map_err(|error| error.to_string())? {
                Some(text) => handed_back(&text, state),
                None if self.listeners.is_empty() => {
                    Err("the URL at which the browser ended was not handed back".into())
                }
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            url = self.receive(state), if !self.listeners.is_empty() => Ok(url),
            url = from_the_host => url,
        }
    }

    async fn receive(&self, state: &str) -> Url {
        // Browsers open spare connections and leave them silent, so each gets a task of its own.
        let mut visits = JoinSet::new();
        loop {
            let accepting = self.listeners.iter().map(|listener| Box::pin(listener.accept()));
            tokio::select! {
                (accepted, ..) = select_all(accepting), if visits.len() < MAX_VISITORS => match accepted {
                    Ok((stream, _)) => {
                        let visit = answer(stream, self.url.clone(), state.to_owned());
                        visits.spawn(timeout(VISIT_TIME, visit));
                    }
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(visit) = visits.join_next() => {
                    if let Ok(Ok(Some(url))) = visit {
                        return url;
                    }
                }
            }
        }
    }
}

/// Returns the port. A browser may take `localhost` for either address.
async fn listen(port: u16, listeners: &mut Vec<TcpListener>) -> io::Result<u16> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let port = first.local_addr()?.port();
    listeners.push(first);
    listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await.ok());
    Ok(port)
}

/// Answers one request, and returns its URL if it belongs to this sign-in. Any web page can make
/// the browser call this port, so no other request has an effect.
async fn answer(mut stream: TcpStream, base: Url, state: String) -> Option<Url> {
    let mut head = Vec::new();
    let mut reader = (&mut stream).take(MAX_REQUEST_BYTES);
    let url = loop {
        if reader.read_buf(&mut head).await.ok()? == 0 {
            return None;
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).ok()?.is_complete() {
            break base.join(request.path?).ok()?;
        }
    };
    let is_ours = parameter(&url, "state") == Some(state);
    let (status, text) = match is_ours {
        true => ("200 OK", "toolyard has the answer. You can close this page."),
        false => ("404 Not Found", "This is not the sign-in that toolyard is waiting for."),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nCache-Control: no-store\r\n\
         Connection: close\r\nContent-Length: {}\r\n\r\n{text}",
        text.len()
    );
    let _ = stream.write_all(response.as_bytes()).await;
    is_ours.then_some(url)
}

fn handed_back(text: &str, state: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim().trim_matches(['"', '\'', '<', '>'])).ok();
    url.filter(|url| parameter(url, "state").as_deref() == Some(state)).ok_or_else(|| {
        "that is not the whole URL at which this sign-in ended; start again".to_owned()
    })
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
