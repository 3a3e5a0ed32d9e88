//! Generated lines, judged by the analyzer and then run by bash in a scratch folder.
#![cfg(target_os = "linux")]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs};

use toolyard_bash_analyzer::analyze;

use crate::generator::{Random, line};

const PROGRAMS: &str = "awk bash cat cut echo env find git grep head ls nice sed seq sh sort tee timeout uniq wc which xargs";

struct Scratch {
    root: tempfile::TempDir,
    work: PathBuf,
    clean: Vec<(PathBuf, u64, SystemTime)>,
}

impl Scratch {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let bin = root.path().join("bin");
        fs::create_dir(&bin).unwrap();
        for name in PROGRAMS.split(' ') {
            let found = env::split_paths(&env::var_os("PATH").unwrap())
                .map(|folder| folder.join(name))
                .find(|path| path.exists());
            found.iter().for_each(|path| symlink(path, bin.join(name)).unwrap());
        }
        let mut scratch = Self { work: root.path().join("work"), root, clean: Vec::new() };
        scratch.reset();
        // Bash writes the script, so that no other test's child inherits it while it is open.
        scratch.run("printf '#!/bin/sh\\n: > \"$HOME/marked\"\\n' > ../bin/mark");
        fs::set_permissions(bin.join("mark"), fs::Permissions::from_mode(0o755)).unwrap();
        scratch
    }

    fn reset(&mut self) {
        _ = fs::remove_dir_all(&self.work);
        fs::create_dir_all(self.work.join("src")).unwrap();
        // Some names are flags, or fall apart into flags.
        for name in ["a.txt", "b.txt", "-oout", "src/c.txt", "src/d -oout"] {
            fs::write(self.work.join(name), "alpha\nbeta\n").unwrap();
        }
        self.run("git init -q --template= && git -c user.name=T -c user.email=t@example.invalid -c maintenance.auto=false commit -q --allow-empty -m first");
        self.clean = self.snapshot();
    }

    /// Gives what the line printed as errors.
    fn run(&self, line: &str) -> String {
        let bin = self.root.path().join("bin");
        let output = Command::new(bin.join("timeout"))
            .args(["-s", "KILL", "5", "bash", "-c", "--", line])
            .current_dir(&self.work)
            .env_clear()
            .envs([
                ("PATH", &*bin),
                ("HOME", &self.work),
                ("GIT_CEILING_DIRECTORIES", self.root.path()),
            ])
            .envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_EDITOR", ":")])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    fn snapshot(&self) -> Vec<(PathBuf, u64, SystemTime)> {
        fn visit(folder: &Path, found: &mut Vec<(PathBuf, u64, SystemTime)>) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                if metadata.is_dir() {
                    found.push((entry.path(), 0, SystemTime::UNIX_EPOCH));
                    visit(&entry.path(), found);
                } else {
                    found.push((entry.path(), metadata.len(), metadata.modified().unwrap()));
                }
            }
        }
        let mut found = Vec::new();
        visit(&self.work, &mut found);
        found.sort();
        found
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// `ANALYZER_LINES` and `ANALYZER_SEED` ask for a longer or a different run.
#[test]
fn no_line_called_read_only_changes_the_folder_or_is_rejected_by_bash() {
    let (mut scratch, mut random) = (Scratch::new(), Random(setting("ANALYZER_SEED", 1)));
    let lines =
        std::iter::repeat_with(|| line(&mut random)).filter(|line| analyze(line).is_read_only());
    let mut wrong = Vec::new();
    for line in lines.take(setting("ANALYZER_LINES", 400) as usize) {
        let errors = scratch.run(&line);
        if scratch.snapshot() != scratch.clean {
            wrong.push(("changed the folder", line));
            scratch.reset();
        } else if errors.starts_with("bash: -c: line") {
            wrong.push(("is a syntax error", line));
        }
    }
    assert_eq!(wrong, []);
}

/// Also shows that the generated lines do write, and that the snapshot notices.
#[test]
fn a_program_that_ran_is_listed_unless_something_is_opaque() {
    let (mut scratch, mut random) = (Scratch::new(), Random(setting("ANALYZER_SEED", 2)));
    let (mut ran, mut hidden) = (0, Vec::new());
    let is_clear = |line: &String| {
        let analysis = analyze(line);
        let is_unproven = |command: &toolyard_bash_analyzer::Command| {
            command.is_opaque()
                || command
                    .concerns()
                    .iter()
                    .any(|concern| concern.kind() == toolyard_bash_analyzer::ConcernKind::Unproven)
        };
        line.contains("mark")
            && !line.contains("f()")
            && !analysis.commands().iter().any(is_unproven)
    };
    for line in std::iter::repeat_with(|| line(&mut random))
        .filter(is_clear)
        .take(setting("ANALYZER_LINES", 400) as usize / 5)
    {
        scratch.run(&line);
        if scratch.work.join("marked").exists() {
            ran += 1;
            assert_ne!(scratch.snapshot(), scratch.clean);
            let analysis = analyze(&line);
            let mut forms = analysis
                .commands()
                .iter()
                .flat_map(|command| command.allow_forms().chain(command.deny_forms()));
            if !forms.any(|form| form.split(' ').next() == Some("mark")) {
                hidden.push(line.clone());
            }
            fs::remove_file(scratch.work.join("marked")).unwrap();
        }
        if scratch.snapshot() != scratch.clean {
            scratch.reset();
        }
    }
    assert_eq!(hidden, [""; 0]);
    assert!(ran >= 10, "only {ran} lines ran the program");
}
