//! The caches of package managers.

use std::path::Path;

use super::*;

/// Where the programs look, as a shell would write it.
const CACHES: [&str; 5] = [
    "${XDG_CACHE_HOME:-$HOME/.cache}/pip",
    "${npm_config_cache:-$HOME/.npm}",
    "$pnpm_config_store_dir",
    "${CARGO_HOME:-$HOME/.cargo}/registry",
    "${GOPATH:-$HOME/go}/pkg/mod",
];
const USERS_OWN: &str =
    ".cache/pip .npm .local/share/pnpm/store .cargo/registry .cargo/bin go/pkg/mod";
const LIST_HOME: &str = "cd; find . -type f -exec cksum {} + | sort";

fn keeping_caches(project: &Project, backend: Backend, folder: &Path) -> Session {
    let sandbox = sandbox(backend).with_caches_in(project.outside.join("caches"));
    let runtime = project.runtime(Bash::new().sandbox(sandbox)).allow("Bash").build().unwrap();
    runtime.session(folder).unwrap()
}

async fn keeps_them_by_project(backend: Backend, project: &Project) {
    let before = project.sh(LIST_HOME);
    let script = |action: &str| {
        format!("#!/bin/sh -e\nfor cache in {}; do {action}; done\n", CACHES.join(" "))
    };
    let fill = project.file(
        "fill",
        &script("mkdir -p $cache; echo fetched >$cache/new; echo spoilt >$cache/old"),
    );
    let find = project.file("find", &script("grep -q fetched $cache/new"));
    let other_project = project.outside.join("other");
    std::fs::create_dir(&other_project).unwrap();

    for (folder, script, expected) in
        [(&project.work, &fill, None), (&project.work, &find, None), (&other_project, &find, FAILS)]
    {
        let session = keeping_caches(project, backend, folder);
        check(&session, &[(&script.to_string_lossy(), expected)]).await;
        session.shutdown().await;
    }
    assert_eq!(project.sh(LIST_HOME), before);
}

fn project_with_caches() -> Project {
    let project = project();
    project.sh(&format!(
        "cd; for cache in {USERS_OWN}; do mkdir -p $cache; echo theirs >$cache/old; done"
    ));
    project
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn bubblewrap_keeps_them_by_project_and_leaves_the_users_alone() {
    keeps_them_by_project(Backend::Bubblewrap, &project()).await;
    keeps_them_by_project(Backend::Bubblewrap, &project_with_caches()).await;
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn landlock_keeps_them_by_project_and_leaves_the_users_alone() {
    keeps_them_by_project(Backend::Landlock, &project_with_caches()).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap, and overlayfs (Linux 5.11)"]
async fn what_the_user_has_cached_is_there_and_installed_programs_stay_closed() {
    let project = project_with_caches();
    let session = project.bypass(bubblewrap(json!({})));
    for cache in CACHES {
        assert_eq!(succeeds(&session, &format!("./show {cache}/old")).await, "theirs");
    }
    // The user's programs go on using their caches.
    check(&session, &[("./show ~/.npm/later", FAILS)]).await;
    project.sh("cd ~/.npm; echo later | tee later >new; mv new ../.cache/pip/old");
    assert_eq!(
        succeeds(&session, "./show ~/.npm/later; ./show ~/.cache/pip/old").await,
        "later\nlater"
    );

    project.file("clean", "#!/bin/sh\nrm -r ~/.npm/* ~/.cache/pip\n");
    succeeds(&session, "./clean").await;
    assert_eq!(project.read(project.home.join(".npm/old")).unwrap(), "theirs\n");
    fails_naming(&session, "./put ~/.cargo/bin/new", &[".cargo/bin/new"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_hidden_file_in_a_cache_stays_hidden() {
    let project = project_with_caches();
    for file in ["credentials.toml", "open.toml"] {
        project.file(project.home.join(".cargo").join(file), "the marker");
    }
    let filesystem = json!({"denyRead": ["~/.cargo/credentials.toml"], "allowRead": ["../outside/state/*/CARGO_HOME"]});
    let hiding = json!({"filesystem": filesystem});
    let session = project.session(bubblewrap(hiding)).state_dir(project.outside.join("state"));
    let session = session.build().unwrap();
    // The cache is also mounted in the state folder.
    project.file("search", "#!/bin/sh\ngrep -rls 'the marker' ../home ../outside; true\n");
    assert_eq!(succeeds(&session, "./search").await, "../home/.cargo/open.toml");
    succeeds(&session, "./put ../home/.cargo/new").await;
    // Now that mount exists, and `allowRead` matches it.
    project.file("read", "#!/bin/sh\ncat ../outside/state/mounts/CARGO_HOME/cred*; true\n");
    assert!(!succeeds(&session, "./read").await.contains("the marker"));
}
