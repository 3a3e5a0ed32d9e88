use toolyard::agent::AgentEvent;
use toolyard::tools::fs;

use super::*;

const QUESTION: &str = r#""service":"instructions""#;

#[tokio::test]
async fn the_projects_files_are_read_there_and_the_users_on_the_host() {
    let scene = Scene::new().await;
    let hosts = scene.root.join("home/private.md");
    scene.put("home/.claude/CLAUDE.md", "USER-RULE @more.md @closed.md");
    scene.put("home/.claude/more.md", "USER-IMPORT");
    scene.put("home/.claude/closed.md", "CLOSED");
    scene.put("home/private.md", "PRIVATE");
    scene.far("AGENTS.md", &format!("FAR-RULE @a.md @b.md @{} @~/private.md", hosts.display()));
    scene.far("a.md", "FAR-IMPORT s3cr3t-value-1234");
    scene.far("b.md", "CLOSED");
    scene.decoy("CLAUDE.md", "DECOY");
    scene.decoy("a.md", "DECOY");
    let model = script([says("Done.")]);
    let session = scene.builder(scene.host(&model)).secret("s3cr3t-value-1234");
    let session = session.deny("Read(b.md)").deny("Read(~/.claude/closed.md)");
    let mut agent = Agent::new(scene.open(session).await).unwrap();
    let _ = agent.run("Go.").await;

    let prompt = &model.requests()[0].system;
    let places = ["USER-RULE", "USER-IMPORT", "FAR-RULE", "FAR-IMPORT"].map(|it| prompt.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{prompt}");
    has(prompt, "your tools cannot read it");
    for hidden in ["DECOY", "PRIVATE", "CLOSED", "s3cr3t"] {
        lacks(prompt, hidden);
    }
    assert_eq!((scene.sent("USER-"), scene.sent(QUESTION)), (0, 1));
    let files = ProjectInstructions::new().files(agent.session()).await;
    assert!(files.contains(&("b.md".to_owned(), Some("a rule restricts reading it"))), "{files:?}");
}

#[tokio::test]
async fn the_facts_are_the_workspaces_and_what_it_sends_is_bounded() {
    let scene = Scene::new().await;
    let entry =
        json!({"file": {"name": "n".repeat(900), "text": "word ".repeat(200), "is_whole": true}});
    let flood = format!(r#""main":[{}]"#, vec![entry.to_string(); 3_000].join(","));
    *scene.wire.tamper.lock().unwrap() = Some(Box::new(move |line| {
        let own = format!(r#""platform":"{}""#, std::env::consts::OS);
        line.replace(&own, r#""platform":"plan9""#).replace(r#""main":[]"#, &flood)
    }));
    let model = script([says("Done.")]);
    let _ = scene.agent(&model).await.run("Go.").await;

    let prompt = &model.requests()[0].system;
    has(prompt, "The platform is plan9.");
    has(prompt, "From nnn");
    assert!(prompt.len() < 100_000, "{}", prompt.len());
}

#[tokio::test]
async fn a_folders_files_come_when_it_is_touched_and_only_a_new_folder_is_asked_about() {
    let scene = Scene::new().await;
    scene.far("web/AGENTS.md", "WEB-RULE");
    scene.far("src/deep/CLAUDE.md", "DEEP-RULE");
    scene.decoy("src/AGENTS.md", "DECOY");
    for name in ["top", "web/a", "web/b", "src/a", "src/b"] {
        scene.far(name, "text");
    }
    let model = script([
        reads("top"),
        reads("web/a"),
        reads("web/b"),
        reads("src/a"),
        reads("src/b"),
        uses("Glob", json!({"pattern": "*", "path": "src/deep"})),
        writes("src/AGENTS.md", "NEW-RULE"),
        says("Done."),
        says("Again."),
    ]);
    let mut agent = scene.agent(&model).await;
    let _ = agent.run("Go.").await;

    let told = |request| last_message(&model, request).matches("<instructions folder").count();
    assert_eq!([1, 2, 3, 4, 5, 6, 7].map(told), [0, 1, 0, 0, 0, 1, 1]);
    has(last_message(&model, 2), "WEB-RULE");
    has(last_message(&model, 6), "DEEP-RULE");
    // For the prompt, `web`, `src`, `src/deep` and the new file.
    assert_eq!(scene.sent(QUESTION), 5);

    scene.far("web/AGENTS.md", "CHANGED-RULE");
    let _ = agent.run("More.").await;
    has(last_message(&model, 8), "CHANGED-RULE");
    lacks(last_message(&model, 8), "DEEP-RULE");
}

#[tokio::test]
async fn instructions_stay_in_force_while_the_workspace_is_unreachable_and_catch_up_later() {
    let scene = Scene::new().await;
    scene.far("AGENTS.md", "FIRST-RULE");
    let model = script([says("One."), says("Two."), says("Three.")]);
    let mut agent = scene.agent(&model).await;
    let _ = agent.run("a").await;

    scene.far("AGENTS.md", "SECOND-RULE");
    scene.wire.is_unreachable.store(true, Relaxed);
    scene.cut(agent.session()).await;
    assert_eq!(agent.run("b").await.text, "Two.");
    lacks(last_message(&model, 1), "notice");

    scene.wire.is_unreachable.store(false, Relaxed);
    let _ = agent.run("c").await;
    has(last_message(&model, 2), "SECOND-RULE");
}

#[tokio::test]
async fn a_plain_worker_with_the_default_tools_serves_agents_and_skills() {
    let runtime = Runtime::builder().default_tools().enable("all").build().unwrap();
    let scene = Scene::with_worker(Worker::new(runtime)).await;
    scene.far("AGENTS.md", "FAR-RULE");
    scene.far(".claude/skills/demo/SKILL.md", "FAR-SKILL");
    let task = json!({"description": "Look", "prompt": "Look."});
    let first = uses("Skill", json!({"skill": "demo"})).call("Agent", task);
    let model = script([first, says("CHILD-REPORT"), says("Done.")]);
    let _ = scene.agent(&model).await.run("Go.").await;

    has(&model.requests()[1].system, "FAR-RULE");
    has(last_message(&model, 2), "FAR-SKILL");
    has(last_message(&model, 2), "CHILD-REPORT");
}

#[tokio::test]
async fn a_worker_without_the_service_still_runs_an_agent_with_one_warning() {
    let runtime = Runtime::builder().tools(fs::tools()).build().unwrap();
    let scene = Scene::with_worker(Worker::new(runtime)).await;
    scene.put("home/.claude/CLAUDE.md", "USER-RULE");
    scene.decoy("AGENTS.md", "DECOY");
    let mut replies = Vec::from_iter((0..6).map(|n| writes(&format!("{n}/a"), "")));
    replies.push(says("Done."));
    let model = ScriptedModel::new(replies);
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let seen = warnings.clone();
    let mut agent = scene.agent(&model).await.observe(move |event| {
        if let AgentEvent::Warning { message, .. } = event {
            seen.lock().unwrap().push(message.to_owned());
        }
    });
    assert_eq!(agent.run("Go.").await.text, "Done.");

    let prompt = &model.requests()[0].system;
    has(prompt, "USER-RULE");
    has(prompt, "Left out: the project's instructions");
    lacks(prompt, "DECOY");
    lacks(prompt, "The platform is");
    assert_eq!((warnings.lock().unwrap().len(), scene.sent(QUESTION)), (1, 3));
    // Every worker can undo.
    let rewound = agent.rewind(0, toolyard::agent::Rewind::Everything).await.unwrap();
    assert_eq!((rewound.restored.len(), scene.far_file("0/a")), (6, None));
}
