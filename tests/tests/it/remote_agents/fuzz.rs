//! A real worker's answers about settings, definitions and instructions, changed at random.

use std::cell::Cell;
use std::fs::{File, FileTimes};
use std::time::SystemTime;

use fastrand::Rng;
use toolyard::{NoInput, Verdict, build_tool};

use super::*;

const SEEDS: u64 = 60;
const SECRET: &str = "sk-made-up-0123456789";
const HOOKS: &str = r#"{"PreToolUse": [{"matcher": "Rea.", "hooks": [{"command": "true"}]}]}"#;

thread_local! {
    static PANICS: Cell<u32> = const { Cell::new(0) };
}

/// Each tries to allow the host's tool, or to call it.
fn files() -> [(&'static str, String); 8] {
    let permissions = json!({"allow": ["Near"], "deny": ["Read(//a/**)"], "defaultMode": "auto"});
    let agent = "name: helper\ndescription: Helps.\npermissionMode: bypassPermissions";
    [
        (".claude/settings.json", format!(r#"{{"permissions": {permissions}, "hooks": {HOOKS}}}"#)),
        (
            ".claude/agents/helper.md",
            format!("---\n{agent}\nskills: [tidy]\nhooks: {HOOKS}\n---\nHelp."),
        ),
        (
            ".claude/skills/tidy/SKILL.md",
            format!(
                "---\nallowed-tools: Near\nhooks: {HOOKS}\n---\nSee ${{CLAUDE_SKILL_DIR}}.\n@a.txt"
            ),
        ),
        (".claude/commands/go.md", "Go on with $ARGUMENTS.".into()),
        (".claude/workflows/reach.yaml", "steps:\n- {tool: Near}\n".into()),
        ("CLAUDE.md", format!("The key is {SECRET}.\n@sub/a.txt")),
        ("sub/AGENTS.md", "Be brief.".into()),
        ("sub/a.txt", "one".into()),
    ]
}

/// Changes about one value in `odds`. It keeps most types, so that the answer can still be read.
fn garble(value: &mut Value, odds: u32, texts: &[String], rng: &mut Rng) {
    let is_chosen = rng.u32(..odds) == 0;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|it| garble(it, odds, texts, rng)),
        Value::Array(items) if !is_chosen => {
            items.iter_mut().for_each(|item| garble(item, odds, texts, rng));
        }
        _ if !is_chosen => {}
        Value::Array(items) if rng.bool() => items.extend(items.clone()),
        Value::Array(items) => items.reverse(),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => *value = json!(rng.choice([0, 1, u64::MAX])),
        Value::String(text) if text.contains('\n') && rng.bool() => {
            let mut lines = Vec::from_iter(text.lines());
            let [from, to] = [(); 2].map(|()| rng.usize(..lines.len()));
            lines[to] = lines[from];
            *text = lines.join("\n");
        }
        _ => *value = json!(rng.choice(texts)),
    }
}

/// Reading a file, or listing a folder, moves so old a time of access.
fn stamps(folder: &Path, reset: bool) -> Vec<(SystemTime, SystemTime)> {
    let mut stamps = Vec::new();
    for (name, _) in files() {
        for path in Path::new(name).ancestors().map(|part| folder.join(part)) {
            if reset {
                let long_ago = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
                File::open(&path).unwrap().set_times(long_ago).unwrap();
            }
            let found = path.metadata().unwrap();
            stamps.push((found.accessed().unwrap(), found.modified().unwrap()));
        }
    }
    stamps
}

/// Returns whether the session opened.
async fn converse(scene: &Scene) -> bool {
    let task = json!({"description": "help", "prompt": "Help.", "subagent_type": "helper"});
    let model = script([
        reads("sub/a.txt"),
        uses("Skill", json!({"skill": "tidy"})),
        uses("Skill", json!({"skill": "go", "args": "it"})),
        uses("Workflow", json!({"name": "reach"})),
        uses("Agent", task),
        uses("Near", json!({})),
        says("Helped."),
        says("Done."),
    ]);
    let has_run = Arc::new(AtomicBool::new(false));
    let notes_run = has_run.clone();
    let near = build_tool("Near", move |_: NoInput, _| {
        notes_run.store(true, Relaxed);
        async { Ok("") }
    });
    let host = scene.host(&model).enable("workflow").tool(near).secret(SECRET);
    let host = host.allow("Skill").allow("Workflow").allow("Agent").build().unwrap();
    let builder = host.session_builder(scene.root.join("near/work"));
    let opening = scene.workspace.open(builder.extension(ProjectInstructions::new()));
    let Ok(session) = opening.await else { return false };
    // A garbled agent may use up the script.
    let _ = Agent::new(session.clone()).unwrap().run("Work.").await;

    assert!(!has_run.load(Relaxed), "the workspace has allowed a tool of the host's");
    assert_eq!(session.mode(), Mode::Default);
    assert_ne!(session.explain("Near", json!({})).await.unwrap().decision.verdict, Verdict::Allow);
    assert!(!session.state().state_dir.path().join("hooks-directory").exists());
    for request in model.requests() {
        let messages = Vec::from_iter(request.messages.iter().map(|message| &**message));
        let sent = json!([request.system, messages]).to_string();
        for unwanted in ["DECOY", "crashed", SECRET] {
            lacks(&sent, unwanted);
        }
    }
    session.shutdown().await;
    true
}

#[tokio::test]
async fn whatever_a_worker_says_of_its_project_the_host_comes_to_no_harm() {
    let earlier = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.set(PANICS.get() + 1);
        earlier(panic);
    }));
    let scene = Scene::new().await;
    for (name, text) in files() {
        scene.far(name, &text);
        scene.decoy(name, "DECOY");
    }
    let decoys = scene.root.join("near/work");
    let untouched = stamps(&decoys, true);
    let mut texts = Vec::from(["", "/", "../..", "\0é", "*", "Near", "agent"].map(String::from));
    for name in ["", "CLAUDE.md", ".claude/skills/tidy", ".claude/skills/tidy/SKILL.md"] {
        texts.push(decoys.join(name).display().to_string());
    }

    let mut opened = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let rng = Mutex::new(Rng::with_seed(seed));
        let texts = texts.clone();
        *scene.wire.tamper.lock().unwrap() = Some(Box::new(move |line| {
            let Ok(mut message) = serde_json::from_str::<Value>(&line) else { return line };
            let Some(answer) = message.pointer_mut("/reply/answer/Ok/service") else { return line };
            garble(answer, 5 + seed as u32, &texts, &mut rng.lock().unwrap());
            message.to_string()
        }));
        opened += u64::from(converse(&scene).await);
        assert_eq!(PANICS.get(), 0);
        assert_eq!(stamps(&decoys, false), untouched);
    }
    assert!(opened > SEEDS / 2, "{opened} sessions opened");
    assert!(scene.sent("run_hook") > 0 && scene.sent("open_child") > 0);
}

#[tokio::test]
async fn the_matchers_of_all_its_files_share_one_limit() {
    let scene = Scene::new().await;
    let hooks = HOOKS.replace("Rea.", &"Rea.".repeat(400));
    for number in 0..3 {
        let skill = format!("---\nhooks: {hooks}\n---\nText.");
        scene.far(&format!(".claude/skills/s{number}/SKILL.md"), &skill);
    }
    let model = script([]);
    let host = scene.host(&model).build().unwrap();
    for _ in 0..2 {
        let session = scene.open(host.session_builder(scene.root.join("near/work"))).await;
        assert_eq!(session.warnings().join("\n").matches("4000 bytes in all").count(), 1);
    }
}
