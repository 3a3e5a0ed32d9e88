//! Which commands are confined, and to what.

use toolyard_core::{Mode, Tool};
use toolyard_shell::SandboxError;

use super::*;

async fn holds_writes_reads_and_connections(backend: Backend) {
    let project = project();
    project.file(project.home.join("private/key"), "hidden");
    project.file(project.home.join("cache/a"), "");
    let far = project.file(project.outside.join("a"), "one");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let files = json!({"filesystem": {"denyRead": ["~/private/**"], "allowWrite": ["~/cache"]}});
    let session = project.bypass(confined(backend, files));
    let blocked =
        ["./put ../outside/a", "sed -i s/one/two/ ../outside/a", "./show ~/private/key", &connect];
    for command in blocked {
        let (failure, text) = bash(&session, command).await;
        assert!(failure == FAILS && text.contains("sandbox may be the cause"), "{command}: {text}");
    }
    assert_eq!(project.read(far).unwrap(), "one");
    let free =
        ["./put a", "./put ~/cache/a", "./put $TMPDIR/a", "./show $TMPDIR/a", "mkdir sub; cd sub"];
    check(&session, &free.map(|command| (command, None))).await;
    assert_eq!(bash(&session, "basename $PWD").await, ok("sub"));
    check(&project.bash(), &blocked.map(|command| (command, None))).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn bubblewrap_holds_writes_reads_and_connections() {
    holds_writes_reads_and_connections(Backend::Bubblewrap).await;
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn landlock_holds_writes_reads_and_connections() {
    holds_writes_reads_and_connections(Backend::Landlock).await;
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn a_partly_confined_command_is_reported_and_not_auto_allowed() {
    let project = project();
    let approver = Approver::new(|| ());
    let session =
        project.session(confined(Backend::Landlock, json!({}))).prompter(approver.clone());
    let result = call(&session.build().unwrap(), "Bash", json!({"command": "./put a"})).await;
    assert!(approver.last().warnings[0].contains("partly confined"));
    assert!(result.text().contains("partly confined") && result.data["partly_confined"] == true);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn rules_and_protected_paths_reach_the_policy_and_leave_nothing_behind() {
    let project = project();
    project.sh("git init -q; mkdir -p priv vendor/out; echo one >priv/key; echo one >vendor/lib");
    let session =
        project.session(bubblewrap(json!({"filesystem": {"allowWrite": ["vendor/out"]}})));
    let session = session.deny("Read(priv/**)").deny("Edit(vendor/**)").build().unwrap();
    let before = std::fs::read_dir(&project.work).unwrap().count();
    let blocked = [
        "./show priv/key",
        "./put vendor/lib",
        "./put vendor/out/a",
        "./put .git/config",
        "./put .mcp.json",
    ];
    check(&session, &blocked.map(|command| (command, FAILS))).await;
    assert_eq!(std::fs::read_dir(&project.work).unwrap().count(), before);
    assert_eq!(bash(&session, "ls -A | wc -l").await, ok(before.to_string()));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn auto_allow_follows_the_settings_and_yields_to_rules_and_safety_checks() {
    let project = project();
    let session = project.session(bubblewrap(json!({}))).deny("Bash(mkdir *)").build().unwrap();
    check(&session, &[("./put a > b", None), ("./put c; mkdir d", DENIED), ("rm -r .", ASKS)])
        .await;
    for settings in [
        json!({"autoAllowBashIfSandboxed": false}),
        json!({"filesystem": {"denyRead": ["*.{pem"]}}),
    ] {
        check(&project.session(bubblewrap(settings)).build().unwrap(), &[("./put a", ASKS)]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn leaving_needs_approval_and_the_settings() {
    let project = project();
    let input = json!({"command": "./put ../outside/a", "dangerouslyDisableSandbox": true});
    let unapproved = project.session(bubblewrap(json!({}))).allow("Bash").build().unwrap();
    assert_eq!(seen(&call(&unapproved, "Bash", input.clone()).await).0, ASKS);
    let forbidden = project.bypass(bubblewrap(json!({"allowUnsandboxedCommands": false})));
    assert_eq!(seen(&call(&forbidden, "Bash", input.clone()).await).0, FAILS);
    let approved = project.session(bubblewrap(json!({}))).prompter(Approver::new(|| ()));
    assert_eq!(seen(&call(&approved.build().unwrap(), "Bash", input).await).0, None);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_line_is_excluded_only_if_all_of_it_is_and_then_is_not_auto_allowed() {
    let project = project();
    let excluding = || bubblewrap(json!({"excludedCommands": ["./put *"]}));
    let cases = [
        ("./put ../outside/a && ./put ../outside/b", None),
        ("./show put && ./put ../outside/c", FAILS),
        ("./put ../outside/c$(./show /dev/null)", FAILS),
    ];
    check(&project.bypass(excluding()), &cases).await;
    check(&project.session(excluding()).build().unwrap(), &[("./put a", ASKS)]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confined_session_is_sandboxed_whatever_the_settings() {
    let project = project();
    project.file(project.outside.join("a"), "far");
    let lax = json!({"excludedCommands": ["*"], "filesystem": {"allowWrite": [project.outside]}});
    for tool in [Bash::new(), bubblewrap(lax)] {
        let session =
            project.session(tool).mode(Mode::BypassPermissions).confine_to([&project.work]);
        let session = session.build().unwrap();
        check(&session, &[("./put a", None), ("cat a", None), ("./show ../outside/a", FAILS)])
            .await;
        let input = json!({"command": "./put ../outside/a", "dangerouslyDisableSandbox": true});
        assert_eq!(seen(&call(&session, "Bash", input).await).0, FAILS);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_refused_host_is_named() {
    let project = project();
    let session = project.bypass(bubblewrap(json!({"network": {"allowedDomains": ["a.invalid"]}})));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let target = listener.local_addr().unwrap();
    let command = format!(
        "exec 3<>/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; \
         printf 'CONNECT {target} HTTP/1.1\\r\\n\\r\\n' >&3; read -r _ code _ <&3; echo $code"
    );
    let (_, text) = bash(&session, &command).await;
    assert!(
        text.starts_with("403\n") && text.contains("127.0.0.1") && text.contains("sandbox"),
        "{text}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_prompt_has_the_limits_as_json_and_bad_settings_are_named() {
    let description = bubblewrap(json!({"filesystem": {"denyRead": ["~/.ssh"]}})).description();
    let limits: Value = description.lines().find_map(|line| line.parse().ok()).unwrap();
    assert_eq!(limits["write"]["only"], json!(["the working directories", "$TMPDIR"]));
    assert_eq!(limits["read"]["everythingExcept"], json!(["~/.ssh"]));

    let malformed = ShellSandbox::new(settings(json!({"network": {"allowedDomains": ["a b"]}})));
    assert!(matches!(malformed, Err(SandboxError::Invalid { .. })));
    let ignored = ShellSandbox::new(settings(json!({"network": {"socksProxyPort": 1}}))).unwrap();
    assert_eq!(
        ignored.warnings(),
        ["sandbox.network.socksProxyPort is not supported and has no effect"]
    );
}

#[tokio::test]
async fn an_unavailable_back_end_is_an_error_or_a_warning_and_allows_nothing() {
    let insisting = ShellSandbox::with_backend(settings(json!({})), Backend::Seatbelt);
    assert!(matches!(insisting, Err(SandboxError::Unavailable { .. })));
    let sandbox =
        ShellSandbox::with_backend(SandboxSettings::enabled(), Backend::Seatbelt).unwrap();
    assert_eq!((sandbox.backend(), sandbox.warnings().len()), (None, 1));

    let (project, tool) = (project(), Bash::new().sandbox(sandbox));
    assert_eq!(tool.description(), Bash::new().description());
    check(&project.session(tool.clone()).build().unwrap(), &[("./put a", ASKS)]).await;
    let confined = project.session(tool).confine_to([&project.work]).build().unwrap();
    check(&confined, &[("true", DENIED)]).await;
}
