//! Unix sockets: a command's own are open, and those of outside programs are closed.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::*;

/// `./dial PATH` connects, `./send PATH` sends a datagram, and `./serve PATH` listens and then writes `up`.
fn project_with_clients() -> Project {
    let project = project();
    let python = |name: &str, code: &str| {
        project.file(
            name,
            &format!(
                "#!/usr/bin/env python3\nfrom socket import *\nfrom sys import argv\n{code}\n"
            ),
        );
    };
    python("dial", "socket(AF_UNIX).connect(argv[1].replace('@', '\\0'))");
    python("send", "socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', argv[1])");
    python(
        "serve",
        "server = socket(AF_UNIX); server.bind(argv[1]); server.listen()\n\
         with open('up', 'w') as file: print('up', file=file)\n\
         while True: server.accept()",
    );
    python(
        "pool",
        "import multiprocessing\nif __name__ == '__main__':\n    \
         with multiprocessing.get_context('forkserver').Pool(2) as pool: print(pool.map(abs, [-7]))",
    );
    project
}

fn was_reached(listener: &UnixListener) -> bool {
    listener.set_nonblocking(true).unwrap();
    listener.accept().is_ok()
}

async fn tells_sockets_apart(backend: Backend) {
    let project = project_with_clients();
    let stream = UnixListener::bind(project.work.join("stream")).unwrap();
    let datagrams = UnixDatagram::bind(project.work.join("datagrams")).unwrap();
    let allowed = UnixListener::bind(project.outside.join("allowed")).unwrap();
    let name = project.unique_name();
    let address = SocketAddr::from_abstract_name(&name).unwrap();
    let nameless = UnixListener::bind_addr(&address).unwrap();
    let network = json!({"network": {"allowUnixSockets": [project.outside.join("allowed")]}});
    let session = project.bypass(confined(backend, network));

    // A pool also needs `/dev/shm`, which Landlock cannot make private.
    if backend == Backend::Bubblewrap {
        assert_eq!(succeeds(&session, "./pool").await, "[7]");
    }
    start_job(&session, "./serve $TMPDIR/own").await;
    line_in(&project, "up").await;
    succeeds(&session, "./dial $TMPDIR/own").await;
    succeeds(&session, "./dial ../outside/allowed").await;
    assert!(was_reached(&allowed));

    let closed = [
        "./dial stream",
        "./send datagrams",
        &format!("./dial @{name}"),
        "ln -s $PWD/stream $TMPDIR/link; ./dial $TMPDIR/link",
        "ln stream $TMPDIR/second; ./dial $TMPDIR/second",
        "ln stream second; ./dial second",
    ];
    check(&session, &closed.map(|command| (command, FAILS))).await;
    assert!(!was_reached(&stream) && !was_reached(&nameless));
    datagrams.set_nonblocking(true).unwrap();
    assert!(datagrams.recv(&mut [0]).is_err());
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn bubblewrap_tells_sockets_apart() {
    tells_sockets_apart(Backend::Bubblewrap).await;
}

#[tokio::test]
#[ignore = "needs Landlock (ABI 9) and python3"]
async fn landlock_tells_sockets_apart() {
    tells_sockets_apart(Backend::Landlock).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn a_socket_in_the_project_is_open_only_to_the_conversation_that_made_it() {
    let project = project_with_clients();
    let session = project.bypass(bubblewrap(json!({})));
    let job = start_job(&session, "./serve db").await;
    line_in(&project, "up").await;
    succeeds(&session, "./dial db").await;
    let stranger = project.bypass(bubblewrap(json!({})));
    fails_naming(&stranger, "./dial db", &["work/db", "sandbox.network.allowUnixSockets"]).await;

    // An outside program takes the name over.
    call(&session, "TaskStop", json!({"task_id": job})).await;
    std::fs::remove_file(project.work.join("db")).unwrap();
    let successor = UnixListener::bind(project.work.join("db")).unwrap();
    check(&session, &[("./dial db", FAILS)]).await;
    assert!(!was_reached(&successor));
}
