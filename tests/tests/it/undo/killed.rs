//! A restart, and a kill in the middle of an undo.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use toolyard::prelude::*;

use super::{Project, bash};

const UNDO_IN: &str = "TOOLYARD_TEST_UNDO_IN";

fn restored(folder: &Path) -> Session {
    let snapshot = serde_json::from_slice(&fs::read(folder.join("snapshot")).unwrap()).unwrap();
    let session = Runtime::builder().build().unwrap().session_builder(folder.join("work"));
    session.state_dir(folder.join("state")).restore(snapshot).build().unwrap()
}

#[tokio::test]
async fn a_kill_during_an_undo_leaves_each_file_old_or_new_and_the_next_undo_finishes() {
    if let Some(folder) = env::var_os(UNDO_IN) {
        restored(&PathBuf::from(folder)).undo_to(0).await;
        return;
    }
    let mut caught_halfway = 0;
    for sentinel in ["1", "15", "2", "25", "3", "35", "4"] {
        let project = Project::with("for i in {1..60}; do seq $i 9000 >$i; done");
        let old = project.picture();
        let session = project.session();
        // Each file changes twice, so there is a state between the old and the new.
        bash(&session, "for i in {1..60}; do echo between >>$i; done").await;
        bash(
            &session,
            "for i in {1..50}; do echo new >$i; chmod +x $i; echo $i >new$i; done; rm 5?",
        )
        .await;
        let new = project.picture();
        fs::write(
            project.outside.join("snapshot"),
            serde_json::to_vec(&session.snapshot()).unwrap(),
        )
        .unwrap();
        drop(session);

        let mut undoing = Command::new(env::current_exe().unwrap());
        undoing.args(["undo::killed::a_kill_during_an_undo"]).env(UNDO_IN, &project.outside);
        let mut undoing = undoing.stdout(Stdio::null()).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        while project.text(sentinel) == "new\n" && Instant::now() < deadline {}
        undoing.kill().unwrap();
        undoing.wait().unwrap();

        // A kill between naming the new content and renaming it leaves that name behind.
        project.person("rm -f .toolyard-*.tmp");
        let found = project.picture();
        for path in old.keys().chain(new.keys()).chain(found.keys()) {
            assert!([old.get(path), new.get(path)].contains(&found.get(path)), "{path:?}");
        }
        caught_halfway += usize::from(found != old && found != new);

        let undone = restored(&project.outside).undo_to(0).await;
        assert!(undone.refused.is_empty(), "{undone:?}");
        assert_eq!(project.picture(), old);
    }
    assert!(caught_halfway > 0);
}
