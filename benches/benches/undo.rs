//! What undo for commands costs on a large, clean repository: the first command beside
//! `git status`, later ones beside themselves without undo, and the bytes stored.
//!
//! It changes a few files of the repository, and takes that back.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use toolyard_core::{Mode, ToolCall};
use toolyard_dispatch::{Runtime, Session};
use toolyard_shell::Bash;

const FIRST_ROUNDS: usize = 9;
const LATER_ROUNDS: usize = 200;
const APPEND: &str = "echo '# more' >> Makefile";
/// From the cheapest, for which undo weighs most, to one that changes many files.
const LATER_COMMANDS: [&str; 4] = [
    "LD_BIND_NOW=1 true",
    APPEND,
    "mkdir bench.d && echo x > bench.d/a && mv bench.d/a bench.d/b && rm -r bench.d",
    "sed -i '1s/^/ /' init/*.c",
];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

struct Bench {
    tokio: tokio::runtime::Runtime,
    runtime: Runtime,
    tree: PathBuf,
}

fn main() -> Outcome {
    let tree = std::env::var_os("TOOLYARD_BENCH_REPOSITORY")
        .ok_or("set TOOLYARD_BENCH_REPOSITORY to the Linux sources as a clean git repository")?;
    let bench = Bench {
        tokio: tokio::runtime::Runtime::new()?,
        runtime: Runtime::builder().tool(Bash::new()).mode(Mode::BypassPermissions).build()?,
        tree: Path::new(&tree).canonicalize()?,
    };
    bench.check_clean()?;
    bench.first_command()?;
    bench.later_commands()?;
    bench.check_clean()
}

impl Bench {
    fn first_command(&self) -> Outcome {
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        let mut stored = 0;
        for _ in 0..FIRST_ROUNDS {
            // The first one brings git's index up to date after the last round's undo.
            self.check_clean()?;
            theirs.push(time(|| self.check_clean())?);
            let session = self.session_with_undo()?;
            ours.push(time(|| self.run(&session, APPEND))?);
            stored = stored.max(stored_bytes(&session)?);
            self.undo(&session)?;
        }
        report("the first command, beside `git status`", ours, theirs);
        println!("  stored: {:.2} MiB", stored as f64 / f64::from(1 << 20));
        Ok(())
    }

    fn later_commands(&self) -> Outcome {
        let session = self.session_with_undo()?;
        // The peer works on copies of the files, so that undo is not charged for its changes.
        let twin = tempfile::tempdir_in(self.tree.parent().ok_or("the tree has no parent")?)?;
        let copied = Command::new("cp")
            .args(["-r", "Makefile", "init"])
            .arg(twin.path())
            .current_dir(&self.tree)
            .status()?;
        if !copied.success() {
            return Err("the tree lacks Makefile or init".into());
        }
        let plain = self.runtime.session(twin.path())?;
        self.run(&session, APPEND)?;
        for command in LATER_COMMANDS {
            let mut ours = Vec::new();
            let mut theirs = Vec::new();
            for _ in 0..LATER_ROUNDS {
                ours.push(time(|| self.run(&session, command))?);
                theirs.push(time(|| self.run(&plain, command))?);
            }
            report(&format!("`{command}`, beside itself without undo"), ours, theirs);
        }
        println!(
            "stored after all of those: {:.2} MiB",
            stored_bytes(&session)? as f64 / f64::from(1 << 20)
        );
        println!("undoing them: {:.2?}", time(|| self.undo(&session))?);
        Ok(())
    }

    fn session_with_undo(&self) -> Outcome<Session> {
        Ok(self.runtime.session_builder(&self.tree).extension(toolyard_undo::commands()).build()?)
    }

    fn run(&self, session: &Session, command: &str) -> Outcome {
        let call = ToolCall::new("call", "Bash", json!({"command": command}));
        let outcome = self.tokio.block_on(session.turn([call]).into_future());
        let result = &outcome.results()[0];
        if result.is_error() { Err(result.text().into()) } else { Ok(()) }
    }

    fn undo(&self, session: &Session) -> Outcome {
        let undone = self.tokio.block_on(session.undo_to(0));
        undone.refused.into_iter().next().map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    fn check_clean(&self) -> Outcome {
        let status =
            Command::new("git").args(["status", "--porcelain"]).current_dir(&self.tree).output()?;
        if status.status.success() && status.stdout.is_empty() {
            return Ok(());
        }
        Err(format!("the repository is not clean: {status:?}").into())
    }
}

/// The room that the state folder takes on the disk, with the file of copies that has no name there.
#[cfg(target_os = "linux")]
fn stored_bytes(session: &Session) -> Outcome<u64> {
    use std::os::unix::fs::MetadataExt;
    let folder = session.state().state_dir.path();
    let mut files =
        Vec::from_iter(folder.join("checkpoints").read_dir()?.flatten().map(|it| it.path()));
    for open in Path::new("/proc/self/fd").read_dir()?.flatten() {
        if open.path().read_link().is_ok_and(|target| target.starts_with(folder)) {
            files.push(open.path());
        }
    }
    Ok(files.iter().flat_map(std::fs::metadata).map(|found| found.blocks() * 512).sum())
}

#[cfg(not(target_os = "linux"))]
fn stored_bytes(_: &Session) -> Outcome<u64> {
    Err("the bytes stored can be measured only on Linux".into())
}

fn time(work: impl FnOnce() -> Outcome) -> Outcome<Duration> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed())
}

fn report(what: &str, mut ours: Vec<Duration>, mut theirs: Vec<Duration>) {
    ours.sort();
    theirs.sort();
    let ours = ours[ours.len() / 2];
    let theirs = theirs[theirs.len() / 2];
    println!(
        "{what}\n  median: {ours:.2?} and {theirs:.2?}, ratio {:.2}",
        ours.div_duration_f64(theirs)
    );
}
