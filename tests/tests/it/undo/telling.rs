//! What the model and the host are told, before and after.

use serde_json::json;
use toolyard::Undoable;
use toolyard::prelude::*;
use toolyard_test::RecordingPrompter;

use super::{Project, bash, edit, read};

#[tokio::test]
async fn the_model_gets_one_line_about_the_files_that_it_had_read() {
    let project = Project::with("echo old | tee read same unread >/dev/null");
    let session = project.session();
    read(&session, "read").await;
    read(&session, "same").await;

    let result = bash(&session, "echo new | tee read unread; chmod +x same").await;

    assert_eq!(
        result.text(),
        "new\n[Changed since you read it, so read again before editing: read]"
    );
    assert_eq!(project.changed(&result), ["read", "same", "unread"]);
    assert_eq!(json!(result)["changed"][0], json!(project.work.join("read")));
    session.undo_to(result.mark).await;
    assert!(session.state().inbox.take()[0].contains("has taken back"));
}

#[tokio::test]
async fn a_host_gets_the_diff_between_any_two_marks() {
    let project = Project::with("echo one >a; echo gone >b; echo same >c");
    let session = project
        .builder(Runtime::builder().undo_commands())
        .secret("hunter2hunter2")
        .build()
        .unwrap();
    let start = session.mark().await;
    bash(&session, "echo two >a; rm b; chmod +x c; ln -s a link; printf '\\0' >binary").await;
    let middle = session.mark().await;
    read(&session, "a").await;
    edit(&session, "a", "two", "three").await;
    bash(&session, "echo hunter2hunter2 >key; rm link").await;
    let end = session.mark().await;
    let diff = async |from, to| {
        let texts = session.diff(from, to).await.into_iter().map(|diff| diff.text);
        String::from_iter(texts).replace(&format!("{}/", project.work.display()), "")
    };

    assert_eq!(
        diff(start, middle).await,
        "--- a\n+++ a\n@@ -1 +1 @@\n-one\n+two\n--- b\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n\
         [A binary file changed.]\n[Its mode went from 644 to 755.]\n[It was missing, and became a link to a.]\n"
    );
    let later = diff(middle, end).await;
    assert!(later.contains("-two\n+three") && later.contains("+[secret]"), "{later}");
    let whole = diff(start, end).await;
    assert!(whole.contains("-one\n+three") && !whole.contains("link"), "{whole}");

    project.person("echo person >a");
    assert!(diff(start, end).await.starts_with("[Someone else has changed it since"));
    assert!(diff(start, middle).await.contains("-one\n+two"));
}

fn extent(undoable: &Undoable) -> String {
    json!(undoable)["extent"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_host_learns_beforehand_whether_a_call_can_be_undone() {
    let project = Project::with(
        "mkdir -p src target .git; echo target >.gitignore; touch notes.md x.log src/a target/{1..300} ../outside; \
         ln -s .. up",
    );
    let session = project.session();
    for (command, expected) in [
        ("ls", "fully"),
        ("rm notes.md", "fully"),
        ("rm *.log", "fully"),
        ("rm -rf src 2>/dev/null", "fully"),
        ("echo x >new", "fully"),
        ("make", "partly"),
        ("rm -rf target", "no"),
        ("rm target/1", "no"),
        ("rm -rf .git", "no"),
        ("rm -rf *", "no"),
        ("echo x >../outside", "no"),
        ("make >../new.log", "partly"),
        ("mv notes.md target", "partly"),
        ("mv notes.md src", "fully"),
        ("mkdir new && touch new/a", "fully"),
        ("mv up down && rm down/outside", "partly"),
    ] {
        let explained = session.explain("Bash", json!({"command": command})).await.unwrap();
        assert_eq!(extent(&explained.undoable), expected, "{command}: {:?}", explained.undoable);
    }
    let schedule = json!({"cron": "* * * * *", "prompt": "Look"});
    assert_eq!(extent(&session.explain("CronCreate", schedule).await.unwrap().undoable), "no");
    let of_a_later_release = serde_json::from_value(json!({"extent": "mostly"}));
    assert_eq!(of_a_later_release.ok(), Some(Undoable::Unknown));
}

#[tokio::test]
async fn a_prompt_says_so_too_and_without_the_option_only_file_tools_can_be() {
    for (runtime, expected) in
        [(Runtime::builder(), "no"), (Runtime::builder().undo_commands(), "fully")]
    {
        let project = Project::with("touch a");
        let prompter = RecordingPrompter::always(Answer::allow());
        let session = project
            .builder(runtime)
            .mode(Mode::Default)
            .prompter(prompter.clone())
            .build()
            .unwrap();
        bash(&session, "rm a").await;
        edit(&session, "b", "", "text").await;
        let extents = Vec::from_iter(prompter.requests().iter().map(|it| extent(&it.undoable)));
        assert_eq!(extents, [expected, "fully"]);
    }
}

#[tokio::test]
async fn a_diff_does_not_hide_a_change_between_bytes_that_are_not_utf_8() {
    let project = Project::with(r"printf 'caf\xe9\n' >a");
    let session = project.session();
    bash(&session, r"printf 'caf\xe8\n' >a").await;
    assert!(session.diff(0, session.mark().await).await[0].text.contains("not UTF-8"));
}
