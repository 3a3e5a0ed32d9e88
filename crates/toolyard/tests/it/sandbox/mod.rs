mod hosts;
mod paths;
mod servers;
mod trust;

use serde_json::{Value, json};
use toolyard::FailureKind;
use toolyard::prelude::*;
use toolyard::tools::shell::Bash;

use crate::support::*;

fn set(machine: &Machine, file: &str, sandbox: Value) {
    machine.write(file, json!({"sandbox": sandbox}).to_string());
}

fn bash(command: &str) -> [ToolCall; 1] {
    [ToolCall::new("a", "Bash", json!({"command": command}))]
}

const GIVEN: &str = "outside/given.json";

/// Those of `files` that a command can read. A script does the reading, so only the sandbox can stop it.
async fn readable(machine: &Machine, session: &Session, files: &[&str]) -> Vec<String> {
    reached(machine, session, "cat \"$f\"", files).await
}

async fn writable(machine: &Machine, session: &Session, files: &[&str]) -> Vec<String> {
    reached(machine, session, "echo changed >\"$f\"", files).await
}

async fn reached(machine: &Machine, session: &Session, how: &str, files: &[&str]) -> Vec<String> {
    let root = machine.path("").display().to_string();
    let attempt = format!("for f; do ({how}) >/dev/null 2>&1 && echo \"$f\"; done; echo end");
    machine.write("project/try.sh", format!("cd '{root}'; {attempt}"));
    let text = output(session, &format!("sh '{root}/project/try.sh' {}", files.join(" "))).await;
    assert!(text.lines().any(|line| line == "end"), "{text}");
    text.lines().take_while(|line| *line != "end").map(str::to_owned).collect()
}

async fn output(session: &Session, command: &str) -> String {
    session.turn(bash(command)).await.results()[0].text()
}

#[test]
fn faults_have_their_lines() {
    let file = |line: &str| format!("{{\"sandbox\": {{\n\"failIfUnavailable\": false,\n{line}}}}}");
    for (line, cause) in [
        (
            r#""enabled": "yes""#,
            "`sandbox.enabled`: invalid type: string \"yes\", expected a boolean",
        ),
        (
            r#""credentials": {"envVars": [{"mode": "deny"}]}"#,
            r#"each entry of `sandbox.credentials.envVars` must be like {"name": "…", "mode": "deny"}"#,
        ),
        (r#""network": []"#, "`sandbox.network` must be an object"),
        (
            r#""filesystem": {"denyRead": "a"}"#,
            "`sandbox.filesystem.denyRead` must be a list of strings",
        ),
    ] {
        assert_eq!(Machine::with(USER, file(line)).error(), format!("{USER}:3: {cause}"));
    }
}

#[tokio::test]
async fn tools_that_were_not_given_the_sandbox_run_no_command() {
    let machine = Machine::new();
    set(&machine, USER, json!({"enabled": true}));
    let runtime = Runtime::builder()
        .default_tools()
        .tool(Bash::new())
        .settings(&machine.load(Trust::Trusted));
    let session = runtime.allow("Bash").build().unwrap().session(machine.path("project")).unwrap();
    let outcome = session.turn(bash("touch ran")).await;
    assert_eq!(outcome.results()[0].failure.as_ref().unwrap().kind, FailureKind::Denied);
    assert!(!machine.path("project/ran").exists());
}

#[tokio::test]
async fn a_bash_without_the_sandbox_runs_nothing_though_other_tools_have_it() {
    let machine = Machine::new();
    set(&machine, USER, json!({"enabled": true}));
    let settings = machine.load(Trust::Trusted);
    let _given_to_another_tool = settings.sandbox();
    let touch = build_tool("Touch", |_: NoInput, cx| async move { Bash::run(&cx).await })
        .prepare_with(|_, cx| Bash::new().declare("touch ran", &cx));
    let runtime = Runtime::builder().default_tools().settings(&settings).allow("Bash");
    let runtime = runtime.tool(touch).tool(Bash::new()).build().unwrap();
    let session = runtime.session(machine.path("project")).unwrap();
    for calls in [bash("touch ran"), [ToolCall::new("a", "Touch", "")]] {
        let text = session.turn(calls).await.results()[0].text();
        assert!(text.contains("it needs `Settings::sandbox`"), "{text}");
    }
    assert!(!machine.path("project/ran").exists());
}

#[tokio::test]
#[ignore = "needs bubblewrap or Landlock"]
async fn lists_merge_and_a_project_relaxes_the_sandbox_only_when_trusted() {
    let machine = Machine::with("outside/user/.keep", "");
    machine.write("outside/project/.keep", "");
    machine.permit(MANAGED, json!({"allow": ["Bash"]}));
    let writable = |folder: &str| json!({"allowWrite": [machine.path(folder)]});
    set(
        &machine,
        USER,
        json!({"enabled": true, "failIfUnavailable": true, "filesystem": writable("outside/user")}),
    );
    set(&machine, PROJECT, json!({"filesystem": writable("outside/project")}));
    machine.write(
        "project/try.sh",
        "for d in user project .; do touch ../outside/$d/x 2>/dev/null && echo $d; done; true",
    );
    for (trust, written) in [(Trust::RestrictOnly, "user"), (Trust::Trusted, "user\nproject")] {
        let outcome = machine.session(&machine.load(trust)).turn(bash("sh try.sh")).await;
        assert_eq!(outcome.results()[0].text().trim(), written);
    }

    set(&machine, PROJECT, json!({"enabled": false}));
    assert!(machine.load(Trust::RestrictOnly).sandbox().backend().is_some());
    assert!(machine.load(Trust::Trusted).sandbox().backend().is_none());

    machine.write(USER, "{\"sandbox\": {\"network\": {\"allowedDomains\": [\n\"a b\"]}}}");
    set(&machine, PROJECT, json!({"enabled": true}));
    assert!(machine.error().starts_with(&format!("{USER}:2: \"a b\" is not a sandbox domain")));
}
