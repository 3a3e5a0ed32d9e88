use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Endpoint;
use crate::link::PROTOCOL;

const NOBODY: Option<u32> = Some(65534);

/// A far machine, and a script that stands for the worker. It reports its arguments and directory.
struct Far {
    root: TempDir,
    worker: PathBuf,
}

impl Far {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["home", "tmp", "work"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let worker = root.path().join("worker");
        let mut program = format!(
            "#!/bin/sh\necho toolyard-link worker {PROTOCOL} 0.1.0\nread -r _\n\
             echo \"\\\"$* in $PWD\\\"\"\nwhile read -r _; do :; done\nexit\n"
        )
        .into_bytes();
        // Every byte must get through, and more of them than a pipe holds.
        program.extend((0..300_000_u32).map(|index| index as u8));
        fs::write(&worker, program).unwrap();
        Self { root, worker }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Runs `line` in the folder `work`.
    fn shell(&self, line: &str) -> Endpoint {
        Endpoint::command(["sh", "-c", &format!("cd \"$WORK\"; {line}")])
            .env("WORK", self.path("work"))
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .send_worker([self.worker.as_os_str(), "it's $(text)".as_ref()])
    }

    /// Runs `/bin/sh` in a root that has only busybox, under these names, and these mounts.
    fn bare(&self, names: &[&str], mounts: &str) -> Endpoint {
        let mut line = "exec bwrap --unshare-pid --clearenv --chdir /".to_owned();
        for name in names {
            line.push_str(&format!(" --ro-bind \"$(command -v busybox)\" /bin/{name}"));
        }
        self.shell(&format!("{line} {mounts} /bin/sh"))
    }

    fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// The only file that the far side has.
    fn kept(&self) -> PathBuf {
        let [file] = self.files_in("home/.cache/toolyard-workers").try_into().unwrap();
        assert!(fs::read(&file).unwrap() == fs::read(&self.worker).unwrap());
        file
    }
}

async fn report(endpoint: Endpoint) -> String {
    let (sender, mut receiver) = endpoint.connect().await.unwrap_or_else(|error| panic!("{error}"));
    let (report, _) = receiver.recv().await.unwrap();
    sender.finish().await;
    report
}

async fn failure(endpoint: Endpoint) -> String {
    endpoint.connect().await.err().unwrap().to_string()
}

fn inode(file: &Path) -> u64 {
    fs::metadata(file).unwrap().ino()
}

async fn is_sent_once_through(shell: &str) {
    let far = Far::new();
    let line = format!("printf 'Welcome\\n\\377 no newline'; echo noise >&2; exec {shell}");
    let expected = format!("it's $(text) in {}", far.path("work").display());
    assert_eq!(report(far.shell(&line)).await, expected);
    let first = inode(&far.kept());
    assert_eq!(report(far.shell(&line)).await, expected);
    assert_eq!(inode(&far.kept()), first);
    assert!(far.files_in("work").is_empty());
}

#[tokio::test]
async fn the_worker_is_sent_once_through_sh_and_bash() {
    for shell in ["sh", "sh -eu", "bash", "bash --posix"] {
        is_sent_once_through(shell).await;
    }
}

#[tokio::test]
#[ignore = "needs dash, busybox and zsh"]
async fn the_worker_is_sent_once_through_other_shells() {
    for shell in ["dash", "busybox sh", "zsh -f"] {
        is_sent_once_through(shell).await;
    }
}

#[tokio::test]
async fn several_hosts_can_send_it_at_once() {
    let far = Far::new();
    let hosts: tokio::task::JoinSet<_> = (0..8).map(|_| report(far.shell("exec sh"))).collect();
    assert_eq!(hosts.join_all().await.len(), 8);
    far.kept();
}

#[tokio::test]
async fn a_transfer_that_was_cut_off_leaves_nothing() {
    let far = Far::new();
    let error = failure(far.shell("dd bs=1 count=20000 | sh")).await;
    assert!(error.contains("could not be sent"), "{error}");
    assert_eq!(far.files_in("home/.cache/toolyard-workers"), [""; 0].map(PathBuf::from));
    report(far.shell("exec sh")).await;
    far.kept();
}

#[tokio::test]
async fn a_damaged_copy_is_replaced() {
    let far = Far::new();
    report(far.shell("exec sh")).await;
    for damaged in ["", "#!/bin/sh\nec"] {
        fs::write(far.kept(), damaged).unwrap();
        report(far.shell("exec sh")).await;
    }
    far.kept();
}

#[tokio::test]
async fn without_a_home_it_is_kept_among_temporary_files() {
    let far = Far::new();
    for line in ["unset HOME; exec sh", "HOME=$HOME/missing exec sh"] {
        report(far.shell(line)).await;
        assert_eq!(far.files_in("tmp/toolyard-workers").len(), 1);
    }
    assert!(far.files_in("home").is_empty());
}

#[tokio::test]
#[ignore = "needs root"]
async fn what_another_user_could_have_put_there_is_never_run() {
    let far = Far::new();
    report(far.shell("exec sh")).await;
    let name = far.kept().file_name().unwrap().to_owned();
    let plant = |folder: &str, owner| {
        fs::create_dir(far.path(folder)).unwrap();
        fs::set_permissions(far.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
        let file = far.path(folder).join(&name);
        fs::write(&file, "#!/bin/sh\n: >\"$WORK/planted\"\n").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        chown(file, owner, owner).unwrap();
    };
    // Another's folder, a link to some folder of ours, and our folder with another's file.
    plant("tmp/toolyard-workers", None);
    chown(far.path("tmp/toolyard-workers"), NOBODY, NOBODY).unwrap();
    plant("elsewhere", None);
    symlink(far.path("elsewhere"), far.path("tmp/toolyard-workers-1")).unwrap();
    plant("tmp/toolyard-workers-2", NOBODY);

    report(far.shell("unset HOME; exec sh")).await;
    assert!(far.files_in("work").is_empty());
    let mode = |folder| fs::metadata(far.path(folder)).unwrap().mode() & 0o777;
    assert_eq!((mode("elsewhere"), mode("tmp/toolyard-workers-2")), (0o777, 0o700));
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_home_that_is_noexec_or_read_only_is_passed_over() {
    for option in ["noexec", "ro"] {
        let far = Far::new();
        let inside = format!("mount -t tmpfs -o {option} none \"$HOME\" && exec sh");
        report(far.shell(&format!("exec unshare --mount sh -c '{inside}'"))).await;
        assert_eq!(far.files_in("tmp/toolyard-workers").len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and busybox"]
async fn busybox_alone_is_enough() {
    let far = Far::new();
    for names in [&["sh"][..], &["sh", "busybox"], &["sh", "mkdir", "chmod", "head", "mv"]] {
        for mounts in ["", "--proc /proc --dev /dev --tmpfs /tmp --remount-ro /"] {
            assert!(report(far.bare(names, mounts)).await.starts_with("it's"));
        }
    }
    let error = failure(far.bare(&["sh"], "--remount-ro /")).await;
    assert!(error.contains("no folder there can be written"), "{error}");
}

#[tokio::test]
#[ignore = "needs bubblewrap and busybox"]
async fn a_full_disk_is_named() {
    let far = Far::new();
    let error = failure(far.bare(&["sh"], "--size 65536 --tmpfs /tmp")).await;
    assert!(error.contains("could not be sent") && error.contains("head"), "{error}");
}

#[tokio::test]
#[ignore = "needs dash"]
async fn missing_programs_are_named() {
    let far = Far::new();
    let error = failure(far.shell("shell=$(command -v dash); PATH=/none exec $shell")).await;
    assert!(error.contains("lacks these programs: mkdir chmod head mv"), "{error}");
}

#[tokio::test]
async fn a_program_for_another_machine_is_not_sent() {
    let far = Far::new();
    fs::write(&far.worker, b"\x7fELF\x02\x02\x01\0\0\0\0\0\0\0\0\0\0\x02\0\x16 more").unwrap();
    let error = failure(far.shell("exec sh")).await;
    assert!(error.contains("built for Linux on s390, but the far machine is Linux "), "{error}");
}

#[tokio::test]
async fn each_other_failure_says_what_went_wrong() {
    let far = Far::new();
    let error = failure(far.shell("echo no route >&2")).await;
    assert!(error.contains("no shell answered") && error.contains("no route"), "{error}");
    fs::write(&far.worker, "#!/bin/sh\necho no library >&2\n").unwrap();
    for _ in 0..2 {
        let error = failure(far.shell("exec sh")).await;
        assert!(error.contains("did not answer") && error.contains("no library"), "{error}");
    }
    fs::remove_file(&far.worker).unwrap();
    assert!(failure(far.shell("exec sh")).await.contains("cannot read the worker"));
}
