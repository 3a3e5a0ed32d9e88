//! The cost of a decision with 1,000 rules, beside the same decision with 10.

use std::error::Error;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolyard_core::{Access, Directories, HostAccess, PathAccess, Prepared, RunAccess, Verdict};
use toolyard_permissions::{Origin, Permissions, RuleSet, Source, Subject, ToolName};

const MOST_RATIO: f64 = 5.0;
const ROUNDS: usize = 101;
const BATCH: u32 = 500;
const FOLDERS: usize = 500;
const FILES_PER_FOLDER: usize = 40;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Ten shapes of rule. They share their leading words and folders with each other and with the
/// calls, as real ones do.
fn rule(n: usize) -> (Verdict, String) {
    let k = n / 10;
    match n % 10 {
        0 => (Verdict::Allow, format!("Bash(cargo task{k} *)")),
        1 => (Verdict::Allow, format!("Bash(npm run script{k})")),
        2 => (Verdict::Deny, format!("Bash(cargo * --registry r{k})")),
        3 => (Verdict::Ask, format!("Bash(git push remote{k}:*)")),
        4 => (Verdict::Allow, format!("Edit(src/module{k}/**)")),
        5 => (Verdict::Deny, format!("Read(**/*.secret{k})")),
        6 => (Verdict::Deny, format!("Edit(src/generated{k}/**)")),
        7 => (Verdict::Allow, format!("WebFetch(domain:*.site{k}.example)")),
        8 => (Verdict::Allow, format!("mcp__server{k}__*")),
        _ => (Verdict::Ask, format!("Read(~/private{k}/**)")),
    }
}

fn compile(count: usize) -> Outcome<RuleSet> {
    let (mut set, origin) = (RuleSet::default(), Origin::new(Source::Project));
    for (verdict, text) in (0..count).map(rule) {
        set.add(verdict, &text, &origin)?;
    }
    Ok(set)
}

fn session(cwd: &std::path::Path, rules: usize) -> Outcome<Permissions> {
    let mut permissions = Permissions::new(Directories::new(cwd));
    permissions.home = Some("/home/user".into());
    permissions.rules.push(Arc::new(compile(rules)?));
    Ok(permissions)
}

/// The median time of one `work` on each of `subjects`, which take turns.
fn medians<T, const N: usize>(subjects: &[T; N], batch: u32, work: impl Fn(&T)) -> [Duration; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (subject, times) in subjects.iter().zip(&mut times) {
            let started = Instant::now();
            (0..batch).for_each(|_| work(black_box(subject)));
            times.push(started.elapsed() / batch);
        }
    }
    times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1)
}

fn main() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let cwd = scratch.path().canonicalize()?;
    let worst = decisions(&cwd)?;
    overheads(&cwd)?;
    println!("worst ratio {worst:.2}, target {MOST_RATIO}");
    if worst > MOST_RATIO { Err("1,000 rules cost too much".into()) } else { Ok(()) }
}

fn decisions(cwd: &std::path::Path) -> Outcome<f64> {
    let resolved = |mut path: PathAccess| {
        path.resolve(cwd, None);
        path
    };
    let file = |path| resolved(PathAccess::file(path));
    let run = |text| Access::Run(RunAccess::new("Bash", text));
    let host = Access::Host(HostAccess::new("docs.site0.example", 443, "/"));
    let cases = [
        ("read inside", "Read", Access::Read(file("src/module0/lib.rs")), Verdict::Allow),
        ("read of a secret", "Read", Access::Read(file("config/a.secret0")), Verdict::Deny),
        (
            "search",
            "Grep",
            Access::Read(resolved(PathAccess::tree(".").filtered())),
            Verdict::Allow,
        ),
        ("edit by rule", "Edit", Access::Write(file("src/module0/lib.rs")), Verdict::Allow),
        ("edit with no rule", "Edit", Access::Write(file("src/other/lib.rs")), Verdict::Ask),
        ("command by rule", "Bash", run("cargo task0 --release"), Verdict::Allow),
        ("command with no rule", "Bash", run("cargo publish --registry x"), Verdict::Ask),
        ("host by rule", "WebFetch", host, Verdict::Allow),
        ("MCP tool by rule", "mcp__server0__query", Access::Unknown, Verdict::Allow),
        (
            "walk outside the rules",
            "Bash",
            Access::Read(resolved(PathAccess::tree("/opt/none"))),
            Verdict::Ask,
        ),
    ];
    let sessions = [session(cwd, 10)?, session(cwd, 1_000)?];
    let input = Default::default();
    let mut worst = 0.0_f64;
    for (name, tool, access, expected) in cases {
        let (tool, prepared) = (ToolName::new(tool), Prepared::new([access]));
        let subject = Subject::new(&tool, &input, &prepared);
        if sessions.iter().any(|session| session.decide(&subject).verdict != expected) {
            return Err(format!("{name}: the verdict is not {expected:?}").into());
        }
        let [few, many] = medians(&sessions, BATCH, |session| {
            black_box((session.may_block(&subject), session.decide(&subject)));
        });
        let ratio = many.as_secs_f64() / few.as_secs_f64();
        println!("{name}: 10 rules {few:.2?}, 1,000 rules {many:.2?}, ratio {ratio:.2}");
        worst = worst.max(ratio);
    }
    Ok(worst)
}

fn overheads(cwd: &std::path::Path) -> Outcome {
    let [few, many] = medians(&[10, 1_000], 1, |&count| drop(black_box(compile(count))));
    println!("compiling: 10 rules {few:.2?}, 1,000 rules {many:.2?}");

    for folder in (0..FOLDERS).map(|n| cwd.join(format!("src/folder{n}"))) {
        std::fs::create_dir_all(&folder)?;
        (0..FILES_PER_FOLDER)
            .try_for_each(|n| std::fs::write(folder.join(format!("{n}.rs")), ""))?;
    }
    let policy =
        |rules| session(cwd, rules).map(|session| session.policy(ToolName::new("Tool"), &[]));
    let policies = [policy(0)?, policy(10)?, policy(1_000)?];
    let path = cwd.join("src/module0/lib.rs");
    let [none, few, many] = medians(&policies, BATCH, |policy| {
        black_box(policy.hides(&path, false));
    });
    println!("hides: no rules {none:.2?}, 10 rules {few:.2?}, 1,000 rules {many:.2?}");
    let [none, few, many] = medians(&policies, 1, |policy| drop(black_box(policy.path_limits())));
    let files = FOLDERS * FILES_PER_FOLDER;
    println!(
        "path_limits, {files} files: no rules {none:.2?}, 10 rules {few:.2?}, 1,000 rules {many:.2?}"
    );
    Ok(())
}
