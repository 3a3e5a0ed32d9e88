//! `--workspace`, with this binary as the worker.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::model_server::{ModelServer, Step};
use crate::support::{BYPASS, Place, eventually, feed, turn};

const BINARY: &str = env!("CARGO_BIN_EXE_toolyard");
const KEY: &str = "made-up-key-for-tests";

/// A worker that starts in `far`, whose home is `far/home`. The host has no `app` where it starts.
fn workspace(place: &Place) -> String {
    place.write("far/app/a.txt", "FAR\n");
    place.write("far/home/lib/b.txt", "LIB\n");
    let far = place.path("far").display().to_string();
    format!("--workspace=sh -c 'cd {far}; HOME={far}/home PLACE=far exec {BINARY} worker'")
}

fn bash(command: &str) -> Value {
    turn("Bash", json!({"command": command}))
}

fn read(file: &str) -> Value {
    turn("Read", json!({"file_path": file}))
}

#[test]
fn every_command_takes_folders_that_only_the_worker_has() {
    let place = Place::new();
    place.write("far/app/.claude/settings.json", json!({"permissions": {"deny": ["Glob"]}}));
    let options = [&*workspace(&place), "--cwd=app", "--add-dir=~/lib", "--state-dir=~/state"];
    let ran = place.exec(&options, &[read("a.txt"), read("~/lib/b.txt")]);
    assert_eq!(ran.texts(), ["     1\tFAR", "     1\tLIB"]);
    assert!(place.path("far/home/state").is_dir() && !place.path("~").exists());

    let run = |command: &[&str]| place.run(&[command, &options].concat());
    let tools = run(&["tools"]).stdout;
    assert!(tools.contains("\nGrep") && !tools.contains("\nGlob"), "{tools}");
    assert!(run(&["explain", "Glob", "{}"]).stdout.contains("deny"));
    let doctor = run(&["doctor"]);
    assert_eq!(doctor.code, Some(0), "{doctor:?}");
    assert!(doctor.stdout.contains("Glob (project settings)"), "{doctor:?}");
    assert!(doctor.stdout.contains("no settings file was found on the host"), "{doctor:?}");

    for command in ["exec", "serve", "tools", "doctor"] {
        let ran = place.run(&[command, options[0], "--cwd=missing"]);
        let printed = format!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code == Some(2) && printed.contains("missing"), "{ran:?}");
        let ran = place.run(&[command, "--workspace=sh -c 'echo NOT-HERE >&2'"]);
        let printed = format!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code == Some(2) && printed.contains("NOT-HERE"), "{ran:?}");
    }
}

#[test]
fn the_workers_own_settings_only_restrict() {
    let place = Place::new();
    let permissions = json!({"deny": ["Read(a.txt)"], "allow": ["Write"]});
    place.write(
        "far/home/.claude/settings.json",
        json!({"permissions": permissions, "env": {"A": "set"}}),
    );
    let write = turn("Write", json!({"file_path": "new", "content": ""}));
    let options = [&*workspace(&place), "--cwd=app", "--trust", "--allow=Bash"];
    let ran = place.exec(&options, &[read("a.txt"), write, bash("echo [$A]")]);
    let texts = ran.texts();
    assert!(texts[0].contains("denied") && texts[1].contains("needs approval"), "{texts:?}");
    assert_eq!((&*texts[2], &*ran.stderr), ("[]", ""));
}

#[test]
fn the_connecting_command_gets_what_is_passed_but_no_key_under_any_name() {
    let place = Place::new();
    let workspace = format!("--workspace=sh -c 'env >seen; exec {BINARY} worker'");
    let passed = ["--pass-env=NPM_TOKEN", "--pass-env=OPENAI_API_KEY", "--pass-env=MY_KEY"];
    let mut command = place.command(&["exec", &workspace]);
    command.args(passed).env("NPM_TOKEN", "PASSED").env("OTHER_TOKEN", "WITHHELD");
    command.env("OPENAI_API_KEY", KEY).env("MY_KEY", KEY).env("HEADER", format!("Bearer {KEY}"));
    let ran = feed(&mut command, b"");
    let seen = place.read("seen");
    assert!(seen.contains("PASSED") && !seen.contains("WITHHELD") && !seen.contains(KEY), "{seen}");
    assert!(ran.stderr.contains("MY_KEY holds a model's key"), "{ran:?}");
}

#[test]
fn an_interrupt_ends_the_wait_for_a_worker() {
    for command in ["exec", "serve", "tools"] {
        let place = Place::new();
        let workspace = "--workspace=sh -c 'echo $$ >pid; exec sleep 100'";
        let mut host = place.command(&[command, workspace]).spawn().unwrap();
        eventually(|| place.read("pid").ends_with('\n'));
        Command::new("kill").args(["-INT", &host.id().to_string()]).status().unwrap();
        assert_eq!(host.wait().unwrap().code(), Some(130));
        let stat = format!("/proc/{}/stat", place.read("pid").trim());
        eventually(|| !std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")));
    }
}

#[test]
fn a_projects_servers_run_there_and_the_users_stay_here() {
    let place = Place::new();
    let serve = json!({"command": BINARY, "args": ["serve", BYPASS]});
    let broken = json!({"command": "false"});
    let projects = json!({"far": serve, "near": serve, "broken": broken});
    place.write("far/app/.mcp.json", json!({"mcpServers": projects}));
    place.write("mine.json", json!({"near": serve}));
    let here = |server| {
        turn(&format!("mcp__{server}__Bash"), json!({"command": "echo ${PLACE:-near} ${PWD##*/}"}))
    };
    let options = [&*workspace(&place), "--cwd=app", "--mcp-config=mine.json", BYPASS];

    let untrusted = place.exec(&options, &[here("far")]);
    assert!(untrusted.texts()[0].starts_with("There is no tool"), "{untrusted:?}");
    assert!(untrusted.stderr.contains("project is trusted (see --trust)"), "{untrusted:?}");

    let load = turn("ToolSearch", json!({"query": "select:mcp__far__Bash,mcp__near__Bash"}));
    let calls = [load, here("far"), here("near"), here("broken")];
    let trusted = place.exec(&[&options[..], &["--trust"]].concat(), &calls);
    let texts = trusted.texts();
    let [.., far, near, broken] = &texts[..] else { panic!("{trusted:?}") };
    assert_eq!([far, near], ["far app", "near work"]);
    assert!(broken.contains("broken") && !broken.starts_with("There is no tool"), "{broken}");
    assert!(trusted.stderr.contains("the host has a server of that name"), "{trusted:?}");

    place.write("../managed.json", json!({"deniedMcpServers": [{"serverName": "far"}]}));
    let denied = place.run(&[&["tools", "--trust"], &options[..]].concat());
    assert!(denied.stderr.contains("\"far\" is left out"), "{denied:?}");
}

#[test]
fn a_far_servers_tool_works_at_once_after_a_reconnect() {
    let place = Place::new();
    let slow = format!("sleep 0.5; exec {BINARY} serve");
    place.write("far/app/.mcp.json", json!({"far": {"command": "sh", "args": ["-c", slow]}}));
    let workspace = workspace(&place).replace("cd ", "echo $$ >pid; cd ");
    let far_read = turn("mcp__far__Read", json!({"file_path": "a.txt"}));
    let kill = bash("kill $(cat ../../pid); sleep 60");
    let options = [&*workspace, "--cwd=app", "--trust", BYPASS];
    let ran = place.exec(&options, &[far_read.clone(), kill, far_read]);
    let texts = ran.texts();
    assert_eq!([&texts[0], &texts[2]], ["     1\tFAR"; 2], "{texts:?}");
}

#[test]
fn a_projects_plugin_has_its_hooks_and_programs_run_there() {
    let place = Place::new();
    let plugin = "far/app/.claude/skills/kit";
    place.write(&format!("{plugin}/.claude-plugin/plugin.json"), json!({"name": "kit"}));
    let hook = json!({"type": "command", "command": "echo $PLACE >\"$CLAUDE_PLUGIN_ROOT/ran\""});
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}});
    place.write(&format!("{plugin}/hooks/hooks.json"), hooks);
    place.write(&format!("{plugin}/bin/tool"), "");
    let options = [&*workspace(&place), "--cwd=app", BYPASS];
    assert!(!place.exec(&options, &[bash("echo $PATH")]).texts()[0].contains("kit/bin"));
    assert_eq!(place.read(&format!("{plugin}/ran")), "");
    let trusted = place.exec(&[&options[..], &["--trust"]].concat(), &[bash("echo $PATH")]);
    assert!(trusted.texts()[0].ends_with("kit/bin"), "{trusted:?}");
    assert_eq!(place.read(&format!("{plugin}/ran")), "far\n");
}

#[test]
fn serve_has_a_far_servers_tools_at_once_and_shows_a_far_file_each_time() {
    let place = Place::new();
    let slow = format!("sleep 0.5; exec {BINARY} serve");
    place.write("far/app/.mcp.json", json!({"far": {"command": "sh", "args": ["-c", slow]}}));
    let options = ["serve", &workspace(&place), "--cwd=app", "--trust"];
    let mut server = place.command(&options).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut request = |method: &str, params: Value| {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(input, "{message}").unwrap();
        output.next().unwrap().unwrap()
    };
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    request("initialize", hello);
    let tools = request("tools/list", json!({}));
    assert!(tools.contains("mcp__far__Read"), "{tools}");
    for _ in 0..2 {
        let reply =
            request("tools/call", json!({"name": "Read", "arguments": {"file_path": "a.txt"}}));
        assert!(reply.contains("FAR"), "{reply}");
    }
    drop(input);
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_transcript_goes_on_in_a_workspace_with_its_files_read_and_the_projects_mode() {
    let place = Place::new();
    let mode = json!({"permissions": {"defaultMode": "acceptEdits"}});
    place.write("far/app/.claude/settings.json", mode);
    let workspace = workspace(&place);
    let edit = json!({"file_path": "a.txt", "old_string": "FAR", "new_string": "NEW"});
    let steps = [Step::Call("Read", json!({"file_path": "a.txt"})), Step::Call("Edit", edit)];
    for (step, option) in steps.into_iter().zip(["--permission-mode=plan", "--trust"]) {
        let options = [&*workspace, "--cwd=app", "--transcript=talk.jsonl", option];
        let (ran, _) = crate::run::run(&place, "anthropic", &[step, Step::Say("A")], &options);
        assert_eq!(ran.code, Some(0), "{ran:?}");
    }
    assert_eq!(place.read("far/app/a.txt"), "NEW\n");
}

#[test]
#[ignore = "needs mcp-python"]
fn run_takes_a_far_servers_prompt() {
    let place = Place::new();
    place.write("far/app/server.py", include_str!("offering_server.py"));
    let servers = json!({"shop": {"command": "mcp-python", "args": ["server.py"]}});
    place.write("far/app/.mcp.json", servers);
    let model = ModelServer::start("anthropic", [Step::Say("ANSWER")]);
    let options = [&*workspace(&place), "--cwd=app", "--trust", "--base-url", &model.url];
    let line = "/mcp__shop__restock tea it's cold";
    let ran = place.run(&[&["run", "--model=anthropic/m", line], &options[..]].concat());
    assert_eq!(ran.stdout, "ANSWER\n", "{ran:?}");
    let sent = model.bodies().remove(0);
    assert!(sent["messages"].to_string().contains("Order more tea, because it's cold."), "{sent}");
    assert!(sent["system"].to_string().contains("> Look up the stock before you order."), "{sent}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_hosts_folder_of_the_same_name_is_left_alone() {
    let place = Place::new();
    let touch = json!({"x": {"command": "touch", "args": [place.path("../started")]}});
    place.write("app/.mcp.json", touch);
    place.write("app/.claude/settings.json", "a fault, if it were read");
    place.write("far/.claude/settings.json", json!({"permissions": {"deny": ["Read(/b.txt)"]}}));
    place.write("given.json", json!({"permissions": {"deny": ["Read(/c.txt)"]}}));
    for name in ["a.txt", "b.txt", "c.txt"] {
        place.write(&format!("far/{name}"), "FAR\n");
    }
    let [far, app] = ["far", "app"].map(|name| place.path(name).display().to_string());
    let workspace = format!("--workspace=bwrap --dev-bind / / --bind {far} {app} {BINARY} worker");
    let options = [&*workspace, "--cwd", &app, "--trust", "--settings=given.json"];
    let texts = place.exec(&options, &["a.txt", "b.txt", "c.txt"].map(read)).texts();
    assert_eq!(texts[0], "     1\tFAR");
    assert!(texts[1..].iter().all(|text| text.contains("denied")), "{texts:?}");
    assert_eq!(place.run(&[&["doctor"], &options[..]].concat()).code, Some(0));
    assert!(!place.path("../started").exists());
}

#[test]
fn a_worker_is_sent_to_a_plain_shell_and_kept_there() {
    let place = Place::new();
    let plain_shell = workspace(&place).replace(&format!("{BINARY} worker"), "sh");
    place.write("small-worker", format!("#!/bin/sh\nSENT=yes exec {BINARY} worker\n"));
    let send = format!("--send-worker={}", place.path("small-worker").display());
    for _ in 0..2 {
        let ran = place
            .exec(&[&plain_shell, &send, "--cwd=app", BYPASS], &[bash("echo $SENT; cat a.txt")]);
        assert_eq!(ran.texts(), ["yes\nFAR"]);
        assert_eq!(place.path("far/home/.cache/toolyard-workers").read_dir().unwrap().count(), 1);
    }
    let ran = place.run(&["exec", &plain_shell, "--send-worker=missing"]);
    assert!(ran.code == Some(2) && ran.stderr.contains("missing"), "{ran:?}");
}
