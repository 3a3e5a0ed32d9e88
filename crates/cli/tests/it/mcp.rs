use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::{BYPASS, Place, feed, turn};

const BINARY: &str = env!("CARGO_BIN_EXE_toolyard");

/// A list of servers that holds this binary.
fn itself(args: &[&str]) -> Value {
    json!({"mcpServers": {"self": {"command": BINARY, "args": args}}})
}

/// Another program, in the binary's directory and environment.
fn beside(place: &Place, program: &str) -> Command {
    let (model, mut command) = (place.command(&[]), Command::new(program));
    let variables = model.get_envs().filter_map(|(name, value)| Some((name, value?)));
    command.current_dir(place.path("")).env_clear().envs(variables);
    // Python's client refuses an empty file of certificates, even for plain HTTP.
    command.env_remove("SSL_CERT_FILE");
    command
}

fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}");
    stdout + &stderr
}

#[test]
fn a_projects_servers_start_only_when_trusted_and_the_first_call_waits_for_its_own() {
    let place = Place::new();
    place.write("a.txt", "ALPHA\n");
    place.write(".mcp.json", itself(&["serve"]));
    let read = [turn("mcp__self__Read", json!({"file_path": "a.txt"}))];

    let untrusted = place.exec(&[BYPASS], &read);
    assert!(untrusted.texts()[0].starts_with("There is no tool"), "{untrusted:?}");
    assert!(untrusted.stderr.contains("project is trusted (see --trust)"), "{untrusted:?}");
    let trusted = place.exec(&[BYPASS, "--trust"], &read);
    assert_eq!(
        (trusted.texts(), trusted.stderr),
        (vec!["     1\tALPHA".to_owned()], String::new())
    );
}

#[test]
fn a_server_that_toolyard_started_leaves_the_projects_servers_alone() {
    let place = Place::new();
    place.write(
        ".mcp.json",
        json!({"mcpServers": {"x": {"command": "touch", "args": ["started"]}}}),
    );
    place.write(
        "outer.json",
        json!({"mcpServers": {"inner": {"command": BINARY, "args": ["tools", "--trust"]}}}),
    );
    place.run(&["tools", "--mcp-config=outer.json"]);
    assert!(!place.path("started").exists());
    place.run(&["tools", "--trust"]);
    assert!(place.path("started").exists());
}

#[test]
fn doctor_says_which_servers_answer() {
    let place = Place::new();
    let mut servers = itself(&["serve"]);
    servers["mcpServers"]["gone"] = json!({"command": "no-such-server"});
    place.write("mcp.json", servers);
    let report = place.run(&["doctor", "--mcp-config=mcp.json"]).stdout;
    assert!(report.contains("ok       self is connected, with protocol 2026-07-28"), "{report}");
    assert!(report.contains("failed   gone is not running: cannot run no-such-server"), "{report}");
}

#[test]
fn usage_errors_exit_2() {
    let place = Place::new();
    for option in ["--mcp-config=missing.json", "--http=nowhere", "--add-dir=missing"] {
        assert_eq!(place.run(&["serve", option]).code, Some(2), "{option}");
    }
}

#[test]
fn serve_answers_what_it_has_read_and_exits_at_the_end_of_its_input() {
    let ping = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}
"#;
    let place = Place::new();
    let run = feed(&mut place.command(&["serve"]), ping);
    assert_eq!(run.lines(), [json!({"jsonrpc": "2.0", "id": 1, "result": {}})]);
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_server_on_loopback_is_not_reached_through_the_proxy() {
    let place = Place::new();
    let mut serve = place.command(&["serve", "--http", "0"]);
    let mut http = Running(serve.env("TOOLYARD_TOKEN", "sesame").spawn().unwrap());
    let said = BufReader::new(http.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let url = said.rsplit(' ').next().unwrap();
    let server = json!({"url": url, "headers": {"Authorization": "Bearer sesame"}});
    place.write("mcp.json", json!({"mcpServers": {"near": server}}));

    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut doctor = place.command(&["doctor", "--mcp-config=mcp.json"]);
    doctor.env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    let report = feed(&mut doctor, b"").stdout;
    assert!(report.contains("near is connected"), "{report}");
}

#[test]
#[ignore = "needs mcp-python"]
fn the_official_python_client_greps_reads_edits_and_runs() {
    let place = Place::new();
    place.write("../client.py", include_str!("mcp_client.py"));
    let mut http = Running(place.command(&["serve", "--http", "0"]).spawn().unwrap());
    let said = BufReader::new(http.0.stderr.as_mut().unwrap()).lines().take(2);
    let said: Vec<_> =
        said.map(|line| line.unwrap().rsplit(' ').next().unwrap().to_owned()).collect();

    for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        for target in [vec![BINARY], vec![&said[1], &said[0]]] {
            place.write("a.txt", "ALPHA\n");
            let printed =
                succeeds(beside(&place, "mcp-python").args(["../client.py", mode]).args(&target));
            assert_eq!(printed, format!("{version} 1 BETA\n"), "{target:?}");
        }
    }
}
