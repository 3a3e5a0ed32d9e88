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

/// Each of the two bars is far longer than a result may be.
const WARNING_BETWEEN_BARS: &str = r"printf '\r%s of 9000' {1..9000}; echo
    printf '\033[33mwarning\033[0m\r\n'; printf '\r%s of 9000' {1..9000}";
const AS_READ: &str = "9000 of 9000\nwarning\n9000 of 9000\n\
    [Lines that were redrawn, as with CR, show only their last state.]";

#[tokio::test]
async fn a_progress_bar_does_not_push_out_a_warning_and_the_host_gets_the_raw_bytes() {
    let project = Project::new();
    let session = project.bash();
    let raw = project.sh(WARNING_BETWEEN_BARS);
    let waited = call(&session, "Bash", json!({ "command": WARNING_BETWEEN_BARS })).await;
    assert_eq!(waited.text(), AS_READ);
    let id = job(&session, WARNING_BETWEEN_BARS).await;
    let of_job = call(&session, "TaskOutput", json!({ "task_id": id })).await;
    assert_eq!(of_job.text(), format!("Job {id} (Work) has finished.\n{AS_READ}\nExit code 0"));
    for data in [waited.data, of_job.data] {
        assert!(data["output"].as_str().unwrap().starts_with("\r1 of 9000\r2 of"));
        assert_eq!(project.read(data["output_file"].as_str().unwrap()).as_ref(), Some(&raw));
    }
}

#[tokio::test]
async fn codes_are_dropped_from_a_failure_and_cannot_hide_a_secret_at_the_cut() {
    let project = Project::new();
    let session = project.session(Bash::new()).secret("made-up-secret");
    let session = session.mode(Mode::BypassPermissions).build().unwrap();
    let red = r"printf '\033[31mno\033[0m\r\n'; exit 2";
    assert_eq!(bash(&session, red).await, failed("no\nExit code 2"));
    let split = r"printf '%14490smade-\033[1mup-secret%20000s.' '' ''";
    let (_, text) = bash(&session, split).await;
    assert!(text.contains("[secret]") && !text.contains("made-"));
}
