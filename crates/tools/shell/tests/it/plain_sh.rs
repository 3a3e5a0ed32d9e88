//! Bash on a machine that has only `sh`.

use std::os::unix::fs::symlink;
use std::process::Command;

use toolyard_core::Tool;
use toolyard_shell::Bash;

use crate::fixture::*;

const INSIDE: &str = "TOOLYARD_TEST_WITHOUT_BASH";

/// The tool looks at the process's own `PATH`, so the test runs itself again with another.
#[tokio::test]
async fn sh_stands_in_for_bash_and_lines_that_it_reads_otherwise_are_not_trusted() {
    let project = Project::new();
    if std::env::var_os(INSIDE).is_none() {
        symlink("/bin/sh", project.outside.join("sh")).unwrap();
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.arg("plain_sh::").env(INSIDE, "1").env("PATH", &project.outside);
        let printed = String::from_utf8(again.output().unwrap().stdout).unwrap();
        assert!(printed.contains("1 passed"), "{printed}");
        return;
    }
    assert!(Bash::new().description().starts_with("Runs a sh command"));
    project.file("sub/a.txt", "");
    let session = project.bash();
    assert_eq!(bash(&session, "cd sub\nprintf %s \"$#\" ' a\\\n\n b'").await, ok("0 a\\\n\n b"));
    assert_eq!(bash(&session, "echo *").await, ok("a.txt"));
    assert_eq!(bash(&session, &format!("#{}\necho long", "x".repeat(200_000))).await, ok("long"));

    let session = project.session(Bash::new()).allow("Bash(echo *)").build().unwrap();
    let lines = [
        ("pwd", None),
        ("echo $((1 + 1)) {a,b} 'end$'", None),
        ("[[ a > made ]]", ASKS),
        ("echo $'\\'; : >made #'", ASKS),
        ("echo a &>/dev/null false", ASKS),
        ("echo a <<'EOF'\nrow (one)\nEOF", None),
        ("echo <<E\nE\\\n\necho <<F\nE\n: >made\nF", ASKS),
        ("echo $(echo <<E\nE)\necho <<F\nE\n: >made\n)\nF", ASKS),
    ];
    check(&session, &lines).await;
    project.file("secret", "");
    let session = project.session(Bash::new()).deny("Read(secret)").build().unwrap();
    check(&session, &[("cat [^s]ecret", DENIED)]).await;
    assert_eq!(project.read("made"), None);
}
