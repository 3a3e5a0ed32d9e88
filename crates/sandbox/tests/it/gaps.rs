use toolyard_sandbox::{Backend, Error, Invocation, Policy, Sandbox};

use crate::scene::Scene;

for_each_backend!(a_policy_that_cannot_be_applied_is_an_error);

fn stated(backend: Backend) -> Vec<String> {
    let scene = Scene::new(backend);
    scene.file("outside/private/key", "");
    std::os::unix::fs::symlink("../outside", scene.path("work/link")).unwrap();
    let policy = scene
        .policy()
        .read_only(scene.path("work/.git/hooks"))
        .read_only(scene.path("work/link"))
        .hidden(scene.file("work/key", ""))
        .hidden(scene.file("outside/token", ""))
        .hidden(scene.path("outside/private"))
        .allow_domain("a.test");
    let gaps = scene.sandbox.gaps(&policy).unwrap();
    assert!(!scene.path("work/.git").exists());
    gaps.iter().map(|gap| gap.to_string().replace(scene.root.to_str().unwrap(), "")).collect()
}

#[test]
#[ignore = "needs bubblewrap"]
fn bubblewrap_enforces_all_but_links() {
    assert_eq!(stated(Backend::Bubblewrap), ["the symbolic link /work/link can be replaced"]);
}

#[test]
#[ignore = "needs Landlock (Linux 6.12)"]
fn landlock_states_what_it_cannot_enforce() {
    let expected = [
        "the names in /outside/private can be listed",
        "/work/.git cannot be kept read-only",
        "/work/key cannot be hidden",
        "the symbolic link /work/link can be replaced",
        "the modes and times of files can be changed anywhere",
        "the proxy's port number is open on every host",
    ];
    assert_eq!(stated(Backend::Landlock), expected);
}

#[test]
fn an_unavailable_back_end_says_why() {
    assert_eq!(
        Sandbox::new(Backend::Seatbelt).unwrap_err().to_string(),
        "Seatbelt is unavailable: it needs macOS"
    );
}

fn a_policy_that_cannot_be_applied_is_an_error(scene: Scene) {
    let prepare = |policy: Policy| {
        scene.sandbox.prepare(&policy, &Invocation::new("true", scene.path("work"))).map(drop)
    };
    assert!(matches!(prepare(Policy::new().hidden("key")), Err(Error::RelativePath { .. })));
    assert!(matches!(
        prepare(Policy::new().deny_domain("https://a.test")),
        Err(Error::Domain { .. })
    ));
    assert!(matches!(prepare(Policy::new().hidden(&scene.root)), Err(Error::Directory { .. })));
    assert!(matches!(
        prepare(Policy::new().temp_dir(scene.path("missing"))),
        Err(Error::Directory { .. })
    ));
}
