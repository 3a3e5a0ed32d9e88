//! Undo and snapshots of a remote session.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use toolyard_core::Mode;
use toolyard_dispatch::disk::ErrorKind;
use toolyard_dispatch::{Runtime, SessionBuilder, Snapshot};

use crate::support::*;

fn lasting(scene: &Scene) -> SessionBuilder {
    let builder = scene.builder(Runtime::builder()).mode(Mode::BypassPermissions);
    builder.state_dir(scene.root().join("hosts-state"))
}

#[tokio::test]
async fn marks_diffs_refusals_and_forced_undos_come_from_the_worker() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    ok(&session, write("a.txt", "one\n")).await;
    let call = edit("a.txt", "one", "two");
    let mark = run(&session, call.clone()).await.mark;
    assert_eq!(session.mark_before(&call.id).await, Some(mark));
    assert_has(&session.diff(mark, session.mark().await).await[0].text, "-one\n+two");

    scene.write("a.txt", "a person's\n");
    let refused = session.undo_to(mark).await.refused;
    assert_eq!((refused[0].kind(), refused[0].path()), (ErrorKind::Changed, &*scene.path("a.txt")));
    let forced = session.force_undo_to(mark).await.forced.unwrap();
    assert_eq!(scene.read("a.txt"), "one\n");
    let notices = session.turn([bash("true")]).await.notices().to_vec();
    assert!(matches!(&notices[..], [it] if it.contains("has taken back")), "{notices:?}");
    session.undo_to(forced.mark).await;
    assert_eq!(scene.read("a.txt"), "a person's\n");
}

#[tokio::test]
async fn a_snapshot_goes_on_in_the_workspace_and_undoes_nothing_on_the_host() {
    let scene = Scene::new().await;
    scene.write("a.txt", "one\n");
    let first = scene.open(lasting(&scene)).await;
    ok(&first, read("a.txt")).await;
    ok(&first, edit("a.txt", "one", "two")).await;
    start_job(&scene, &first).await;
    let saved = serde_json::to_string(&first.snapshot()).unwrap();
    first.shutdown().await;
    let snapshot = || serde_json::from_str::<Snapshot>(&saved).unwrap();

    let on_the_host = lasting(&scene).restore(snapshot()).build().unwrap();
    assert!(on_the_host.undo_to(0).await.restored.is_empty());

    let second = scene.open(lasting(&scene).restore(snapshot())).await;
    assert_eq!(second.state().id, first.state().id);
    let outcome = second.turn([write("a.txt", "three\n")]).await;
    assert!(!outcome.results()[0].is_error(), "{outcome:?}");
    assert_has(outcome.notices().join(""), "jobs were lost");
    second.undo_to(0).await;
    assert_eq!(scene.read("a.txt"), "one\n");
}

#[tokio::test]
async fn a_named_state_folder_is_used_and_stays() {
    let scene = Scene::new().await;
    let named = scene.root().join("volume/state");
    let builder = scene.builder(Runtime::builder()).mode(Mode::BypassPermissions);
    let session = scene.open(builder.workspace_state_dir(&named)).await;
    let stored = run(&session, bash("seq 100000")).await.files.remove(0);
    session.shutdown().await;
    assert!(stored.starts_with(named) && stored.exists(), "{}", stored.display());
    assert!(scene.state_folders().is_empty());
}

#[tokio::test]
async fn folders_that_no_host_came_back_for_are_swept_in_time() {
    let scene = Scene::new().await;
    let folder = |name: &str, content: &str, days: u64| {
        let folder = scene.root().join("states").join(name);
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join(".in-use"), content).unwrap();
        let last_used = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        let in_use = std::fs::File::open(folder.join(".in-use")).unwrap();
        in_use.set_modified(last_used).unwrap();
        (folder, in_use)
    };
    let busy = folder("toolyard-workspace-busy", "", 90);
    busy.1.lock_shared().unwrap();
    let stay = [
        folder("toolyard-workspace-recent", "", 6),
        folder("toolyard-workspace-saved", "kept", 29),
        folder("someone-elses", "", 90),
        busy,
    ];
    let go =
        [folder("toolyard-workspace-old", "", 8), folder("toolyard-workspace-stale", "kept", 31)];

    let session = scene.unrestricted().await;
    scene.wire.cut();
    ok(&session, bash("true")).await;
    until(|| go.iter().all(|(folder, _)| !folder.exists())).await;
    assert!(stay.iter().all(|(folder, _)| folder.exists()));
}

#[tokio::test]
async fn the_first_stored_form_opens_and_is_written_back_as_it_was() {
    let scene = Scene::new().await;
    scene.write("sub/a.txt", "");
    let work = scene.root().join("work");
    let sample =
        include_str!("../stored/snapshot-v1.json").replace("/srv/app", work.to_str().unwrap());
    let session = scene.open(lasting(&scene).restore(serde_json::from_str(&sample).unwrap())).await;

    let state = |snapshot: Value| snapshot["extensions"]["toolyard.workspace"].clone();
    assert_eq!(state(json!(session.snapshot())), state(serde_json::from_str(&sample).unwrap()));
    assert_eq!(ok(&session, bash("pwd")).await.trim(), work.join("sub").to_str().unwrap());
}
