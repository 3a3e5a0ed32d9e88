//! Random commands and edits, and undos to random marks.

use fastrand::Rng;
use serde_json::json;
use toolyard::prelude::*;

use super::{COMMIT_LARGE, Picture, Project, bash, try_call};

const START: &str =
    "mkdir -p a/b c; for f in b a/a a/c a/b/a a/b/b c/c; do echo \"text of $f\" >$f; done
    chmod +x a/c; ln -s b c/a; printf 'one\\r\\ntwo\\n' >c/b; echo 'b' >.gitignore";

fn path(random: &mut Rng) -> String {
    let names = (0..random.usize(1..4)).map(|_| random.choice(["a", "b", "c"]).unwrap());
    Vec::from_iter(names).join("/")
}

/// Many of these make no sense for the tree as it is, and fail. No link leads upwards, so
/// nothing is written outside the project.
fn command(random: &mut Rng) -> String {
    let (one, other, number) = (path(random), path(random), random.u32(..));
    match random.u8(0..16) {
        0 | 1 => format!("echo {number} >{one}"),
        2 => format!("echo {number} >>{one}"),
        3 => format!("mkdir -p {one}"),
        4 => format!("rm -rf {one}"),
        5 | 6 => format!("mv -T {one} {other}"),
        7 => format!("cp -rT --remove-destination {one} {other}"),
        8 => format!("ln -sfT {other} {one}"),
        9 => format!("ln -fT {other} {one}"),
        10 => format!("chmod 7{}{} {one}", random.u8(0..8), random.u8(0..8)),
        11 => format!("[ -f {one} ] && sed -i 's/^/{number}/' {one}"),
        12 => format!("rm -rf {one} && mkdir {one}"),
        13 => format!("rm -rf {one} && echo {number} >{one}"),
        14 => format!("[ -f {one} ] && : >{one}"),
        _ => format!("mv -T {one} swap && {{ mv -T {other} {one}; mv -T swap {other}; }}"),
    }
}

/// Fills the kernel's queue, so that the events of whatever follows are lost.
fn overflow() -> String {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    // Each round gives four events.
    format!("for ((i = 0; i < {} / 3; i++)); do : >.1; : >.2; done; rm .1 .2", limit.trim())
}

async fn random_call(session: &Session, random: &mut Rng) -> (u64, String) {
    let (file, other) = (path(random), path(random));
    let choice = random.u8(0..20);
    try_call(session, "Read", json!({"file_path": file})).await;
    let (tool, input) = match choice {
        0..3 => {
            ("Write", json!({"file_path": file, "content": format!("text {}\n", random.u32(..))}))
        }
        3..5 => ("Edit", json!({"file_path": file, "old_string": "text", "new_string": "a text"})),
        5 => (
            "ApplyPatch",
            json!({"patch": format!("*** Begin Patch\n*** Delete File: {file}\n*** End Patch")}),
        ),
        6 => {
            let patch = format!(
                "*** Begin Patch\n*** Update File: {file}\n*** Move to: {other}\n*** End Patch"
            );
            ("ApplyPatch", json!({"patch": patch}))
        }
        _ => {
            let mut parts = Vec::from_iter((choice == 7).then(overflow));
            parts.extend((0..random.u8(1..6)).map(|_| command(random)));
            let script = parts.join("\n");
            return (bash(session, &format!("{script}\ntrue")).await.mark, script);
        }
    };
    let shown = format!("{tool} {input}");
    (try_call(session, tool, input).await.mark, shown)
}

/// Returns how many paths were restored.
async fn run(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let project = Project::with(START);
    match seed % 3 {
        0 => {}
        1 => drop(project.person("git init -q; git add -A; git commit -qm first")),
        _ => drop(project.person(COMMIT_LARGE)),
    }
    let mut session = project.session();
    let mut moments: Vec<(u64, Picture)> = Vec::new();
    let mut log = Vec::new();
    let mut restored = 0;
    for step in 1..=24 {
        let before = project.picture();
        let (mark, shown) = random_call(&session, &mut random).await;
        moments.push((mark, before));
        log.push(shown);
        if random.u8(0..12) == 0 {
            let snapshot = serde_json::to_string(&session.snapshot()).unwrap();
            let builder = project.builder(Runtime::builder().undo_commands());
            session = builder.restore(serde_json::from_str(&snapshot).unwrap()).build().unwrap();
            log.push("restart".into());
        }
        if step == 24 || random.u8(0..6) == 0 {
            let index = if step == 24 { 0 } else { random.usize(..moments.len()) };
            let (mark, wanted) = moments.drain(index..).next().unwrap();
            log.push(format!("undo to before call {index}"));
            let undone = session.undo_to(mark).await;
            let story = format!("seed {seed}:\n{}", log.join("\n--\n"));
            assert!(undone.refused.is_empty(), "{story}\n{:#?}", undone.refused);
            let found = project.picture();
            let wrong =
                found.keys().chain(wanted.keys()).find(|it| found.get(*it) != wanted.get(*it));
            assert_eq!(wrong, None, "{story}");
            restored += undone.restored.len();
        }
    }
    restored
}

/// `TOOLYARD_UNDO_SEEDS=1000` runs more.
#[tokio::test]
#[ignore = "needs git"]
async fn an_undo_to_any_mark_gives_the_identical_tree() {
    let seeds = std::env::var("TOOLYARD_UNDO_SEEDS").map_or(30, |count| count.parse().unwrap());
    let mut restored = 0;
    for seed in 0..seeds {
        restored += run(seed).await;
    }
    assert!(restored as u64 > 10 * seeds, "{restored}");
}
