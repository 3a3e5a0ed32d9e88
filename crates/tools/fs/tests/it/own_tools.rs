//! Tools of someone else's that change files through `Edit::declare` and its kin.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolyard_core::{
    Answer, BoxError, Context, Mode, PermissionRequest, Prepared, Prompter, Reply, Tool, ToolError,
    async_trait,
};
use toolyard_fs::disk::Checkpoints;
use toolyard_fs::{ChangeOutput, Edit, Read};
use toolyard_hooks::{HookOptions, HookReply, Hooks, on_pre_tool_use};
use toolyard_test::{RecordingPrompter, ToolBenchBuilder};

use crate::{Project, assert_has};

#[derive(Deserialize, JsonSchema)]
struct Request {
    action: String,
    path: String,
}

#[derive(Clone, Default)]
struct Own {
    /// Each text that its change was given.
    seen: Arc<Mutex<Vec<String>>>,
}

fn sorted(text: &str) -> Result<String, ToolError> {
    if text.contains("unsortable") {
        return Err(ToolError::failed(format!("Cannot sort {text}")));
    }
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines.sort_unstable();
    Ok(lines.concat())
}

#[async_trait]
impl Tool for Own {
    type Input = Request;
    type Output = ChangeOutput;

    fn name(&self) -> &str {
        "Own"
    }

    async fn prepare(&self, input: &Request, cx: &Context) -> Result<Prepared, ToolError> {
        let seen = self.seen.clone();
        let sort = move |text: &str| {
            seen.lock().unwrap().push(text.to_owned());
            sorted(text)
        };
        match input.action.as_str() {
            "sort" => Edit::declare(&input.path, cx, sort).await,
            "remove" => Edit::declare_removal(&input.path, cx).await,
            "write" => Edit::declare_write(&input.path, cx, "new\n".into()).await,
            "add Chinese" => Edit::declare(&input.path, cx, |text| Ok(format!("{text}文件"))).await,
            "drop the write" => {
                let mut prepared = Edit::declare(&input.path, cx, sort).await?;
                prepared.accesses.pop();
                Ok(prepared)
            }
            _ => Ok(Prepared::harmless()),
        }
    }

    async fn call(&self, _: Request, cx: Context) -> Result<Reply<ChangeOutput>, ToolError> {
        Edit::apply(&cx).await
    }
}

fn bench(own: &Own) -> ToolBenchBuilder {
    Project::tools(Read::new()).tool(own.clone())
}

fn accepting_edits() -> Project {
    Project(bench(&Own::default()).mode(Mode::AcceptEdits).build().unwrap())
}

impl Project {
    async fn own(&self, action: &str, path: &str) -> crate::Answer {
        self.call("Own", json!({"action": action, "path": path})).await
    }

    fn undo_everything(&self) {
        let undone = self.extensions().get_or_default::<Checkpoints>().undo_to(0);
        assert!(undone.refused.is_empty(), "{undone:?}");
    }
}

#[tokio::test]
async fn the_file_keeps_its_encoding_and_line_endings_and_the_change_can_be_undone() {
    let cases: [(&[u8], &[u8]); 5] = [
        (
            b"th\xe9 fran\xe7ais\r\ncaf\xe9 cr\xe8me\r\n",
            b"caf\xe9 cr\xe8me\r\nth\xe9 fran\xe7ais\r\n",
        ),
        (b"\xef\xbb\xbfb\na\n", b"\xef\xbb\xbfa\nb\n"),
        (b"\xff\xfeb\0\n\0a\0\n\0", b"\xff\xfea\0\n\0b\0\n\0"),
        (b"b\ra\r", b"a\rb\r"),
        (b"a\r\r\nb\nc\r\n", b"a\r\r\nb\nc\r\n"),
    ];
    for (old, new) in cases {
        let project = accepting_edits();
        project.file("a", old);
        project.own("sort", "a").await.unwrap();
        assert_eq!(project.bytes("a"), new);
        project.undo_everything();
        assert_eq!(project.bytes("a"), old);
    }
}

#[tokio::test]
async fn the_change_sees_plain_text_and_the_file_keeps_its_mode_and_links() {
    let own = Own::default();
    let project = Project(bench(&own).mode(Mode::AcceptEdits).build().unwrap());
    project.file("a", "\u{feff}b\r\na\r\n");
    fs::set_permissions(project.path("a"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::hard_link(project.path("a"), project.path("hard")).unwrap();
    symlink("a", project.path("soft")).unwrap();

    assert_has(&project.own("sort", "soft").await.unwrap(), &["Updated a (+1 -1).\n@@ "]);
    assert_eq!(own.seen.lock().unwrap()[0], "b\na\n");
    assert_eq!(project.bytes("hard"), "\u{feff}a\r\nb\r\n".as_bytes());
    assert!(project.path("soft").is_symlink());
    assert_eq!(fs::metadata(project.path("a")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn what_cannot_be_changed_safely_is_left_alone_with_the_reason() {
    let project = accepting_edits();
    let cases: [(&str, &[u8], &str); 3] = [
        ("refused", b"unsortable", "Cannot sort"),
        ("binary", b"\x7fELF\0\0\0\x01\x02\0", "not a text file"),
        ("a.ipynb", b"{\n\"cells\": [], \"nbformat\": 4\n}\n", "break the notebook"),
    ];
    for (name, content, reason) in cases {
        project.file(name, content);
        assert_has(&project.own("sort", name).await.unwrap_err(), &[reason]);
        assert_eq!(project.bytes(name), content);
    }
    assert_has(&project.own("sort", "missing").await.unwrap_err(), &["does not exist"]);
    assert_has(&project.own("sort", "binary/").await.unwrap_err(), &["names a folder"]);
}

#[tokio::test]
async fn a_change_counts_as_known_only_to_a_model_that_had_read_the_file() {
    let project = accepting_edits();
    project.file("read", "b\na\n");
    project.file("unread", "b\na\n");
    project.read("read", json!({})).await.unwrap();
    project.own("sort", "read").await.unwrap();
    project.own("sort", "unread").await.unwrap();
    project.edit("read", "a", "c").await.unwrap();
    assert_has(&project.write("unread", "").await.unwrap_err(), &["has not been read"]);
}

#[tokio::test]
async fn a_whole_text_creates_a_file_but_replaces_only_one_that_was_read() {
    let project = accepting_edits();
    assert_eq!(project.own("write", "deep/new").await.unwrap(), "Created deep/new (1 line).");
    project.file("old", "old\r\n");
    assert_has(&project.own("write", "old").await.unwrap_err(), &["has not been read"]);
    project.read("old", json!({})).await.unwrap();
    project.own("write", "old").await.unwrap();
    assert_eq!(project.bytes("old"), b"new\r\n");
    project.undo_everything();
    assert!(!project.path("deep").exists());
}

#[tokio::test]
async fn a_removal_shows_nothing_of_the_file_and_can_be_undone() {
    let project = accepting_edits();
    project.file("a", "content\n");
    symlink("a", project.path("soft")).unwrap();
    assert_has(&project.own("remove", "soft").await.unwrap_err(), &["symbolic link"]);

    let result = project.0.call("Own", json!({"action": "remove", "path": "a"})).await;
    assert_eq!(result.text(), "Removed a.");
    assert!(result.data["removed"] == true && result.data["diff"] == "");
    assert!(!project.path("a").exists());
    project.undo_everything();
    assert_eq!(project.bytes("a"), b"content\n");
}

fn guard_for_edit_and_write(name: &'static str) -> Hooks {
    let hook = on_pre_tool_use(move |call| {
        let is_guarded = call.input["file_path"].as_str().unwrap().ends_with(name);
        async move { Ok(if is_guarded { HookReply::deny("Keep it.") } else { HookReply::none() }) }
    });
    let mut hooks = Hooks::default();
    hooks.add_with(hook, HookOptions::default().matcher("Edit|Write").unwrap());
    hooks
}

#[tokio::test]
async fn rules_and_hooks_refuse_alike_whatever_the_file_holds() {
    let own = Own::default();
    let hooks = guard_for_edit_and_write("guarded");
    let rules = bench(&own).runtime(|it| it.deny("Read(hidden)").deny("Edit(fixed)").hooks(&hooks));
    let project = Project(rules.build().unwrap());
    let cases = [
        ("hidden", "denied"),
        ("fixed", "denied"),
        ("guarded", "Keep it."),
        ("../outside", "needs approval"),
    ];
    for (name, refusal) in cases {
        let probe = async || {
            let mut refusals = Vec::new();
            for action in ["sort", "write", "remove"] {
                refusals.push(project.own(action, name).await.unwrap_err());
            }
            refusals
        };
        let without_a_file = probe().await;
        assert!(without_a_file.iter().all(|text| text.contains(refusal)), "{without_a_file:?}");
        for content in ["b\na\n", "unsortable"] {
            project.file(name, content);
            assert_eq!(probe().await, without_a_file);
            assert_eq!(project.bytes(name), content.as_bytes());
        }
        if refusal == "denied" {
            assert!(own.seen.lock().unwrap().is_empty());
        }
    }
}

#[tokio::test]
async fn the_prompt_shows_the_diff() {
    let prompter = RecordingPrompter::always(Answer::allow());
    let person = prompter.clone();
    let asking = bench(&Own::default()).session(|session| session.prompter(person));
    let project = Project(asking.build().unwrap());
    project.file("a", "b\nc\na\n");
    project.own("sort", "a").await.unwrap();
    project.own("remove", "a").await.unwrap();
    let requests = prompter.requests();
    assert_has(requests[0].diff.as_ref().unwrap(), &["+a\n b\n c\n-a\n"]);
    assert_has(requests[1].diff.as_ref().unwrap(), &["+++ /dev/null", "-a\n-b\n-c\n"]);
}

/// Writes to the file, and then approves.
struct Meddler(PathBuf);

#[async_trait]
impl Prompter for Meddler {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        fs::write(&self.0, "theirs\n")?;
        Ok(Answer::allow())
    }
}

#[tokio::test]
async fn a_file_that_changed_during_the_prompt_is_left_alone() {
    for action in ["sort", "write", "remove"] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a");
        if action != "write" {
            fs::write(&file, "b\na\n").unwrap();
        }
        let meddler = Meddler(file.clone());
        let project =
            Project(bench(&Own::default()).session(|it| it.prompter(meddler)).build().unwrap());
        assert_has(
            &project.own(action, file.to_str().unwrap()).await.unwrap_err(),
            &["Read it again"],
        );
        assert_eq!(fs::read(&file).unwrap(), b"theirs\n");
    }
}

#[tokio::test]
async fn a_change_that_was_not_declared_in_full_is_refused() {
    let project = accepting_edits();
    project.file("a", "b\na\n");
    for action in ["declare nothing", "drop the write"] {
        assert_has(&project.own(action, "a").await.unwrap_err(), &["did not declare"]);
    }
    assert_eq!(project.bytes("a"), b"b\na\n");
}

#[tokio::test]
async fn a_doubtful_guess_is_not_written_and_a_named_encoding_is() {
    let tools = Project::tools(Read::new()).tool(Own::default()).mode(Mode::BypassPermissions);
    let project = Project(tools.build().unwrap());
    project.file("a", encoding_rs::GBK.encode("返回结果\n").0);
    let input = json!({"action": "add Chinese", "path": "a"});
    assert_has(&project.call("Own", input.clone()).await.unwrap_err(), &["not certain"]);
    project.file(".editorconfig", "[a]\ncharset = gbk\n");
    project.call("Own", input).await.unwrap();
    assert_eq!(project.bytes("a"), &*encoding_rs::GBK.encode("返回结果\n文件").0);
}
