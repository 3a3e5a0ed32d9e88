use std::path::Path;
use std::time::Duration;

use toolyard_lsp::{LanguageServer, Lsp};
use toolyard_test::ToolBench;

use crate::{ask, scripted};

fn bench(lsp: Lsp) -> ToolBench {
    let bench = ToolBench::new(lsp).unwrap();
    bench.write("a.c", "int one;\n").unwrap();
    bench
}

fn is_running(id: &str) -> bool {
    Path::new("/proc").join(id.trim()).exists()
}

async fn pause() {
    tokio::time::sleep(Duration::from_millis(10)).await;
}

async fn until_ended(id: &str) {
    let ended = async {
        while is_running(id) {
            pause().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(40), ended).await.unwrap();
}

#[tokio::test]
#[ignore = "needs clangd"]
async fn a_server_is_reused_replaced_after_a_crash_and_ended_with_the_session() {
    let bench = bench(scripted("echo $$ >>../ids; exec clangd"));
    let outline = async || {
        assert_eq!(ask(&bench, "documentSymbol", "a.c").await, "a.c:1:5: variable one");
        bench.read("../ids").unwrap().lines().map(String::from).collect::<Vec<_>>()
    };
    let first = outline().await;
    assert_eq!(outline().await, first);
    let mut kill = std::process::Command::new("bash");
    assert!(kill.args(["-c", "kill -9 $0", &first[0]]).status().unwrap().success());

    let ids = outline().await;
    assert_eq!(ids.iter().map(|id| is_running(id)).collect::<Vec<_>>(), [false, true]);
    bench.session().shutdown().await;
    assert!(!is_running(&ids[1]));
}

#[tokio::test]
async fn a_server_that_cannot_start_is_explained() {
    assert_eq!(
        ask(&bench(scripted("echo no licence >&2; exit 1")), "diagnostics", "a.c").await,
        "The language server bash failed: it exited, after printing: no licence\n\
         Use Grep instead, and tell the user."
    );
    let missing = Lsp::new().server(LanguageServer::new("no-such-server", ["c"]));
    assert_eq!(
        ask(&bench(missing), "diagnostics", "a.c").await,
        "The language server did not start: cannot run no-such-server: it was not found on PATH. \
         Use Grep, and tell the user."
    );
}

#[tokio::test]
async fn a_silent_server_is_ended_when_its_call_is_dropped() {
    let bench = bench(scripted("echo $$ >../id; exec sleep 600"));
    let started = async {
        while !bench.read("../id").is_ok_and(|id| id.ends_with('\n')) {
            pause().await;
        }
    };
    tokio::select! {
        text = ask(&bench, "diagnostics", "a.c") => panic!("{text}"),
        () = started => {}
    }
    until_ended(&bench.read("../id").unwrap()).await;
}

#[tokio::test]
#[ignore = "needs clangd"]
async fn a_server_ends_without_another_call_once_its_folder_has_gone() {
    let bench = bench(scripted("echo $$ >id; exec clangd"));
    ask(&bench, "documentSymbol", "a.c").await;
    let id = bench.read("id").unwrap();
    assert!(is_running(&id));
    std::fs::remove_dir_all(bench.dir()).unwrap();
    until_ended(&id).await;
}
