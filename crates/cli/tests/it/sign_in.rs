use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const STORE: &str = "../home/.toolyard/credentials/mcp.json";

/// A program that is spoken to in lines, and that ends with its stdin.
struct Talk(Child, BufReader<ChildStdout>);

impl Talk {
    fn new(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::inherit());
        let mut child = piped.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Self(child, stdout)
    }

    fn say(&mut self, line: impl std::fmt::Display) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn hear(&mut self) -> String {
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    fn call(&mut self, tool: &str, input: Value) -> String {
        self.say(turn(tool, input));
        self.hear()
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The whole response to a request for a loopback URL.
fn get(url: &str) -> String {
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let port: u16 = host.rsplit(':').next().unwrap().parse().unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let request = format!("GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// With `pastes`, the browser is on another machine.
fn log_in(place: &Place, pastes: bool) {
    let mut login = Talk::new(&mut place.command(&["login", "--trust", "srv"]));
    let page = get(&login.hear());
    let back = page.lines().find_map(|line| line.strip_prefix("location: ")).unwrap();
    if pastes {
        login.say(back);
    } else {
        assert!(get(back).contains("close this page"));
    }
    assert_eq!(login.hear(), "");
    assert!(login.0.wait().unwrap().success());
}

#[test]
#[ignore = "needs mcp-python"]
fn a_server_of_the_official_sdk_is_signed_in_to_and_called_after_its_token_expired() {
    let place = Place::new();
    place.write("../server.py", include_str!("sign_in_server.py"));
    let mut server = Talk::new(Command::new("mcp-python").arg(place.path("../server.py")));
    let origin = server.hear();
    place.write(".mcp.json", json!({"srv": {"type": "http", "url": format!("{origin}/mcp")}}));
    let exec = || Talk::new(&mut place.command(&["exec", "--trust", BYPASS]));
    let expect = |session: &mut Talk, text: &str| {
        let answer = session.call("mcp__srv__whoami", json!({}));
        assert!(answer.contains(text), "{answer}");
    };

    let doctor = place.run(&["doctor", "--trust"]).stdout;
    assert!(doctor.contains("srv needs a sign-in; run `toolyard login srv`"), "{doctor}");
    let mut session = exec();
    expect(&mut session, "toolyard login srv");
    log_in(&place, false);
    expect(&mut session, "you hold [secret]");
    get(&format!("{origin}/expire"));
    expect(&mut session, "you hold [secret]");
    drop(session);

    get(&format!("{origin}/expire"));
    let mut session = exec();
    expect(&mut session, "you hold [secret]");
    assert!(get(&format!("{origin}/counts")).ends_with("sign-ins 1, renewals 2, live 1"));

    let logout = place.run(&["logout", "--trust", "srv"]);
    assert_eq!((logout.code, logout.stderr.trim()), (Some(0), r#"Signed out of "srv"."#));
    assert!(get(&format!("{origin}/counts")).ends_with("live 0"));
    expect(&mut session, "toolyard login srv");
    log_in(&place, true);
    expect(&mut session, "you hold [secret]");
}

#[test]
fn login_says_why_it_cannot_sign_in_to_a_server() {
    let place = Place::new();
    let keyed = json!({"url": "http://127.0.0.1:0/mcp", "headers": {"Authorization": "Bearer x"}});
    place.write(".mcp.json", json!({"local": {"command": "true"}, "keyed": keyed}));
    for (args, code, complaint) in [
        (&["login", "keyed"][..], 2, "--trust"),
        (&["logout", "--trust", "kyed"], 2, r#"["keyed", "local"]"#),
        (&["login", "--trust", "local"], 1, "stdio server"),
        (&["login", "--trust", "keyed"], 1, "Authorization header"),
    ] {
        let run = place.run(args);
        assert!(run.code == Some(code) && run.stderr.contains(complaint), "{run:?}");
    }
}

#[cfg(unix)]
#[test]
fn no_tool_reaches_the_tokens_whatever_the_mode_and_the_rules() {
    let place = Place::new();
    let options = ["exec", BYPASS, "--allow=Read", "--allow=Bash", "--add-dir=../home"];
    let mut session = Talk::new(&mut place.command(&options));
    assert!(session.call("Bash", json!({"command": "grep -r TOKEN ~; echo ran"})).contains("ran"));

    place.write(STORE, "THE-TOKEN");
    place.write("../home/notes.txt", "TOKEN of thanks");
    std::os::unix::fs::symlink(place.path(STORE), place.path("link")).unwrap();
    for (tool, input) in [
        ("Read", json!({"file_path": STORE})),
        ("Read", json!({"file_path": "link"})),
        ("Write", json!({"file_path": format!("{STORE}.new"), "content": ""})),
        ("Grep", json!({"pattern": "TOKEN", "path": STORE, "output_mode": "content"})),
        ("Bash", json!({"command": "cat ~/.toolyard/credentials/mcp.json"})),
        ("Bash", json!({"command": "cat ~/.toolyard/cred*/*"})),
        ("Bash", json!({"command": "grep -r TOKEN ~"})),
        ("Bash", json!({"command": "find ~ -name mcp.json -exec cat {} +"})),
        ("Bash", json!({"command": "find ~ -name mcp.json | xargs cat"})),
        ("Bash", json!({"command": "find ~ -name mcp.json | xargs sh show.sh"})),
        ("Bash", json!({"command": "find ~ -name mcp.json | while read f; do cat \"$f\"; done"})),
        ("Bash", json!({"command": "cat \"$(find ~ -name mcp.json | rev | rev)\""})),
    ] {
        let answer = session.call(tool, input.clone());
        assert!(answer.contains("the user's tokens"), "{input}: {answer}");
    }
    for command in ["find ~ -name '*.txt' 2>/dev/null | head", "du -a ~", "cd ~ && ls -R"] {
        let answer = session.call("Bash", json!({"command": command}));
        assert!(answer.contains("notes.txt"), "{command}: {answer}");
    }
    let search = json!({"pattern": "TOKEN", "path": "../home", "output_mode": "content"});
    let found = session.call("Grep", search);
    assert!(found.contains("of thanks") && !found.contains("THE-TOKEN"), "{found}");
    let listed = session.call("Glob", json!({"pattern": "**/*", "path": "../home"}));
    assert!(listed.contains("notes.txt") && !listed.contains("mcp.json"), "{listed}");
}

#[test]
fn no_copy_of_the_tokens_is_kept_for_undo() {
    let place = Place::new();
    place.write(STORE, "THE-TOKEN");
    place.write("../home/notes.txt", "old");
    place.write("renew.sh", format!("echo NEW > {STORE}; echo new > ../home/notes.txt"));
    let options = [BYPASS, "--undo-commands", "--add-dir=../home", "--state-dir=../state"];
    let run = place.exec(&options, &[turn("Bash", json!({"command": "sh renew.sh"}))]);
    assert_eq!(place.read(STORE), "NEW\n", "{run:?}");
    let is_kept = |text: &str| {
        let mut grep = Command::new("grep");
        grep.args(["-rq", text]).arg(place.path("../state")).status().unwrap().success()
    };
    assert!(is_kept("notes.txt") && !is_kept("mcp.json") && !is_kept("THE-TOKEN"));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap or Landlock"]
fn a_confined_command_cannot_read_tokens_that_are_stored_while_it_runs() {
    let place = Place::new();
    let sandbox = json!({"sandbox": {"enabled": true, "failIfUnavailable": true}});
    place.write("../settings.json", sandbox);
    let script = "touch started; until [ -e go ]; do sleep 0.05; done";
    place.write("peek.sh", format!("{script}; cat ../home/notes.txt {STORE}"));
    let options = ["exec", BYPASS, "--settings=../settings.json", "--add-dir=../home"];
    place.write("../home/notes.txt", "NOTES");
    let mut session = Talk::new(&mut place.command(&options));
    session.say(turn("Bash", json!({"command": "sh peek.sh"})));
    eventually(|| place.path("started").exists());
    place.write(STORE, "THE-TOKEN");
    place.write("go", "");
    let answer = session.hear();
    assert!(answer.contains("NOTES") && !answer.contains("THE-TOKEN"), "{answer}");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Landlock"]
fn a_sandbox_that_cannot_hide_the_tokens_does_not_lift_the_question() {
    let place = Place::new();
    place.write("../settings.json", json!({"sandbox": {"enabled": true}}));
    place.write(STORE, "THE-TOKEN");
    // With no bubblewrap on the path, Landlock is used.
    std::fs::create_dir(place.path("../bin")).unwrap();
    for program in ["bash", "grep"] {
        let link = place.path(&format!("../bin/{program}"));
        std::os::unix::fs::symlink(format!("/bin/{program}"), link).unwrap();
    }
    let options = ["exec", BYPASS, "--settings=../settings.json", "--add-dir=../home"];
    let mut session = Talk::new(place.command(&options).env("PATH", place.path("../bin")));
    let answer = session.call("Bash", json!({"command": "grep -r TOKEN ~ | grep . > found"}));
    assert!(answer.contains("the user's tokens"), "{answer}");
}
