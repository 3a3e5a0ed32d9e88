//! A call of each tool that changes something, with what it needs.

use fastrand::Rng;
use serde_json::{Value, json};

/// The tools that have no scene, and why.
pub(super) const WITHOUT_STEPS: [&str; 5] = [
    // They change nothing, though a long result is stored as any tool's is.
    "AskUserQuestion CronList CtxInspect Glob Grep ListPeers LSP Read Sleep TaskGet TaskList \
     TaskOutput TerminalCapture WebFetch WebSearch",
    // They change only the session's memory, in one step.
    "EnterPlanMode ExitPlanMode Snip SubscribePR TeamCreate TodoWrite",
    // They start or cancel a command or an agent, and those make the changes.
    "SendMessage Skill TaskStop TeamDelete",
    // They send one request.
    "PushNotification RemoteTrigger",
    // The changes are those of someone else's program. So are Bash's, but for the `sed -i` below.
    "Monitor PowerShell Repl Terminal WebBrowser",
];

pub(super) type Call = (&'static str, Value);

#[derive(Default)]
pub(super) struct Scene {
    pub(super) files: Vec<(String, String)>,
    pub(super) hard_link: Option<(&'static str, &'static str)>,
    pub(super) has_git: bool,
    pub(super) earlier: Vec<Call>,
    /// `$ID` in it stands for the id that the last of the earlier calls gave.
    pub(super) call: Call,
    /// An agent does the work, in a worktree with a new name each time. That it has failed is in
    /// the report's words, and is no error of the call.
    pub(super) is_delegated: bool,
    /// A call that shows what the scene's call changes, if that is not among the files.
    pub(super) probe: Option<Call>,
}

fn text(random: &mut Rng) -> String {
    let lines = (0..random.usize(1..2_000)).map(|number| format!("line {number}\n"));
    format!("first\n{}", String::from_iter(lines))
}

fn read(name: &str) -> Call {
    ("Read", json!({"file_path": name}))
}

pub(super) fn one_file(random: &mut Rng) -> Vec<Scene> {
    let on = |name: &str, text: String, call| Scene {
        files: vec![(name.to_owned(), text)],
        earlier: vec![read(name)],
        call,
        ..Scene::default()
    };
    let edit = |new: String| {
        ("Edit", json!({"file_path": "notes.txt", "old_string": "first", "new_string": new}))
    };
    let write = |name: &str, text: String| ("Write", json!({"file_path": name, "content": text}));
    let cell = json!({"cell_type": "markdown", "id": "one", "metadata": {}, "source": ["old"]});
    let notebook = json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5});
    let new_cell = json!({"notebook_path": "a.ipynb", "cell_id": "one", "new_source": "new"});
    let linked = Some(("notes.txt", "link.txt"));
    vec![
        on("notes.txt", text(random), edit("changed".to_owned())),
        on("notes.txt", text(random), write("notes.txt", "new\n".repeat(random.usize(1..5_000)))),
        on("notes.txt", text(random), write("dir1/deep/b", text(random))),
        // A file with two names is written in place, which differs as it grows or shrinks.
        Scene { hard_link: linked, ..on("notes.txt", text(random), edit("longer".repeat(2_000))) },
        Scene {
            hard_link: linked,
            ..on("notes.txt", text(random), write("notes.txt", "short".to_owned()))
        },
        on("a.ipynb", notebook.to_string(), ("NotebookEdit", new_cell)),
        on(
            "notes.txt",
            text(random),
            ("Bash", json!({"command": "sed -i 's/first/changed/' notes.txt"})),
        ),
    ]
}

pub(super) fn patch(random: &mut Rng) -> Vec<Scene> {
    // A name that is also a word, such as `changed`, would count as named by nearly any error.
    let mut sections = [
        "*** Update File: edit.rs\n@@\n-first\n+changed",
        "*** Update File: dir1/move.rs\n*** Move to: dir2/move.rs\n@@\n-first\n+moved",
        "*** Delete File: dir1/delete.rs",
        "*** Add File: dir3/deep/add.rs\n+added",
    ];
    random.shuffle(&mut sections);
    let names = ["edit.rs", "dir1/move.rs", "dir1/delete.rs"];
    let patch = format!("*** Begin Patch\n{}\n*** End Patch", sections.join("\n"));
    vec![Scene {
        files: names.map(|name| (name.to_owned(), text(random))).into(),
        earlier: names.map(read).into(),
        call: ("ApplyPatch", json!({"patch": patch})),
        ..Scene::default()
    }]
}

pub(super) fn stores() -> Vec<Scene> {
    let scene = |earlier: &[&Call], call: Call, probe: &Call| Scene {
        earlier: earlier.iter().copied().cloned().collect(),
        call,
        probe: Some(probe.clone()),
        ..Scene::default()
    };
    let task = ("TaskCreate", json!({"subject": "Test", "description": "Run them"}));
    let claim = ("TaskUpdate", json!({"taskId": "1", "status": "in_progress", "addBlocks": ["2"]}));
    let tasks = ("TaskList", json!({}));
    let schedule = ("CronCreate", json!({"cron": "0 0 1 1 *", "prompt": "Look", "durable": true}));
    let schedules = ("CronList", json!({}));
    let theme = |value| ("Config", json!({"setting": "theme", "value": value}));
    let workflow = "version: 1\ndescription: Two files\nsteps:\n\
        - {tool: Write, input: {file_path: made/one, content: '1'}}\n\
        - {tool: Write, input: {file_path: made/two, content: '2'}}\n";
    vec![
        scene(&[], task.clone(), &tasks),
        scene(&[&task, &task], claim, &tasks),
        scene(&[], schedule.clone(), &schedules),
        scene(&[&schedule], ("CronDelete", json!({"id": "$ID"})), &schedules),
        scene(&[&theme("blue")], theme("light"), &("Config", json!({"setting": "theme"}))),
        Scene {
            files: vec![("report.csv".to_owned(), "a,b\n".repeat(9_000))],
            call: ("SendUserFile", json!({"file_path": "report.csv"})),
            ..Scene::default()
        },
        Scene {
            files: vec![(".toolyard/workflows/two.yaml".to_owned(), workflow.to_owned())],
            call: ("Workflow", json!({"name": "two"})),
            ..Scene::default()
        },
    ]
}

fn in_a_repository(earlier: Vec<Call>, call: Call) -> Scene {
    let files = ["notes.txt", "src/b"].map(|name| (name.to_owned(), "text\n".to_owned()));
    Scene { files: files.into(), has_git: true, earlier, call, ..Scene::default() }
}

fn enter() -> Call {
    ("EnterWorktree", json!({"name": "w"}))
}

pub(super) fn making_worktrees() -> Vec<Scene> {
    vec![in_a_repository(vec![], enter())]
}

pub(super) fn agents_in_worktrees() -> Vec<Scene> {
    let agent = json!({"description": "Add", "prompt": "Add a file.", "isolation": "worktree"});
    let proposal = json!({"title": "Add a file", "description": "Add a file."});
    let delegated = |call| Scene { is_delegated: true, ..in_a_repository(vec![], call) };
    vec![delegated(("Agent", agent)), delegated(("SuggestBackgroundPR", proposal))]
}

pub(super) fn removing_worktrees() -> Vec<Scene> {
    vec![in_a_repository(vec![enter()], ("ExitWorktree", json!({"action": "remove"})))]
}
