use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use toolyard::prelude::*;
use toolyard::{Remember, RuleStore, Verdict};

use crate::faults::utf16;
use crate::support::*;

async fn save(settings: &Settings, rules: &[&str], place: Remember) -> Result<(), String> {
    let rules: Vec<_> = rules.iter().map(|rule| rule.to_string()).collect();
    settings.rule_store().add_allow_rules(&rules, place).await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn each_place_gets_a_versioned_file() {
    let machine = Machine::new();
    let expected = "{\n  \"formatVersion\": 1,\n  \"permissions\": {\n    \"allow\": [\n      \"Bash(ls *)\"\n    ]\n  }\n}\n";
    for (place, file) in [
        (Remember::LocalSettings, "project/.toolyard/settings.local.json"),
        (Remember::ProjectSettings, "project/.toolyard/settings.json"),
        (Remember::UserSettings, "home/.toolyard/settings.json"),
    ] {
        save(&machine.load(Trust::Trusted), &["Bash(ls *)"], place).await.unwrap();
        assert_eq!(machine.read(file), expected);
    }
}

#[tokio::test]
async fn comments_layout_and_encoding_are_kept_and_no_rule_is_doubled() {
    let file = |more: &str| {
        format!(
            "// café\r\n{{\r\n\t\"z\":   1e3, /* mine */\r\n\t\"permissions\": {{\r\n\t\t\"allow\": [\r\n\
             \t\t\t\"Read\", // why\r\n{more}\t\t],\r\n\t}},\r\n}}"
        )
    };
    let encodings: [fn(&str) -> Vec<u8>; 3] =
        [|text| text.into(), |text| format!("\u{feff}{text}").into(), utf16];
    for encode in encodings {
        let machine = Machine::with(LOCAL, encode(&file("")));
        let rule = r#"Bash(echo "é\")"#;
        save(&machine.load(Trust::Trusted), &["Read", rule, rule], Remember::LocalSettings)
            .await
            .unwrap();
        let expected = encode(&file(&format!("\t\t\t{},\r\n", json!(rule))));
        assert_eq!(fs::read(machine.path(LOCAL)).unwrap(), expected);
    }
}

#[tokio::test]
async fn a_file_that_has_become_faulty_is_left_alone() {
    let machine = Machine::new();
    let settings = machine.load(Trust::Trusted);
    for content in
        [r#"{"a": "#, "[]", r#"{"permissions": 1}"#, r#"{"permissions": {"allow": "Read"}}"#]
    {
        machine.write(LOCAL, content);
        let error = save(&settings, &["Edit"], Remember::LocalSettings).await.unwrap_err();
        assert!(error.contains("settings.local.json:1: "), "{error}");
        assert_eq!(machine.read(LOCAL), content);
    }
}

#[tokio::test]
async fn a_projects_link_cannot_steer_the_write_but_the_users_is_followed() {
    let machine = Machine::with("outside/dotfile.json", "{}");
    symlink(machine.path("outside/dotfile.json"), machine.path(LOCAL)).unwrap();
    symlink(machine.path("outside/dotfile.json"), machine.path(USER)).unwrap();
    symlink(machine.path("outside"), machine.path("project/.toolyard")).unwrap();
    let settings = machine.load(Trust::Trusted);
    for place in [Remember::LocalSettings, Remember::ProjectSettings] {
        assert!(save(&settings, &["Edit"], place).await.unwrap_err().contains("it leads to"));
    }
    assert_eq!(machine.read("outside/dotfile.json"), "{}");
    assert!(!machine.path("outside/settings.json").exists());

    save(&settings, &["Edit"], Remember::UserSettings).await.unwrap();
    assert!(
        machine.read("outside/dotfile.json").contains("Edit") && machine.path(USER).is_symlink()
    );
}

#[tokio::test]
async fn an_ignored_project_is_not_written() {
    let machine = Machine::new();
    assert!(save(&machine.load(Trust::Ignored), &["Edit"], Remember::LocalSettings).await.is_err());
    assert!(!machine.path("project/.toolyard").exists());
}

#[tokio::test]
async fn simultaneous_saves_lose_nothing() {
    let machine = Machine::with(USER, "");
    let (rules, mut saves) = ((0..10).map(|n| format!("Tool{n}")), tokio::task::JoinSet::new());
    for rule in rules.clone() {
        let settings = machine.load(Trust::Trusted);
        saves
            .spawn(async move { save(&settings, &[&rule], Remember::UserSettings).await.unwrap() });
    }
    saves.join_all().await;
    let mut saved: Value = serde_json::from_str(&machine.read(USER)).unwrap();
    saved["permissions"]["allow"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(saved, json!({"permissions": {"allow": rules.collect::<Vec<_>>()}}));
}

#[tokio::test]
async fn a_remembered_approval_holds_at_the_next_start() {
    struct Always;

    #[async_trait]
    impl Prompter for Always {
        async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
            Ok(Answer::allow_and_remember(request.suggested_rules, Remember::LocalSettings))
        }
    }

    let machine = Machine::new();
    let runtime = Runtime::builder().default_tools().settings(&machine.load(Trust::Trusted));
    let session =
        runtime.build().unwrap().session_builder(machine.path("project")).prompter(Always);
    let call = ToolCall::new("a", "Write", json!({"file_path": "a.txt", "content": "x"}));
    assert!(!session.build().unwrap().turn([call]).await.results()[0].is_error());
    fs::remove_file(machine.path("project/a.txt")).unwrap();
    let verdicts = machine.writing(Trust::Trusted, ["project/a.txt", "outside/a.txt"]).await;
    assert_eq!(verdicts, [Verdict::Allow, Verdict::Ask]);
}
