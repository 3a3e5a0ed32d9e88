//! What happens before, during and around a prompt, and between agents.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use toolyard_core::{
    Answer, BoxError, ChildKind, PermissionRequest, Prompter, ToolCall, async_trait,
};
use toolyard_fs::Read;
use toolyard_test::RecordingPrompter;

use crate::{Project, assert_has};

/// Does something to the file in question, and then approves.
struct Meanwhile(fn(&Path));

#[async_trait]
impl Prompter for Meanwhile {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        self.0(Path::new(request.input["file_path"].as_str().unwrap()));
        Ok(Answer::allow())
    }
}

async fn asking(prompter: impl Prompter + 'static) -> Project {
    let bench = Project::tools(Read::new()).session(|session| session.prompter(prompter));
    let project = Project(bench.build().unwrap());
    project.file("src/a", "one\n");
    project.read("src/a", json!({})).await.unwrap();
    project
}

#[tokio::test]
async fn the_prompt_shows_the_diff_and_a_refusal_changes_nothing() {
    let prompter = RecordingPrompter::always(Answer::deny("no"));
    let project = asking(prompter.clone()).await;
    project.edit("src/a", "one", "two").await.unwrap_err();
    assert_has(prompter.requests()[0].diff.as_ref().unwrap(), &["-one\n+two"]);
    assert_eq!(project.bytes("src/a"), b"one\n");
}

#[tokio::test]
async fn a_text_over_the_size_limit_is_refused_before_anyone_is_asked() {
    let prompter = RecordingPrompter::always(Answer::allow());
    let (project, text) = (asking(prompter.clone()).await, "x".repeat((64 << 20) + 1));
    assert_has(&project.write("src/a", &text).await.unwrap_err(), &["64 MiB"]);
    assert_has(&project.edit("src/a", "one", &text).await.unwrap_err(), &["64 MiB"]);
    assert_eq!((prompter.requests().len(), project.bytes("src/a")), (0, b"one\n".to_vec()));
}

#[tokio::test]
async fn a_file_changed_or_removed_during_the_prompt_is_left_alone() {
    let project = asking(Meanwhile(|path| fs::write(path, "one more\n").unwrap())).await;
    assert_has(&project.edit("src/a", "one", "two").await.unwrap_err(), &["Read it again"]);
    assert_has(&project.write("src/new", "ours").await.unwrap_err(), &["has not been read"]);
    assert_eq!([project.bytes("src/a"), project.bytes("src/new")], [b"one more\n"; 2]);

    let project = asking(Meanwhile(|path| fs::remove_file(path).unwrap())).await;
    assert_has(&project.write("src/a", "two").await.unwrap_err(), &["while this call waited"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_folder_swapped_for_a_link_during_the_prompt_redirects_nothing() {
    let swap = |path: &Path| {
        let folder = path.parent().unwrap();
        fs::rename(folder, folder.with_file_name("elsewhere")).unwrap();
        std::os::unix::fs::symlink("elsewhere", folder).unwrap();
    };
    let project = asking(Meanwhile(swap)).await;
    assert_has(&project.write("src/new", "x").await.unwrap_err(), &["symbolic link"]);
    assert!(!project.path("elsewhere/new").exists());
}

#[tokio::test]
async fn a_refusal_is_the_same_whatever_the_file_holds_or_if_there_is_none() {
    let project = Project(
        Project::tools(Read::new()).runtime(|it| it.deny("Read(top secret)")).build().unwrap(),
    );
    for name in ["top secret", "../outside"] {
        let probe = async || {
            [
                project.read(name, json!({})).await,
                project.edit(name, "key", "x").await,
                project.write(name, "").await,
            ]
            .map(Result::unwrap_err)
        };
        let without = probe().await;
        project.file(name, "key");
        assert_eq!(probe().await, without);
    }
    let look_alike = project.read("top\u{a0}secret", json!({})).await.unwrap_err();
    assert_has(&look_alike, &["does not exist. Relative paths"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn agents_editing_one_file_lose_no_update() {
    let project = Arc::new(Project::new());
    project.file("a", "END");
    let agent = |name: char| {
        let child = project.0.session().child(name, ChildKind::Plain).build().unwrap();
        tokio::spawn(async move {
            let edit =
                json!({"file_path": "a", "old_string": "END", "new_string": format!("{name}END")});
            let mut landed = 0;
            for _ in 0..25 {
                let calls = [
                    ToolCall::new("r", "Read", json!({"file_path": "a"})),
                    ToolCall::new("e", "Edit", edit.clone()),
                ];
                landed += usize::from(!child.turn(calls).await.into_results()[1].is_error());
            }
            (name, landed)
        })
    };
    let mut total = 0;
    for task in ['x', 'y', 'z'].map(agent) {
        let (name, landed) = task.await.unwrap();
        assert_eq!(project.0.read("a").unwrap().matches(name).count(), landed);
        total += landed;
    }
    assert!(total >= 25, "an edit is refused only because another has landed");
}
