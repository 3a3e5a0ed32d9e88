//! What a project's files do on the host.

use toolyard::remote::{Error, Project, SessionBuilderExt};
use toolyard::{Remember, SetupError};
use toolyard_test::RecordingPrompter;

use super::*;

#[tokio::test]
async fn rules_and_warnings_are_those_of_a_local_session_at_each_trust() {
    let machine = Machine::new();
    machine.write(".git/HEAD", "");
    machine.permit(MANAGED, json!({"deny": ["Edit(/managed)"]}));
    machine.permit(USER, json!({"allow": ["Edit(users)", "Edit(denied)", "Edit(above)"]}));
    machine.permit(
        ".claude/settings.json",
        json!({"deny": ["Edit(/project/above)"], "allow": ["Edit(other)"]}),
    );
    machine.permit(PROJECT, json!({"deny": ["Edit(/denied)", "Reed"], "alow": []}));
    machine.permit(
        LOCAL,
        json!({"allow": ["Edit(allowed)"], "additionalDirectories": ["../outside", "gone"]}),
    );
    for trust in [Trust::Ignored, Trust::RestrictOnly, Trust::Trusted] {
        let settings = machine.load(trust);
        let runtime = Runtime::builder().default_tools().settings(&settings).build().unwrap();
        let local = runtime.session(machine.path("project")).unwrap();
        let remote = open(&machine, trust).await;
        for file in ["managed", "users", "denied", "above", "other", "allowed"] {
            assert_eq!(writing(&remote, file).await, writing(&local, file).await, "{file}");
        }
        assert_eq!(writing(&remote, "managed").await, Verdict::Deny);
        assert_eq!(remote.directories(), local.directories());
        let mut expected: Vec<_> = settings.warnings().iter().map(ToString::to_string).collect();
        expected.extend_from_slice(runtime.warnings());
        let mut warnings = remote.warnings().to_vec();
        expected.sort();
        warnings.sort();
        assert_eq!(warnings, expected);
    }
}

#[tokio::test]
async fn a_worktree_has_the_local_restrictions_of_its_main_checkout() {
    let machine = Machine::new();
    machine.write("main/.git/worktrees/w/HEAD", "");
    machine.write("project/.git", "gitdir: ../main/.git/worktrees/w");
    machine.permit("main/.claude/settings.local.json", json!({"deny": ["Edit(a)"]}));
    let session = open(&machine, Trust::Trusted).await;
    assert_eq!(writing(&session, "a").await, Verdict::Deny);
    assert!(!Project::of(&session).unwrap().files()[0].trusted);
}

#[tokio::test]
async fn each_session_of_a_runtime_has_its_own_project_and_trust() {
    let machine = Machine::new();
    machine.permit(PROJECT, json!({"allow": ["Edit(a)"], "deny": ["Edit(b)"]}));
    let runtime = host(loader(&machine, Trust::RestrictOnly)).build().unwrap();
    let workspace = connect(default_worker()).await;
    let project = || runtime.session_builder(machine.path("project"));
    let trusted = workspace.open(project().workspace_trust(Trust::Trusted)).await.unwrap();
    let plain = workspace.open(project()).await.unwrap();
    let other = workspace.open(runtime.session_builder(machine.path("outside"))).await.unwrap();
    for (session, expected) in [
        (trusted, [Verdict::Allow, Verdict::Deny]),
        (plain, [Verdict::Ask, Verdict::Deny]),
        (other, [Verdict::Ask, Verdict::Ask]),
    ] {
        assert_eq!([writing(&session, "a").await, writing(&session, "b").await], expected);
    }
}

#[tokio::test]
async fn the_settings_of_a_local_project_are_refused() {
    let machine = Machine::new();
    let runtime = host(machine.loader(Trust::Trusted)).build().unwrap();
    let session = runtime.session_builder(machine.path("outside"));
    let error = connect(default_worker()).await.open(session).await.unwrap_err();
    assert!(error.to_string().contains("loader_for_workspaces"), "{error}");
}

#[tokio::test]
async fn a_faulty_or_huge_file_keeps_the_session_from_opening_on_any_worker() {
    let long_keys = json!({"k".repeat(100_000): vec![0; 10_000]}).to_string();
    for (content, expected) in [
        ("{\n\"permissions\": {\"deny\": [\"Read(\"]}}".to_owned(), "settings.json:2"),
        (long_keys, "too long"),
        (json!({"a": vec![0; 30_000]}).to_string(), "20000 entries"),
        (" ".repeat(3 << 20), "2 MiB"),
    ] {
        let machine = Machine::with(PROJECT, content);
        let runtime = host(loader(&machine, Trust::RestrictOnly)).build().unwrap();
        for worker in [default_worker(), Worker::new(Runtime::builder().build().unwrap())] {
            let session = runtime.session_builder(machine.path("project"));
            let error = connect(worker).await.open(session).await.unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}

#[tokio::test]
async fn a_project_restricts_the_hosts_tools_but_cannot_allow_them_or_set_them_up() {
    let machine = Machine::new();
    let settings = json!({
        "permissions": {"allow": ["Deploy"], "deny": ["Page(x:1)"]},
        "statusLine": {"type": "command", "command": "true"},
        "triggers": {"outbox": machine.path("outside")},
        "config": {"settings": {"theme": {"default": "dark"}}},
    });
    machine.write(PROJECT, settings.to_string());
    let tool = |name| build_tool(name, |_: Value, _| async { Ok(()) }).with_description("A tool.");
    let runtime = host(loader(&machine, Trust::Trusted)).enable("all").allow("Page");
    let session = open_on(&machine, runtime.tool(tool("Deploy")).tool(tool("Page"))).await;
    assert_eq!(verdict(&session, "Deploy", json!({})).await, Verdict::Ask);
    assert!(call(&session, "Deploy", json!({})).await.contains("belongs in the user's settings"));
    assert_eq!(verdict(&session, "Page", json!({"x": 1})).await, Verdict::Deny);
    for key in ["statusLine", "triggers", "config"] {
        assert_warns(&session, &format!("`{key}` is ignored in a remote workspace"));
    }
    assert!(session.pool().get("SendUserFile").is_err() && session.pool().get("Config").is_err());
}

#[tokio::test]
async fn a_projects_mode_counts_unless_it_would_loosen_the_hosts() {
    let machine = Machine::new();
    for (users, projects, expected) in [
        ("default", "acceptEdits", Mode::AcceptEdits),
        ("bypassPermissions", "plan", Mode::Plan),
        ("default", "bypassPermissions", Mode::Default),
        ("plan", "acceptEdits", Mode::Plan),
        ("dontAsk", "default", Mode::DontAsk),
    ] {
        machine.permit(USER, json!({"defaultMode": users}));
        machine.permit(PROJECT, json!({"defaultMode": projects}));
        assert_eq!(open(&machine, Trust::Trusted).await.mode(), expected, "{users} {projects}");
    }
    machine.permit(USER, json!({}));
    machine.permit(PROJECT, json!({"defaultMode": "acceptEdits"}));
    let chosen = host(loader(&machine, Trust::Trusted).mode(Mode::Default));
    assert_eq!(open_on(&machine, chosen).await.mode(), Mode::Default);

    let runtime = host(loader(&machine, Trust::Trusted)).build().unwrap();
    let vouching = runtime.session_builder(machine.path("project")).stays_on_host("Backup");
    let session = connect(default_worker()).await.open(vouching).await.unwrap();
    assert_eq!(session.mode(), Mode::Default);
    assert_warns(&session, "`defaultMode` is ignored");
}

#[tokio::test]
async fn a_project_disables_modes_for_its_own_session() {
    let machine = Machine::new();
    let limits = json!({"disableBypassPermissionsMode": "disable", "disableAutoMode": "disable"});
    machine.permit(PROJECT, limits);
    let runtime = host(loader(&machine, Trust::Trusted)).build().unwrap();
    let workspace = connect(default_worker()).await;
    let open =
        |folder, mode| workspace.open(runtime.session_builder(machine.path(folder)).mode(mode));

    let session = open("project", Mode::Auto).await.unwrap();
    assert_eq!(session.mode(), Mode::Default);
    assert!(session.set_mode(Mode::Auto).is_err());
    assert!(session.set_mode(Mode::BypassPermissions).is_err());
    let refused = open("project", Mode::BypassPermissions).await;
    assert!(matches!(refused, Err(Error::Setup(SetupError::BypassDisabled))));
    assert!(open("outside", Mode::BypassPermissions).await.is_ok());
}

#[tokio::test]
async fn a_snapshot_does_not_keep_a_folder_that_only_trust_had_added() {
    let machine = Machine::new();
    machine.permit(PROJECT, json!({"additionalDirectories": ["../outside"]}));
    let trusted = open(&machine, Trust::Trusted).await;
    assert_eq!(trusted.directories().additional, [machine.path("outside")]);
    let runtime = host(loader(&machine, Trust::RestrictOnly)).build().unwrap();
    let again = runtime.session_builder(machine.path("project")).restore(trusted.snapshot());
    let session = connect(default_worker()).await.open(again).await.unwrap();
    assert!(session.directories().additional.is_empty());
}

#[tokio::test]
async fn kept_rules_go_to_the_projects_file_or_the_users_and_no_secret_goes_there() {
    let machine = Machine::new();
    let runtime = host(loader(&machine, Trust::Trusted)).secret("made-up-secret").build().unwrap();
    let answers = [
        ("Edit(a)", Remember::LocalSettings),
        ("Edit(b)", Remember::UserSettings),
        ("Edit(made-up-secret)", Remember::LocalSettings),
    ];
    let answers = answers.map(|(rule, place)| Answer::allow_and_remember(vec![rule.into()], place));
    let session = runtime.session_builder(machine.path("project"));
    let session = session.prompter(RecordingPrompter::new(answers));
    let session = connect(default_worker()).await.open(session).await.unwrap();
    for file in ["a", "b", "c"] {
        call(&session, "Write", json!({"file_path": file, "content": ""})).await;
    }
    let allowed = |file| {
        serde_json::from_str::<Value>(&machine.read(file)).unwrap()["permissions"]["allow"].take()
    };
    assert_eq!(allowed("project/.toolyard/settings.local.json"), json!(["Edit(a)"]));
    assert_eq!(allowed("home/.toolyard/settings.json"), json!(["Edit(b)"]));
}

#[tokio::test]
async fn an_approval_of_a_hosts_tool_is_not_kept_where_it_would_not_count() {
    let machine = Machine::new();
    let tool = build_tool("Deploy", |_: Value, _| async { Ok("done") }).with_description("A tool.");
    let runtime = host(loader(&machine, Trust::Trusted)).tool(tool).build().unwrap();
    let answer = Answer::allow_and_remember(vec!["Deploy".into()], Remember::LocalSettings);
    let (sink, mut events) = toolyard::event_channel();
    let session = runtime.session_builder(machine.path("project")).events(sink);
    let session = session.prompter(RecordingPrompter::new([answer]));
    let session = connect(default_worker()).await.open(session).await.unwrap();
    assert_eq!(call(&session, "Deploy", json!({})).await, "done");
    let told = format!("{:?}", Vec::from_iter(std::iter::from_fn(|| events.try_recv())));
    assert!(told.contains("Deploy holds for this conversation only"), "{told}");
    assert!(!machine.path("project/.toolyard/settings.local.json").exists());
    assert_eq!(verdict(&session, "Deploy", json!({})).await, Verdict::Allow);
}

#[cfg(feature = "subagents")]
#[tokio::test]
#[ignore = "needs git"]
async fn a_projects_rules_allow_an_agents_worktree() {
    let machine = Machine::new();
    machine.permit(PROJECT, json!({"allow": ["Edit(.toolyard/worktrees)"]}));
    let script =
        "git init -q; git -c user.name=t -c user.email=t@localhost commit -qm One --allow-empty";
    let mut git = std::process::Command::new("sh");
    assert!(
        git.args(["-ec", script]).current_dir(machine.path("project")).status().unwrap().success()
    );
    let task = json!({"description": "A test", "prompt": "Work.", "isolation": "worktree"});
    for (trust, expected) in [(Trust::Trusted, Verdict::Allow), (Trust::RestrictOnly, Verdict::Ask)]
    {
        let model = std::sync::Arc::new(toolyard_test::ScriptedModel::new([]));
        let session = open_on(&machine, host(loader(&machine, trust)).model(model)).await;
        assert_eq!(verdict(&session, "Agent", task.clone()).await, expected);
    }
}

#[cfg(feature = "subagents")]
#[tokio::test]
async fn a_far_agents_list_that_names_no_tool_on_either_side_gets_a_warning() {
    let machine = Machine::new();
    for tool in ["Bsah", "Ping", "TodoWrite"] {
        let text =
            format!("---\nname: {tool}\ndescription: Tests.\ndisallowedTools: {tool}\n---\nGo.");
        machine.write(&format!("project/.claude/agents/{tool}.md"), text);
    }
    let worker = toolyard::remote::worker_with(|builder, _| {
        builder.tool(build_tool("Ping", |_: NoInput, _| async { Ok(()) }).with_description("Ping."))
    });
    let runtime = host(loader(&machine, Trust::Trusted)).build().unwrap();
    let session = runtime.session_builder(machine.path("project"));
    let session = connect(worker).await.open(session).await.unwrap();
    assert_warns(&session, "(Bsah), so it restricts nothing");
    assert_eq!(session.warnings().len(), 1, "{:?}", session.warnings());
}
