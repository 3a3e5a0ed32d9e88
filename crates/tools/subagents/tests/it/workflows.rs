use serde_json::{Value, json};
use toolyard_core::{CallResult, FailureKind, Mode};

use crate::support::*;

const RELEASE: &str = r#"
description: Notes: writes them
arguments:
  who: Whom to greet
  file: {default: notes.txt}
steps:
  - id: greet
    tool: Bash
    input:
      command: echo hello {{args.who}}
  - tool: Write
    input: {file_path: "{{args.file}}", content: "<{{ steps.greet.text }}> {{.Other}}"}
  - tool: Bash
    input: {command: touch last}
"#;

async fn run(project: &Project, mode: Mode, args: Value) -> CallResult {
    call(&project.session(mode), "Workflow", json!({"name": "flow", "args": args})).await
}

fn one_command(project: &Project, command: &str) {
    let flow = json!({"arguments": ["v"], "steps": [{"id": "s", "tool": "Bash", "input": {"command": command}}]});
    project.write(".toolyard/workflows/flow.json", flow.to_string());
}

#[tokio::test]
async fn steps_get_arguments_and_earlier_outputs() {
    let project = project([]);
    project.write(".toolyard/workflows/flow.yaml", RELEASE);
    let result = run(&project, Mode::BypassPermissions, json!({"who": "you"})).await;
    assert!(!result.is_error(), "{result:?}");
    assert_eq!(
        (project.read("notes.txt").as_str(), project.has("last")),
        ("<hello you> {{.Other}}", true)
    );
    has(run(&project, Mode::Default, json!({})).await.text(), "needs the argument `who`");
    has(run(&project, Mode::Default, json!({"whom": 1})).await.text(), "Use one of: file, who.");
}

#[tokio::test]
async fn each_step_is_decided_by_itself_and_a_refusal_ends_the_run() {
    let project = project([]);
    project.write(".toolyard/workflows/flow.yaml", RELEASE);
    for (mode, kind) in
        [(Mode::Default, FailureKind::NeedsApproval), (Mode::Plan, FailureKind::Denied)]
    {
        let result = run(&project, mode, json!({"who": "you"})).await;
        has(result.text(), "stopped after 1 of 3 steps");
        assert_eq!(result.failure.unwrap().kind, kind);
    }
    assert!(!project.has("notes.txt") && !project.has("last"));
}

#[tokio::test]
async fn a_value_stays_one_word_however_the_command_quotes_it() {
    let project = project([]);
    let spots = ["{{args.v}}", "'{{args.v}}'", "\"{{args.v}}\""];
    let values = [
        "",
        "a  b",
        "it's",
        "\"; echo x; \"",
        "'; echo x; '",
        "$(echo x) `echo x` $HOME",
        "*",
        "a\\",
        "a\nb",
        "{{args.v}}",
    ];
    for spot in spots {
        one_command(&project, &format!("# it's a test\nprintf '<%s>' ${{NONE}}{spot}"));
        for value in values {
            let result = run(&project, Mode::BypassPermissions, json!({"v": value})).await;
            assert_eq!(result.data["s"]["text"], format!("<{value}>"), "{spot}: {result:?}");
        }
    }
}

#[test]
fn a_place_that_quotes_cannot_protect_is_refused_when_the_file_is_read() {
    let project = project([]);
    for start in [
        "cat <<E\n",
        "echo `a ",
        "echo \"$(a ",
        "echo $((",
        "echo ${a:-",
        "a # ",
        "a $",
        "a \\",
        "a $'",
    ] {
        one_command(&project, &format!("{start}{{{{args.v}}}}"));
        has(
            project.warnings().concat(),
            "flow.json is skipped: in step 1: a value cannot be quoted safely",
        );
    }
    one_command(&project, "echo {{steps.s.text}}");
    has(project.warnings().concat(), "neither an argument nor an earlier step's");
}

#[test]
fn a_value_is_never_typed_into_a_terminal() {
    let project = project([]);
    let step = json!({"tool": "Terminal", "input": {"action": "send", "text": "ls {{args.v}}"}});
    let flow = json!({"arguments": ["v"], "steps": [step]});
    project.write(".toolyard/workflows/flow.json", flow.to_string());
    has(project.warnings().concat(), "cannot be quoted safely in what is typed");
}

#[tokio::test]
async fn the_manuals_workflow_runs_whether_or_not_its_log_exists() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/subagents.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let (_, example) = manual.split_once("```yaml\n").unwrap();
    let project = project([]);
    project.write(".toolyard/workflows/test.yaml", example.split_once("```").unwrap().0);
    let env = project.with_program("cargo", "#!/bin/sh\necho \"$@\"\n");
    for earlier in [None, Some(String::new()), Some("an earlier run\n".repeat(50_000))] {
        if let Some(log) = earlier {
            project.write("test.log", log);
        }
        let session = project.builder(|it| it.mode(Mode::BypassPermissions).enable("workflow"));
        let session = session.env_policy(env.clone()).build().unwrap();
        for package in ["one", "two"] {
            let input = json!({"name": "test", "args": {"package": package}});
            let result = call(&session, "Workflow", input).await;
            assert_eq!(project.read("test.log"), format!("test -p {package}"), "{result:?}");
        }
    }
}

#[tokio::test]
async fn a_cancelled_run_says_which_steps_are_done() {
    let project = project([]);
    let steps = ["true", "touch begun; sleep 60", "touch last"].map(
        |command| json!({"tool": "Bash", "input": {"command": command}, "continue_on_error": true}),
    );
    project.write(".toolyard/workflows/flow.json", json!({"steps": steps}).to_string());
    let session = project.permissive();
    let cancel = async {
        until(|| project.has("begun")).await;
        session.cancel_turns();
    };
    let (result, ()) = tokio::join!(call(&session, "Workflow", json!({"name": "flow"})), cancel);
    has(result.text(), "stopped after 1 of 3 steps");
    assert_eq!(
        (result.failure.unwrap().kind, project.has("last")),
        (FailureKind::Cancelled, false)
    );
}
