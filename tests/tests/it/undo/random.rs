//! Random commands and edits, and undos to random marks.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;
use toolyard::disk::Fingerprint;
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

/// Without git, with files that are copied, or with files that are borrowed.
fn project_for(seed: u64) -> Project {
    let project = Project::with(START);
    match seed % 3 {
        0 => {}
        1 => drop(project.person("git init -q; git add -A; git commit -qm first")),
        _ => drop(project.person(COMMIT_LARGE)),
    }
    project
}

/// `TOOLYARD_UNDO_SEEDS=1000` runs more.
fn seeds() -> u64 {
    std::env::var("TOOLYARD_UNDO_SEEDS").map_or(30, |count| count.parse().unwrap())
}

fn first_difference<'a>(found: &'a Picture, wanted: &'a Picture) -> Option<&'a PathBuf> {
    found.keys().chain(wanted.keys()).find(|path| found.get(*path) != wanted.get(*path))
}

/// Returns how many paths were restored.
async fn run(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let project = project_for(seed);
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
            assert_eq!(first_difference(&project.picture(), &wanted), None, "{story}");
            restored += undone.restored.len();
        }
    }
    restored
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_undo_to_any_mark_gives_the_identical_tree() {
    let seeds = seeds();
    let mut restored = 0;
    for seed in 0..seeds {
        restored += run(seed).await;
    }
    assert!(restored as u64 > 10 * seeds, "{restored}");
}

/// Returns how many of a person's texts an undo had to leave.
async fn run_beside_a_person(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let project = project_for(seed);
    let session = project.session();
    let (mut marks, mut texts, mut log) = (Vec::new(), Vec::new(), vec![format!("seed {seed}")]);
    let mut spared = 0;
    for step in 0..24 {
        let (mark, shown) = random_call(&session, &mut random).await;
        marks.push(mark);
        log.push(shown);

        // Never over a text of the person's own, or through a link.
        let file = path(&mut random);
        let script = format!(
            "! grep -qs person {file} \
             && rm -f {file} && echo person {step} >{file} && echo written || true"
        );
        let has_link = project.work.join(&file).ancestors().any(Path::is_symlink);
        if random.bool() && !has_link && !project.person(&script).is_empty() {
            texts.push((marks.len(), Fingerprint::of(format!("person {step}\n").as_bytes())));
            log.push(format!("the person writes {file}"));
        }
        if random.u8(0..4) > 0 {
            continue;
        }

        let index = random.usize(..marks.len());
        let before = project.picture();
        if random.bool() {
            log.push(format!("forced undo to before call {index}, and back"));
            let forced = session.force_undo_to(marks[index]).await.forced.unwrap();
            let refused = session.undo_to(forced.mark).await.refused;
            let story = format!("{}\n{refused:#?}", log.join("\n--\n"));
            assert_eq!(first_difference(&project.picture(), &before), None, "{story}");
            assert!(refused.is_empty(), "{story}");
        } else {
            log.push(format!("undo to before call {index}"));
            let refused = session.undo_to(marks[index]).await.refused;
            let (after, story) = (project.picture(), log.join("\n--\n"));
            let has = |picture: &Picture, text| picture.values().any(|(_, found)| found == text);
            for (calls, text) in texts.iter().filter(|(_, text)| has(&before, text)) {
                assert!(has(&after, text), "written after {calls} calls: {story}\n{refused:#?}");
                spared += 1;
            }
        }
    }
    spared
}

#[tokio::test]
#[ignore = "needs git"]
async fn no_undo_costs_a_person_their_work() {
    let mut spared = 0;
    for seed in 0..seeds() {
        spared += run_beside_a_person(seed).await;
    }
    assert!(spared as u64 > seeds(), "{spared}");
}
