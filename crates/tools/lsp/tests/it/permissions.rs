use toolyard_core::FailureKind::{Denied, Failed, Invalid, NeedsApproval};
use toolyard_core::Mode;
use toolyard_lsp::Lsp;
use toolyard_test::{ToolBench, ToolBenchBuilder};

use crate::{ask, call, failure, scripted};

fn builder() -> ToolBenchBuilder {
    ToolBench::builder().tool(scripted("touch started"))
}

#[tokio::test]
async fn a_server_starts_only_with_permission_to_run_it_and_to_read_the_file() {
    let bypass = || builder().mode(Mode::BypassPermissions);
    let roots = [std::env::temp_dir()];
    let cases = [
        (builder().runtime(|runtime| runtime.trust_project(true)), NeedsApproval),
        (builder().mode(Mode::Plan), Denied),
        (bypass().runtime(|runtime| runtime.deny("Bash(bash *)")), Denied),
        (bypass().runtime(|runtime| runtime.deny("Read(*.c)")), Denied),
        (bypass().session(|session| session.confine_to(roots)), Denied),
        (builder().runtime(|runtime| runtime.allow("LSP")), Failed),
    ];
    for (builder, expected) in cases {
        let bench = builder.build().unwrap();
        bench.write("a.c", "").unwrap();
        let result = call(&bench, "diagnostics", "a.c").await;
        let started = bench.read("started").is_ok();
        assert_eq!((failure(&result), started), (Some(expected), expected == Failed), "{result:?}");
    }
}

#[tokio::test]
async fn bad_input_starts_nothing() {
    let bench = builder().mode(Mode::BypassPermissions).build().unwrap();
    bench.write("a.c", "int one;\n").unwrap();
    let cases = [
        ("hover", "a.c", Invalid),
        ("hover", "a.c:0:1", Invalid),
        ("workspaceSymbol", "a.c", Invalid),
        ("rename", "a.c:1:1", Invalid),
        ("diagnostics", "missing.c", Failed),
        ("diagnostics", "a.txt", Failed),
    ];
    for (operation, place, expected) in cases {
        assert_eq!(failure(&call(&bench, operation, place).await), Some(expected), "{place}");
    }
    assert!(bench.read("started").is_err());
}

#[tokio::test]
#[ignore = "needs clangd"]
async fn servers_on_the_path_are_used_only_in_a_trusted_project() {
    let untrusted = "No language server is configured for a.c, and those on PATH are used only in \
        a trusted project. Use Grep instead.";
    for (trusted, expected) in [(false, untrusted), (true, "a.c:1:5: variable one")] {
        let builder = ToolBench::builder().tool(Lsp::new().well_known_servers());
        let bench = builder.runtime(|it| it.trust_project(trusted).allow("LSP")).build().unwrap();
        bench.write("a.c", "int one;\n").unwrap();
        assert_eq!(ask(&bench, "documentSymbol", "a.c").await, expected);
    }
}
