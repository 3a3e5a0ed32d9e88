use serde_json::json;
use toolyard_core::{BoxError, Forgotten, async_trait};
use toolyard_fs::{Read, TokenCounter, TokenRequest};

use crate::{Project, assert_has};

async fn shown(content: impl AsRef<[u8]>, range: serde_json::Value) -> Result<String, String> {
    let project = Project::new();
    project.file("a", content);
    project.read("a", range).await
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}é\r\n\r\n\tb".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let texts = ["é\n\n\tb", "é\n\n\tb\n", "\u{feff}é\r\n\r\n\tb\r\n", "é\r\r\tb\r"];
    for saved in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        assert_eq!(shown(saved, json!({})).await.unwrap(), "     1\té\n     2\t\n     3\t\tb");
    }
}

#[tokio::test]
async fn a_range_says_how_to_go_on() {
    let text: String = (1..=100_000).map(|number| format!("L{number}\r\n")).collect();
    assert_eq!(
        shown(&text, json!({"offset": 70_000, "limit": 2})).await.unwrap(),
        " 70000\tL70000\n 70001\tL70001\n[The file has 100000 lines. To go on, use offset=70002.]"
    );
    assert_has(&shown(&text, json!({"offset": 100_001})).await.unwrap_err(), &["100000 lines"]);
    assert_has(&shown(&text, json!({})).await.unwrap_err(), &["788895 bytes", "offset"]);
}

#[tokio::test]
async fn line_numbers_are_aligned_until_they_need_more_room() {
    let project = Project::new();
    project.file("a", "x\n".repeat(1_000_001));
    for first in [9, 99, 999, 9_999, 99_999, 999_999] {
        let shown = project.read("a", json!({"offset": first, "limit": 2})).await.unwrap();
        assert!(shown.starts_with(&format!("{first:>6}\tx\n{:>6}\tx\n", first + 1)), "{shown}");
    }
}

#[tokio::test]
async fn a_range_of_an_enormous_file_is_read_without_the_rest() {
    let project = Project::new();
    project.file("a", "line\n".repeat(20_000));
    let file = std::fs::File::options().write(true).open(project.path("a")).unwrap();
    file.set_len(1 << 40).unwrap();
    assert_has(
        &project.read("a", json!({"offset": 19_999, "limit": 3})).await.unwrap(),
        &[" 20000\tline", "line cut"],
    );
    assert_has(&project.edit("a", "line", "x").await.unwrap_err(), &["64 MiB"]);
}

#[tokio::test]
async fn the_range_that_a_refusal_suggests_fits() {
    let text = "some words on a line\n".repeat(30_000);
    let error = shown(&text, json!({"offset": 1})).await.unwrap_err();
    let limit: usize =
        error.split("limit=").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
    assert!(limit > 3000, "{error}");
    shown(&text, json!({"limit": limit})).await.unwrap();
}

#[tokio::test]
async fn a_long_line_is_cut_and_continued() {
    let full = "é".repeat(2000);
    let text = format!("{full}\r\n{full}{full}end\r\n");
    let mark = |column| format!("… [line cut; continue with offset=2, limit=1, column={column}]");
    let from = |column: usize| shown(&text, json!({"offset": 2, "column": column}));
    assert_eq!(
        shown(&text, json!({})).await.unwrap(),
        format!("     1\t{full}\n     2\t{full}{}", mark(2001))
    );
    assert_eq!(from(2001).await.unwrap(), format!("     2\t{full}{}", mark(4001)));
    assert_eq!(from(4001).await.unwrap(), "     2\tend");
    assert_has(&from(4004).await.unwrap_err(), &["column 4004"]);
}

#[tokio::test]
async fn a_legacy_encoding_that_shows_late_is_read_and_edited_alike() {
    let start = "ascii\n".repeat(21_845);
    let file =
        |word: &[u8]| [start.as_bytes(), b"\xc0 No\xebl, le caf\xe9 est tr\xe8s ", word].concat();
    let project = Project::new();
    project.file("a", file(b"bon"));
    assert_eq!(
        project.read("a", json!({"offset": 21_846})).await.unwrap(),
        " 21846\tÀ Noël, le café est très bon\n[The file was read as windows-1252, which is a guess.]"
    );
    project.edit("a", "très bon", "très âcre").await.unwrap();
    assert_eq!(project.bytes("a"), file(b"\xe2cre"));
}

#[tokio::test]
async fn a_repeat_is_a_note_only_while_the_model_has_the_same_text() {
    let project = Project::having_read("a", "one\ntwo\n").await;
    let is_note = async |range| project.read("a", range).await.unwrap().contains("unchanged");
    assert_eq!([is_note(json!({})).await, is_note(json!({"limit": 1})).await], [true, false]);
    project.edit("a", "two", "2").await.unwrap();
    project.edit("a", "2", "two").await.unwrap();
    assert_eq!([is_note(json!({})).await, is_note(json!({})).await], [false, true]);
    project.extensions().forget(&Forgotten::Everything);
    assert!(!is_note(json!({})).await);
}

#[tokio::test]
async fn the_host_can_turn_the_note_off_and_the_reminder_on() {
    for (exempt, reminded) in [("another", true), (crate::MODEL, false)] {
        let project = Project::with(Read::new().unchanged_note(false).malware_reminder(&[exempt]));
        project.file("a", "one");
        project.read("a", json!({})).await.unwrap();
        let again = project.read("a", json!({})).await.unwrap();
        assert_eq!((again.starts_with("     1\tone"), again.contains("malware")), (true, reminded));
    }
}

#[tokio::test]
async fn the_hosts_counter_replaces_the_estimate() {
    struct OnePerByte;
    #[async_trait]
    impl TokenCounter for OnePerByte {
        async fn count(&self, request: TokenRequest<'_>) -> Result<usize, BoxError> {
            Ok(request.text.len())
        }
    }
    let project = Project::with(Read::new().max_tokens(20).token_counter(OnePerByte));
    project.file("a", "one\ntwo\n");
    assert_has(&project.read("a", json!({})).await.unwrap_err(), &["21 tokens", "limit=1"]);
}

#[tokio::test]
async fn a_missing_file_offers_its_look_alike() {
    let project = Project::new();
    project.file("Docs/Shot 1\u{202f}PM.txt", "x");
    let error = project.read("docs/shot 1 pm.txt", json!({})).await.unwrap_err();
    assert_has(&error, &["\"Docs/Shot 1\u{202f}PM.txt\""]);
    assert_has(&project.read("other", json!({})).await.unwrap_err(), &["does not exist", "Glob"]);
}

#[cfg(unix)]
#[tokio::test]
async fn what_is_not_a_file_is_refused_without_blocking() {
    let project = Project::new();
    assert!(
        std::process::Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success()
    );
    std::os::unix::fs::symlink("pipe", project.path("link")).unwrap();
    let refusals = [
        ("link", "FIFO"),
        (".", "directory"),
        ("/dev/zero", "device"),
        ("/dev/stdin", "open stream"),
        ("/dev/./fd/0", "open stream"),
        ("/proc/self/fd/0", "open stream"),
    ];
    for (name, cause) in refusals {
        assert_has(&project.read(name, json!({})).await.unwrap_err(), &[cause]);
    }
    assert_eq!(
        project.read("/dev/null", json!({})).await.unwrap(),
        "The file exists and is empty."
    );
}
