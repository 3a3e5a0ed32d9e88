//! What the worker makes of the settings, and what it is told.

use std::sync::{Arc, Mutex};

use toolyard::remote::worker_with;
use toolyard::tools::shell::Bash;

use super::*;

fn bypassing(machine: &Machine, trust: Trust) -> SettingsLoader {
    loader(machine, trust).mode(Mode::BypassPermissions)
}

async fn bash(session: &Session, command: &str) -> String {
    call(session, "Bash", json!({"command": command})).await
}

#[tokio::test]
async fn variables_and_the_encoding_come_from_both_sides_in_the_usual_order() {
    let machine = Machine::new();
    machine.write(MANAGED, json!({"env": {"A": "managed"}}).to_string());
    machine.write(PROJECT, json!({"env": {"A": "project", "B": "project"}}).to_string());
    machine
        .write(USER, json!({"env": {"B": "user", "C": "user"}, "fileEncoding": "gbk"}).to_string());
    machine.write("project/a.txt", b"\xc4\xe3\n");
    for (trust, expected) in
        [(Trust::Trusted, "managed project user"), (Trust::RestrictOnly, "managed user user")]
    {
        let session = open_on(&machine, host(bypassing(&machine, trust))).await;
        assert_eq!(bash(&session, "echo $A $B $C").await, expected);
        assert!(call(&session, "Read", json!({"file_path": "a.txt"})).await.contains('你'));
    }
}

#[tokio::test]
async fn a_worker_is_told_no_secret_unless_the_host_passes_it_by_name() {
    let machine = Machine::new();
    let settings = json!({
        "env": {
            "PLAIN": "SENT-plain",
            "NPM_TOKEN": "SENT-by-name",
            "DB_PASSWORD": "KEPT-by-look",
            "COPY": "x KEPT-by-value",
            "OPENAI_API_KEY": "KEPT-always",
        },
        "passEnv": ["DB_PASSWORD"],
        "pluginConfigs": {"a@b": {"options": {"key": "KEPT-option"}}},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true KEPT-hook"}]}]},
        "triggers": {"webhook": {"url": "https://example.invalid/KEPT-url"}},
    });
    machine.write(USER, settings.to_string());
    let told = Arc::new(Mutex::new(String::new()));
    let listener = told.clone();
    let worker = Worker::with_setup(move |setup| {
        *listener.lock().unwrap() = setup.from_host.to_string();
        Ok(Runtime::builder().build()?)
    });
    let loader = loader(&machine, Trust::Trusted).pass_env("NPM_TOKEN").pass_env("OPENAI_API_KEY");
    let runtime = host(loader).secret("KEPT-by-value").build().unwrap();
    let session = runtime.session_builder(machine.path("project"));
    let session = connect(worker).await.open(session).await.unwrap();

    let told = told.lock().unwrap();
    assert!(told.contains("SENT-plain") && told.contains("SENT-by-name"), "{told}");
    assert!(!told.contains("KEPT"), "{told}");
    assert_warns(&session, "`env.DB_PASSWORD` looks like a secret");
}

#[tokio::test]
#[ignore = "needs bubblewrap or Landlock"]
async fn the_users_sandbox_confines_commands_there_and_a_required_one_cannot_be_loosened() {
    let machine = Machine::new();
    let required = json!({"sandbox": {"enabled": true, "allowUnsandboxedCommands": false}});
    machine.write(MANAGED, required.to_string());
    let loosened = json!({"sandbox": {"filesystem": {"allowWrite": ["../outside"]}}});
    machine.write(PROJECT, loosened.to_string());
    let session = open(&machine, Trust::Trusted).await;
    bash(&session, "touch inside; sh -c 'touch ../outside/$0' a").await;
    assert!(machine.path("project/inside").exists() && !machine.path("outside/a").exists());
    assert_warns(&session, "may not loosen a sandbox that is required");
}

#[tokio::test]
async fn a_worker_that_does_not_confine_runs_no_command_but_keeps_the_deny_rules() {
    for file in [USER, PROJECT] {
        let machine = Machine::with(file, json!({"sandbox": {"enabled": true}}).to_string());
        machine.permit(LOCAL, json!({"deny": ["Edit(a)"]}));
        let runtime = host(bypassing(&machine, Trust::RestrictOnly)).build().unwrap();
        let strangers = Worker::new(Runtime::builder().default_tools().build().unwrap());
        for worker in [strangers, worker_with(|builder, _| builder.tool(Bash::new()))] {
            let session = runtime.session_builder(machine.path("project"));
            let session = connect(worker).await.open(session).await.unwrap();
            let text = bash(&session, "touch ran").await;
            assert!(text.contains("does not confine"), "{text}");
            assert!(!machine.path("project/ran").exists());
            assert_eq!(writing(&session, "a").await, Verdict::Deny);
        }
    }
}

#[tokio::test]
async fn a_sandbox_that_the_hosts_shell_was_given_is_not_lost_silently() {
    use toolyard::tools::shell::ShellSandbox;

    let machine = Machine::new();
    let settings = serde_json::from_value(json!({"enabled": true})).unwrap();
    let shell = Bash::new().sandbox(ShellSandbox::new(settings).unwrap());
    let runtime = Runtime::builder().tool(shell).build().unwrap();
    let session = runtime.session_builder(machine.path("project"));
    let error = connect(default_worker()).await.open(session).await.unwrap_err();
    assert!(error.to_string().contains("the sandbox that Bash was given"), "{error}");
}

#[tokio::test]
async fn a_worker_of_ones_own_has_its_tools_beside_the_default_ones() {
    let machine = Machine::with(PROJECT, json!({"env": {"A": "project"}}).to_string());
    let worker = worker_with(|builder, _| {
        builder.tool(
            build_tool("Ping", |_: NoInput, _| async { Ok("pong") }).with_description("Ping."),
        )
    });
    let runtime = host(bypassing(&machine, Trust::Trusted)).build().unwrap();
    let session = runtime.session_builder(machine.path("project"));
    let session = connect(worker).await.open(session).await.unwrap();
    assert_eq!(call(&session, "Ping", json!({})).await, "pong");
    assert_eq!(bash(&session, "echo $A").await, "project");
    assert_eq!(session.warnings(), [""; 0]);
}

#[cfg(feature = "triggers")]
#[tokio::test]
async fn a_far_file_is_sent_under_the_rules_with_the_hosts_secrets_masked() {
    let machine = Machine::new();
    machine.write(USER, json!({"triggers": {"outbox": "~/outbox"}}).to_string());
    machine.write("project/report.bin", b"\xff\0made-up-secret");
    machine.write("project/.env", "HIDDEN");
    let runtime = host(loader(&machine, Trust::RestrictOnly)).enable("notify");
    let session = open_on(&machine, runtime.secret("made-up-secret").deny("Read(.env)")).await;

    let text = call(&session, "SendUserFile", json!({"file_path": "report.bin"})).await;
    assert!(text.starts_with("Sent report.bin") && text.contains("masked"), "{text}");
    assert_eq!(std::fs::read(machine.path("home/outbox/report.bin")).unwrap(), b"\xff\0[secret]");
    assert!(call(&session, "SendUserFile", json!({"file_path": ".env"})).await.contains("denied"));
    assert_eq!(std::fs::read_dir(machine.path("home/outbox")).unwrap().count(), 1);
}

#[cfg(feature = "lsp")]
#[tokio::test]
async fn the_language_servers_of_the_user_and_the_users_plugins_are_offered_there() {
    let machine = Machine::new();
    let has_lsp = async |loader| {
        open_on(&machine, host(loader).enable("lsp")).await.pool().get("LSP").is_ok()
    };
    let untrusted = || loader(&machine, Trust::RestrictOnly);
    assert!(!has_lsp(untrusted()).await);
    assert!(has_lsp(loader(&machine, Trust::Trusted)).await);
    let server = json!({"x": {"command": "true", "extensionToLanguage": {".x": "x"}}});
    machine.write("plugin/.lsp.json", server.to_string());
    assert!(has_lsp(untrusted().plugin(machine.path("plugin"))).await);
}
