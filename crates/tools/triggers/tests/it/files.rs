use serde_json::json;
use tempfile::TempDir;
use toolyard_core::FailureKind;
use toolyard_test::ToolBench;
use toolyard_triggers::{Outbox, SendUserFile};

use crate::failure;

fn bench() -> (ToolBench, TempDir) {
    let outbox = tempfile::tempdir().unwrap();
    let bench = ToolBench::builder().tool(SendUserFile::new().delivery(Outbox::new(outbox.path())));
    (
        bench.runtime(|runtime| runtime.deny("Read(.env)").secret("hunter22")).build().unwrap(),
        outbox,
    )
}

fn contents(outbox: &TempDir) -> Vec<(String, Vec<u8>)> {
    let entries = outbox.path().read_dir().unwrap().map(Result::unwrap);
    let mut all: Vec<_> = entries
        .map(|it| (it.file_name().into_string().unwrap(), std::fs::read(it.path()).unwrap()))
        .collect();
    all.sort();
    all
}

#[tokio::test]
async fn copies_are_exact_and_never_replace_each_other_or_hide() {
    let (bench, outbox) = bench();
    for (name, bytes) in [("a/é 1.tar.gz", &b"\0\xff"[..]), ("b/é 1.tar.gz", b"2"), (".envrc", b"")]
    {
        bench.write(name, bytes).unwrap();
        assert_eq!(failure(&bench.call("SendUserFile", json!({"file_path": name})).await), None);
    }
    let expected = [("_envrc", &b""[..]), ("é 1-2.tar.gz", b"2"), ("é 1.tar.gz", b"\0\xff")];
    assert_eq!(contents(&outbox), expected.map(|(name, bytes)| (name.to_owned(), bytes.to_vec())));
}

#[tokio::test]
async fn nothing_is_sent_that_may_not_or_cannot_be_read() {
    let (bench, outbox) = bench();
    bench.write(".env", "KEY=1").unwrap();
    bench.write("../outside.txt", "x").unwrap();
    let big = std::fs::File::create(bench.dir().join("big")).unwrap();
    big.set_len((64 << 20) + 1).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(".env", bench.dir().join("link")).unwrap();
    for (path, kind) in [
        (".env", FailureKind::Denied),
        #[cfg(unix)]
        ("link", FailureKind::Denied),
        ("../outside.txt", FailureKind::NeedsApproval),
        ("missing", FailureKind::Failed),
        ("big", FailureKind::Failed),
        (".", FailureKind::Failed),
    ] {
        let result = bench.call("SendUserFile", json!({"file_path": path})).await;
        assert_eq!(failure(&result), Some(kind), "{}", result.text());
    }
    assert_eq!(contents(&outbox), []);
}

#[tokio::test]
async fn a_secret_is_masked_in_the_copy_and_the_model_is_told() {
    let (bench, outbox) = bench();
    bench.write("log", "password hunter22").unwrap();
    assert!(
        bench.call("SendUserFile", json!({"file_path": "log"})).await.text().contains("masked")
    );
    let copy = String::from_utf8(contents(&outbox).remove(0).1).unwrap();
    assert!(copy.starts_with("password ") && !copy.contains("hunter22"));
}
