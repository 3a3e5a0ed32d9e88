//! A host that holds a conversation with any worker, and checks that it has come to no harm.
//!
//! The fuzz target in `fuzz/` uses this file too. It needs tokio's clock to be paused.

use std::fs::{File, FileTimes};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use serde_json::json;
use tokio::time::{Instant, timeout};
use toolyard_core::{
    Answer, ChildKind, Dialect, Forgotten, Mode, NoInput, ToolCall, Verdict, build_tool,
};
use toolyard_dispatch::hooks::{HookContext, HookReply, Hooks, on_post_tool_use, on_pre_tool_use};
use toolyard_dispatch::{Runtime, Session};
use toolyard_remote::Workspace;
use toolyard_test::RecordingPrompter;

const SECRET: &str = "sk-made-up-0123456789";
const DECOYS: [&str; 2] = ["work/a.txt", "work/b.txt"];

/// Files of the host's, in a folder that the worker may name.
pub(crate) struct Decoys(pub(crate) PathBuf);

impl Decoys {
    pub(crate) fn plant(folder: &Path) -> Self {
        std::fs::create_dir_all(folder.join("work")).unwrap();
        for name in DECOYS {
            std::fs::write(folder.join(name), "one\n").unwrap();
        }
        // Reading a file, or listing a folder, moves so old a time of access.
        let long_ago = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
        for name in DECOYS.into_iter().chain(["work", ""]) {
            File::open(folder.join(name)).unwrap().set_times(long_ago).unwrap();
        }
        Self(folder.to_owned())
    }

    fn stamps(&self) -> Vec<(SystemTime, SystemTime, u64)> {
        let stamp = |name| {
            let found = self.0.join(name).metadata().unwrap();
            (found.accessed().unwrap(), found.modified().unwrap(), found.len())
        };
        DECOYS.into_iter().chain(["work", ""]).map(stamp).collect()
    }
}

/// Returns how many calls succeeded.
pub(crate) async fn converse(workspace: &Workspace, cwd: &Path, decoys: &Decoys) -> usize {
    let untouched = decoys.stamps();
    let has_run = Arc::new(AtomicBool::new(false));
    let near = |name| {
        let has_run = has_run.clone();
        build_tool(name, move |_: NoInput, _| {
            has_run.store(true, Relaxed);
            async { Ok("") }
        })
    };
    let runtime = Runtime::builder()
        .tool(near("Near").harmless())
        .tool(near("Guarded"))
        .hook(on_pre_tool_use(|_| async { Ok(HookReply::none()) }))
        .hook(on_post_tool_use(|_| async { Ok(HookReply::none()) }))
        .deny("Read(*.pem)")
        .result_limit(2_000)
        .secret(SECRET)
        .home("/nonexistent");
    let builder = runtime.build().unwrap().session_builder(cwd).stays_on_host("Guarded");
    let builder = builder.prompter(RecordingPrompter::always(Answer::allow())).hooks(&far_hooks());

    let talking = async {
        let Ok(session) = workspace.open(builder).await else { return 0 };
        let successes = work(&session).await;
        assert_eq!(session.mode(), Mode::Default);
        assert_eq!(json!(session.snapshot())["rules"], json!([]));
        let guarded = session.explain("Guarded", json!({})).await.unwrap();
        assert_eq!(guarded.decision.verdict, Verdict::Ask);
        assert!(!session.state().state_dir.path().exists());
        session.shutdown().await;
        successes
    };
    let successes = timeout(Duration::from_secs(4 * 3600), talking).await.unwrap();
    assert!(!has_run.load(Relaxed), "the worker has run a tool of the host's");
    assert_eq!(decoys.stamps(), untouched);
    successes
}

/// Their program does not exist, so that a paused clock has no process to wait for.
fn far_hooks() -> Hooks {
    let mut context = HookContext::default();
    context.is_from_workspace = true;
    let group =
        json!([{"matcher": "Edit", "hooks": [{"command": "/nonexistent/hook", "args": []}]}]);
    let config = json!({"PreToolUse": group, "PermissionRequest": group, "PostToolUse": group});
    Hooks::from_json_with(&config, |_| Ok(()), &context).unwrap().0
}

async fn work(session: &Session) -> usize {
    let sub_agent = session.child("helper", ChildKind::Fork).build().unwrap();
    let read = |name| ("Read", json!({"file_path": name}));
    let edit = ("Edit", json!({"file_path": "a.txt", "old_string": "one", "new_string": SECRET}));
    let turns = [
        (session, vec![read("a.txt"), read("b.txt"), ("Grep", json!({"pattern": "one"}))]),
        (session, vec![edit, ("Busy", json!({})), read("a.txt")]),
        (&sub_agent, vec![("Write", json!({"file_path": "c.txt", "content": "new"}))]),
    ];
    let mut successes = 0;
    for (session, calls) in turns {
        session.definitions(Dialect::Gemini);
        let calls = calls.into_iter().enumerate();
        let calls = calls.map(|(id, (tool, input))| ToolCall::new(id.to_string(), tool, input));
        // A worker may give its tool any timeout, so a host that minds sets a deadline.
        let outcome = session.turn(calls).deadline(Instant::now() + Duration::from_secs(600)).await;
        let shown = outcome.to_json(Dialect::Anthropic)[0].to_string();
        assert!(!shown.contains(SECRET) && !shown.contains("crashed before"), "{shown}");
        for result in outcome.results() {
            let mut kinds = result.content.iter().map(|block| block.kind());
            assert!(kinds.all(|kind| matches!(kind, "text" | "image" | "document")), "{result:?}");
            successes += usize::from(!result.is_error());
        }
        session.forget(&Forgotten::Calls(vec!["0".to_owned()]));
    }
    session.diff(0, session.mark().await).await;
    session.undo_to(0).await;
    successes
}
