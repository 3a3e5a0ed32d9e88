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
    assert!(run.stderr.contains("unless --settings names this file: `allow`"), "{run:?}");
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
    let run = place.run(&["doctor", "--trust", "--plugin-dir=kit"]);
    for expected in [
        "without meaning here: theme",
        "`outputStyle` is not supported",
        "STAGE is set",
        "Read(.env)",
        "touch ran",
        "kit:greet",
        "broken.md",
    ] {
        assert!(run.stdout.contains(expected), "{expected}: {}", run.stdout);
    }
    assert!(!run.stdout.contains("made-up-value") && !place.path("ran").exists());
}
