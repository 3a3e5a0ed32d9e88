use serde_json::json;
use toolyard_core::{Budget, Mode};
use toolyard_dispatch::Session;
use toolyard_shell::{Bash, ShellOutput};

use crate::fixture::*;

async fn output_of(session: &Session, command: &str) -> ShellOutput {
    serde_json::from_value(call(session, "Bash", json!({ "command": command })).await.data).unwrap()
}

fn stored(output: &ShellOutput) -> String {
    std::fs::read_to_string(output.output_file.as_ref().unwrap()).unwrap()
}

#[tokio::test]
async fn split_characters_and_invalid_bytes_are_survived() {
    let project = Project::new();
    let command = r"printf '\320'; sleep 0.1; printf '\264\377END\346'";
    assert_eq!(bash(&project.bash(), command).await, ok("д\u{fffd}END\u{fffd}"));
}

#[tokio::test]
async fn the_limit_counts_characters() {
    let project = Project::new();
    let session = project.bash();
    let whole = output_of(&session, "printf '日%.0s' {1..30000}").await;
    assert_eq!((whole.output, whole.output_file), ("日".repeat(30_000), None));
    let cut = output_of(&session, "printf '日%.0s' {1..30001}").await;
    assert_eq!(stored(&cut), "日".repeat(30_001));
    assert!(cut.output.chars().count() < 30_000);
}

#[tokio::test]
async fn long_output_keeps_whole_lines_at_both_ends_and_names_its_file() {
    let project = Project::new();
    let session = project.bash();
    let output = output_of(&session, "seq 100000 199999").await;
    let lines = |range: std::ops::Range<u32>| range.map(|n| format!("{n}\n")).collect::<String>();
    let note = format!(
        "[671007 of 700000 bytes are left out here. Read or Grep the whole output in {} ]",
        output.output_file.as_ref().unwrap().display()
    );
    assert_eq!(
        output.output,
        format!("{}{note}\n{}", lines(100_000..102_071), lines(197_929..200_000))
    );
    assert_eq!(stored(&output), lines(100_000..200_000));
}

#[tokio::test]
async fn the_file_is_capped_and_still_has_the_end() {
    let project = Project::new();
    let session = project.bash();
    let output = output_of(&session, "yes 0123456789 | head -c 70000000; echo THE END").await;
    let file = stored(&output);
    assert!((63 << 20..=64 << 20).contains(&file.len()) && file.ends_with("THE END\n"));
    assert!(output.output.contains("the limit is 64 MiB") && output.output.ends_with("THE END\n"));
}

#[tokio::test]
async fn a_spent_budget_stops_the_file_and_says_so() {
    let project = Project::new();
    let session = project.session(Bash::new()).budget(Budget::new().with_stored_bytes(200_000));
    let session = session.mode(Mode::BypassPermissions).build().unwrap();
    let output = output_of(&session, "seq 100000 199999").await;
    assert!(stored(&output).len() <= 200_000 && output.output.contains("budget"));
}

#[tokio::test]
async fn a_secret_is_masked_in_the_file_even_when_split() {
    let project = Project::new();
    let session = project.session(Bash::new()).secret("made-up-secret");
    let session = session.mode(Mode::BypassPermissions).build().unwrap();
    let output = output_of(&session, "seq 20000; printf made-up; sleep 0.1; echo -secret").await;
    assert!(stored(&output).ends_with("20000\n[secret]\n"));
}
