use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use toolyard_net::{Destination, OuterProxies, Pinned, Proxy, Route};

/// A proxy that sends `open.test` to the returned listener and refuses all else.
fn start() -> (Proxy, TcpListener) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let gate = move |to: &Destination| match to.host.as_str() {
        "open.test" => Ok(Route::Direct(Pinned::check(&to.host, vec![address], |_| true).unwrap())),
        host => Err(format!("not {host} {}", to.port)),
    };
    (Proxy::start(TcpListener::bind("127.0.0.1:0").unwrap(), gate).unwrap(), server)
}

fn send(proxy: &Proxy, request: &str) -> TcpStream {
    let mut client = TcpStream::connect(proxy.address()).unwrap();
    client.write_all(request.as_bytes()).unwrap();
    client
}

fn rest(stream: impl Read) -> String {
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn a_plain_request_goes_to_the_pinned_address_under_the_checked_name() {
    let (proxy, server) = start();
    let client = send(
        &proxy,
        "POST http://OPEN.test.:81?q HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: keep-alive\r\nContent-Length: 3\r\n\r\nab\n",
    );
    let (mut peer, _) = server.accept().unwrap();
    let seen: Vec<_> = BufReader::new(&peer).lines().take(6).map(Result::unwrap).collect();
    assert_eq!(
        seen,
        [
            "POST /?q HTTP/1.1",
            "Host: OPEN.test.:81",
            "Content-Length: 3",
            "Connection: close",
            "",
            "ab"
        ]
    );

    peer.write_all(
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\nbody",
    )
    .unwrap();
    drop(peer);
    assert_eq!(
        rest(client),
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nConnection: close\r\n\r\nbody"
    );
}

#[test]
fn a_tunnel_carries_early_bytes_and_ends_with_the_proxy() {
    let (proxy, server) = start();
    let mut client = send(&proxy, "CONNECT open.test:443 HTTP/1.1\r\n\r\nping");
    let (mut peer, _) = server.accept().unwrap();
    let mut ping = [0; 4];
    peer.read_exact(&mut ping).unwrap();
    peer.write_all(b"pong").unwrap();
    let mut reply = [0; 43];
    client.read_exact(&mut reply).unwrap();
    assert_eq!((&ping, &reply), (b"ping", b"HTTP/1.1 200 Connection established\r\n\r\npong"));

    drop(proxy);
    assert_eq!((rest(client), rest(peer)), (String::new(), String::new()));
}

#[test]
fn a_refusal_reaches_the_client_and_the_owner() {
    let (proxy, _server) = start();
    for request in
        ["CONNECT shut.test:443 HTTP/1.1\r\n\r\n", "GET http://shut.test:443/ HTTP/1.1\r\n\r\n"]
    {
        let response = rest(send(&proxy, request));
        assert!(
            response.starts_with("HTTP/1.1 403") && response.ends_with("not shut.test 443\n"),
            "{response}"
        );
    }
    assert_eq!(proxy.take_refusals(), ["not shut.test 443"]);
    assert_eq!(proxy.take_refusals(), [""; 0]);
}

#[test]
fn malformed_targets_never_reach_the_gate() {
    let (proxy, _server) = start();
    for target in [
        "GET /",
        "GET http://a@open.test/",
        "GET ftp://open.test/",
        "CONNECT open.test",
        "GET http://é/",
    ] {
        let response = rest(send(&proxy, &format!("{target} HTTP/1.1\r\n\r\n")));
        assert!(response.starts_with("HTTP/1.1 400"), "{target}: {response}");
    }
}

/// A proxy that sends everything through the returned listener, since no name resolves.
fn start_behind_another() -> (Proxy, TcpListener) {
    let outer = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxies = OuterProxies::all(&format!("http://me:pw@{}", outer.local_addr().unwrap()));
    let gate = move |to: &Destination| {
        let found = Pinned::check(&to.host, Vec::new(), |_| false);
        proxies.route(to, found).map_err(|error| error.to_string())
    };
    (Proxy::start(TcpListener::bind("127.0.0.1:0").unwrap(), gate).unwrap(), outer)
}

fn head_of(peer: &TcpStream) -> Vec<String> {
    BufReader::new(peer).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}

#[test]
fn an_outer_proxy_gets_the_whole_url_the_login_and_one_request_only() {
    let (proxy, outer) = start_behind_another();
    let second = "GET http://unchecked.test/ HTTP/1.1\r\n\r\n";
    for (headers, body) in [
        ("", ""),
        ("Content-Length: 2\r\n", "ab"),
        ("Transfer-Encoding: chunked\r\n", "2\r\nab\r\n0\r\n\r\n"),
    ] {
        let client =
            send(&proxy, &format!("PUT http://far.test/a HTTP/1.1\r\n{headers}\r\n{body}{second}"));
        let (mut peer, _) = outer.accept().unwrap();
        let expected = format!(
            "PUT http://far.test/a HTTP/1.1\r\nProxy-Authorization: Basic bWU6cHc=\r\n\
             Host: far.test\r\n{headers}Connection: close\r\n\r\n{body}"
        );
        let mut seen = vec![0; expected.len()];
        peer.read_exact(&mut seen).unwrap();
        assert_eq!(String::from_utf8(seen).unwrap(), expected);
        peer.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        peer.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(rest(peer), "");
        drop(client);
    }
}

#[test]
fn a_tunnel_through_an_outer_proxy_carries_nothing_until_that_agrees() {
    let (proxy, outer) = start_behind_another();
    for (answer, passed, reply) in
        [("200 OK", "ping", "HTTP/1.1 200"), ("407 Who", "", "the outer proxy answered 407")]
    {
        let client = send(&proxy, "CONNECT far.test:443 HTTP/1.1\r\n\r\nping");
        client.shutdown(std::net::Shutdown::Write).unwrap();
        let (mut peer, _) = outer.accept().unwrap();
        assert_eq!(head_of(&peer)[0], "CONNECT far.test:443 HTTP/1.1");
        peer.write_all(format!("HTTP/1.1 {answer}\r\n\r\n").as_bytes()).unwrap();
        assert_eq!(rest(peer), passed);
        assert!(rest(client).contains(reply));
    }
}
