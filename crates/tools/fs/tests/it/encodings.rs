//! A guessed encoding is written only where it cannot be wrong, and a named one needs no guess.

use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GBK, ISO_8859_2, KOI8_R, SHIFT_JIS, UTF_8, WINDOWS_1250,
    WINDOWS_1251, WINDOWS_1252,
};
use serde_json::json;
use toolyard_core::Mode;
use toolyard_fs::{FileEncoding, Read};

use crate::{Answer, Project, assert_has};

/// An encoding, a comment that a file has, and one to add.
const SHORT: [(&Encoding, &str, &str); 13] = [
    (EUC_JP, "名", "型"),    // Valid UTF-8.
    (GBK, "目录", "文件"),   // Valid UTF-8.
    (GBK, "可放大", "文件"), // Nearly valid UTF-8.
    (GBK, "返回结果", "文件"),
    (GBK, "初始化", "文件"),
    (BIG5, "結果", "檔案"),
    (SHIFT_JIS, "結果", "表示"),
    (EUC_JP, "東京", "大阪"),
    (EUC_KR, "결과", "파일"),
    (WINDOWS_1251, "ИТОГ", "файл"),
    (KOI8_R, "ИТОГ", "файл"),
    (WINDOWS_1250, "výsledek č", "vše"),
    (ISO_8859_2, "název", "vše"),
];

fn source(encoding: &'static Encoding, comment: &str, rest: &str) -> Vec<u8> {
    encoding.encode(&format!("// {comment}\nint n;{rest}\n")).0.into()
}

async fn add(project: &Project, name: &str, comment: &str) -> Answer {
    project.read(name, json!({})).await.unwrap();
    project.edit(name, "int n;", &format!("int n; // {comment}")).await
}

#[tokio::test]
async fn a_short_file_is_edited_rightly_or_not_at_all_until_its_encoding_is_named() {
    for (encoding, comment, added) in SHORT {
        let before = source(encoding, comment, "");
        let after = source(encoding, comment, &format!(" // {added}"));
        let project = Project::new();
        project.file("src/a.c", &before);
        match add(&project, "src/a.c", added).await {
            Ok(_) => assert_eq!(project.bytes("src/a.c"), after, "{comment}"),
            Err(error) => {
                assert_has(&error, &[".editorconfig", "fileEncoding"]);
                assert_eq!(project.bytes("src/a.c"), before);
            }
        }

        project.file("src/a.c", &before);
        project.file(".editorconfig", format!("[*.{{c,h}}]\ncharset = {}\n", encoding.name()));
        let note = format!("[The file was read as {}, as .editorconfig says.]", encoding.name());
        assert_has(&project.read("src/a.c", json!({})).await.unwrap(), &[comment, &note]);
        add(&project, "src/a.c", added).await.unwrap();
        assert_eq!(project.bytes("src/a.c"), after, "{comment}");
    }
}

#[tokio::test]
async fn every_tool_refuses_a_doubtful_guess_but_writes_ascii_and_moves_lines() {
    let before = source(GBK, "返回结果", "");
    let project = Project::new();
    project.file("a", &before);
    let shown = project.read("a", json!({})).await.unwrap();
    assert_has(&shown, &["which is a guess.]"]);
    let comment = shown.lines().next().unwrap().split_once('\t').unwrap().1;
    let patch = "*** Begin Patch\n*** Update File: a\n-int n;\n+文件\n*** End Patch";
    for answer in [
        project.edit("a", "int n;", "文件").await,
        project.write("a", &format!("{comment}\n文件\n")).await,
        project.call("ApplyPatch", json!({"patch": patch})).await,
    ] {
        assert_has(&answer.unwrap_err(), &["not certain", "GBK"]);
    }
    assert_eq!(project.bytes("a"), before);
    project.write("a", &format!("int m;\nint n;\n{comment}\n{comment}\n")).await.unwrap();
    assert_eq!(project.bytes("a"), &*GBK.encode("int m;\nint n;\n// 返回结果\n// 返回结果\n").0);

    let notebook = r#"{"cells": [{"id": "a", "cell_type": "markdown", "source": "返回结果"}]}"#;
    let project = Project::having_read("a.ipynb", GBK.encode(notebook).0).await;
    let input = json!({"notebook_path": "a.ipynb", "cell_id": "a", "new_source": "文件"});
    assert_has(&project.call("NotebookEdit", input).await.unwrap_err(), &["not certain"]);
}

#[tokio::test]
async fn windows_1252_with_an_accent_or_two_stays_editable() {
    let project = Project::new();
    for comment in ["café", "élève", "Größe", "ação", "año", "blå", "© 2020", "20 °C", "it’s"]
    {
        for added in ["déjà vu", "für 5 €", "søn", "“¿qué?” – ±1°"] {
            project.file("a", source(WINDOWS_1252, comment, ""));
            assert_eq!(add(&project, "a", added).await.err(), None, "{comment}, {added}");
            assert_eq!(project.bytes("a"), source(WINDOWS_1252, comment, &format!(" // {added}")));
        }
    }
}

#[tokio::test]
async fn an_encoding_that_lacks_a_new_letter_casts_no_doubt() {
    let project = Project::new();
    project.file("a", source(GBK, "获取用户信息", ""));
    assert_has(&add(&project, "a", "文件").await.unwrap_err(), &["not certain"]);
    add(&project, "a", "读取文件").await.unwrap();
    assert_eq!(project.bytes("a"), source(GBK, "获取用户信息", " // 读取文件"));
}

#[tokio::test]
async fn a_little_utf8_stays_editable_in_any_script() {
    let project = Project::new();
    for comment in ["café", "© 2020", "Привет", "λ", "zażółć", "结果"] {
        project.file("a", source(UTF_8, comment, ""));
        assert!(!add(&project, "a", "文件 é").await.unwrap().contains("guess"));
        assert_eq!(project.bytes("a"), source(UTF_8, comment, " // 文件 é"));
    }
}

#[tokio::test]
async fn a_name_counts_where_the_bytes_allow_it() {
    let project = Project::new();
    project.file(".editorconfig", "[*]\ncharset = big5\n");
    project.file(
        "p/.editorconfig",
        "root = true\n[/lib/**.c]\nCharset = GBK ; old\n[x.c]\ncharset = unset",
    );
    let late = format!("{}结果", "ascii\n".repeat(11_000));
    for (name, comment, had, gets) in [
        ("p/lib/deep/a.c", "ascii", UTF_8, GBK),
        ("p/lib/a.c", "目录", GBK, GBK), // These bytes are valid UTF-8 too.
        ("p/lib/a.c", &late, GBK, GBK),
        ("p/lib/a.c", "结果", UTF_8, UTF_8),
        ("p/lib/a.c", "café", UTF_8, UTF_8),
        ("p/lib/a.c", "© 2020", UTF_8, UTF_8),
        ("p/lib/x.c", "ascii", UTF_8, UTF_8),
        ("p/a.c", "ascii", UTF_8, UTF_8),
        ("a.c", "ascii", UTF_8, BIG5),
    ] {
        project.file(name, source(had, comment, ""));
        let last_line = comment.lines().count();
        let shown = project.read(name, json!({"offset": last_line})).await.unwrap();
        assert_has(&shown, &[comment.lines().last().unwrap()]);
        project.edit(name, "int n;", "int n;文件").await.unwrap();
        assert!(project.bytes(name) == source(gets, comment, "文件"), "{name} in {}", gets.name());
    }

    // Many projects say UTF-8 of all their files, and still have an old one.
    project.file(".editorconfig", "[*]\ncharset = utf-8\n");
    project.file("a.c", source(WINDOWS_1252, "café", ""));
    add(&project, "a.c", "été").await.unwrap();
    assert_eq!(project.bytes("a.c"), source(WINDOWS_1252, "café", " // été"));
}

#[tokio::test]
async fn a_notebook_stays_utf8_whatever_its_folder_is_in() {
    let notebook = r#"{"cells": [{"id": "a", "cell_type": "markdown", "source": "old"}]}"#;
    let project = Project::having_read("a.ipynb", notebook).await;
    project.file(".editorconfig", "[*]\ncharset = gbk\n");
    let input = json!({"notebook_path": "a.ipynb", "cell_id": "a", "new_source": "文件"});
    project.call("NotebookEdit", input).await.unwrap();
    assert_eq!(project.bytes("a.ipynb"), notebook.replace("old", "文件").as_bytes());
}

#[tokio::test]
async fn a_sessions_encoding_is_for_its_files_that_are_not_utf8() {
    let tools = Project::tools(Read::new()).mode(Mode::BypassPermissions);
    let gbk = FileEncoding::named("gbk").unwrap();
    let project = Project(tools.runtime(|runtime| runtime.extension(gbk)).build().unwrap());
    for (encoding, comment) in [(GBK, "返回结果"), (UTF_8, "返回结果"), (UTF_8, "ascii")] {
        project.file("a", source(encoding, comment, ""));
        add(&project, "a", "文件").await.unwrap();
        assert_eq!(project.bytes("a"), source(encoding, comment, " // 文件"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn an_editorconfig_that_is_a_pipe_or_a_device_is_passed_over() {
    let project = Project::new();
    project.file("sub/a", source(WINDOWS_1252, "café", ""));
    let made = std::process::Command::new("mkfifo").arg(project.path("sub/.editorconfig")).status();
    assert!(made.unwrap().success());
    std::os::unix::fs::symlink("/dev/null", project.path(".editorconfig")).unwrap();
    add(&project, "sub/a", "été").await.unwrap();
}
