use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::{
    Access, Confinement, Directories, HostAccess, Mode, Opinion, PathAccess, Prepared, RunAccess,
    Verdict,
};
use toolyard_permissions::{Decision, Origin, Permissions, RuleSet, Source, Subject, ToolName};

pub(crate) const ALLOW: Verdict = Verdict::Allow;
pub(crate) const ASK: Verdict = Verdict::Ask;
pub(crate) const DENY: Verdict = Verdict::Deny;
pub(crate) const BYPASS: Mode = Mode::BypassPermissions;

/// A working directory, with `../home` and `../outside` beside it.
pub(crate) struct World {
    _scratch: tempfile::TempDir,
    pub(crate) work: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) outside: PathBuf,
}

impl World {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [work, home, outside] = ["work", "home", "outside"].map(|name| root.join(name));
        [&work, &home, &outside].into_iter().try_for_each(std::fs::create_dir).unwrap();
        Self { _scratch: scratch, work, home, outside }
    }

    pub(crate) fn files(&self, paths: &[&str]) {
        for path in paths {
            let path = self.work.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
    }

    pub(crate) fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.work.join(name)).unwrap();
    }

    pub(crate) fn session(&self, mode: Mode, rules: &[(Verdict, &str)]) -> Permissions {
        let mut permissions = Permissions::new(Directories::new(&self.work));
        permissions.mode = mode;
        permissions.home = Some(self.home.clone());
        permissions.rules.push(rule_set(&Origin::new(Source::Host), rules));
        permissions.follow_links();
        permissions
    }

    pub(crate) fn resolved(&self, mut path: PathAccess) -> PathAccess {
        path.resolve(&self.work, Some(&self.home));
        path
    }

    pub(crate) fn file(&self, path: impl Into<PathBuf>) -> PathAccess {
        self.resolved(PathAccess::file(path))
    }

    pub(crate) fn tree(&self, path: impl Into<PathBuf>) -> PathAccess {
        self.resolved(PathAccess::tree(path))
    }

    pub(crate) fn read(&self, path: impl Into<PathBuf>) -> Call {
        Call::new("Read", [Access::Read(self.file(path))]).read_only()
    }

    pub(crate) fn write(&self, path: impl Into<PathBuf>) -> Call {
        Call::new("Write", [Access::Write(self.file(path))])
    }
}

pub(crate) fn rule_set(origin: &Origin, rules: &[(Verdict, &str)]) -> Arc<RuleSet> {
    let mut set = RuleSet::default();
    for (verdict, rule) in rules {
        set.add(*verdict, rule, origin).unwrap();
    }
    Arc::new(set)
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) tool: ToolName,
    pub(crate) input: Value,
    pub(crate) prepared: Prepared,
    pub(crate) tool_opinion: Opinion,
    pub(crate) hook_opinion: Opinion,
}

impl Call {
    pub(crate) fn new(tool: &str, accesses: impl IntoIterator<Item = Access>) -> Self {
        Self {
            tool: ToolName::new(tool),
            input: Value::Null,
            prepared: Prepared::new(accesses),
            tool_opinion: Opinion::none(),
            hook_opinion: Opinion::none(),
        }
    }

    pub(crate) fn read_only(mut self) -> Self {
        self.prepared.read_only = true;
        self
    }

    pub(crate) fn tool_says(self, tool_opinion: Opinion) -> Self {
        Self { tool_opinion, ..self }
    }

    pub(crate) fn hook_says(self, hook_opinion: Opinion) -> Self {
        Self { hook_opinion, ..self }
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        let mut subject = Subject::new(&self.tool, &self.input, &self.prepared);
        subject.tool_opinion = self.tool_opinion.clone();
        subject.hook_opinion = self.hook_opinion.clone();
        subject
    }

    pub(crate) fn decide(&self, permissions: &Permissions) -> Decision {
        let decision = permissions.decide(&self.subject());
        // The pipeline adds these words, and callers tell its refusals apart by them.
        assert!(!decision.reason.contains("denied") && !decision.reason.contains("needs approval"));
        decision
    }

    pub(crate) fn verdict(&self, permissions: &Permissions) -> Verdict {
        self.decide(permissions).verdict
    }
}

pub(crate) fn run(text: &str, adjust: impl FnOnce(&mut RunAccess)) -> Access {
    let mut run = RunAccess::new("Bash", text);
    adjust(&mut run);
    Access::Run(run)
}

pub(crate) fn sandboxed(run: &mut RunAccess) {
    run.confinement = Confinement::Full;
    run.auto_allow_when_confined = true;
}

pub(crate) fn bash(text: &str) -> Call {
    bash_with(text, |_| {})
}

pub(crate) fn bash_with(text: &str, adjust: impl FnOnce(&mut RunAccess)) -> Call {
    Call::new("Bash", [run(text, adjust)])
}

pub(crate) fn fetch(host: &str) -> Call {
    Call::new("WebFetch", [Access::Host(HostAccess::new(host, 443, "/"))]).read_only()
}
