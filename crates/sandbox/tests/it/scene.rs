use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use toolyard_sandbox::{Backend, Guard, Invocation, Policy, Sandbox};

/// A scratch folder with `work`, which the policy makes writable, and `outside`.
pub(crate) struct Scene {
    pub(crate) sandbox: Sandbox,
    pub(crate) root: PathBuf,
    _scratch: TempDir,
}

impl Scene {
    pub(crate) fn new(backend: Backend) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("work")).unwrap();
        fs::create_dir(root.join("outside")).unwrap();
        Self { sandbox: Sandbox::new(backend).unwrap(), root, _scratch: scratch }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn policy(&self) -> Policy {
        Policy::new().writable(self.path("work"))
    }

    pub(crate) fn prepare(&self, policy: &Policy, script: &str) -> (Command, Guard) {
        let invocation = Invocation::new("bash", self.path("work"))
            .args(["--norc", "-c", script])
            .envs([("PATH", Path::new("/usr/bin:/bin")), ("HOME", &self.path("outside"))]);
        self.sandbox.prepare(policy, &invocation).unwrap()
    }

    pub(crate) fn stdout(&self, policy: &Policy, script: &str) -> String {
        let (mut command, _guard) = self.prepare(policy, script);
        let output = command.output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs all steps in one command, and checks that just the first group succeeds.
    #[track_caller]
    pub(crate) fn check(&self, policy: &Policy, possible: &[&str], impossible: &[&str]) {
        let steps = [possible, impossible].concat();
        let script: String = steps
            .iter()
            .enumerate()
            .map(|(n, step)| format!("({step}) >&2 && echo {n}\n"))
            .collect();
        let output = self.stdout(policy, &format!("{script}echo end"));
        let numbers = output.strip_suffix("end\n").expect("the command should have run");
        assert_eq!(
            numbers.lines().map(|n| steps[n.parse::<usize>().unwrap()]).collect::<Vec<_>>(),
            possible
        );
    }
}

pub(crate) fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
