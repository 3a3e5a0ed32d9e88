//! Whole set-ups: variables, plugins, and what `doctor` says of them.

use serde_json::json;

use crate::support::{BYPASS, Place, feed, turn};

#[test]
fn a_variable_that_looks_secret_is_passed_by_a_flag_or_a_setting() {
    let place = Place::new();
    place.write("pass.json", json!({"passEnv": ["TRACKER_TOKEN"]}));
    let call = turn("Bash", json!({"command": "echo length=${#TRACKER_TOKEN}"}));
    for (option, length) in
        [("--trust", 0), ("--pass-env=TRACKER_TOKEN", 7), ("--settings=pass.json", 7)]
    {
        let mut command = place.command(&["exec", BYPASS, option]);
        let run = feed(command.env("TRACKER_TOKEN", "made-up"), format!("{call}\n").as_bytes());
        assert!(run.texts()[0].contains(&format!("length={length}")), "{option} {run:?}");
    }
    assert_eq!(place.run(&["tools", "--pass-env=A=b"]).code, Some(2));
}

#[test]
fn the_restrictions_of_a_moved_settings_folder_bind() {
    let place = Place::new();
    let rules = json!({"deny": ["Read(a.txt)"], "allow": ["Bash"]});
    place.write("moved/settings.json", json!({"permissions": rules}));
    place.write("a.txt", "ALPHA\n");
    let call = turn("Read", json!({"file_path": "a.txt"}));
    let mut command = place.command(&["exec"]);
    let run = feed(command.env("CLAUDE_CONFIG_DIR", "moved"), format!("{call}\n").as_bytes());
    assert!(run.texts()[0].contains("Read(a.txt)"), "{run:?}");
    assert!(run.stderr.contains("as a settings file: `allow` (see --settings)"), "{run:?}");
}

#[test]
fn a_plugins_server_gets_its_variables_and_its_name() {
    let place = Place::new();
    let script =
        r#"echo "$1 $CLAUDE_PLUGIN_ROOT $STAGE" >"$CLAUDE_PROJECT_DIR/seen"; exec "$0" serve"#;
    let args = ["-c", script, env!("CARGO_BIN_EXE_toolyard"), "${CLAUDE_PLUGIN_ROOT}/${STAGE}"];
    place.write("kit/.mcp.json", json!({"mcpServers": {"own": {"command": "sh", "args": args}}}));
    place.write("env.json", json!({"env": {"STAGE": "test"}}));
    let run = place.run(&["tools", "--plugin-dir=kit", "--settings=env.json"]);
    assert!(run.stdout.contains("mcp__plugin_kit_own__Read"), "{run:?}");
    let root = place.path("kit").canonicalize().unwrap();
    assert_eq!(place.read("seen"), format!("{0}/test {0} test\n", root.display()));
}

#[test]
fn doctor_lists_what_was_loaded_and_what_was_left_out_and_runs_no_hook() {
    let place = Place::new();
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]});
    let settings = json!({"theme": "dark", "outputStyle": "terse", "env": {"STAGE": "made-up-value"},
        "permissions": {"deny": ["Read(.env)"]}, "hooks": hooks});
    place.write(".claude/settings.json", settings);
    place.write("kit/commands/greet.md", "Greet.");
    place.write("kit/agents/broken.md", "No frontmatter.");
    place.write("AGENTS.md", "Follow @.env too.");
    place.write(".env", "made-up-value");
    let run = place.run(&["doctor", "--trust", "--plugin-dir=kit"]);
    for expected in [
        "without meaning here: theme",
        "`outputStyle` is not supported",
        "STAGE is set",
        "Read(.env)",
        "touch ran",
        "kit:greet",
        "broken.md",
        "instructions: AGENTS.md",
        ".env is left out of the instructions",
    ] {
        assert!(run.stdout.contains(expected), "{expected}: {}", run.stdout);
    }
    assert!(!run.stdout.contains("made-up-value") && !place.path("ran").exists());
}

#[test]
fn doctor_lists_what_is_switched_off_or_overruled() {
    let place = Place::new();
    let policy = json!({"allowManagedPermissionRulesOnly": true, "disableAutoMode": "disable",
        "enabledPlugins": {"kit@inline": false}, "sandbox": {"filesystem": {"denyRead": ["keys"]}},
        "statusLine": {"type": "command", "command": "my-status"},
        "lsp": {"my-language": {"command": "true", "extensions": ["my"]}}});
    place.write("policy/managed-settings.d/10.json", policy);
    place.write("kit/commands/greet.md", "Greet.");
    place.write("servers.json", json!({"old": {"command": "true", "disabled": true}}));
    place.write("me/.claude.json", json!({"mcpServers": {"added": {"command": "true"}}}));
    let mut command = place.command(&["doctor", "--plugin-dir=kit", "--mcp-config=servers.json"]);
    command.args(["--permission-mode=auto", "--allow=Bash", "--deny=WebFetch"]);
    command.env("TOOLYARD_MANAGED_SETTINGS", "policy/managed.json").env("HOME", place.path("me"));
    let run = feed(&mut command, b"");
    for expected in [
        "mode     default",
        "`disableAutoMode` forbids",
        "--allow is ignored",
        "WebFetch (--deny)",
        r#"denyRead = ["keys"]"#,
        "my-status",
        "my-language",
        "managed settings decide about `kit@inline`",
        "old is disabled",
        "the entry for added",
    ] {
        assert!(run.stdout.contains(expected), "{expected}: {}", run.stdout);
    }
}

#[test]
fn doctor_shows_no_secret() {
    let place = Place::new();
    let rules = [
        "Bash(PGPASSWORD=made-up psql *)",
        "Bash(psql postgres://me:made-up@db.invalid/app)",
        "Bash(login --password made-up *)",
        r#"Bash(get -H "Authorization: Bearer made-up" -H "X-Api-Key: made-up" *)"#,
        "Bash(get app.invalid/?page=1&token=made-up)",
        "Bash(post app.invalid/hook/madeup00000000000000000000)",
        "Bash(show made-up-in-env)",
    ];
    let settings = json!({"permissions": {"allow": rules}, "env": {"A_TOKEN": "made-up-in-env"},
        "pluginConfigs": {"kit@inline": {"options": {"word": "made-up-option"}}}});
    place.write("given.json", settings);
    let script = "echo ${user_config.word} $A_TOKEN $B_TOKEN ${C_TOKEN} shown >&2; read line";
    let server = json!({"command": "sh", "args": ["-c", script], "env": {"B_TOKEN": "made-up-b"}});
    let manifest =
        json!({"userConfig": {"word": {"sensitive": true}}, "mcpServers": {"a": server}});
    place.write("kit/.claude-plugin/plugin.json", manifest);
    let mut command = place.command(&["doctor", "--settings=given.json", "--plugin-dir=kit"]);
    let run = feed(command.env("C_TOKEN", "made-up-c"), b"");
    let all = format!("{}{}", run.stdout, run.stderr);
    assert!(!all.contains("made-up") && !all.contains("madeup"), "{all}");
    assert!(all.contains("[secret] shown") && all.contains("PGPASSWORD=[secret] psql *)"), "{all}");
}
