//! Runs real processes under both Linux back ends, against scratch folders and the tests' own listeners.
#![cfg(test)]
#![cfg(target_os = "linux")]

/// Makes a test for each back end from each function that takes a scene.
macro_rules! for_each_backend {
    ($($test:ident),* $(,)?) => {
        mod bubblewrap {$(
            #[test]
            #[ignore = "needs bubblewrap, curl and python3"]
            fn $test() {
                super::$test(crate::scene::Scene::new(toolyard_sandbox::Backend::Bubblewrap));
            }
        )*}
        mod landlock {$(
            #[test]
            #[ignore = "needs Landlock (Linux 6.12), curl and python3"]
            fn $test() {
                super::$test(crate::scene::Scene::new(toolyard_sandbox::Backend::Landlock));
            }
        )*}
    };
}

mod files;
mod gaps;
mod network;
mod protection;
mod scene;

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

#[test]
#[ignore = "needs root, and what the other tests need"]
fn all_of_it_holds_for_an_ordinary_user_too() {
    const NOBODY: u32 = 65534;
    let scratch = tempfile::tempdir().unwrap();
    assert_eq!(scratch.path().metadata().unwrap().uid(), 0, "this test needs root");
    std::fs::set_permissions(scratch.path(), PermissionsExt::from_mode(0o755)).unwrap();
    // `cp` writes the copy, so that no thread here forks while it is open.
    let copy = scratch.path().join("tests");
    assert!(
        std::process::Command::new("cp")
            .arg(std::env::current_exe().unwrap())
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );

    let mut tests = std::process::Command::new(copy);
    tests
        .args(["--include-ignored", "--skip", "ordinary_user"])
        .uid(NOBODY)
        .gid(NOBODY)
        .current_dir("/");
    let output = tests.env("TMPDIR", "/tmp").output().unwrap();

    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("landlock::") && report.contains("bubblewrap::"),
        "{report}"
    );
}
