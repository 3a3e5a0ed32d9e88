//! What is replaced in a skill's text, and what is not.

use toolyard_core::Mode;
use toolyard_subagents::Subagents;

use crate::support::*;

const FILE: &str = ".toolyard/skills/ship/SKILL.md";

async fn expanded(project: &Project, text: &str, arguments: &str) -> String {
    project.write(FILE, text);
    let loaded = skill(&project.permissive(), "ship", arguments).await;
    loaded.split_once("\n\n").unwrap().1.to_owned()
}

#[tokio::test]
async fn prose_about_exclamation_marks_runs_nothing() {
    let project = project([]);
    for text in [
        "Prefer `unless` to `if !` touch ran `test`, and `vec!` to `Vec::new`.",
        "Write `if\nnot !` touch ran `x`.",
        "A stray ` mark\nand `if !` touch ran `x`.",
        "Skills have `` !`touch ran` `` in them.",
        "KEY=!`touch ran`",
        "````markdown\n```!\ntouch ran\n```\n````",
        "```js\nlet a = `x !`; touch ran; `y`\n```",
        "```js\nlet a = `Hello,\nworld !`; touch ran; log(`y`)\n```",
        "A stray ` mark and `if !` touch ran `x`.",
        "Never closed:\n```!\ntouch ran",
    ] {
        assert_eq!(expanded(&project, text, "").await, text);
        assert!(!project.has("ran"), "{text}");
    }
}

#[tokio::test]
async fn commands_run_wherever_people_put_them() {
    let project = project([]);
    for (text, result) in [
        ("Use `git`: !`echo a` and !`echo b`", "Use `git`: a and b"),
        ("- A stray ` mark\n- !`echo a`", "- A stray ` mark\n- a"),
        ("<context>\n!`echo a`\n</context>", "<context>\na\n</context>"),
        ("```text\n!`echo a`\n```", "```text\na\n```"),
        ("Now:\n```!\necho a\necho `echo b`\n```\nEnd.", "Now:\na\nb\nEnd."),
    ] {
        assert_eq!(expanded(&project, text, "").await, result);
    }
}

#[tokio::test]
async fn a_backslash_keeps_a_placeholder() {
    let text = r"\$1 \$0.25 \$ARGUMENTS \\$1 \$HOME $ARGUMENTS !`echo a b | awk '{print \$1}'`";
    let result = expanded(&project([]), text, "x y").await;
    assert_eq!(result, r"$1 $0.25 $ARGUMENTS \\y \$HOME x y a");
}

#[tokio::test]
async fn where_quotes_cannot_protect_a_value_only_a_plain_one_goes_in() {
    let project = project([]);
    let text = "```!\ncat <<END\n[$ARGUMENTS]\nEND\n```";
    assert_eq!(expanded(&project, text, "v1.2").await, "[v1.2]");
    let refused = expanded(&project, text, "$(touch ran)").await;
    has(&refused, "A command was not run here");
    has(&refused, "Arguments: $(touch ran)");
    assert!(!project.has("ran"));
}

#[tokio::test]
async fn variables_are_filled_in_once() {
    let project = project([]);
    project.write(FILE, "${CLAUDE_PROJECT_DIR} ${CLAUDE_SESSION_ID} ${CLAUDE_PLUGIN_ROOT} $0");
    let session = project.permissive();
    let (folder, id) = (project.dir.display(), &session.state().id);
    has(
        skill(&session, "ship", "${CLAUDE_SKILL_DIR}").await,
        &format!("{folder} {id} ${{CLAUDE_PLUGIN_ROOT}} ${{CLAUDE_SKILL_DIR}}"),
    );
}

#[tokio::test]
async fn the_switches_apply_to_what_was_read_before_them() {
    let mut project = project([]);
    let hooks =
        r#"hooks: {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}"#;
    let fields = format!("---\nallowed-tools: Bash(touch *)\n{hooks}\n---\n");
    project.write("../own/skills/ship/SKILL.md", fields + "!`touch a`\n```!\ntouch b\n```");
    project.write("../own/agents/a.md", format!("---\nname: a\ndescription: A.\n{hooks}\n---\n"));
    let family = Subagents::new().directory(project.dir.with_file_name("own"), project.origin);
    project.family = family.disable_skill_commands().without_hooks().without_grants();
    let warnings = project.warnings().join("\n");
    has(&warnings, "a.md: `hooks` will not be used");
    has(&warnings, "SKILL.md: `hooks` will not be used");
    has(&warnings, "`allowed-tools` grants nothing");

    let session = project.session(Mode::Default);
    assert_eq!(skill(&session, "ship", "").await.matches("settings have disabled").count(), 2);
    let touched = call(&session, "Bash", serde_json::json!({"command": "touch c"})).await;
    has(touched.text(), "needs approval");
    assert_eq!(["a", "b", "c", "hooked"].map(|it| project.has(it)), [false; 4]);
}
