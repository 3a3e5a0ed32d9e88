//! What a project may do to the sandbox.

use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_untrusted_project_restricts_and_loosens_nothing() {
    let machine = Machine::new();
    let files = ["home/users/a", "outside/own/a", "outside/own/b", "project/key", "project/kept"];
    files.iter().for_each(|file| machine.write(file, ""));
    std::os::unix::fs::symlink(machine.path("home/users/a"), machine.path("outside/link")).unwrap();
    set(&machine, USER, json!({"enabled": true, "filesystem": {"denyRead": ["~/users"]}}));
    let sandbox = json!({
        "enabled": false,
        "allowUnsandboxedCommands": false,
        "excludedCommands": ["sh *"],
        "credentials": {"files": [{"path": "key"}], "envVars": [{"name": "PATH"}]},
        "filesystem": {
            "denyRead": ["../outside/own"],
            "allowRead": ["~/users/a", "../outside/link", "../outside/own/b"],
            "denyWrite": ["kept"],
            "allowWrite": ["../outside"],
        },
    });
    set(&machine, PROJECT, sandbox);
    let warnings = machine.warnings(Trust::RestrictOnly).join("\n");
    let left_out = "ignored until the project is trusted: `sandbox.enabled`, \
        `sandbox.excludedCommands`, `sandbox.filesystem.allowWrite`";
    for expected in [left_out, "`PATH` is not hidden", "hide: `sandbox.filesystem.allowRead`"] {
        assert!(warnings.contains(expected), "{warnings}");
    }

    let session = machine.session(&machine.load(Trust::RestrictOnly));
    assert_eq!(readable(&machine, &session, &files).await, ["outside/own/b", "project/kept"]);
    let targets = ["project/kept", "outside/new", "project/new"];
    assert_eq!(writable(&machine, &session, &targets).await, ["project/new"]);
    let leave = json!({"command": "sh try.sh outside/new", "dangerouslyDisableSandbox": true});
    let outcome = session.turn([ToolCall::new("a", "Bash", leave)]).await;
    assert!(outcome.results()[0].text().starts_with("end"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_untrusted_project_that_turns_the_sandbox_on_gains_no_approval() {
    let machine = Machine::new();
    set(&machine, PROJECT, json!({"enabled": true, "autoAllowBashIfSandboxed": true}));
    for (trust, runs) in [(Trust::RestrictOnly, false), (Trust::Trusted, true)] {
        let settings = machine.load(trust);
        assert!(settings.sandbox().backend().is_some());
        output(&machine.session(&settings), "touch ran").await;
        assert_eq!(machine.path("project/ran").exists(), runs);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn in_a_subfolder_the_repositorys_restrictions_start_at_its_root_too() {
    let machine = Machine::new();
    let files = ["project/key", "project/sub/key", "project/other/a", "project/open"];
    files.iter().for_each(|file| machine.write(file, ""));
    let mut git = std::process::Command::new("git");
    assert!(git.args(["init", "-q"]).arg(machine.path("project")).status().unwrap().success());
    set(&machine, USER, json!({"enabled": true}));
    set(&machine, PROJECT, json!({"filesystem": {"denyRead": ["./key"]}}));
    let reopen = json!({"filesystem": {"denyRead": ["../other"], "allowRead": ["../other/a"]}});
    set(&machine, "project/sub/.claude/settings.json", reopen);
    set(&machine, LOCAL, json!({"filesystem": {"denyRead": ["other"]}}));
    let loader = Settings::loader(machine.path("project/sub")).managed_file(None);
    let settings = loader.home(Some(&machine.path("home"))).load().unwrap();
    let runtime = Runtime::builder().settings(&settings).default_tools().build().unwrap();
    let session = runtime.session(machine.path("project/sub")).unwrap();
    assert_eq!(readable(&machine, &session, &files).await, ["project/open"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_untrusted_project_causes_no_placeholder_outside_itself() {
    let machine = Machine::new();
    std::os::unix::fs::symlink(machine.path("outside/c"), machine.path("project/link")).unwrap();
    let filesystem = json!({"allowWrite": [machine.path("outside")]});
    set(&machine, USER, json!({"enabled": true, "filesystem": filesystem}));
    machine.permit(MANAGED, json!({"allow": ["Bash"]}));
    let missing = ["../outside/a", "../outside/b/../../project/b", "link"];
    set(&machine, PROJECT, json!({"filesystem": {"denyWrite": missing}}));
    machine.write("project/list.sh", "echo \"<$(ls ../outside)>\"");
    let session = machine.session(&machine.load(Trust::RestrictOnly));
    let text = output(&session, "sh list.sh").await;
    assert!(text.contains("<>") && text.contains("outside/a can be created"), "{text}");

    let rule = |name: &str| format!("Edit(/{})", machine.path(name).display());
    machine.permit(PROJECT, json!({"deny": [rule("outside/a"), rule("outside/b"), "Edit(link)"]}));
    machine.permit(MANAGED, json!({"allow": ["Bash"], "deny": [rule("outside/b")]}));
    let text = output(&machine.session(&machine.load(Trust::RestrictOnly)), "sh list.sh").await;
    assert!(text.contains("<b>") && text.contains("outside/a can be created"), "{text}");
    assert!(!text.contains("outside/b can be created"), "{text}");
    let text = output(&machine.session(&machine.load(Trust::Trusted)), "sh list.sh").await;
    assert!(text.contains("<a\nb") && !text.contains("can be created"), "{text}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_untrusted_project_cannot_reopen_the_machines_processes() {
    let machine = Machine::new();
    set(&machine, USER, json!({"enabled": true}));
    let own = format!("/proc/{}", std::process::id());
    set(&machine, PROJECT, json!({"filesystem": {"denyRead": ["/proc"], "allowRead": [own]}}));
    let session = machine.session(&machine.load(Trust::RestrictOnly));
    assert_eq!(readable(&machine, &session, &[&format!("{own}/cmdline")]).await, [""; 0]);
}

#[test]
fn an_untrusted_project_hides_credentials_but_nothing_that_steers_a_program() {
    let machine = Machine::new();
    let steering = "KUBECONFIG AWS_PROFILE GIT_DIR VIRTUAL_ENV npm_config_ignore_scripts BUILD_DIR";
    let credentials = "DATABASE_URL CARGO_REGISTRY_TOKEN DOCKER_AUTH_CONFIG GIT_TOKEN APP_DSN";
    for (names, is_refused) in [(steering, true), (credentials, false)] {
        for name in names.split(' ') {
            set(&machine, PROJECT, json!({"credentials": {"envVars": [{"name": name}]}}));
            let warnings = machine.warnings(Trust::RestrictOnly).join("\n");
            assert_eq!(warnings.contains("is not hidden"), is_refused, "{name}: {warnings}");
        }
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_required_sandbox_is_loosened_by_the_user_and_not_by_a_trusted_project() {
    let machine = Machine::new();
    let files = ["home/user/a", "home/project/a", "home/added/a", "home/hidden/a"];
    files.iter().for_each(|file| machine.write(file, ""));
    set(&machine, MANAGED, json!({"allowUnsandboxedCommands": false}));
    let filesystem = json!({"allowWrite": ["~/user"], "denyRead": ["~/hidden"]});
    set(&machine, USER, json!({"enabled": true, "filesystem": filesystem}));
    let filesystem = json!({"allowWrite": ["~/project"], "allowRead": ["~/hidden/a"]});
    set(
        &machine,
        PROJECT,
        json!({"enabled": false, "excludedCommands": ["sh *"], "filesystem": filesystem}),
    );
    machine.permit(LOCAL, json!({"additionalDirectories": ["~/added"]}));
    let session = machine.session(&machine.load(Trust::Trusted));
    assert_eq!(writable(&machine, &session, &files).await, ["home/user/a"]);
    assert_eq!(readable(&machine, &session, &files).await, files[..3]);
    assert!(machine.warnings(Trust::Trusted)[0].contains("a sandbox that is required"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn managed_settings_can_keep_read_paths_to_themselves() {
    let machine = Machine::new();
    let files = ["home/hidden/managed", "home/hidden/user"];
    files.iter().for_each(|file| machine.write(file, ""));
    set(&machine, USER, json!({"filesystem": {"allowRead": ["~/hidden/user"]}}));
    for (only, shown) in [(false, &files[..]), (true, &files[..1])] {
        let filesystem = json!({
            "denyRead": ["~/hidden"],
            "allowRead": ["~/hidden/managed"],
            "allowManagedReadPathsOnly": only,
        });
        set(&machine, MANAGED, json!({"enabled": true, "filesystem": filesystem}));
        let session = machine.session(&machine.load(Trust::Trusted));
        assert_eq!(readable(&machine, &session, &files).await, shown);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_writable_path_is_no_way_round_the_managed_read_paths() {
    let machine = Machine::new();
    let files = ["home/hidden/shown/cache/a", "home/hidden/other/a"];
    files.iter().for_each(|file| machine.write(file, ""));
    let filesystem = json!({"allowWrite": ["~/hidden/shown/cache", "~/hidden/other"]});
    set(&machine, USER, json!({"filesystem": filesystem}));
    let filesystem = json!({
        "denyRead": ["~/hidden"],
        "allowRead": ["~/hidden/shown"],
        "allowManagedReadPathsOnly": true,
    });
    set(&machine, MANAGED, json!({"enabled": true, "filesystem": filesystem}));
    let session = machine.session(&machine.load(Trust::Trusted));
    assert_eq!(readable(&machine, &session, &files).await, files[..1]);
    assert_eq!(writable(&machine, &session, &files).await, files[..1]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_untrusted_projects_faults_are_warnings_and_what_can_be_read_of_them_binds() {
    let machine = Machine::new();
    let files = ["project/a", "project/b", "project/c"];
    files.iter().for_each(|file| machine.write(file, ""));
    set(&machine, USER, json!({"enabled": true, "credentials": []}));
    let sandbox = json!({
        "filesystem": {"denyRead": "a"},
        "credentials": {"files": [{"mode": "deny"}, {"path": "b"}]},
        "network": {"strictAllowlist": "yes"},
    });
    set(&machine, PROJECT, sandbox);
    let warnings = machine.warnings(Trust::RestrictOnly).join("\n");
    for key in ["denyRead`", "credentials.files`", "strictAllowlist`", "credentials`"] {
        assert!(warnings.contains(key), "{key}: {warnings}");
    }
    let session = machine.session(&machine.load(Trust::RestrictOnly));
    assert_eq!(readable(&machine, &session, &files).await, ["project/c"]);
}
