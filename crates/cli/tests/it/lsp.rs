//! Language servers follow the session into a worktree and back.

use serde_json::{Value, json};

use crate::support::*;

const TREE: &str = ".toolyard/worktrees/w";

fn bash(command: &str) -> Value {
    turn("Bash", json!({"command": command}))
}

fn enter() -> Value {
    turn("EnterWorktree", json!({"name": "w"}))
}

/// Commits the project, and gives the answers to the LSP calls among `turns`.
fn answers(place: &Place, turns: &[Value]) -> Vec<String> {
    let commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm a";
    let all = [&[bash(commit)], turns].concat();
    let texts = place.exec(&[BYPASS, "--trust", "--enable=all"], &all).texts();
    let indexing = "\nThe server is still indexing, so this may be incomplete.";
    let answers = all.iter().zip(texts).filter(|(turn, _)| turn[0]["name"] == "LSP");
    answers.map(|(_, text)| text.replace(indexing, "")).collect()
}

#[test]
#[ignore = "needs git and TypeScript 7"]
fn answers_are_about_the_tree_that_the_session_is_in() {
    let place = Place::new();
    place.write("tsconfig.json", "{}");
    place.write("a.ts", "export function shapeOfAll() {}\n");
    let symbols = |file| {
        turn("LSP", json!({"operation": "workspaceSymbol", "filePath": file, "query": "shapeOf"}))
    };
    let main_file = place.path("a.ts").display().to_string();
    let turns = [
        symbols("a.ts"),
        enter(),
        symbols("a.ts"),
        bash("echo 'export function shapeOfTree() {}' >b.ts"),
        symbols("a.ts"),
        turn("LSP", json!({"operation": "documentSymbol", "filePath": main_file})),
        symbols("a.ts"),
        turn("ExitWorktree", json!({"action": "remove", "discard_changes": true})),
        symbols("a.ts"),
        enter(),
        symbols("a.ts"),
    ];
    let answers = answers(&place, &turns);
    let one = "a.ts:1:17: function shapeOfAll";
    let two = &format!("{one}\nb.ts:1:17: function shapeOfTree");
    assert_eq!(answers[..3], [one, one, two]);
    assert!(answers[3].contains("another checkout"), "{}", answers[3]);
    assert_eq!(answers[4..], [two, one, one]);
}

#[test]
#[ignore = "needs git and clangd"]
fn a_worktree_that_is_made_again_gets_a_new_server() {
    let place = Place::new();
    place.write("a.c", "int one;\n");
    let log = place.path("../starts").display().to_string();
    let server = json!({"command": "bash", "args": ["-c", "pwd >>$0; exec clangd", log], "extensions": ["c"]});
    place.write(".toolyard/settings.json", json!({"lsp": {"c": server}}));
    let outline = || turn("LSP", json!({"operation": "documentSymbol", "filePath": "a.c"}));
    let remove = turn("ExitWorktree", json!({"action": "remove", "discard_changes": true}));
    let answers = answers(&place, &[enter(), outline(), outline(), remove, enter(), outline()]);
    assert_eq!(answers, ["a.c:1:5: variable one"; 3]);
    let starts = place.read("../starts");
    assert_eq!(starts.lines().map(|line| line.ends_with(TREE)).collect::<Vec<_>>(), [true, true]);
}
