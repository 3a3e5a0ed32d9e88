//! The gated tools that keep a program running.

use serde_json::json;

use crate::support::{BYPASS, Place, turn};

#[test]
fn each_is_offered_only_when_its_gates_are_open() {
    let place = Place::new();
    let offered = |gates: &[&str]| {
        let options = gates.iter().flat_map(|gate| ["--enable", gate]);
        let listing = place
            .run(&["tools", "--format=anthropic"].into_iter().chain(options).collect::<Vec<_>>())
            .stdout;
        let names = ["LSP", "Monitor", "Repl", "Terminal", "TerminalCapture"].into_iter();
        names.filter(|name| listing.contains(&format!("\"{name}\""))).collect::<Vec<_>>()
    };
    assert_eq!(offered(&["repl", "lsp"]), [""; 0]);
    let server = json!({"command": "clangd", "extensions": [".c"]});
    place.write("../home/.toolyard/settings.json", json!({"lsp": {"c": server}}));
    assert_eq!(offered(&["repl", "lsp"]), ["LSP"]);
    assert_eq!(offered(&["experimental", "terminal"]), ["Terminal", "TerminalCapture"]);
    assert_eq!(offered(&["repl", "experimental", "monitor"]), ["Monitor", "Repl"]);
}

#[test]
#[ignore = "needs python3"]
fn terminals_interpreters_and_monitors_last_across_turns() {
    let lines = [
        turn(
            "Terminal",
            json!({"action": "start", "name": "t", "command": "read a; echo $((a * 7))"}),
        ),
        turn("Repl", json!({"language": "python", "code": "x = 6"})),
        turn("Monitor", json!({"command": "echo event; : >seen"})),
        turn("Terminal", json!({"action": "send", "name": "t", "text": "6\n"})),
        turn("Repl", json!({"language": "python", "code": "x * 7"})),
        turn("TerminalCapture", json!({"name": "t", "wait_for": "42", "timeout": 60_000})),
        turn("Bash", json!({"command": "until [ -e seen ]; do sleep 0.1; done; sleep 2"})),
    ];
    let run = Place::new().exec(&["--enable=all", BYPASS], &lines);
    let texts = run.texts();
    assert_eq!(texts[4], "42");
    assert!(texts[5].starts_with("6\n42\n[Terminal t: "), "{texts:?}");
    assert!(run.stdout.contains("> event"), "{run:?}");
}

#[test]
#[ignore = "needs clangd"]
fn a_projects_language_servers_count_only_when_it_is_trusted() {
    let place = Place::new();
    let server = json!({"command": "clangd", "extensions": [".inc"], "languageId": "c"});
    place.write(".toolyard/settings.json", json!({"lsp": {"clangd": server}}));
    place.write("compile_flags.txt", "-xc\n");
    place.write("a.inc", "int one;\n");
    place.write("b.c", "int two;\n");
    let outline = |file| turn("LSP", json!({"operation": "documentSymbol", "filePath": file}));
    let lines = ["a.inc", "b.c"].map(outline);

    let trusted = place.exec(&["--enable=all", "--allow=LSP", "--trust"], &lines);
    assert_eq!(trusted.texts(), ["a.inc:1:5: variable one", "b.c:1:5: variable two"]);
    let untrusted = place.exec(&["--enable=all", "--allow=LSP"], &lines);
    let refused =
        untrusted.texts().into_iter().filter(|text| text.contains("LSP is not available"));
    assert_eq!(refused.count(), 2, "{untrusted:?}");
    assert!(untrusted.stderr.contains("until the project is trusted: `lsp`"), "{untrusted:?}");
}

#[test]
fn a_faulty_language_server_entry_is_named() {
    let place = Place::new();
    place.write("../home/.toolyard/settings.json", json!({"lsp": {"c": {"command": "clangd"}}}));
    let run = place.run(&["tools"]);
    assert!(
        run.code != Some(0) && run.stderr.contains("`lsp.c`: missing field `extensions`"),
        "{run:?}"
    );
}
