//! Rules that were written with another starting point in mind.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use toolyard::Verdict::{self, Allow, Ask, Deny};
use toolyard::prelude::*;

use crate::support::*;

fn load_in(machine: &Machine, folder: &str, trust: Trust) -> Settings {
    let loader = Settings::loader(machine.path(folder)).trust(trust);
    loader.home(Some(&machine.path("home"))).managed_file(None).load().unwrap()
}

async fn reading(machine: &Machine, settings: &Settings, file: &str) -> Verdict {
    let runtime = Runtime::builder().settings(settings).default_tools().allow("Read").build();
    let cwd = settings.project().map_or(machine.path("project/app"), Path::to_owned);
    let session = runtime.unwrap().session(cwd).unwrap();
    let input = json!({"file_path": machine.path(file)});
    session.explain("Read", input).await.unwrap().decision.verdict
}

fn repository() -> Machine {
    let machine = Machine::with("project/.git/HEAD", "");
    machine.write("project/app/a", "");
    machine
}

#[tokio::test]
async fn the_roots_restrictions_bind_in_a_subfolder_from_both_places() {
    let machine = repository();
    let deny = ["Read(.env*)", "Read(!.env.example)", "Read(app/keys/a)", "Read(/top)"];
    machine.permit(PROJECT, json!({"deny": deny}));
    machine.permit(LOCAL, json!({"ask": ["Read(/app/notes)"]}));
    machine.permit("project/app/.claude/settings.json", json!({"deny": ["Read(!.env.local)"]}));
    let settings = load_in(&machine, "project/app", Trust::RestrictOnly);
    for (file, expected) in [
        ("app/.env", Deny),
        ("app/.env.local", Deny),
        ("other/.env", Deny),
        ("app/.env.example", Allow),
        ("other/.env.example", Allow),
        ("app/keys/a", Deny),
        ("top", Deny),
        ("app/top", Deny),
        ("app/notes", Ask),
        ("app/a", Allow),
    ] {
        assert_eq!(
            reading(&machine, &settings, &format!("project/{file}")).await,
            expected,
            "{file}"
        );
    }
    let ignored = load_in(&machine, "project/app", Trust::Ignored);
    assert_eq!(reading(&machine, &ignored, "project/app/.env").await, Allow);
}

#[tokio::test]
async fn the_roots_exemption_lifts_no_rule_of_the_subfolder() {
    let machine = repository();
    machine.permit(PROJECT, json!({"deny": ["Read(!a)"]}));
    machine.permit("project/app/.claude/settings.json", json!({"deny": ["Read(a)"]}));
    let settings = load_in(&machine, "project/app", Trust::Trusted);
    assert_eq!(reading(&machine, &settings, "project/app/a").await, Deny);
}

#[test]
fn the_root_grants_nothing_and_a_warning_says_so() {
    let machine = repository();
    machine.permit(PROJECT, json!({"allow": ["Bash"], "defaultMode": "acceptEdits"}));
    let settings = load_in(&machine, "project/app", Trust::Trusted);
    assert_eq!(settings.mode(), None);
    assert_eq!(
        machine.shown(&settings.warnings()[0]),
        format!(
            "{PROJECT}:1: ignored unless toolyard starts in project, trusted: `allow`, `defaultMode`"
        )
    );
}

#[test]
fn outside_a_repository_no_folder_above_is_read() {
    let machine = Machine::with(PROJECT, "{");
    machine.write("project/app/a", "");
    assert_eq!(load_in(&machine, "project/app", Trust::Trusted).files(), []);
}

#[tokio::test]
async fn a_worktree_keeps_the_local_restrictions_of_the_main_checkout() {
    let machine = Machine::new();
    machine.permit(LOCAL, json!({"deny": ["Read(/key)"]}));
    for line in ["init", "commit --allow-empty -m first", "worktree add ../linked"] {
        let mut git = Command::new("git");
        git.current_dir(machine.path("project")).env("HOME", machine.path("home"));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]);
        assert!(git.args(line.split(' ')).output().unwrap().status.success(), "{line}");
    }
    let settings = load_in(&machine, "linked", Trust::RestrictOnly);
    assert_eq!(reading(&machine, &settings, "linked/key").await, Deny);
}

#[tokio::test]
async fn a_given_files_restrictions_start_at_its_folder_too_and_its_grants_do_not() {
    let machine = Machine::new();
    let rules = json!({"deny": ["Edit(/a)", "Edit(x/b)"], "allow": ["Edit(/c)"]});
    machine.permit("project/conf/s.json", rules);
    let loader = machine.loader(Trust::Trusted).file(machine.path("project/conf/s.json"));
    let session = machine.session(&loader.load().unwrap());
    for (file, expected) in
        [("a", Deny), ("conf/a", Deny), ("conf/x/b", Ask), ("c", Allow), ("conf/c", Ask)]
    {
        let input = json!({"file_path": machine.path("project").join(file), "content": ""});
        assert_eq!(
            session.explain("Write", input).await.unwrap().decision.verdict,
            expected,
            "{file}"
        );
    }
}
