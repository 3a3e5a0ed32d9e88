//! Rules, prompts and other agents.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::json;
use toolyard_core::{
    Answer, BoxError, ChildKind, Mode, PermissionRequest, Prompter, ToolCall, async_trait,
};
use toolyard_fs::Read;
use toolyard_test::RecordingPrompter;

use crate::{Project, assert_has};

fn asking(prompter: impl Prompter + 'static) -> Project {
    Project(Project::tools(Read::new()).session(|it| it.prompter(prompter)).build().unwrap())
}

#[tokio::test]
async fn one_prompt_shows_every_diff_however_long_the_first_is() {
    let prompter = RecordingPrompter::always(Answer::deny("no"));
    let project = asking(prompter.clone());
    for (name, content) in
        [("big", "line\n".repeat(50_000)), ("a", "one\n".into()), ("b", "b".into())]
    {
        project.file(name, content);
    }
    let before = project.listing();
    let body = "*** Delete File: big\n*** Update File: a\n-one\n+two\n\
                *** Update File: b\n*** Move to: c\n*** Add File: empty";
    project.patch(body).await.unwrap_err();

    let [request] = &prompter.requests()[..] else { unreachable!("one prompt") };
    assert_eq!(request.rendered, "ApplyPatch(big, a, b, c, empty)");
    let diff = request.diff.as_ref().unwrap().replace(project.0.dir().to_str().unwrap(), "");
    let parts = ["-line\n", "not shown", "-one\n+two", "--- /b\n+++ /c\n", "/dev/null\n+++ /empty"];
    assert_has(&diff, &parts);
    assert!(diff.len() < 101_000);
    assert_eq!(project.listing(), before);
}

#[tokio::test]
async fn rules_bind_both_ends_of_a_move_and_reveal_nothing() {
    let bench = Project::tools(Read::new()).mode(Mode::AcceptEdits);
    let bench = bench.runtime(|it| it.deny("Edit(vendor/**)").deny("Read(key)").ask("Read(.env)"));
    let project = Project(bench.build().unwrap());
    project.file("a", "a\n");
    let cases = [
        ("*** Update File: a\n*** Move to: vendor/b", "denied"),
        ("*** Update File: vendor/a\n*** Move to: b", "denied"),
        ("*** Delete File: vendor/a", "denied"),
        ("*** Update File: key\n*** Move to: b", "denied"),
        ("*** Update File: .env\n*** Move to: b", "needs approval"),
        ("*** Update File: .env\n-value", "needs approval"),
        ("*** Delete File: .env\n*** Add File: .env\n+x", "needs approval"),
        ("*** Update File: a\n*** Move to: .git/hooks/pre-commit", "needs approval"),
        ("*** Add File: ../outside\n+x", "needs approval"),
    ];
    let mut without_files = Vec::new();
    for (body, _) in cases {
        without_files.push(project.patch(body).await);
    }
    for name in ["vendor/a", "key", ".env", "../outside"] {
        project.file(name, "value = 1\n");
    }
    for ((body, refusal), without_files) in cases.into_iter().zip(without_files) {
        let answer = project.patch(body).await;
        assert_eq!(answer, without_files);
        assert_has(&answer.unwrap_err(), &[refusal]);
    }
    project.patch("*** Update File: a\n*** Move to: b").await.unwrap();
    project.0.session().set_mode(Mode::Plan).unwrap();
    assert_has(&project.patch("*** Delete File: b").await.unwrap_err(), &["denied"]);
}

/// Adds a line to a file, and then approves.
#[derive(Clone, Default)]
struct Meddler(Arc<OnceLock<PathBuf>>);

#[async_trait]
impl Prompter for Meddler {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        std::fs::write(self.0.get().unwrap(), "b\ntheirs\n")?;
        Ok(Answer::allow())
    }
}

#[tokio::test]
async fn a_file_that_changes_during_the_prompt_stops_the_whole_patch() {
    for (name, section) in
        [("b", "*** Update File: b\n-b"), ("b", "*** Delete File: b"), ("c", "*** Add File: c")]
    {
        let meddler = Meddler::default();
        let project = asking(meddler.clone());
        project.file("b", "b\n");
        meddler.0.set(project.path(name)).unwrap();
        let error = project.patch(&format!("*** Add File: a\n{section}")).await.unwrap_err();
        assert_has(&error, &["No file was changed"]);
        assert_eq!((project.text(name), project.path("a").exists()), ("b\ntheirs\n".into(), false));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn agents_that_patch_two_files_in_opposite_orders_lose_nothing() {
    let project = Project::with_files(&[("a", "END\n"), ("b", "END\n")]);
    let agent = |files: [&str; 2]| {
        let name = files[0].to_owned();
        let child = project.0.session().child(&name, ChildKind::Plain).build().unwrap();
        let sections = files.map(|file| format!("*** Update File: {file}\n+{name}\n END\n"));
        let input =
            json!({"patch": format!("*** Begin Patch\n{}*** End Patch", sections.concat())});
        tokio::spawn(async move {
            let mut landed = 0;
            for _ in 0..25 {
                let turn = child.turn([ToolCall::new("p", "ApplyPatch", input.clone())]);
                let result = turn.await.into_results().remove(0);
                assert!(!result.text().contains("locked"), "{result:?}");
                landed += usize::from(!result.is_error());
            }
            landed
        })
    };
    let mut landed = 0;
    for task in [["a", "b"], ["b", "a"]].map(agent) {
        landed += task.await.unwrap();
    }
    assert_eq!(project.text("a"), project.text("b"));
    assert_eq!(project.text("a").lines().count(), landed + 1);
    assert!(landed >= 25, "a patch is refused only because another has landed");
}
