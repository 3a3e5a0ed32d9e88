use serde_json::json;
use toolyard_core::{FailureKind, Mode};
use toolyard_dispatch::Session;
use toolyard_sandbox::Backend;
use toolyard_shell::{Repl, ShellSandbox};

use crate::fixture::{
    ASKS, DENIED, Project, Seen, call, eventually, failed, is_running, ok, sandbox, seen,
};

async fn run(session: &Session, language: &str, code: &str) -> Seen {
    seen(&call(session, "Repl", json!({"language": language, "code": code})).await)
}

async fn run_briefly(session: &Session, language: &str, code: &str) -> Seen {
    seen(&call(session, "Repl", json!({"language": language, "code": code, "timeout": 1000})).await)
}

#[tokio::test]
#[ignore = "needs python3"]
async fn python_shows_output_values_and_tracebacks() {
    let project = Project::new();
    project.file("local.py", "NAME = 'é'");
    project.file("json.py", "raise SystemExit");
    let session = project.bypass(Repl::new());
    let python = |code| run(&session, "python", code);
    assert_eq!(python("import local, sys\nx = 6").await, ok("(no output)"));
    assert_eq!(
        python("print(1); print(2, file=sys.stderr)\nlocal.NAME, x").await,
        ok("1\n2\n('é', 6)")
    );
    assert_eq!(python("sys.stdin.read()").await, ok("''"));
    let traceback = "Traceback (most recent call last):\n  File \"<input 4>\", line 2, in <module>\n    \
        raise ValueError(x)\nValueError: 7";
    assert_eq!(python("x += 1\nraise ValueError(x)").await, failed(traceback));
    let (_, long) = python("print('a' * 5_000_000)").await;
    assert!(long.len() < 31_000 && long.contains("of 5000001 bytes are left out"), "{long}");
    assert_eq!(python("sys.exit()").await, ok("(no output)"));
    let (failure, text) = python("sys.exit(2)").await;
    assert!(failure.is_some() && text.ends_with("SystemExit: 2"), "{text}");
    assert_eq!(python("import asyncio\nawait asyncio.sleep(0, x)").await, ok("7"));
    let exit = "The interpreter has exited: Exit code 3. Its variables are gone, and the next call \
        starts a new one.";
    assert_eq!(python("import os; os._exit(3)").await, failed(exit));
    assert_eq!(python("'x' in dir()").await, ok("False"));
}

#[tokio::test]
#[ignore = "needs node"]
async fn node_shows_output_values_and_stacks_and_can_be_reset() {
    let project = Project::new();
    project.file("local.js", "exports.name = 'é'");
    let session = project.bypass(Repl::new());
    let node = |code| run(&session, "node", code);
    assert_eq!(node("const x = 5").await, ok("(no output)"));
    assert_eq!(
        node("const x = await Promise.resolve(6); console.error(1); ({x})").await,
        ok("1\n{ x: 6 }")
    );
    assert_eq!(node("require('./local').name + x").await, ok("'é6'"));
    assert_eq!(node("\nthrow new Error(x)").await, failed("Uncaught Error: 6\n    at input-4:2:7"));
    project.file("module.mjs", "export const name = 'm'");
    assert!(node("await import('./module.mjs')").await.1.contains("await importModule("));
    assert_eq!(node("(await importModule('./module.mjs')).name").await, ok("'m'"));
    let reset = json!({"language": "node", "code": "typeof x", "reset": true});
    assert_eq!(seen(&call(&session, "Repl", reset).await), ok("'undefined'"));
}

#[tokio::test]
#[ignore = "needs python3, node, bubblewrap and Landlock"]
async fn a_timeout_keeps_the_variables_in_every_sandbox() {
    let endless = [
        ("python", "while True: pass"),
        ("python", "import time; time.sleep(600)"),
        ("python", "import asyncio; await asyncio.sleep(600)"),
        ("node", "while (true) {}"),
        ("node", "await new Promise((done) => setTimeout(done, 1)); while (true) {}"),
        ("node", "await new Promise(() => {})"),
    ];
    for sandbox in
        [ShellSandbox::default(), sandbox(Backend::Bubblewrap), sandbox(Backend::Landlock)]
    {
        let (project, is_confined) = (Project::new(), sandbox.backend().is_some());
        let session = project.bypass(Repl::new().sandbox(sandbox));
        for (language, code) in endless {
            run(&session, language, "x = 42").await;
            let (failure, text) = run_briefly(&session, language, code).await;
            assert_eq!(failure, Some(FailureKind::TimedOut), "{text}");
            assert_eq!(run(&session, language, "x").await, ok("42"), "{code}: {text}");
        }
        let (_, text) = run(&session, "python", "open('../outside/a', 'w').close()").await;
        let was_held = (project.read("../outside/a").is_none(), text.contains("sandbox"));
        assert_eq!(was_held, (is_confined, is_confined), "{text}");
        session.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn an_interpreter_ends_if_it_ignores_interruption_and_with_its_session() {
    let project = Project::new();
    let session = project.bypass(Repl::new());
    let deaf = "import os, signal, time; signal.signal(2, signal.SIG_IGN); os.getpid()";
    let (_, first) = run(&session, "python", deaf).await;
    let text = "The code timed out after 1000 ms, and the interpreter had to be ended. Its \
        variables are gone, and the next call starts a new one.";
    let outcome = run_briefly(&session, "python", "time.sleep(600)").await;
    assert_eq!(outcome, (Some(FailureKind::TimedOut), text.into()));
    let (_, second) = run(&session, "python", deaf).await;
    assert_eq!([is_running(&first), is_running(&second)], [false, true]);
    drop(session);
    assert!(eventually(|| !is_running(&second)).await);
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_cancelled_call_keeps_its_output_and_the_variables() {
    let project = Project::new();
    let session = project.bypass(Repl::new());
    let code = "import time; x = 42; print('so far'); open('began', 'w'); time.sleep(600)";
    let cancel = async {
        assert!(eventually(|| project.read("began").is_some()).await);
        session.cancel_turns();
    };
    let ((failure, text), ()) = tokio::join!(run(&session, "python", code), cancel);
    assert!(failure == Some(FailureKind::Cancelled) && text.contains("so far\n"), "{text}");
    assert_eq!(run(&session, "python", "x").await, ok("42"));
}

#[tokio::test]
#[ignore = "needs node and bubblewrap"]
async fn a_confined_session_gets_a_sandbox_without_asking_for_one() {
    let project = Project::new();
    let secret = project.file(project.outside.join("a"), "hidden");
    let builder = project.session(Repl::new()).mode(Mode::BypassPermissions);
    let session = builder.confine_to([&project.work]).build().unwrap();
    let code = format!("require('fs').existsSync({secret:?})");
    assert_eq!(run(&session, "node", &code).await, ok("false"));
    assert_eq!(run(&project.bypass(Repl::new()), "node", &code).await, ok("true"));
}

#[tokio::test]
async fn code_is_opaque_to_bash_rules() {
    let project = Project::new();
    let free = || project.runtime(Repl::new()).mode(Mode::BypassPermissions);
    let cases = [
        (project.runtime(Repl::new()).allow("Bash(python3 *)"), ASKS),
        (free().allow("Repl").deny("Bash(touch *)"), ASKS),
        (free().deny("Bash(python3 *)"), DENIED),
        (free().mode(Mode::Plan), DENIED),
    ];
    for (runtime, expected) in cases {
        let session = runtime.build().unwrap().session(&project.work).unwrap();
        assert_eq!(run(&session, "python", "open('a', 'w')").await.0, expected);
    }
    assert_eq!(project.read("a"), None);
}
