//! Tasks, timers, notifications and preferences, set up by a settings file.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::{BYPASS, Place, feed, turn};

const TOKEN: &str = "a-very-secret-token";
const TOOLS: [&str; 5] =
    ["RemoteTrigger", "PushNotification", "SendUserFile", "SubscribePR", "Config"];

/// Stands for every service. Passes on each request's first line, and whether it had the token.
fn serve() -> (String, mpsc::Receiver<(String, bool)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        let mut polls = 0;
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(first) = head.first() else { continue };
            let length =
                head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let body = if first.contains("/issues/") {
                polls += 1;
                json!([{"id": polls.min(2), "body": "Looks good"}])
            } else if first.contains("/pulls/7/") {
                json!([])
            } else {
                json!({"head": {"sha": "aa"}, "check_runs": [], "statuses": []})
            };
            let _ = sender.send((first.clone(), head.iter().any(|line| line.ends_with(TOKEN))));
            let _ = write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
        }
    });
    (url, requests)
}

fn settings(url: &str) -> Value {
    json!({
        "triggers": {
            "remote": {"deploy": {"urlEnv": "HOOK_SECRET", "tokenEnv": "PASS"}},
            "webhook": {"url": format!("{url}/topic")},
            "bell": true,
            "outbox": "out",
            "github": {"url": url, "tokenEnv": "PASS", "pollSeconds": 1},
        },
        "config": {"settings": {"theme": {"default": "dark"}}},
    })
}

#[test]
fn each_tool_works_through_exec_and_the_token_is_masked() {
    let (place, (url, requests)) = (Place::new(), serve());
    place.write("given.json", settings(&url));
    place.write("report.txt", "Ready");
    let turns = [
        turn("RemoteTrigger", json!({"action": "fire", "name": "deploy"})),
        turn("PushNotification", json!({"message": "Done\u{1b}[2J"})),
        turn("SendUserFile", json!({"file_path": "report.txt"})),
        turn("Config", json!({"setting": "theme", "value": "light"})),
        turn("TodoWrite", json!({"todos": []})),
        turn("TaskCreate", json!({"subject": TOKEN, "description": ""})),
        turn("SubscribePR", json!({"repository": "octo/app", "number": 7})),
        turn("Sleep", json!({"seconds": 60})),
    ];
    let input: String = turns.iter().map(|line| format!("{line}\n")).collect();
    let mut command = place.command(&["exec", "--enable=all", "--settings=given.json", BYPASS]);
    let run = feed(
        command.env("HOOK_SECRET", format!("{url}/deploy")).env("PASS", TOKEN),
        input.as_bytes(),
    );

    let failed = run.lines().into_iter().map(|line| line["content"][0]["is_error"] == true);
    assert_eq!(failed.collect::<Vec<_>>(), [false; 8], "{run:?}");
    assert!(run.stdout.contains("Looks good") && !run.stdout.contains(TOKEN), "{run:?}");
    assert!(run.stderr.contains("\u{7}Done [2J\n"), "{run:?}");
    assert_eq!(place.read("out/report.txt"), "Ready");
    let expected =
        [("POST /deploy", true), ("POST /topic", false), ("GET /repos/octo/app/pulls/7", true)];
    let expected = expected.map(|(line, token)| (format!("{line} HTTP/1.1"), token));
    assert_eq!(requests.iter().take(3).collect::<Vec<_>>(), expected);
}

#[test]
fn an_untrusted_project_or_a_missing_variable_sets_nothing_up() {
    let place = Place::new();
    place.write(".toolyard/settings.json", settings(&serve().0));
    let offered = |options: &[&str]| {
        let run = place.run(&[&["tools", "--enable=all", "--format=anthropic"], options].concat());
        (TOOLS.map(|name| run.stdout.contains(&format!("\"name\": \"{name}\""))), run.stderr)
    };
    let (untrusted, warnings) = offered(&[]);
    assert!(warnings.contains("trusted: `triggers`, `config`"), "{warnings}");
    assert_eq!(untrusted, [false; 5]);
    let (trusted, warnings) = offered(&["--trust"]);
    assert!(warnings.contains("`urlEnv` names is not set"), "{warnings}");
    assert_eq!(trusted, [false, true, true, false, true]);
}

#[test]
fn an_overdue_schedule_fires_in_just_one_of_the_processes_that_may_run_it() {
    let place = Place::new();
    place.write("../home/.toolyard/settings.json", json!({"triggers": {"cronFile": "cron.json"}}));
    let create =
        turn("CronCreate", json!({"cron": "0 0 29 2 *", "prompt": "Leap", "durable": true}));
    place.exec(&["--enable=all", "--trust", BYPASS], &[create]).lines();
    let mut saved: Value = place.read("cron.json").parse().unwrap();
    saved["schedules"][0]["next"] = 1.into();
    place.write("cron.json", saved);

    let fires = |options: &[&str]| {
        let lines = place.exec(options, &[turn("TodoWrite", json!({"todos": []}))]).lines();
        lines[0].to_string().matches("Leap").count()
    };
    place.run(&["tools", "--enable=all", "--trust"]);
    assert_eq!([fires(&["--trust"]), fires(&["--enable=all"])], [0, 0]);
    let fired: usize = std::thread::scope(|scope| {
        let rivals = [(); 4].map(|()| scope.spawn(|| fires(&["--enable=all", "--trust"])));
        rivals.into_iter().map(|rival| rival.join().unwrap()).sum()
    });
    assert_eq!(fired, 1);
}

#[test]
fn a_secret_that_commands_would_inherit_is_not_used() {
    let place = Place::new();
    let remote = json!({"a": {"urlEnv": "HOOK"}, "b": {"url": serve().0, "tokenEnv": "HOOK"}});
    place.write("given.json", json!({"triggers": {"remote": remote}}));
    let mut command = place.command(&["tools", "--enable=all", "--settings=given.json"]);
    let run = feed(command.env("HOOK", serve().0), b"");
    assert_eq!(run.stderr.matches("is inherited by the model's commands").count(), 2, "{run:?}");
    assert!(run.stdout.contains("Sleep") && !run.stdout.contains("RemoteTrigger"), "{run:?}");
}

#[test]
fn a_served_client_gets_an_overdue_schedule_with_its_first_call_and_not_before() {
    let place = Place::new();
    let overdue = json!({"id": "durable-1", "cron": "0 0 1 1 *", "prompt": "Leap", "next": 1, "recurring": false});
    place.write("cron.json", json!({"version": 1, "schedules": [overdue]}));
    place.write("given.json", json!({"triggers": {"cronFile": "cron.json"}}));
    let server = json!({
        "command": env!("CARGO_BIN_EXE_toolyard"),
        "args": ["serve", "--enable=schedule", "--settings=given.json"],
    });
    place.write("mcp.json", json!({"mcpServers": {"self": server}}));
    assert!(place.run(&["tools", "--mcp-config=mcp.json"]).stdout.contains("mcp__self__Sleep"));
    let call = turn("mcp__self__TodoWrite", json!({"todos": []}));
    let run = place.exec(&["--mcp-config=mcp.json", BYPASS], &[call]);
    assert!(run.stdout.contains("Leap"), "{run:?}");
}
