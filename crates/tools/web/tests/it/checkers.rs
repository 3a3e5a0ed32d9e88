use toolyard_core::FailureKind::Denied;
use toolyard_web::{Blocklist, DomainCheck, DomainChecker, Domains, HttpChecker};

use crate::server::{Response, Server};
use crate::transport::skip_minutes;
use crate::{assert_fails, fetch, local, network, web_fetch};

#[tokio::test]
async fn a_blocklist_covers_subdomains_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list");
    let text = "\u{feff}A.test. # why\r\n\r\n0.0.0.0 b.test\tc.test\r\n*.bücher.test\r\n";
    for bytes in
        [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        std::fs::write(&path, bytes).unwrap();
        let mut allowed = Vec::new();
        for host in
            ["a.test", "x.a.test", "xa.test", "b.test", "c.test", "x.xn--bcher-kva.test", "test"]
        {
            allowed.extend(
                Blocklist::new(&path).check(&DomainCheck::new(host)).await.unwrap().then_some(host),
            );
        }
        assert_eq!(allowed, ["xa.test", "test"]);
    }
}

#[tokio::test]
async fn a_missing_or_malformed_blocklist_refuses_everything() {
    let server = Server::start(|_| Response::text("hi")).await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list");
    let bench = local(web_fetch().domains(Domains::new().checker(Blocklist::new(&path))));
    assert_fails(&fetch(&bench, &server.url("/")).await, Denied, "cannot read");
    std::fs::write(&path, "a.test\nhttps://b.test\n").unwrap();
    assert_fails(&fetch(&bench, &server.url("/")).await, Denied, "line 2");
    assert_eq!(server.hits(), [""; 0]);
    std::fs::write(&path, "a.test\n").unwrap();
    assert_eq!(fetch(&bench, &server.url("/")).await.text(), "hi");
}

#[tokio::test]
async fn an_endpoints_verdict_is_kept_for_five_minutes_and_its_failure_refuses() {
    let endpoint = Server::start(|path| match &path[..3] {
        "/ok" => Response::text(r#"{"can_fetch": true}"#),
        "/no" => Response::text(r#"{"can_fetch": false}"#),
        "/xx" => Response::text(r#"{"can_fetch": "true"}"#),
        _ => Response::text(r#"{"can_fetch": true}"#).status(500),
    })
    .await;
    let asking = |path| {
        let checker = HttpChecker::new(&endpoint.url(path)).unwrap().network(network());
        local(web_fetch().domains(Domains::new().checker(checker)))
    };
    let server = Server::start(|_| Response::text("hi")).await;
    let bench = asking("/ok?key=k");
    for minutes in [0, 3, 2] {
        skip_minutes(minutes).await;
        assert_eq!(fetch(&bench, &server.url("/")).await.text(), "hi");
    }
    assert_eq!(endpoint.hits(), ["/ok?key=k&domain=127.0.0.1"; 2]);
    for (path, words) in [("/no", "domain check"), ("/xx", "can_fetch"), ("/500", "HTTP 500")] {
        assert_fails(&fetch(&asking(path), &server.url("/")).await, Denied, words);
    }
    assert_eq!(server.hits(), ["/"]);
}
