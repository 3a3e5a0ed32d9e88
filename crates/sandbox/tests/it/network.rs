use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener};

use crate::scene::Scene;

for_each_backend!(
    there_is_no_network,
    unix_sockets_are_closed_unless_allowed,
    only_allowed_hosts_pass_the_proxy
);

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[track_caller]
fn assert_untouched(listener: &TcpListener) {
    listener.set_nonblocking(true).unwrap();
    assert_eq!(
        listener.accept().map(drop).map_err(|error| error.kind()),
        Err(ErrorKind::WouldBlock)
    );
}

fn python(code: &str) -> String {
    format!("python3 -c 'from socket import *; {code}'")
}

fn there_is_no_network(scene: Scene) {
    let (listener, port) = listener();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = format!("echo >/dev/udp/127.0.0.1/{}; false", udp.local_addr().unwrap().port());
    let fast_open =
        python(&format!(r#"socket().sendto(b"x", MSG_FASTOPEN, ("127.0.0.1", {port}))"#));
    for policy in [scene.policy(), scene.policy().allow_domain("a.test")] {
        scene.check(
            &policy,
            &[&python("pass")],
            &[&format!("echo >/dev/tcp/127.0.0.1/{port}"), &send, &fast_open],
        );
    }
    assert_untouched(&listener);
    udp.set_nonblocking(true).unwrap();
    assert_eq!(udp.recv(&mut [0]).map_err(|error| error.kind()), Err(ErrorKind::WouldBlock));
}

fn unix_sockets_are_closed_unless_allowed(scene: Scene) {
    let _stream = UnixListener::bind(scene.path("work/s")).unwrap();
    let _datagram = UnixDatagram::bind(scene.path("work/d")).unwrap();
    let connect = python(r#"socket(AF_UNIX).connect("s")"#);
    let send = python(r#"socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", "d")"#);
    scene.check(&scene.policy(), &[&python("socketpair()")], &[&connect, &send]);
    scene.check(&scene.policy().allow_unix_sockets(true), &[&connect, &send], &[]);
}

fn only_allowed_hosts_pass_the_proxy(scene: Scene) {
    let ((open, open_port), (shut, shut_port)) = (listener(), listener());
    std::thread::spawn(move || {
        for mut client in open.incoming().take(2).flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi\n").unwrap();
        }
    });
    let script = format!(
        "curl -sS 127.0.0.1:{open_port}; curl -sSp 127.0.0.1:{open_port}
         curl -sS localhost:{shut_port} >&2; curl -sSp 127.0.0.1:{shut_port}"
    );
    let policy = scene.policy().allow_domain(format!("127.0.0.1:{open_port}"));
    let (mut command, guard) = scene.prepare(&policy, &script);
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "hi\nhi\n", "{output:?}");
    let refusal =
        |host| format!("the sandbox refused {host}:{shut_port}: it is not an allowed domain");
    assert_eq!(guard.take_refusals(), [refusal("localhost"), refusal("127.0.0.1")]);

    let by_wildcard = scene.stdout(
        &scene.policy().allow_domain("*"),
        &format!("curl -s --noproxy '' localhost:{shut_port}"),
    );
    assert!(by_wildcard.contains("localhost is a loopback address"), "{by_wildcard}");
    assert_untouched(&shut);
}
