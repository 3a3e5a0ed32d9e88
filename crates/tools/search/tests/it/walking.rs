//! What both tools enter, leave out and report.

use std::time::Duration;

use serde_json::json;
use toolyard_core::{
    Answer, BoxError, FailureKind, PermissionRequest, Prompter, ToolCall, async_trait,
};
use toolyard_dispatch::{Runtime, RuntimeBuilder};
use toolyard_search::{Glob, Grep};

use crate::project::{Project, block_on, tools};

/// The `.txt` files under `path`, on which the two tools must agree.
fn listed(project: &Project, runtime: impl Fn() -> RuntimeBuilder, path: &str) -> String {
    let grep = json!({"pattern": "x", "glob": "*.txt", "path": path});
    let glob = json!({"pattern": "**/*.txt", "path": path});
    let listed = project.call_with(runtime(), "Grep", grep).text();
    assert_eq!(project.call_with(runtime(), "Glob", glob).text(), listed);
    listed
}

fn repository() -> Project {
    let names = [".git", ".hg", ".hidden", ".venv", "build/sub", "logs", "src", "src/build"];
    let project = Project::new(&[
        (".gitignore", "\u{feff}build/\r\nlogs/*\r\n!.keep\r\n"),
        (".venv/.gitignore", "*\n"),
        ("logs/.keep", ""),
    ]);
    names.iter().for_each(|folder| project.write(&format!("{folder}/a.txt"), "x\n", 0));
    project
}

#[test]
fn hidden_files_are_found_and_ignored_ones_only_when_named() {
    let project = repository();
    assert_eq!(listed(&project, tools, "."), ".hidden/a.txt\nsrc/a.txt");
    for folder in ["src", "build/sub", "logs", ".venv", ".git"] {
        assert_eq!(listed(&project, tools, folder), format!("{folder}/a.txt"));
    }
}

#[test]
fn the_host_can_turn_ignore_files_off() {
    let (grep, glob) = (Grep::new().ignore_files(false), Glob::new().ignore_files(false));
    assert_eq!(
        listed(&repository(), || Runtime::builder().tool(grep.clone()).tool(glob.clone()), "."),
        ".hidden/a.txt\n.venv/a.txt\nbuild/sub/a.txt\nlogs/a.txt\nsrc/a.txt\nsrc/build/a.txt"
    );
}

#[test]
fn denied_files_are_left_out() {
    let project = Project::of(&["key.txt", "open.txt", "secrets/deep/a.txt"]);
    let runtime = || tools().deny("Read(key.txt)").deny("Read(secrets/**)");
    assert_eq!(listed(&project, runtime, "."), "open.txt");
}

#[test]
fn a_file_under_an_ask_rule_is_left_out_with_a_note_whether_or_not_it_matches() {
    let note = "Left out, because a rule asks first: .env. To ask, give one as `path`.";
    let nothing = "No matches in 1 file. Ignored files are left out unless `path` names them or their folder.";
    for (tool, input, found) in [
        ("Grep", json!({"pattern": "x", "output_mode": "content"}), "open:1:x\n"),
        ("Grep", json!({"pattern": "x", "output_mode": "count"}), "open:1\n"),
        ("Grep", json!({"pattern": "x"}), "open\n"),
        ("Grep", json!({"pattern": "y"}), nothing),
        ("Glob", json!({"pattern": "*"}), "open\n"),
    ] {
        let result =
            Project::of(&[".env", "open"]).call_with(tools().ask("Read(.env)"), tool, input);
        assert_eq!(result.text(), format!("{found}\n{note}"));
    }
}

struct Approving;

#[async_trait]
impl Prompter for Approving {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        Ok(Answer::allow())
    }
}

#[test]
fn an_approved_search_of_a_folder_under_an_ask_rule_sees_its_files() {
    let project = Project::of(&["keys/a"]);
    let runtime = tools().ask("Read(keys/**)").build().unwrap();
    let session = runtime.session_builder(project.path("")).prompter(Approving).build().unwrap();
    let call = ToolCall::new("call", "Grep", json!({"pattern": "x", "path": "keys"}));
    let outcome = block_on(async { session.turn([call]).await });
    assert_eq!(outcome.results()[0].text(), "keys/a");
}

#[test]
fn running_out_of_time_is_an_error_not_an_empty_result() {
    for tool in ["Grep", "Glob"] {
        let runtime = Runtime::builder()
            .tool(Grep::new().time_limit(Duration::ZERO))
            .tool(Glob::new().time_limit(Duration::ZERO));
        let result = Project::of(&["x"]).call_with(runtime, tool, json!({"pattern": "x?"}));
        assert_eq!(result.failure.unwrap().kind, FailureKind::TimedOut);
    }
}

#[test]
fn a_search_stops_in_the_middle_of_a_large_file() {
    let project = Project::new(&[("large", &"x\n".repeat(20_000_000))]);
    let runtime = Runtime::builder().tool(Grep::new().time_limit(Duration::from_millis(5)));
    let input = json!({"pattern": "x", "path": "large", "output_mode": "count"});
    let text = project.call_with(runtime, "Grep", input).text();
    assert!(text.contains("timed out") && !text.contains("large:20000000"), "{text}");
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use super::*;
    use crate::project::assert_starts;

    #[test]
    fn pipes_and_bad_links_hold_nothing_up() {
        let project = Project::of(&[".git/HEAD", "sub/a.txt"]);
        let pipes = ["pipe.txt", "sub/.gitignore"].map(|name| project.path(name));
        assert!(Command::new("mkfifo").args(pipes).status().unwrap().success());
        symlink("nowhere", project.path("dangling.txt")).unwrap();
        symlink(".", project.path("loop")).unwrap();
        assert_eq!(listed(&project, tools, "."), "sub/a.txt");
        assert_eq!(listed(&project, tools, "sub"), "sub/a.txt");
        let named = project.grep(json!({"pattern": "x", "path": "pipe.txt"}));
        assert_starts(&named, "`pipe.txt` is a device, pipe or socket");
    }

    #[test]
    fn a_link_reveals_nothing_that_is_denied_or_outside() {
        let (project, outside) =
            (Project::of(&["real/a.txt", "real/b.txt"]), Project::of(&["c.txt"]));
        symlink("real", project.path("alias")).unwrap();
        symlink("real/a.txt", project.path("link.txt")).unwrap();
        symlink(outside.path(""), project.path("out")).unwrap();
        assert_eq!(project.glob("*.txt"), "link.txt");
        assert_eq!(listed(&project, || tools().deny("Read(real/a.txt)"), "."), "real/b.txt");
        for rule in ["Read(real/a.txt)", "Read(alias/a.txt)"] {
            assert_eq!(listed(&project, || tools().deny(rule), "alias"), "real/b.txt");
        }
    }

    /// A path over the system's length limit is unreadable even for root.
    #[test]
    fn an_unreadable_folder_is_reported() {
        let project = Project::of(&[]);
        let script = r#"for _ in {1..22}; do mkdir "$0" && cd "$0" || exit; done; echo x > a.txt"#;
        let mut nest = Command::new("bash");
        nest.args(["-c", script, &"d".repeat(200)]).current_dir(project.path(""));
        assert!(nest.status().unwrap().success());
        assert_starts(
            &listed(&project, tools, "."),
            "Nothing turned up in the part that could be read.\nThe search is incomplete: 1 path",
        );
    }
}
