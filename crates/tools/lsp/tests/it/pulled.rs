use toolyard_lsp::{LanguageServer, Lsp};
use toolyard_test::ToolBench;

use crate::ask;

async fn diagnostics(quirk: &str) -> String {
    let server =
        LanguageServer::new("python3", ["c"]).args(["-c", include_str!("pulled.py"), quirk]);
    let bench = ToolBench::new(Lsp::new().server(server)).unwrap();
    bench.write("a.c", "one\ntwo\n").unwrap();
    ask(&bench, "diagnostics", "a.c").await
}

#[tokio::test]
#[ignore = "needs python3"]
async fn pulled_and_published_diagnostics_are_each_shown_once() {
    let pulled = "a.c:1:1: error: pulled \u{fffd}";
    let both = format!("{pulled}\na.c:2:1: error: published");
    for (quirk, expected) in [
        ("none", pulled),
        ("unannounced", pulled),
        ("both", &both),
        ("only-publishes", &both),
        ("still-checking", &both),
    ] {
        assert_eq!(diagnostics(quirk).await, expected, "{quirk}");
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_failed_pull_is_not_taken_for_no_problems() {
    assert_eq!(
        diagnostics("fails").await,
        "The language server python3 could not answer: no project\nUse Grep instead."
    );
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_server_that_reports_its_status_is_asked_once_it_is_ready() {
    assert_eq!(
        diagnostics("loads-slowly").await,
        "a.c:1:1: error: pulled \u{fffd}\nThe server could not load or build all of the project, \
         so this may be incomplete."
    );
}
