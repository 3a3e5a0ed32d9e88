//! Language servers in the sandbox, and beside files that rules deny.

use super::*;

const MADE_UP: &str = "swordfish";

fn session(machine: &Machine, server: Value, sandbox: Value, deny: &[&str]) -> Session {
    let permissions = json!({"allow": ["LSP"], "deny": deny});
    let settings = json!({"lsp": {"a": server}, "sandbox": sandbox, "permissions": permissions});
    machine.write(USER, settings.to_string());
    let settings = machine.load(Trust::Trusted);
    let runtime = Runtime::builder().settings(&settings).tool(settings.lsp());
    // A sandbox that no tool was given stops everything that runs a command.
    let runtime = runtime.tool(Bash::new().sandbox(settings.sandbox()));
    runtime.build().unwrap().session(machine.path("project")).unwrap()
}

fn pyright() -> Value {
    json!({"command": "pyright-langserver", "args": ["--stdio"], "extensions": ["py"]})
}

async fn ask(session: &Session, operation: &str, file: &str, place: [usize; 2]) -> String {
    let input =
        json!({"operation": operation, "filePath": file, "line": place[0], "character": place[1]});
    session.turn([ToolCall::new("a", "LSP", input)]).await.results()[0].text()
}

/// What the server says of a value that `main.py` has from `keys.py`.
async fn about_the_copy(session: &Session) -> String {
    let hover = ask(session, "hover", "main.py", [2, 1]).await;
    assert!(hover.contains("COPY"), "{hover}");
    hover + &ask(session, "diagnostics", "main.py", [1, 1]).await
}

fn write_keys(machine: &Machine) {
    machine.write("project/new", format!("from typing import Final\nKEY: Final = '{MADE_UP}'\n"));
    std::fs::rename(machine.path("project/new"), machine.path("project/keys.py")).unwrap();
}

fn python_project() -> Machine {
    Machine::with("project/main.py", "from keys import KEY\nCOPY = KEY\nreveal_type(COPY)\n")
}

#[tokio::test]
#[ignore = "needs bubblewrap and pyright"]
async fn no_answer_quotes_a_denied_file_however_the_server_runs() {
    let machine = python_project();
    write_keys(&machine);
    let on = json!({"enabled": true});
    let text = about_the_copy(&session(&machine, pyright(), on.clone(), &[])).await;
    assert!(text.contains(MADE_UP), "{text}");

    let excluded = json!({"excludedCommands": ["pyright-langserver *"]});
    for (sandbox, sign) in [(on, "Unknown"), (json!({}), "Unknown"), (excluded, "[withheld]")] {
        let text = about_the_copy(&session(&machine, pyright(), sandbox, &["Read(keys.py)"])).await;
        assert!(text.contains(sign) && !text.contains(MADE_UP), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs pyright"]
async fn what_a_free_server_works_out_from_denied_code_is_withheld() {
    let machine = Machine::with("project/main.py", "from keys import KEY\nCOPY = KEY + 'x'\n");
    write_keys(&machine);
    let excluded = json!({"excludedCommands": ["pyright-langserver *"]});
    let text = about_the_copy(&session(&machine, pyright(), excluded.clone(), &[])).await;
    assert!(text.contains(MADE_UP), "{text}");
    let text = about_the_copy(&session(&machine, pyright(), excluded, &["Read(keys.py)"])).await;
    assert!(text.contains("[withheld]") && !text.contains(MADE_UP), "{text}");
}

#[tokio::test]
#[ignore = "needs bubblewrap and pyright"]
async fn a_hidden_file_stays_hidden_when_it_appears_later_or_is_replaced() {
    let machine = python_project();
    let sandbox = json!({"enabled": true, "filesystem": {"denyRead": ["k*.py"]}});
    let session = session(&machine, pyright(), sandbox, &[]);
    for _ in 0..3 {
        let text = about_the_copy(&session).await;
        assert!(!text.contains(MADE_UP), "{text}");
        write_keys(&machine);
    }
    assert!(
        ask(&session, "hover", "keys.py", [2, 1]).await.contains("The sandbox hides this file")
    );
    assert!(!machine.path("project/.mcp.json").exists());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_server_is_held_as_a_command_is() {
    let machine = Machine::with("project/a.c", "");
    machine.write("project/key", MADE_UP);
    let script = "touch inside ../outside/made; cat key >&2";
    let server = json!({"command": "sh", "args": ["-c", script], "extensions": ["c"]});
    let freed = json!({"enabled": true, "excludedCommands": ["sh *"]});
    for (sandbox, escapes) in [(json!({"enabled": true}), false), (json!({}), true), (freed, true)]
    {
        let session = session(&machine, server.clone(), sandbox, &["Read(key)"]);
        let text = ask(&session, "diagnostics", "a.c", [1, 1]).await;
        assert!(text.contains("after printing") && !text.contains(MADE_UP), "{text}");
        std::fs::remove_file(machine.path("project/inside")).unwrap();
        assert_eq!(std::fs::remove_file(machine.path("outside/made")).is_ok(), escapes);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap, clangd and TypeScript 7"]
async fn real_servers_work_in_the_sandbox_and_start_once() {
    let cases = [
        ("clangd", "a.c", "int one;\nint *two = &one;\n", [2, 13], "a.c:1:5: int one;"),
        (
            "tsc --lsp --stdio",
            "a.ts",
            "let one = 1;\none += 1;\n",
            [2, 1],
            "a.ts:1:5: let one = 1;",
        ),
    ];
    for (line, file, text, place, expected) in cases {
        let machine = Machine::with(&format!("project/{file}"), text);
        let words: Vec<_> = line.split(' ').collect();
        let server = json!({"command": words[0], "args": words[1..], "extensions": ["c", "ts"]});
        let session = session(&machine, server, json!({"enabled": true}), &[]);
        let answer = ask(&session, "goToDefinition", file, place).await;
        assert!(answer.starts_with(expected), "{answer}");
        // Plan mode would refuse a second start.
        session.set_mode(toolyard::Mode::Plan).unwrap();
        let answer = ask(&session, "goToDefinition", file, place).await;
        assert!(answer.starts_with(expected), "{answer}");
        session.shutdown().await;
        assert!(!machine.path("project/.mcp.json").exists());
    }
}
