//! The loopback network that a conversation's commands share.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use toolyard_core::{ChildKind, Mode};

use super::*;

/// `./serve` greets each client and writes its port to `port`. `./dial PORT` prints the greeting.
fn project_with_server() -> Project {
    let project = project();
    project.file(
        "serve",
        "#!/usr/bin/env python3\nimport socket\nserver = socket.create_server(('127.0.0.1', 0))\n\
         with open('port', 'w') as file: print(server.getsockname()[1], file=file)\n\
         while True: server.accept()[0].sendall(b'hello')\n",
    );
    project.file("dial", "#!/bin/bash\ncat </dev/tcp/127.0.0.1/$1\n");
    project
}

fn greeting_from_outside(port: &str) -> std::io::Result<String> {
    let mut greeting = String::new();
    TcpStream::connect(format!("127.0.0.1:{port}"))?.read_to_string(&mut greeting)?;
    Ok(greeting)
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn a_jobs_server_is_reached_by_its_own_conversation_only() {
    let project = project_with_server();
    let runtime = project.runtime(bubblewrap(json!({}))).build().unwrap();
    let [session, stranger] = [(); 2].map(|()| runtime.session(&project.work).unwrap());
    start_job(&session, "./serve").await;
    let port = line_in(&project, "port").await;
    let dial = format!("./dial {port}");

    assert_eq!(succeeds(&session, &dial).await, "hello");
    let sub_agent = session.child("helper", ChildKind::Plain).build().unwrap();
    assert_eq!(succeeds(&sub_agent, &dial).await, "hello");
    fails_naming(&stranger, &dial, &["refused"]).await;
    assert_ne!(greeting_from_outside(&port).ok().as_deref(), Some("hello"));
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn the_machines_services_stay_apart_even_with_local_binding() {
    let project = project_with_server();
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let session = project.bypass(bubblewrap(json!({"network": {"allowLocalBinding": true}})));
    let advice = format!("`localhost:{port}` to `sandbox.network.allowedDomains`");
    fails_naming(&session, &format!("./dial {port}"), &[&advice]).await;
    service.set_nonblocking(true).unwrap();
    assert!(service.accept().is_err());
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn local_binding_opens_a_server_to_the_machine_until_it_stops() {
    let project = project_with_server();
    let session = project.bypass(bubblewrap(json!({"network": {"allowLocalBinding": true}})));
    let job = start_job(&session, "./serve").await;
    let port = line_in(&project, "port").await;
    assert_eq!(greeting_from_outside(&port).unwrap(), "hello");
    assert!(!call(&session, "TaskStop", json!({"task_id": job})).await.is_error());
    assert!(eventually(|| greeting_from_outside(&port).is_err()).await);
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn a_server_that_a_command_leaves_running_becomes_a_job() {
    for start in ["./serve &", "setsid -f ./serve >/dev/null 2>&1"] {
        let project = project_with_server();
        let session = project.bypass(bubblewrap(json!({})));
        let text = succeeds(&session, start).await;
        let job = text.split("background job ").nth(1).unwrap().split(',').next().unwrap();
        let dial = format!("./dial {}", line_in(&project, "port").await);
        assert_eq!(succeeds(&session, &dial).await, "hello");
        assert!(!call(&session, "TaskStop", json!({"task_id": job})).await.is_error());
        fails_naming(&session, &dial, &["refused"]).await;
    }
}

#[cfg(all(feature = "repl", feature = "terminal"))]
#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn terminals_and_interpreters_are_in_the_same_place() {
    use toolyard_shell::{Repl, Terminal};

    let project = project_with_server();
    let sandbox = || sandbox(Backend::Bubblewrap);
    let runtime = project.runtime(Bash::new().sandbox(sandbox())).mode(Mode::BypassPermissions);
    let runtime =
        runtime.tool(Repl::new().sandbox(sandbox())).tool(Terminal::new().sandbox(sandbox()));
    let session = runtime.build().unwrap().session(&project.work).unwrap();
    let note = format!("/tmp/{}", project.unique_name());

    let command = format!("echo noted >{note}; ./serve");
    let started =
        call(&session, "Terminal", json!({"action": "start", "name": "t", "command": command}))
            .await;
    assert!(!started.is_error(), "{}", started.text());
    let port = line_in(&project, "port").await;
    let code = format!(
        "import socket\nsocket.create_connection(('localhost', {port})).recv(9), open('{note}').read()"
    );
    let result = call(&session, "Repl", json!({"language": "python", "code": code})).await;
    assert_eq!(seen(&result), ok(r"(b'hello', 'noted\n')"));
}
