use toolyard::agent::{Rewind, Transcript};
use toolyard::disk::Fingerprint;
use toolyard::{Context, NoInput, Reply, SessionState, Tool, ToolError, async_trait};

use super::*;

fn edits(old: &str, new: &str) -> ScriptedReply {
    uses("Edit", json!({"file_path": "a.txt", "old_string": old, "new_string": new}))
}

/// Two runs, which take a.txt from `one` to `two` to `three`.
fn two_edits(more: impl IntoIterator<Item = ScriptedReply>) -> ScriptedModel {
    let edits =
        [reads("a.txt"), edits("one", "two"), says("Two."), edits("two", "three"), says("Three.")];
    ScriptedModel::new(edits.into_iter().chain(more))
}

async fn resume(scene: &Scene, model: &ScriptedModel) -> (Agent, Transcript) {
    let transcript = Transcript::open(scene.root.join("chat.jsonl")).await.unwrap();
    let mut session = scene.builder(scene.host(model)).state_dir(scene.root.join("state"));
    if let Some(snapshot) = transcript.snapshot() {
        session = session.restore(snapshot);
    }
    (transcript.attach(Agent::new(scene.open(session).await).unwrap()), transcript)
}

async fn end(agent: Agent, transcript: Transcript) {
    transcript.save(&agent).await.unwrap();
    transcript.close().await.unwrap();
    agent.session().shutdown().await;
}

#[tokio::test]
async fn a_rewind_takes_back_the_far_files_and_what_was_read_also_after_a_lost_link() {
    let scene = Scene::new().await;
    scene.far("a.txt", "one");
    scene.decoy("a.txt", "three");
    let model = two_edits([edits("one", "blind"), says("Refused.")]);
    let mut agent = scene.agent(&model).await;
    let _ = agent.run("First.").await;
    let _ = agent.run("Second.").await;

    scene.cut(agent.session()).await;
    let rewound = agent.rewind(1, Rewind::Everything).await.unwrap();
    assert_eq!(rewound.restored, [scene.root.join("near/work/a.txt")]);
    assert_eq!((scene.far_file("a.txt").unwrap(), rewound.not_restored), ("two".into(), vec![]));

    let _ = agent.rewind(0, Rewind::Everything).await.unwrap();
    let _ = agent.run("Anew.").await;
    assert_eq!(scene.far_file("a.txt").unwrap(), "one");
    lacks(last_message(&model, 5), "taken back");
    has(last_message(&model, 6), "Read");
    assert_eq!(std::fs::read_to_string(scene.root.join("near/work/a.txt")).unwrap(), "three");
}

#[tokio::test]
async fn a_rewind_says_which_far_files_keep_their_changes_and_which_were_undone_already() {
    let scene = Scene::new().await;
    scene.far("a.txt", "one");
    let model = two_edits([says("Seen.")]);
    let mut agent = scene.agent(&model).await;
    let _ = agent.run("First.").await;
    let _ = agent.run("Second.").await;

    let _ = agent.rewind(1, Rewind::Conversation).await.unwrap();
    let _ = agent.run("Again.").await;
    has(last_message(&model, 5), "These files keep their changes");
    has(last_message(&model, 5), "work/a.txt");

    let _ = agent.session().undo_to(0).await;
    let rewound = agent.rewind(1, Rewind::Files).await.unwrap();
    has(rewound.not_restored.concat(), "undone already");
}

#[tokio::test]
async fn a_transcript_can_be_rewound_by_a_later_host() {
    let scene = Scene::new().await;
    scene.far("a.txt", "one");
    let (mut agent, transcript) = resume(&scene, &two_edits([])).await;
    let _ = agent.run("First.").await;
    let _ = agent.run("Second.").await;
    end(agent, transcript).await;

    let (mut agent, _transcript) =
        resume(&scene, &script([edits("two", "four"), says("Four.")])).await;
    let rewound = agent.rewind(1, Rewind::Everything).await.unwrap();
    assert_eq!((scene.far_file("a.txt").unwrap(), rewound.not_restored), ("two".into(), vec![]));
    // The file counts as read, as it did then.
    let _ = agent.run("Other.").await;
    assert_eq!(scene.far_file("a.txt").unwrap(), "four");
}

#[tokio::test]
async fn a_second_rewind_goes_back_to_where_the_first_left_the_far_shell() {
    let scene = Scene::new().await;
    scene.far("sub/a.txt", "");
    let model = script([runs("cd sub"), says("In."), says("Idle."), runs("pwd"), says("Out.")]);
    let mut agent = scene.agent(&model).await;
    let _ = agent.run("First.").await;
    // The next worker has no need of the shell's state until the last run.
    scene.cut(agent.session()).await;
    let _ = agent.rewind(0, Rewind::Everything).await.unwrap();
    let _ = agent.run("Anew.").await;
    let _ = agent.rewind(0, Rewind::Everything).await.unwrap();
    let _ = agent.run("Where?").await;
    has(last_message(&model, 4), "near/work\"");
}

/// Leaves what a worker does when it is killed between the two files of one change.
fn leave_half_a_change(scene: &Scene) {
    let state = PathBuf::from(scene.sh("echo \"$(dirname \"$PWD\")\"/states/*/"));
    let [a, b] = ["a.txt", "b.txt"].map(|name| scene.root.join("away/work").join(name));
    let [old, new] = [b"old", b"new"].map(|content| Fingerprint::of(content));
    let stored = state.join("checkpoints/killed.txt");
    let plan = json!([{"path": a, "before": old, "after": new}, {"path": b, "before": null, "after": new}]);
    let header = json!({"version": 1, "call_id": "killed", "plan": plan});
    let before = json!({"file": stored, "content": old, "size": 3});
    let change = json!({"mark": 0, "call_id": "killed", "path": a, "before": before, "after": new, "created_parents": 0});
    scene.far("a.txt", "new");
    for (file, text) in [
        (stored, format!("{}\nold", json!({"version": 1, "path": a}))),
        (state.join("unfinished/killed.txt"), format!("{header}\n{change}\n")),
    ] {
        scene.put(file.to_str().unwrap(), &text);
    }
}

#[tokio::test]
async fn half_a_change_of_a_killed_worker_is_told_of_or_rewound() {
    for is_rewound_at_once in [false, true] {
        let scene = Scene::new().await;
        let model = script([says("One."), says("Two.")]);
        let mut agent = scene.agent(&model).await;
        let _ = agent.run("First.").await;
        leave_half_a_change(&scene);
        scene.cut(agent.session()).await;

        if is_rewound_at_once {
            let _ = agent.rewind(0, Rewind::Everything).await.unwrap();
            let _ = agent.run("Anew.").await;
            lacks(last_message(&model, 1), "was killed");
        } else {
            let _ = agent.run("Second.").await;
            has(last_message(&model, 1), "was killed while it changed files");
            // It came before the second message.
            assert!(agent.rewind(1, Rewind::Files).await.unwrap().restored.is_empty());
            let _ = agent.rewind(0, Rewind::Files).await.unwrap();
        }
        assert_eq!(scene.far_file("a.txt").unwrap(), "old");
    }
}

#[tokio::test]
async fn a_transcript_grows_in_step_with_the_job() {
    let scene = Scene::new().await;
    let replies = (0..120).flat_map(|n| [writes(&format!("{n:03}.txt"), "text"), says("Done.")]);
    let (mut agent, transcript) = resume(&scene, &ScriptedModel::new(replies)).await;
    let mut sizes = Vec::new();
    for _ in 0..4 {
        for _ in 0..30 {
            let _ = agent.run("Next.").await;
        }
        transcript.save(&agent).await.unwrap();
        sizes.push(scene.root.join("chat.jsonl").metadata().unwrap().len());
    }
    assert!(sizes[3] - sizes[2] < (sizes[1] - sizes[0]) * 5 / 4, "{sizes:?}");
}

struct Notebook;

#[async_trait]
impl Tool for Notebook {
    type Input = NoInput;
    type Output = String;

    fn name(&self) -> &str {
        "Notebook"
    }

    fn reminder(&self, _: &SessionState) -> Option<String> {
        Some("FAR-REMINDER".to_owned())
    }

    async fn call(&self, _: NoInput, _: Context) -> Result<Reply<String>, ToolError> {
        Ok(Reply::new(String::new()))
    }
}

#[tokio::test]
async fn after_a_summary_the_far_reminders_come_and_a_file_must_be_read_before_it_is_replaced() {
    let scene = Scene::with_worker(toolyard::remote::worker_with(|it, _| it.tool(Notebook))).await;
    scene.far("web/AGENTS.md", "WEB-RULE");
    scene.far("web/a.txt", &"a long line of text\n".repeat(500));
    let model = script([
        reads("web/a.txt"),
        says("Read."),
        says("Idle."),
        says("A summary."),
        writes("web/a.txt", "from memory"),
        says("Refused."),
    ]);
    let mut agent = scene.agent(&model).await;
    let _ = agent.run("First.").await;
    let _ = agent.run("Second.").await;
    // What cannot be sent now must reach the next worker.
    scene.cut(agent.session()).await;
    assert!(agent.compact().await.unwrap().is_changed);
    scene.cut(agent.session()).await;
    let _ = agent.run("Third.").await;

    let history = format!("{:?}", model.requests()[4].messages);
    has(&history, "FAR-REMINDER");
    has(&history, "WEB-RULE");
    lacks(&history, "a long line");
    has(last_message(&model, 5), "no longer in your context");
}
