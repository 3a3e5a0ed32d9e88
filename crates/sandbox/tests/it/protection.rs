//! What only bubblewrap can do: protect a path inside a writable one, and end all that a command started.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use toolyard_sandbox::{Backend, Guard, Policy};

use crate::scene::{Scene, names};

/// Starts a script that waits for a line of input first.
fn start_waiting(scene: &Scene, policy: &Policy, script: &str) -> (Child, Guard) {
    let (mut command, guard) = scene.prepare(policy, &format!("echo ready; read; {script}"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    // The thread ends at once, as one from a pool might.
    let mut child = std::thread::spawn(move || command.spawn().unwrap()).join().unwrap();
    assert_eq!(
        BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(),
        "ready"
    );
    (child, guard)
}

fn finish((mut child, _guard): (Child, Guard)) -> String {
    child.stdin.take().unwrap().write_all(b"\n").unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs bubblewrap"]
fn protected_paths_cannot_be_changed_or_moved_aside() {
    let scene = Scene::new(Backend::Bubblewrap);
    let config = scene.file("work/.git/config", "kept");
    scene.file("work/.agent/worktrees/a", "");
    let policy = scene.policy().read_only(config).hidden(scene.file("work/deep/er/key", "secret"));
    let policy =
        policy.read_only(scene.path("work/.agent")).writable(scene.path("work/.agent/worktrees"));
    scene.file("work/plain", "");
    scene.check(
        &policy.read_only(scene.path("work/plain/config")),
        &["cat .git/config", "echo >.git/index", "echo >.agent/worktrees/a", "echo >deep/er/other"],
        &[
            "echo >.git/config",
            "rm -f .git/config",
            "mv .git moved",
            "mv deep moved",
            "ln .git/config hard",
            "umount .git/config",
            "unshare -Urm sh -c 'umount deep/er/key; cat deep/er/key'",
            "echo >.agent/settings",
            "cat deep/er/key",
            "rm -f plain",
        ],
    );
    assert_eq!(scene.read("work/.git/config"), "kept");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_missing_path_stays_protected_until_the_last_command_ends() {
    let scene = Scene::new(Backend::Bubblewrap);
    let policy = scene
        .policy()
        .read_only(scene.path("work/.agent/settings"))
        .read_only(scene.path("work/.rc"));
    let attempt =
        "rmdir .rc .agent; echo >.rc || (mkdir -p .agent; echo >.agent/settings) || echo held";
    let first = start_waiting(&scene, &policy, attempt);
    let second = start_waiting(&scene, &policy, attempt);
    assert_eq!([finish(first), finish(second)], ["held\n"; 2]);
    assert_eq!(names(&scene.path("work")), [""; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn many_commands_at_once_share_placeholders() {
    let scene = Scene::new(Backend::Bubblewrap);
    let policy = scene.policy().read_only(scene.path("work/.agent/settings"));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..20).for_each(|_| scene.check(&policy, &[], &["mkdir -p .agent/settings"]))
            });
        }
    });
    assert_eq!(names(&scene.path("work")), [""; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn clean_up_takes_stale_placeholders_and_spares_the_users_files() {
    let scene = Scene::new(Backend::Bubblewrap);
    fs::create_dir(scene.path("work/empty")).unwrap();
    fs::create_dir(scene.path("work/stale")).unwrap();
    fs::set_permissions(scene.path("work/stale"), PermissionsExt::from_mode(0o1700)).unwrap();
    let policy = ["empty", "stale", "used"]
        .iter()
        .fold(scene.policy(), |p, n| p.read_only(scene.path("work").join(n)));
    let running = start_waiting(&scene, &policy, "");
    scene.file("work/used/settings", "mine");
    finish(running);
    assert_eq!(names(&scene.path("work")), ["empty", "used"]);
    assert_eq!(scene.read("work/used/settings"), "mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn closing_a_folder_does_not_lift_the_protection_of_what_is_in_it() {
    let scene = Scene::new(Backend::Bubblewrap);
    let policy = scene
        .policy()
        .read_only(scene.file("work/.git/config", "kept"))
        .read_only(scene.path("work/a/b"));
    fs::create_dir(scene.path("work/a")).unwrap();
    let set_modes = |git, a| {
        fs::set_permissions(scene.path("work/.git"), PermissionsExt::from_mode(git)).unwrap();
        fs::set_permissions(scene.path("work/a"), PermissionsExt::from_mode(a)).unwrap();
    };
    set_modes(0, 0o500);
    scene.check(&policy, &[], &["chmod 700 .git; echo >.git/config", "chmod 700 a; echo >a/b"]);
    set_modes(0o700, 0o700);
}

#[test]
#[ignore = "needs bubblewrap"]
fn dropping_the_guard_ends_a_daemon() {
    let scene = Scene::new(Backend::Bubblewrap);
    let (mut command, guard) =
        scene.prepare(&scene.policy(), "setsid sh -c 'sleep 60; echo survived' &");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    drop(guard);
    assert_eq!(child.stdout.unwrap().read(&mut [0; 16]).unwrap(), 0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_does_not_start_without_its_guard() {
    let scene = Scene::new(Backend::Bubblewrap);
    let (mut command, _) = scene.prepare(&scene.policy(), "true");
    assert!(command.status().is_err());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_missing_git_configuration_is_held_by_a_file_that_stays_only_if_used() {
    let scene = Scene::new(Backend::Bubblewrap);
    let policy = scene.policy().read_only(scene.path("work/.gitconfig"));
    let first = start_waiting(&scene, &policy, "echo x >.gitconfig || echo held");
    scene.check(&policy, &["HOME=$PWD git config --global --list"], &["rm -f .gitconfig"]);
    assert_eq!(finish(first), "held\n");
    assert_eq!(names(&scene.path("work")), [""; 0]);

    let running = start_waiting(&scene, &policy, "");
    scene.file("work/.gitconfig", "mine");
    finish(running);
    assert_eq!(scene.read("work/.gitconfig"), "mine");
}
