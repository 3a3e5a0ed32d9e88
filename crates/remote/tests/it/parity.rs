//! The same rules give the same decision in a workspace as on one machine.

use std::os::unix::fs::symlink;

use fastrand::Rng;
use serde_json::{Value, json};
use toolyard_core::{ChildKind, Mode, Verdict};
use toolyard_dispatch::{Runtime, Session};

use crate::support::*;

const SEEDS: u64 = 100;
const CALLS: usize = 12;
const MODES: [Mode; 6] = [
    Mode::Default,
    Mode::AcceptEdits,
    Mode::Plan,
    Mode::DontAsk,
    Mode::Auto,
    Mode::BypassPermissions,
];
/// On most systems `/bin` is a link.
const PATTERNS: &str = "*.pem !main.pem ./private/** vault/** /src/** src/*.txt alias **/token \
    ./out/** ~/** ~/.ssh/** ../home/** //bin/** //usr/** keys/ **";
const PATHS: &str = "keys/main.pem keys alias private/token private vault/token src/a.txt src . \
    out/note out ~/.ssh/id ~/note ../home/note /bin/sh .git/config new.txt src/../vault/token";
const COMMAND_RULES: [&str; 5] = ["Bash", "Bash(rm *)", "Bash(cat *)", "Write", "Bash(timeout:5)"];

fn plant(scene: &Scene) {
    for name in ["keys/main.pem", "vault/token", "src/a.txt", "../home/note", "../home/keys/id"] {
        scene.write(name, "one\n");
    }
    let links = [
        ("keys/main.pem", "alias"),
        ("vault", "private"),
        ("../home", "out"),
        ("keys", "out/.ssh"),
    ];
    for (target, name) in links {
        symlink(target, scene.path(name)).unwrap();
    }
}

fn word(words: &'static str, rng: &mut Rng) -> &'static str {
    rng.choice(Vec::from_iter(words.split_whitespace())).unwrap()
}

fn rule(rng: &mut Rng) -> (Verdict, String) {
    let verdict = rng.choice([Verdict::Allow, Verdict::Allow, Verdict::Ask, Verdict::Deny]);
    let text = match rng.u8(..6) {
        0 => rng.choice(COMMAND_RULES).unwrap().to_owned(),
        _ => format!("{}({})", word("Read Edit", rng), word(PATTERNS, rng)),
    };
    (verdict.unwrap(), text)
}

/// Some inputs need mending, and some are invalid.
fn call(rng: &mut Rng) -> (&'static str, Value) {
    let path = word(PATHS, rng);
    let program = rng.choice(["cat", "grep -r one", "rm -r", "cp -r src", "echo >", "$EDITOR"]);
    let command = format!("{} {path}", program.unwrap());
    match rng.u8(..9) {
        0 | 1 => ("Read", json!({"file_path": path})),
        2 => ("Write", json!({"file_path": path, "content": ""})),
        3 => ("Grep", json!({"pattern": "one", "path": path}).to_string().into()),
        4 => ("Bash", json!({"command": command, "timeout": "5"})),
        5 => ("Read", rng.choice([json!({"filepath": path}), json!("{\"file_pa")]).unwrap()),
        _ => ("Bash", json!({"command": command})),
    }
}

/// The session and a sub-agent of it. One seed gives both machines the same rules.
async fn sessions(scene: &Scene, is_remote: bool, seed: u64) -> [Session; 2] {
    let rng = &mut Rng::with_seed(seed);
    let mut runtime = usual_tools(Runtime::builder()).home(scene.root().join("home"));
    for _ in 0..rng.u8(..6) {
        runtime = match rule(rng) {
            (Verdict::Allow, rule) => runtime.allow(&rule),
            (Verdict::Ask, rule) => runtime.ask(&rule),
            (_, rule) => runtime.deny(&rule),
        };
    }
    let mut builder = scene.builder(runtime).mode(rng.choice(MODES).unwrap());
    match rng.u8(..8) {
        0 => builder = builder.add_dir(scene.path("out")),
        1 => builder = builder.confine_to([scene.path("")]),
        _ => {}
    }
    let session = if is_remote { scene.open(builder).await } else { builder.build().unwrap() };
    let mut helper = session.child("helper", ChildKind::Plain);
    if rng.bool() {
        helper = helper.mode(rng.choice(MODES).unwrap());
    }
    let both = [session, helper.build().unwrap()];
    for session in &both {
        let (verdict, rule) = rule(rng);
        session.add_rule(verdict, &rule).unwrap();
    }
    both
}

/// If a rule that needs the disk holds beside another cause, the host cites the one that it has found.
fn differs_only_in_its_reason(here: &Value, there: &Value) -> bool {
    let effects = ["decision", "needs_person", "classifiable", "hook_may_approve"];
    here[0]["rule"].is_string()
        && here[0]["decision"] != "allow"
        && effects.iter().all(|field| here[0][field] == there[0][field])
        && here[1] == there[1]
}

async fn decision(session: &Session, (tool, input): (&str, Value)) -> Value {
    match session.explain(tool, input).await {
        Ok(explained) => json!([explained.decision, explained.suggested_rules]),
        Err(error) => json!(error.to_string()),
    }
}

#[tokio::test]
async fn whatever_the_rules_links_and_mode_a_call_gets_the_decision_that_it_would_get_locally() {
    let scene = Scene::new().await;
    plant(&scene);
    let mut differences = Vec::new();
    for seed in 0..SEEDS {
        let local = sessions(&scene, false, seed).await;
        let remote = sessions(&scene, true, seed).await;
        let mut rng = Rng::with_seed(!seed);
        for number in 0..CALLS {
            let call = call(&mut rng);
            let here = decision(&local[number % 2], call.clone()).await;
            let there = decision(&remote[number % 2], call.clone()).await;
            if here != there && !differs_only_in_its_reason(&here, &there) {
                differences.push(format!("seed {seed}, call {number}: {call:?}\n{here}\n{there}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
