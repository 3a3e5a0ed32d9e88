use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolyard::disk::Checkpoints;
use toolyard::prelude::*;

/// A project in a scratch folder, and a session on it with these settings.
struct Project {
    session: Session,
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Project {
    fn new(settings: Value) -> Result<Self, BoxError> {
        // The sandbox lets commands write in the system's temporary folder, so this one is elsewhere.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let path = folder.path().canonicalize()?.join("project");
        fs::create_dir_all(path.join(".claude"))?;
        fs::write(path.join(".claude/settings.json"), settings.to_string())?;
        let loader = Settings::loader(&path).trust(Trust::Trusted).home(None).managed_file(None);
        let session = my_tools::runtime(&loader.load()?).build()?.session(&path)?;
        Ok(Self { session, path, _folder: folder })
    }

    async fn call(&self, tool: &str, input: Value) -> CallResult {
        self.session.turn([ToolCall::new(tool, tool, input)]).await.into_results().remove(0)
    }

    async fn edit(&self, file: &str, old: &str, new: &str) -> CallResult {
        self.call("Edit", json!({"file_path": file, "old_string": old, "new_string": new})).await
    }
}

fn failure(result: &CallResult) -> Option<FailureKind> {
    result.failure.as_ref().map(|failure| failure.kind)
}

#[tokio::test]
async fn run_tests_obeys_bash_rules_and_keeps_its_filter_as_text() -> Result<(), BoxError> {
    let unruled = Project::new(json!({}))?;
    let asked = unruled.call("RunTests", json!({"filter": "a"})).await;
    assert_eq!(failure(&asked), Some(FailureKind::NeedsApproval));

    let rules = json!({"allow": ["Bash(sh test.sh *)"], "deny": ["Bash(sh test.sh slow)"]});
    let project = Project::new(json!({"permissions": rules}))?;
    fs::write(project.path.join("test.sh"), "echo \"ran $1\"")?;
    let ran = project.call("RunTests", json!({"filter": "a; touch made"})).await;
    assert_eq!(ran.text(), "ran a; touch made");
    assert!(!project.path.join("made").exists());
    let denied = project.call("RunTests", json!({"filter": "slow"})).await;
    assert_eq!(failure(&denied), Some(FailureKind::Denied));
    Ok(())
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn run_tests_and_the_renamed_bash_are_sandboxed() -> Result<(), BoxError> {
    let project = Project::new(json!({"sandbox": {"enabled": true}}))?;
    fs::write(project.path.join("test.sh"), "touch \"$1\" \"../$1\"")?;
    project.call("RunTests", json!({"filter": "one"})).await;
    project.call("shell", json!({"command": "sh test.sh two"})).await;
    for name in ["one", "two"] {
        assert!(project.path.join(name).exists(), "{name}");
        assert!(!project.path.with_file_name(name).exists(), "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn an_edit_is_formatted_and_both_changes_are_undone_together() -> Result<(), BoxError> {
    let project = Project::new(json!({"permissions": {"allow": ["Edit(*.sql)"]}}))?;
    let file = project.path.join("query.sql");
    fs::write(&file, "select a from t\r\n")?;
    project.call("Read", json!({"file_path": "query.sql"})).await;
    project.edit("query.sql", "a from", "a, b from").await;
    assert_eq!(fs::read_to_string(&file)?, "select\r\n  a,\r\n  b\r\nfrom\r\n  t\r\n");

    let checkpoints = project.session.state().extensions.get_or_default::<Checkpoints>();
    checkpoints.undo_to(checkpoints.mark_before("Edit").ok_or("no checkpoint")?);
    assert_eq!(fs::read_to_string(&file)?, "select a from t\r\n");
    Ok(())
}

#[tokio::test]
async fn the_formatting_edit_obeys_edit_rules() -> Result<(), BoxError> {
    let rules = json!({"allow": ["Edit(*.sql)"], "deny": ["Edit(kept.sql)"]});
    let project = Project::new(json!({"permissions": rules}))?;
    fs::write(project.path.join("kept.sql"), "select a from t\n")?;
    project.call("Read", json!({"file_path": "kept.sql"})).await;
    let edited = project.edit("kept.sql", "a from", "b from").await;
    let formatted = project.call("FormatSql", json!({"file_path": "kept.sql"})).await;
    assert_eq!([failure(&edited), failure(&formatted)], [Some(FailureKind::Denied); 2]);
    assert_eq!(fs::read_to_string(project.path.join("kept.sql"))?, "select a from t\n");
    Ok(())
}

#[tokio::test]
async fn the_renamed_bash_obeys_bash_rules() -> Result<(), BoxError> {
    let rules = json!({"allow": ["Bash"], "deny": ["Bash(touch kept*)"]});
    let project = Project::new(json!({"permissions": rules}))?;
    let offered = project.session.definitions(Dialect::Anthropic);
    assert!(offered.iter().any(|tool| tool["name"] == "shell"));
    assert!(offered.iter().all(|tool| tool["name"] != "Bash"));

    let allowed = project.call("shell", json!({"command": "touch made"})).await;
    let denied = project.call("shell", json!({"command": "touch kept"})).await;
    assert_eq!([failure(&allowed), failure(&denied)], [None, Some(FailureKind::Denied)]);
    assert!(project.path.join("made").exists() && !project.path.join("kept").exists());
    Ok(())
}
