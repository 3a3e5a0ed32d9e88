//! The worker's sandbox, whose questions go to the person at the host.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;
use toolyard_core::{Answer, EnvPolicy};
use toolyard_dispatch::Runtime;
use toolyard_shell::{Backend, Bash, ShellSandbox};
use toolyard_test::RecordingPrompter;

use crate::support::*;

/// Starts a proxy that answers for every host itself, and returns its URL.
fn outer_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            (&client).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nSERVED").unwrap();
        }
    });
    url
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn a_command_and_a_job_ask_for_a_host_also_after_a_lost_link() {
    let settings = serde_json::from_value(json!({"enabled": true, "failIfUnavailable": true}));
    let sandbox = ShellSandbox::with_backend(settings.unwrap(), Backend::Bubblewrap).unwrap();
    let variables = EnvPolicy::only(["PATH"]).set("ALL_PROXY", outer_proxy());
    let worker = Runtime::builder().tool(Bash::new().sandbox(sandbox)).env_policy(variables);
    let scene = Scene::serving(worker).await;
    let person = RecordingPrompter::new([Answer::deny("No."), Answer::allow(), Answer::allow()]);
    let session = scene.open(scene.builder(Runtime::builder()).prompter(person.clone())).await;

    assert_has(run(&session, bash("curl -s http://one.invalid")).await.text(), "refused");
    scene.wire.cut();
    assert_has(ok(&session, bash("curl -s http://two.invalid")).await, "SERVED");

    let command = "until test -e go; do sleep 0.01; done; curl -s http://three.invalid -o got";
    ok(&session, tool_call("Bash", json!({"command": command, "run_in_background": true}))).await;
    scene.write("go", "");
    until(|| std::fs::read(scene.path("got")).is_ok_and(|got| got == b"SERVED")).await;
    assert_eq!(person.requests().len(), 3);
}
