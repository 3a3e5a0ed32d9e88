//! What the binary stores, after a kill and on a full disk.

use std::fs;
use std::io::Write;

use serde_json::json;

use crate::support::{BYPASS, Place, eventually, turn};

#[test]
fn the_state_folder_of_a_killed_process_is_swept_and_a_live_ones_stays() {
    let place = Place::new();
    let start = |name: &str| {
        let mut exec = place.command(&["exec", BYPASS]).spawn().unwrap();
        let folders = || -> Vec<_> {
            place.path("../tmp").read_dir().unwrap().map(|it| it.unwrap().path()).collect()
        };
        let earlier = folders();
        let call =
            turn("Bash", json!({"command": format!("touch {name}"), "run_in_background": true}));
        writeln!(exec.stdin.as_mut().unwrap(), "{call}").unwrap();
        eventually(|| place.path(name).exists());
        (exec, folders().into_iter().find(|it| !earlier.contains(it)).unwrap())
    };
    let (mut live, in_use) = start("live");
    let (mut killed, abandoned) = start("killed");
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(abandoned.exists());

    eventually(|| {
        place.exec(&[], &[]);
        !abandoned.exists()
    });
    assert!(in_use.exists());
    drop(live.stdin.take());
    live.wait().unwrap();
}

#[test]
#[ignore = "needs root, to mount a small disk"]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported_and_leaves_what_was_stored() {
    use std::process::Command;

    struct Mounted(std::path::PathBuf);
    impl Drop for Mounted {
        fn drop(&mut self) {
            let _ = Command::new("umount").arg("-l").arg(&self.0).status();
        }
    }
    let place = Place::new();
    let disk = Mounted(place.path("../disk"));
    fs::create_dir(&disk.0).unwrap();
    let mount = Command::new("mount")
        .args(["-t", "tmpfs", "-o", "size=64k", "tmpfs"])
        .arg(&disk.0)
        .status();
    assert!(mount.unwrap().success());
    let options = [BYPASS, "--enable=tasks", "--state-dir=../disk/state"];
    let create = turn("TaskCreate", json!({"subject": "One", "description": ""}));
    place.exec(&options, std::slice::from_ref(&create));

    place.write("large.txt", "a line that matches\n".repeat(10_000));
    let grep = turn("Grep", json!({"pattern": "line", "output_mode": "content", "head_limit": 0}));
    let texts = place.exec(&options, &[grep]).texts();
    assert!(texts[0].contains("No space left"), "{texts:?}");
    assert_eq!(disk.0.join("state/tool-results").read_dir().unwrap().count(), 0);

    assert!(fs::write(disk.0.join("filler"), [0; 1 << 16]).is_err());
    let texts = place.exec(&options, &[create, turn("TaskList", json!({}))]).texts();
    assert!(texts[0].contains("list.json: No space left"), "{texts:?}");
    assert_eq!(texts[1].lines().count(), 1, "{texts:?}");
    let texts = place
        .exec(&["--audit-log=../disk/audit"], &[turn("Glob", json!({"pattern": "*"}))])
        .texts();
    assert!(texts[0].contains("audit log cannot be written: No space left"), "{texts:?}");
}
