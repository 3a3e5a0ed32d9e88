use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard::prelude::*;
use toolyard::{SettingsLoader, SettingsProblem, Verdict};

pub(crate) const MANAGED: &str = "managed.json";
pub(crate) const LOCAL: &str = "project/.claude/settings.local.json";
pub(crate) const PROJECT: &str = "project/.claude/settings.json";
pub(crate) const USER: &str = "home/.claude/settings.json";

/// A project, a home and a managed file, all in one temporary folder.
pub(crate) struct Machine {
    root: PathBuf,
    _folder: TempDir,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project/.claude", "home/.claude", "outside"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        Self { root, _folder: folder }
    }

    pub(crate) fn with(file: &str, content: impl AsRef<[u8]>) -> Self {
        let machine = Self::new();
        machine.write(file, content);
        machine
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn permit(&self, name: &str, permissions: Value) {
        self.write(name, json!({"permissions": permissions}).to_string());
    }

    pub(crate) fn loader(&self, trust: Trust) -> SettingsLoader {
        let loader = Settings::loader(self.path("project")).trust(trust);
        loader.home(Some(&self.path("home"))).managed_file(Some(&self.path(MANAGED)))
    }

    pub(crate) fn load(&self, trust: Trust) -> Settings {
        self.loader(trust).load().unwrap()
    }

    pub(crate) fn session(&self, settings: &Settings) -> Session {
        let runtime = Runtime::builder().settings(settings).default_tools();
        runtime.build().unwrap().session(self.path("project")).unwrap()
    }

    /// The verdict on writing each of these files.
    pub(crate) async fn writing<const N: usize>(
        &self,
        trust: Trust,
        files: [&str; N],
    ) -> Vec<Verdict> {
        let (session, mut verdicts) = (self.session(&self.load(trust)), Vec::new());
        for file in files {
            let input = json!({"file_path": self.path(file), "content": ""});
            verdicts.push(session.explain("Write", input).await.unwrap().decision.verdict);
        }
        verdicts
    }

    pub(crate) fn shown(&self, problem: &SettingsProblem) -> String {
        problem.to_string().replace(&format!("{}/", self.root.display()), "")
    }

    pub(crate) fn warnings(&self, trust: Trust) -> Vec<String> {
        self.load(trust).warnings().iter().map(|warning| self.shown(warning)).collect()
    }

    pub(crate) fn error(&self) -> String {
        self.shown(&self.loader(Trust::Trusted).load().unwrap_err())
    }
}
