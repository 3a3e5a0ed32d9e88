use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::json;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use toolyard_core::FailureKind::{Cancelled, Denied, Failed, TimedOut};
use toolyard_core::{Cancellation, Mode};
use toolyard_net::{Pinned, Proxy, Route};
use toolyard_web::Domains;

use crate::server::{Response, Server};
use crate::{assert_fails, bench, fetch, local, network, web_fetch};

/// A server's side of TLS for `a.test` and `a.invalid`, and its certificate.
fn tls() -> (TlsAcceptor, Vec<u8>) {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=test \
        -addext subjectAltName=DNS:a.test,DNS:a.invalid -addext basicConstraints=critical,CA:false";
    let pem = Command::new("openssl").args(arguments.split_whitespace()).output().unwrap().stdout;
    let (chain, key) = (
        vec![CertificateDer::from_pem_slice(&pem).unwrap()],
        PrivateKeyDer::from_pem_slice(&pem).unwrap(),
    );
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    (Arc::new(config).into(), pem)
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn tls_checks_the_authority_and_the_name() {
    let (acceptor, pem) = tls();
    let server = Server::start_with(Some(acceptor), |_| Response::text("hi")).await;
    let url = |host| format!("https://{host}:{}/", server.port);
    let with = |network| {
        bench(web_fetch().network(network), |r| {
            r.allow("WebFetch(domain:a.test)").allow("WebFetch(domain:b.test)")
        })
    };
    assert_fails(&fetch(&with(network()), &url("a.test")).await, Failed, "certificate");
    let trusting = with(network().add_certificates(&pem).unwrap());
    assert_fails(&fetch(&trusting, &url("b.test")).await, Failed, "certificate");
    assert_eq!(fetch(&trusting, &url("a.test")).await.text(), "hi");
}

/// Behind the proxy, the test's server stands for a public host.
#[tokio::test]
#[ignore = "needs openssl"]
async fn through_a_proxy_http_is_upgraded_and_the_list_is_checked_at_each_redirect() {
    let (acceptor, pem) = tls();
    let server = Server::start_with(Some(acceptor), |path| match path {
        "/org/in" => Response::redirect("/org/page"),
        "/org/out" => Response::redirect("/org/../other"),
        _ => Response::text("hi"),
    })
    .await;
    let address = ([127, 0, 0, 1], server.port).into();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::start(listener, move |to| {
        Ok(Route::Direct(Pinned::check(&to.host, vec![address], |_| true).unwrap()))
    })
    .unwrap();
    let network = network()
        .add_certificates(&pem)
        .unwrap()
        .proxy(&format!("http://{}", proxy.address()))
        .unwrap();
    let domains = Domains::new().preapprove(["a.invalid/org", "a.test"]).unwrap();
    let bench = bench(web_fetch().network(network).domains(domains), |r| r);

    let inside = fetch(&bench, "http://a.invalid/org/in").await;
    assert_eq!(
        (inside.text().as_str(), &inside.data["url"]),
        ("hi", &json!("https://a.invalid/org/page"))
    );
    assert_eq!(
        fetch(&bench, "https://a.invalid/org/out").await.data["redirect"],
        "https://a.invalid/other"
    );
    assert_fails(&fetch(&bench, "https://a.test/").await, Denied, "loopback");
    bench.session().set_mode(Mode::DontAsk).unwrap();
    assert_eq!(fetch(&bench, "http://a.invalid/org/in").await.text(), "hi");
    assert_eq!(
        fetch(&bench, "https://a.invalid/org/out").await.data["redirect"],
        "https://a.invalid/other"
    );
    assert_eq!(server.hits(), ["/org/in", "/org/page", "/org/out"]);
}

/// Variables are the whole process's, so the fetch runs in a copy of this test that has only them.
#[tokio::test]
#[ignore = "needs the system's CA certificates"]
async fn proxy_variables_are_honoured() {
    if let Ok(url) = std::env::var("URL_TO_FETCH") {
        return assert_eq!(fetch(&local(toolyard_web::WebFetch::new()), &url).await.text(), "hi");
    }
    let (proxy, server) = (
        Server::start(|_| Response::text("hi")).await,
        Server::start(|_| Response::text("hi")).await,
    );
    for (path, exempt) in [("/proxied", "a.test"), ("/direct", "127.0.0.1")] {
        let mut copy = tokio::process::Command::new(std::env::current_exe().unwrap());
        copy.args(["proxy_variables_are_honoured", "--include-ignored"]);
        copy.env_clear().env("URL_TO_FETCH", server.url(path));
        let output =
            copy.env("http_proxy", proxy.url("")).env("NO_PROXY", exempt).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(
        (proxy.hits(), server.hits()),
        (vec![server.url("/proxied")], vec!["/direct".to_owned()])
    );
}

#[tokio::test]
async fn a_slow_drip_meets_the_deadline() {
    let server = Server::start(|_| Response::drip()).await;
    let bench = local(web_fetch().deadline(Duration::from_millis(300)));
    assert_fails(&fetch(&bench, &server.url("/")).await, TimedOut, "");
}

#[tokio::test]
async fn a_download_can_be_cancelled() {
    let cancellation = Cancellation::new();
    let signal = cancellation.clone();
    let server = Server::start(move |_| {
        signal.cancel();
        Response::drip()
    })
    .await;
    let bench = local(web_fetch());
    let call = bench.tool_call("WebFetch", json!({"url": server.url("/"), "prompt": "?"}));
    assert_fails(
        &bench.session().turn([call]).cancellation(cancellation).await.results()[0],
        Cancelled,
        "",
    );
}

#[tokio::test]
async fn bodies_are_decompressed_and_capped_at_ten_mebibytes() {
    macro_rules! packed {
        ($encoder:ident, $bytes:expr) => {{
            let mut encoder = $encoder::new(Vec::new(), Compression::fast());
            encoder.write_all($bytes).unwrap();
            encoder.finish().unwrap()
        }};
    }
    let mebibyte = packed!(GzEncoder, &[b'a'; 1 << 20]);
    let server = Server::start(move |path| {
        let (coding, body) = match path {
            "/zlib" => ("deflate", packed!(ZlibEncoder, b"hi")),
            "/raw" => ("deflate", packed!(DeflateEncoder, b"hi")),
            "/full" => ("gzip", mebibyte.repeat(10)),
            "/bomb" => ("gzip", mebibyte.repeat(1000)),
            "/plain" => ("identity", vec![b'a'; (10 << 20) + 1]),
            "/damaged" => ("gzip", mebibyte[..100].to_vec()),
            _ => ("br", b"?".to_vec()),
        };
        Response::text(body).header("Content-Encoding", coding)
    })
    .await;
    let bench = local(web_fetch());
    for path in ["/zlib", "/raw"] {
        assert_eq!(fetch(&bench, &server.url(path)).await.text(), "hi");
    }
    assert_eq!(fetch(&bench, &server.url("/full")).await.data["characters"], 10 << 20);
    for (path, words) in
        [("/bomb", "10 MiB"), ("/plain", "10 MiB"), ("/damaged", "damaged"), ("/other", "with br")]
    {
        assert_fails(&fetch(&bench, &server.url(path)).await, Failed, words);
    }
}

#[tokio::test]
async fn http_errors_carry_their_status_and_are_not_cached() {
    let server =
        Server::start(|path| Response::html("Sorry").status(path[1..].parse().unwrap())).await;
    let bench = local(web_fetch());
    for status in [404, 503, 503] {
        assert_fails(
            &fetch(&bench, &server.url(&format!("/{status}"))).await,
            Failed,
            &format!("HTTP {status}"),
        );
    }
    assert_eq!(server.hits(), ["/404", "/503", "/503"]);
}

pub(crate) async fn skip_minutes(minutes: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(60 * minutes)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn pages_are_cached_for_fifteen_minutes_within_a_size() {
    let server = Server::start(|_| Response::text([b'a'; 1000])).await;
    let bench = local(web_fetch().cache_bytes(2500));
    for (minutes, path) in
        [(0, "/a"), (10, "/a#part"), (5, "/a"), (0, "/b"), (0, "/c"), (0, "/b"), (0, "/a")]
    {
        skip_minutes(minutes).await;
        assert_eq!(fetch(&bench, &server.url(path)).await.text().len(), 1000);
    }
    assert_eq!(server.hits(), ["/a", "/a", "/b", "/c", "/a"]);
}
