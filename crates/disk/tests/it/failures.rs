//! Each test runs itself again as the writer, in a process that can be killed or limited.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use toolyard_disk::ErrorKind;

use crate::{Folder, replace, text};

pub(crate) const TARGET: &str = "TOOLYARD_TEST_TARGET";

pub(crate) fn target() -> Option<PathBuf> {
    env::var_os(TARGET).map(PathBuf::from)
}

fn writer(setup: &str, test: &str, path: &Path) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", &format!(r#"{setup}; exec "$@""#), "-"]).arg(env::current_exe().unwrap());
    command.args(["--exact", &format!("failures::{test}"), "--nocapture"]).env(TARGET, path);
    command
}

#[test]
fn a_writer_killed_at_random_leaves_the_old_or_the_new_content() {
    let versions = ["a".repeat(90_000), "b".repeat(50_000)];
    if let Some(path) = target() {
        // Bounded, so that it ends even if the test does not live to kill it.
        for (round, version) in versions.iter().cycle().take(20_000).enumerate() {
            if round == 1 {
                eprintln!("writing");
            }
            replace(&path, version).unwrap();
        }
        return;
    }
    let folder = Folder::new();
    let path = folder.file("a", &versions[0]);
    let mut seen = [0, 0];
    let mut random = 1_u64;
    for _ in 0..1000 {
        let test = "a_writer_killed_at_random_leaves_the_old_or_the_new_content";
        let mut command = writer(":", test, &path);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        thread::sleep(Duration::from_micros((random >> 33) % 6000));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(line, "writing\n");
        let content = text(&path);
        seen[versions.iter().position(|version| *version == content).expect("a whole version")] +=
            1;
    }
    assert!(seen[0] > 0 && seen[1] > 0, "kills fell at different moments: {seen:?}");
}

#[test]
fn running_out_of_room_leaves_the_old_content() {
    if let Some(path) = target() {
        assert_eq!(replace(&path, &"x".repeat(100_000)).unwrap_err().kind(), ErrorKind::Io);
        return;
    }
    let folder = Folder::new();
    let (renamed, in_place) = (folder.file("a", "old"), folder.file("b", "old"));
    fs::hard_link(&in_place, folder.path.join("c")).unwrap();
    for path in [&renamed, &in_place, &folder.path.join("new")] {
        let test = "running_out_of_room_leaves_the_old_content";
        let output = writer("trap '' XFSZ; ulimit -f 8", test, path).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    assert_eq!([text(&renamed), text(&in_place)], ["old", "old"]);
    assert_eq!(folder.names(), ["a", "b", "c"]);
}

#[test]
fn new_files_and_folders_honour_the_umask() {
    use std::os::unix::fs::MetadataExt;
    if let Some(path) = target() {
        return replace(&path, "new").unwrap();
    }
    let folder = Folder::new();
    let path = folder.path.join("deep/a");
    writer("umask 027", "new_files_and_folders_honour_the_umask", &path).output().unwrap();
    let mode = |name| fs::metadata(folder.path.join(name)).unwrap().mode() & 0o777;
    assert_eq!([mode("deep"), mode("deep/a")], [0o750, 0o640]);
}

#[test]
#[ignore = "needs root"]
fn the_owner_is_kept_whoever_writes() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    use std::os::unix::process::CommandExt;
    if let Some(path) = target() {
        return replace(&path, "by a user").unwrap();
    }
    let folder = Folder::new();
    let path = folder.file("a", "old");
    chown(&path, Some(12345), Some(23456)).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o666)).unwrap();
    let state = || fs::metadata(&path).map(|it| (text(&path), it.uid(), it.gid())).unwrap();
    replace(&path, "by root").unwrap();
    assert_eq!(state(), ("by root".into(), 12345, 23456));

    // The checkout may be in a folder that only root can enter, so the other user runs a copy.
    // `cp` makes it: a file that this process wrote could still be open in another test's child,
    // and would then refuse to start.
    let public = Folder::new();
    fs::set_permissions(&public.path, fs::Permissions::from_mode(0o755)).unwrap();
    let tests = public.path.join("tests");
    let copy = Command::new("cp").arg(env::current_exe().unwrap()).arg(&tests).status();
    assert!(copy.unwrap().success());

    // Another user can give no file away, and in the second round cannot write the folder either.
    for folder_mode in [0o777, 0o711] {
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&folder.path, fs::Permissions::from_mode(folder_mode)).unwrap();
        let mut user = Command::new(&tests);
        user.args(["--ignored", "--exact", "failures::the_owner_is_kept_whoever_writes"]);
        let output = user.env(TARGET, &path).uid(54321).gid(54321).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(
            (state(), folder.names()),
            (("by a user".into(), 12345, 23456), vec!["a".into()])
        );
    }
}
