use std::os::unix::fs::symlink;
use std::path::Path;

use toolyard_sandbox::Invocation;

use crate::scene::{Scene, names};

for_each_backend!(
    writes_stay_inside,
    hidden_paths_cannot_be_read,
    the_innermost_path_decides,
    only_listed_paths_and_programs_can_be_read,
    a_planted_link_grants_nothing,
    the_temporary_folder_is_private_and_ends_with_the_guard,
    the_command_has_no_capabilities_and_cannot_reach_other_processes,
    arguments_environment_and_exit_code_pass_unchanged,
);

fn writes_stay_inside(scene: Scene) {
    scene.file("outside/a", "kept");
    scene.check(
        &scene.policy(),
        &[
            "echo new >a",
            "mkdir -p b/c && mv a b/c/ && ln b/c/a d",
            "cat ../outside/a",
            "echo >/dev/null",
            "ls / ..",
        ],
        &[
            "echo x >../outside/a",
            "echo x >../outside/new",
            "rm -f ../outside/a",
            "truncate -s0 ../outside/a",
            "ln -s ../outside/a soft && echo x >soft",
            "ln ../outside/a hard && echo x >hard",
        ],
    );
    assert_eq!([scene.read("work/d"), scene.read("outside/a")], ["new\n", "kept"]);
    assert_eq!(names(&scene.path("outside")), ["a"]);
}

fn hidden_paths_cannot_be_read(scene: Scene) {
    for name in ["outside/private/key", "outside/token", "outside/open"] {
        scene.file(name, "text");
    }
    symlink("private", scene.path("outside/alias")).unwrap();
    let policy =
        scene.policy().hidden(scene.path("outside/alias")).hidden(scene.path("outside/token"));
    let through_parent =
        format!("cat /proc/{}/root{}/outside/token", std::process::id(), scene.root.display());
    scene.check(
        &policy.hidden(scene.path("outside/missing")).read_only(scene.path("outside/private/key")),
        &["cat ../outside/open"],
        &[
            "cat ../outside/private/key",
            "cat ../outside/alias/key",
            "cat ../outside/token",
            "umount ../outside/private; cat ../outside/private/key",
            &through_parent,
        ],
    );
}

fn the_innermost_path_decides(scene: Scene) {
    scene.file("outside/shown/a", "");
    scene.file("outside/b", "");
    scene.check(
        &scene
            .policy()
            .hidden(&scene.root)
            .readable(scene.path("outside/shown"))
            .readable(scene.path("work")),
        &["echo >new", "cat ../outside/shown/a"],
        &["cat ../outside/b", "echo >../outside/shown/a", "echo >../new"],
    );
}

fn only_listed_paths_and_programs_can_be_read(scene: Scene) {
    scene.file("outside/a", "");
    scene.file("reference/a", "");
    scene.check(
        &scene.policy().listed_paths_only(true).readable(scene.path("reference")),
        &[
            "echo >new && cat new",
            "cat ../reference/a",
            "/bin/sh -c 'id -un'",
            "mktemp",
            "git init -q repository",
        ],
        &["cat ../outside/a", "ls ../outside", "ls /var", "echo >../reference/a", "echo >../new"],
    );
}

fn a_planted_link_grants_nothing(scene: Scene) {
    let policy = scene.policy().writable(scene.path("work/cache"));
    scene.check(&policy, &["ln -s ../outside cache"], &[]);
    scene.check(&policy, &[], &["echo >cache/a"]);
}

fn the_temporary_folder_is_private_and_ends_with_the_guard(scene: Scene) {
    let output = scene.stdout(&scene.policy(), r#"echo >"$TMPDIR/a" && stat -c '%a %n' "$TMPDIR""#);
    assert!(!Path::new(output.trim().strip_prefix("700 ").unwrap()).exists());

    let shared = scene.policy().temp_dir(scene.path("outside"));
    scene.check(&shared, &[r#"echo one >"$TMPDIR/a""#], &[]);
    assert_eq!(scene.stdout(&shared, r#"cat "$TMPDIR/a""#), "one\n");
}

fn the_command_has_no_capabilities_and_cannot_reach_other_processes(scene: Scene) {
    let host = std::process::id();
    scene.check(
        &scene.policy(),
        &["grep -E 'CapPrm:.0+$' /proc/self/status", "sleep 100 & kill $!"],
        &[&format!("kill -0 {host}"), &format!("head -c0 /proc/{host}/environ")],
    );
}

fn arguments_environment_and_exit_code_pass_unchanged(scene: Scene) {
    let script = r#"printf '%s|' "$@" "$A" "$LD_LIBRARY_PATH" "${HOME-unset}" "$PWD"; exit 7"#;
    let invocation = Invocation::new("/bin/sh", scene.path("work"))
        .args(["-c", script, "sh", "--bind", "a b\n$x"])
        .envs([("A", "1"), ("LD_LIBRARY_PATH", "/none")]);
    let (mut command, _guard) = scene.sandbox.prepare(&scene.policy(), &invocation).unwrap();
    let output = command.output().unwrap();
    let expected = format!("--bind|a b\n$x|1|/none|unset|{}|", scene.path("work").display());
    assert_eq!(
        (String::from_utf8(output.stdout).unwrap(), output.status.code()),
        (expected, Some(7))
    );
}
