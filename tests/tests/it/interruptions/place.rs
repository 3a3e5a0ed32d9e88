//! The folders and the session in which a scene is played, and what can be seen of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde_json::json;
use toolyard::prelude::*;
use toolyard_core::{EnvPolicy, ModelRequest};
use toolyard_test::{RecordingPrompter, ScriptedModel, ScriptedReply};

use super::scenes::{Call, Scene};

/// The files and folders by their paths from the root, and what git and the scene's probes say.
pub(super) type State = BTreeMap<String, String>;

pub(super) struct Place<'a> {
    root: PathBuf,
    scene: &'a Scene,
    runtime: Runtime,
    session: Session,
    call: Call,
}

impl<'a> Place<'a> {
    pub(super) async fn set_up(root: &Path, scene: &'a Scene) -> Self {
        let settings = json!({
            "triggers": {"cronFile": root.join("stores/schedules.json"), "outbox": root.join("outbox")},
            "config": {
                "file": root.join("stores/preferences.json"),
                "settings": {"theme": {"description": "Colours", "default": "dark"}},
            },
        });
        write(&root.join("home/.toolyard/settings.json"), &settings.to_string());
        write(&root.join("home/.gitconfig"), "[user]\nname = T\nemail = t@example.invalid\n");
        fs::create_dir(root.join("work")).unwrap();
        for (name, text) in &scene.files {
            write(&root.join("work").join(name), text);
        }
        if let Some((name, other_name)) = scene.hard_link {
            fs::hard_link(root.join("work").join(name), root.join("work").join(other_name))
                .unwrap();
        }
        if scene.has_git {
            for command in ["init -qb main", "add -A", "commit -qm first"] {
                git(root, "work", command).unwrap();
            }
        }

        let home = root.join("home");
        let settings = Settings::loader(root.join("work")).home(Some(&home)).managed_file(None);
        let runtime = Runtime::builder()
            .default_tools()
            .settings(&settings.trust(Trust::Trusted).load().unwrap())
            .enable("all")
            .defer_above(None)
            .home(&home)
            .model(Arc::new(ScriptedModel::from_fn(add_a_file)))
            .build()
            .unwrap();
        let session = session(&runtime, root);
        let mut call = scene.call.clone();
        for earlier in &scene.earlier {
            let result = run(&session, earlier).await;
            assert!(!result.is_error(), "{}", result.text());
            if scene.call.1["id"] == "$ID" {
                call.1["id"] = result.data["id"].clone();
            }
        }
        Self { root: root.to_owned(), scene, runtime, session, call }
    }

    /// Makes the scene's call, and waits for the job if it starts one.
    pub(super) async fn call(&self, cancelled: impl Future) -> CallResult {
        let mut work = std::pin::pin!(async {
            let result = run(&self.session, &self.call).await;
            let Some(job) = self.session.state().jobs.list().pop() else { return result };
            run(&self.session, &("TaskOutput", json!({"task_id": job.id()}))).await
        });
        tokio::select! {
            result = &mut work => return result,
            _ = cancelled => {}
        };
        match self.session.state().jobs.list().pop() {
            Some(job) => job.cancellation().cancel(),
            None => self.session.cancel_turns(),
        }
        work.await
    }

    pub(super) async fn state(&self) -> State {
        let mut state = State::new();
        self.add_tree("work", &mut state);
        self.add_tree("outbox", &mut state);
        if self.scene.has_git && !self.scene.is_delegated {
            let branches = git(&self.root, "work", "branch --format=%(refname:short)").unwrap();
            state.extend(branches.lines().map(|name| (name.to_owned(), "a branch".to_owned())));
        }
        if let Some((name, other_name)) = self.scene.hard_link {
            let other = state.remove(&format!("work/{other_name}"));
            assert_eq!(state.get(&format!("work/{name}")), other.as_ref(), "the link is split");
        }
        if let Some(probe) = &self.scene.probe {
            // A new session knows only what is on the disk, which must be what this one knows.
            let other = session(&self.runtime, &self.root);
            for (name, session) in [("this session", &self.session), ("a new session", &other)] {
                state.insert(name.to_owned(), without_ids(&run(session, probe).await.text()));
            }
            other.shutdown().await;
        }
        state
    }

    fn add_tree(&self, name: &str, state: &mut State) {
        for entry in self.root.join(name).read_dir().into_iter().flatten() {
            let entry = entry.unwrap();
            let metadata = entry.metadata().unwrap();
            let file_name = entry.file_name().into_string().unwrap();
            let path = format!("{name}/{file_name}");
            if file_name == ".git" {
                let status = git(&self.root, name, "status --porcelain --branch");
                let commits = git(&self.root, name, "log --all --format=%s --name-status");
                let commits =
                    commits.map(|log| BTreeSet::from_iter(log.lines().map(str::to_owned)));
                state.insert(path, format!("{status:?} {commits:?}"));
            } else if metadata.is_dir() {
                // The folders that hold the worktrees may stay, as they do after a removal.
                if !matches!(file_name.as_str(), ".toolyard" | "worktrees") {
                    state.insert(path.clone(), "a folder".to_owned());
                }
                self.add_tree(&path, state);
            } else if !is_bookkeeping(&path) {
                let text = fs::read_to_string(entry.path()).unwrap();
                state.insert(path, format!("{:o} {text}", metadata.mode()));
            }
        }
    }

    pub(super) async fn close(self) {
        self.session.shutdown().await;
    }
}

/// The files beside the worktrees that hide them from git, lock them, and mark the unfinished.
fn is_bookkeeping(path: &str) -> bool {
    path.strip_prefix("work/.toolyard/worktrees/.")
        .is_some_and(|name| matches!(name, "gitignore" | "lock") || name.ends_with(".unfinished"))
}

fn add_a_file(request: &ModelRequest) -> ScriptedReply {
    match request.messages.len() {
        1 => ScriptedReply::new().call("Write", json!({"file_path": "added", "content": "new"})),
        _ => ScriptedReply::new().text("Done."),
    }
}

fn session(runtime: &Runtime, root: &Path) -> Session {
    let session = runtime
        .session_builder(root.join("work"))
        .state_dir(root.join("state"))
        .env_policy(EnvPolicy::default().set("HOME", root.join("home")))
        .prompter(RecordingPrompter::always(Answer::allow()));
    session.build().unwrap()
}

async fn run(session: &Session, (tool, input): &Call) -> CallResult {
    let call = ToolCall::new(toolyard_core::support::random_id(), *tool, input.clone());
    session.turn([call]).await.into_results().remove(0)
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// What it printed, if it succeeded.
fn git(root: &Path, folder: &str, command: &str) -> Option<String> {
    let mut git = Command::new("git");
    git.args(command.split(' ')).current_dir(root.join(folder)).env("HOME", root.join("home"));
    let output = git.output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// Ids and times differ from run to run, and are the only long words with digits.
fn without_ids(text: &str) -> String {
    let is_id = |word: &&str| word.len() > 5 && word.contains(|c: char| c.is_ascii_digit());
    Vec::from_iter(text.split_whitespace().filter(|word| !is_id(word))).join(" ")
}
