//! Output that cannot be stored.

use serde_json::json;
use toolyard_core::{AnyTool, ChildKind, Mode};
use toolyard_dispatch::Session;
use toolyard_shell::Bash;

use crate::fixture::*;

const LOSS: &str = "Not all of its output could be stored";

/// A small file system for the state folder, which one file fills.
struct FullDisk<'a>(&'a Project);

impl<'a> FullDisk<'a> {
    fn new(project: &'a Project) -> Self {
        project.sh("mount -t tmpfs -o size=64k tmpfs ../outside");
        let disk = Self(project);
        project.sh("head -c 64k /dev/zero >../outside/filler");
        disk
    }

    fn session(&self, tool: impl Into<AnyTool>) -> Session {
        let session = self.0.session(tool).state_dir(self.0.outside.join("state"));
        session.mode(Mode::BypassPermissions).build().unwrap()
    }
}

impl Drop for FullDisk<'_> {
    fn drop(&mut self) {
        self.0.sh("umount -l ../outside");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_job_still_shows_its_output_and_says_that_its_file_lacks_it() {
    let project = Project::new();
    let disk = FullDisk::new(&project);
    let session = disk.session(Bash::new());
    let agent = session.child("helper", ChildKind::Plain).build().unwrap();
    for (owner, go) in [(&session, "first"), (&agent, "second")] {
        let script = format!("echo 3 tests failed; until [ -e {go} ]; do sleep 0.02; done");
        let id = job(owner, &script).await;
        let running = until_loss(&session, &id).await;
        assert!(running.contains(&format!("running.\n3 tests failed\n{LOSS}")), "{running}");
        project.file(go, "");
        assert!(notice(owner, "has finished").await.contains(LOSS));
        let ended = call(&session, "TaskOutput", json!({ "task_id": id })).await.text();
        assert!(ended.contains(&format!("3 tests failed\nExit code 0\n{LOSS}")), "{ended}");
    }
}

#[cfg(feature = "monitor")]
#[tokio::test]
#[ignore = "needs root"]
async fn a_monitor_says_that_the_lines_which_it_left_out_are_not_in_its_file() {
    let project = Project::new();
    let disk = FullDisk::new(&project);
    let session = disk.session(toolyard_shell::Monitor::new());
    let script = "until [ -e go ]; do sleep 0.02; done; seq 100; sleep 600";
    call(&session, "Monitor", json!({ "command": script })).await;
    project.file("go", "");
    assert!(notice(&session, "more lines").await.contains(LOSS));
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_long_output_says_that_its_middle_is_not_stored() {
    let project = Project::new();
    let disk = FullDisk::new(&project);
    let (_, text) = bash(&disk.session(Bash::new()), "seq 100000").await;
    assert!(text.contains("No space left") && text.ends_with("\n100000"), "{text}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_file_that_goes_on_after_a_gap_marks_the_gap() {
    let project = Project::new();
    let disk = FullDisk::new(&project);
    let session = disk.session(Bash::new());
    let id = job(&session, "echo one; until [ -e go ]; do sleep 0.02; done; echo two").await;
    until_loss(&session, &id).await;
    project.sh("rm ../outside/filler; touch go");
    let ended = call(&session, "TaskOutput", json!({ "task_id": id })).await;
    let gap = "[Output is left out from here: No space left on device (os error 28).]";
    let file = project.read(ended.data["output_file"].as_str().unwrap());
    assert_eq!(file, Some(format!("\n{gap}\none\ntwo\n")));
}

/// What TaskOutput shows once the job has failed to store something.
async fn until_loss(session: &Session, id: &str) -> String {
    let mut text = String::new();
    for _ in 0..3000 {
        text = call(session, "TaskOutput", json!({"task_id": id, "timeout": 20})).await.text();
        if text.contains(LOSS) {
            break;
        }
    }
    text
}
