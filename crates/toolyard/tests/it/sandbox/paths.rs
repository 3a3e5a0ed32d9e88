//! Credentials, wildcards, and where relative paths start.

use toolyard::EnvPolicy;

use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn credentials_are_hidden_from_commands_and_interpreters_whatever_their_mode() {
    let machine = Machine::new();
    let files = ["home/denied", "home/masked", "home/open"];
    files.iter().for_each(|file| machine.write(file, "made up"));
    let credentials = json!({
        "files": [{"path": "~/denied", "mode": "deny"}, {"path": "~/masked", "mode": "mask"}],
        "envVars": [{"name": "DENIED", "mode": "deny"}, {"name": "MASKED", "mode": "mask"}],
    });
    set(&machine, USER, json!({"enabled": true, "credentials": credentials}));
    let warnings = machine.warnings(Trust::Trusted);
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings.iter().all(|it| it.starts_with(USER) && it.contains("treated as `deny`")));

    let variables =
        EnvPolicy::only(["PATH"]).set("DENIED", "a").set("MASKED", "b").set("OPEN", "c");
    let settings = machine.load(Trust::Trusted);
    let repl = toolyard::tools::shell::Repl::new().sandbox(settings.sandbox());
    let runtime = Runtime::builder().settings(&settings).default_tools().tool(repl);
    let runtime = runtime.env_policy(variables).mode(toolyard::Mode::BypassPermissions);
    let session = runtime.build().unwrap().session(machine.path("project")).unwrap();
    assert_eq!(readable(&machine, &session, &files).await, ["home/open"]);
    for line in
        ["echo \"<$DENIED$MASKED$OPEN>\"", "touch a; sh -c 'echo \"<$DENIED$MASKED$OPEN>\"'"]
    {
        assert_eq!(output(&session, line).await.trim(), "<c>");
    }
    let code = "import os; print([n for n in ('DENIED', 'MASKED', 'OPEN') if n in os.environ])";
    let call = ToolCall::new("a", "Repl", json!({"language": "python", "code": code}));
    assert_eq!(session.turn([call]).await.results()[0].text().trim(), "['OPEN']");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn wildcards_bind_what_is_there_when_each_command_starts() {
    let machine = Machine::new();
    let files = ["project/a/.env", "home/x/k.pem", "home/notes/a.md", "home/notes/b", "project/b"];
    files.iter().for_each(|file| machine.write(file, ""));
    let filesystem = json!({
        "denyRead": ["**/.env", "~/**/*.pem", "~/notes"],
        "allowRead": ["~/notes/*.md"],
        "denyWrite": ["*.lock"],
    });
    set(&machine, USER, json!({"enabled": true, "filesystem": filesystem}));
    let warnings = machine.warnings(Trust::Trusted);
    assert!(matches!(&warnings[..], [only] if only.contains("\"*.lock\"")), "{warnings:?}");
    let session = machine.session(&machine.load(Trust::Trusted));
    assert_eq!(readable(&machine, &session, &files).await, ["home/notes/a.md", "project/b"]);

    machine.write("project/later/.env", "");
    machine.write("project/later.lock", "");
    let later = ["project/later/.env", "project/later.lock", "project/b"];
    assert_eq!(readable(&machine, &session, &later).await, later[1..]);
    assert_eq!(writable(&machine, &session, &later).await, ["project/b"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_planted_link_turns_no_grant_on_a_hidden_file() {
    let machine = Machine::with("home/keys/a.md", "made up");
    let filesystem =
        json!({"denyRead": ["~/keys"], "allowRead": ["*.md", "docs/*.md", "docs/a.md"]});
    set(&machine, USER, json!({"enabled": true, "filesystem": filesystem}));
    let session = machine.session(&machine.load(Trust::Trusted));
    machine
        .write("project/plant.sh", "ln -s ../home/keys docs && ln -s docs/a.md a.md && echo done");
    assert_eq!(output(&session, "sh plant.sh").await.trim(), "done");
    assert!(readable(&machine, &session, &["home/keys/a.md"]).await.is_empty());
    let text = output(&session, "cat docs/a.md").await;
    assert!(text.contains("cat: docs/a.md") && !text.contains("made up"), "{text}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_relative_restriction_starts_at_its_file_too_and_a_grant_does_not() {
    let machine = Machine::new();
    let hidden = ["home/.claude/u", "project/u", "outside/g.key", "project/g.key"];
    let shown = ["outside/u", "home/.claude/g.key", "home/.claude/out"];
    hidden.iter().chain(&shown).for_each(|file| machine.write(file, ""));
    let filesystem = json!({"denyRead": ["./u"], "allowWrite": ["./out"]});
    set(&machine, USER, json!({"enabled": true, "filesystem": filesystem}));
    set(&machine, GIVEN, json!({"credentials": {"files": [{"path": "*.key", "mode": "deny"}]}}));
    let settings = machine.loader(Trust::Trusted).file(machine.path(GIVEN)).load().unwrap();
    let session = machine.session(&settings);
    assert_eq!(readable(&machine, &session, &[&hidden[..], &shown].concat()).await, shown);
    assert!(writable(&machine, &session, &shown).await.is_empty());
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn in_a_worktree_a_restriction_binds_both_copies_and_leaves_the_worktree_open() {
    let machine = Machine::with("project/key", "");
    let script = "git init -q && git -c user.name=a -c user.email=a@a.invalid commit -qm a \
        --allow-empty && git worktree add -q .claude/worktrees/w && touch .claude/worktrees/w/key";
    let mut git = std::process::Command::new("sh");
    assert!(
        git.args(["-c", script]).current_dir(machine.path("project")).status().unwrap().success()
    );
    let filesystem = json!({"denyRead": ["key"], "denyWrite": [".claude"]});
    set(&machine, PROJECT, json!({"enabled": true, "filesystem": filesystem}));
    let runtime = Runtime::builder().settings(&machine.load(Trust::Trusted)).default_tools();
    let session = runtime.build().unwrap().session(machine.path("project/.claude/worktrees/w"));
    let attempt =
        "touch new && echo wrote; for f in key ../../../key; do cat $f && echo read; done";
    machine.write("project/.claude/worktrees/w/try.sh", attempt);
    let text = output(&session.unwrap(), "sh try.sh").await;
    assert!(text.contains("wrote\n") && !text.contains("read\n"), "{text}");
}

#[test]
fn a_restriction_that_cannot_bind_says_so() {
    let machine = Machine::new();
    let filesystem = json!({"denyRead": ["a"], "allowManagedReadPathsOnly": true});
    set(&machine, USER, json!({"filesystem": filesystem, "credentials": {"envVars": ["A"]}}));
    assert_eq!(
        machine.warnings(Trust::Trusted),
        [
            format!(
                "{USER}:1: `sandbox.filesystem.allowManagedReadPathsOnly` counts only in managed \
                 settings, so this restriction is not enforced"
            ),
            format!(
                "{USER}:1: the sandbox is off, so these restrict nothing until `sandbox.enabled` is \
                 true: `sandbox.filesystem.denyRead`, `sandbox.credentials.envVars`"
            ),
        ]
    );
}

#[test]
#[ignore = "needs bubblewrap or Landlock"]
fn a_path_that_matches_nothing_is_named_at_its_line() {
    let machine = Machine::new();
    set(&machine, MANAGED, json!({"enabled": true}));
    machine.write(
        USER,
        "{\"sandbox\": {\"filesystem\": {\"denyRead\": [\n\"*/../a\",\n\"$HOME/a\"]}}}",
    );
    let warnings = machine.warnings(Trust::Trusted);
    assert!(warnings[0].starts_with(&format!("{USER}:2: the path \"*/../a\" matches nothing")));
    assert!(warnings[1].starts_with(&format!("{USER}:3: the path \"$HOME/a\" is taken literally")));
}
