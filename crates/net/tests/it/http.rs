//! The HTTP client that the providers, MCP, the triggers and the web tools share.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use reqwest::Url;
use toolyard_net::http;

/// Starts a server that answers every request with this status, and gives its URL.
fn serve(status: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            for line in BufReader::new(&stream).lines() {
                if line.unwrap().is_empty() {
                    break;
                }
            }
            write!(stream, "HTTP/1.1 {status}\r\nlocation: /\r\nconnection: close\r\n\r\n")
                .unwrap();
        }
    });
    url
}

async fn status_of(url: &str) -> u16 {
    let url = Url::parse(url).unwrap();
    let client = http::build(http::for_service(&url)).await.unwrap();
    client.get(url).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    assert_eq!(status_of(&serve("307 Temporary Redirect")).await, 307);
}

/// Variables belong to the whole process, so this test runs a copy of itself that has only them.
#[tokio::test]
async fn a_local_server_is_reached_without_certificates_and_without_the_proxy() {
    if let Ok(url) = std::env::var("URL_TO_GET") {
        assert_eq!(status_of(&url).await, 200);
        // This shows that the copy really has no certificates. Other systems ignore the variable.
        if cfg!(target_os = "linux") {
            let cause = http::build(http::proxied(&[])).await.unwrap_err();
            assert!(cause.contains("certificates"), "{cause}");
        }
        return;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .arg("a_local_server_is_reached_without_certificates_and_without_the_proxy")
        .env_clear()
        .env("URL_TO_GET", serve("200 OK"))
        .env("http_proxy", serve("502 Bad Gateway"))
        .env("SSL_CERT_FILE", "/dev/null")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
