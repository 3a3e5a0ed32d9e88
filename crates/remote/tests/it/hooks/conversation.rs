//! Hooks round the conversation: variables and the transcript.

use std::sync::Arc;

use toolyard_core::{Message, Role};
use toolyard_dispatch::Milestone;

use super::*;

fn exports(code: &str) -> String {
    format!(r#"echo '{code}' >>"$CLAUDE_ENV_FILE""#)
}

#[tokio::test]
async fn a_far_hooks_variables_reach_commands_but_not_hooks_also_after_a_lost_link() {
    let scene = scene().await;
    let hooks = [
        far("SessionStart", "", exports(r#"export STAGE="$PLACE-one" PLACE=moved"#)),
        far("SessionStart", "", exports(r#"export STAGE="$STAGE-two""#)),
        far("PreToolUse", "", r#"echo "$PLACE$STAGE" >>log"#),
    ];
    let session = open(&scene, hooks).await;
    assert_eq!(session.run_hooks(Milestone::start()).await.warnings, [""; 0]);
    for _ in 0..2 {
        assert_has(ok(&session, bash("echo $STAGE $PLACE")).await, "far-one-two moved");
        scene.wire.cut();
    }
    assert_eq!(scene.read("log"), "far\nfar\n");

    let hosts = session.state().child_env_policy().current();
    assert!(hosts.iter().all(|(name, _)| name != "STAGE"));
    assert!(!json!(session.snapshot()).to_string().contains("far-one-two"));
}

#[tokio::test]
async fn of_a_host_hooks_variables_only_new_ones_that_are_no_secrets_go() {
    let scene = scene().await;
    let code = format!(
        "export STAGE=testing PLACE=$PLACE-more MY_TOKEN=KEPT-1 DB=pg://me:KEPT-2@db A=KEPT{SECRET}"
    );
    let session = open(&scene, [near("SessionStart", "", exports(&code))]).await;
    let warnings = session.run_hooks(Milestone::start()).await.warnings;
    assert_has(warnings.concat(), "A, DB, MY_TOKEN, PLACE");
    for _ in 0..2 {
        assert_has(ok(&session, bash("echo $STAGE $PLACE.")).await, "testing far.");
        scene.wire.cut();
    }
    assert_eq!(scene.wire.sent("KEPT"), 0);
}

#[tokio::test]
async fn the_far_transcript_grows_and_has_no_secrets_or_results() {
    let scene = scene().await;
    let copy = r#"cp "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" copy"#;
    let session = open(&scene, [far("Stop", "", copy)]).await;
    let lines_after = async |history: &[Arc<Message>]| {
        let feedback = session.run_hooks(Milestone::answer("").with_history(history)).await;
        assert_eq!(feedback.warnings, [""; 0]);
        scene.read("copy").lines().count()
    };
    let mut history = vec![Arc::new(Message::user(format!("FIRST {SECRET}")))];
    assert_eq!(lines_after(&history).await, 1);

    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "PRIVATE-MAIL"});
    history.push(Arc::new(Message::new(Role::User, vec![serde_json::from_value(result).unwrap()])));
    assert_eq!(lines_after(&history).await, 2);
    assert_has(scene.read("copy"), "FIRST [secret]");
    assert_eq!(["FIRST", SECRET, "PRIVATE-MAIL"].map(|text| scene.wire.sent(text)), [1, 0, 0]);

    std::fs::remove_dir_all(scene.state_folders()[0].join("workspace-transcripts")).unwrap();
    history.push(Arc::new(Message::user("THIRD")));
    assert_eq!(lines_after(&history).await, 3);
    assert_eq!(lines_after(&[Arc::new(Message::user("A summary."))]).await, 1);
}
