use serde_json::json;

use crate::{Project, assert_has};

/// The file after an edit that must succeed, and the result.
async fn edited(before: impl AsRef<[u8]>, old: &str, new: &str) -> (Vec<u8>, String) {
    let project = Project::having_read("a", before).await;
    let result = project.edit("a", old, new).await.unwrap();
    (project.bytes("a"), result)
}

async fn assert_edits(cases: &[[&str; 4]]) {
    for [before, old, new, after] in cases {
        assert_eq!(String::from_utf8(edited(before, old, new).await.0).unwrap(), *after);
    }
}

/// The error of an edit that must fail and change nothing.
async fn refused(before: impl AsRef<[u8]>, old: &str, new: &str) -> String {
    let project = Project::having_read("a", &before).await;
    let error = project.edit("a", old, new).await.unwrap_err();
    assert_eq!(project.bytes("a"), before.as_ref());
    error
}

#[tokio::test]
async fn the_result_is_a_unified_diff() {
    let (_, result) = edited("1\n2\n3\n4\n5\r\n6", "5", "five\n5½").await;
    assert_eq!(result, "Updated a (+2 -1).\n@@ -2,5 +2,6 @@\n 2\n 3\n 4\n-5\n+five\n+5½\n 6");
}

#[tokio::test]
async fn the_diff_of_a_long_line_shows_the_change_and_stays_short() {
    let filler = "x".repeat(50_000);
    let (_, result) = edited(format!("{filler}OLD{filler}\n"), "OLD", "NEW").await;
    assert_has(&result, &["xOLDx", "xNEWx"]);
    assert!(result.len() < 1000);
}

#[tokio::test]
async fn lines_keep_their_endings_and_new_ones_take_the_local_one() {
    assert_edits(&[
        ["a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\n"],
        ["a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nnew\nc", "a\r\nb\nnew\nc\r\n"],
        ["a\r\nb\nc\r\n", "a\nb\n", "b\n", "b\nc\r\n"],
        ["a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
        ["a\nb\n", "a\r\nb", "a\r\nc\r\nd", "a\nc\nd\n"],
        ["a\rb\r", "a\nb", "a\nc\nd", "a\rc\rd\r"],
        ["a\rb\r", "a\rb", "a\rc\rd", "a\rc\rd\r"],
        ["50%\r100%\ndone\n", "done", "done\nok", "50%\r100%\ndone\nok\n"],
        ["a", "a", "a\r\nb", "a\r\nb"],
    ])
    .await;
}

#[tokio::test]
async fn repeated_text_is_refused_with_its_count_and_lines_unless_all_are_meant() {
    assert_has(&refused("x\n\nx x\n", "x", "y").await, &["3 times", "lines 1, 3", "replace_all"]);
    assert_has(&refused("ééé\n", "éé", "y").await, &["2 times"]);

    let project = Project::having_read("a", "x\r\nx\n").await;
    let input =
        json!({"file_path": "a", "old_string": "x", "new_string": "x\n$0", "replace_all": true});
    assert_has(&project.call("Edit", input).await.unwrap(), &["Replaced 2 occurrences"]);
    assert_eq!(project.bytes("a"), b"x\r\n$0\r\nx\n$0\n");
}

#[tokio::test]
async fn after_a_quote_match_changed_lines_keep_their_style_and_added_ones_are_literal() {
    assert_edits(&[
        ["“old”\n", "\"old\"", "\"it's\" and \"'new'\"", "“it’s” and “‘new’”\n"],
        ["// “q”\n", "// \"q\"", "f(\"z\")\n// \"q2\"", "f(\"z\")\n// “q2”\n"],
        [
            "say(\"it’s a\")\n",
            "say(\"it's a\")",
            "log(\"it's b\", \"c\")",
            "log(\"it’s b\", \"c\")\n",
        ],
        ["a(\"“x”\", 1)\n", "a(\"\"x\"\", 1)", "b(\"\"y\"\", 2)", "b(\"“y”\", 2)\n"],
        ["// “q”\nf(1)\n", "// \"q\"\nf(1)", "// \"q\"\nf(\"1\")", "// “q”\nf(\"1\")\n"],
        ["“a” \"a\"\n", "\"a\"", "\"b\" 'c'", "“a” \"b\" 'c'\n"],
    ])
    .await;
    assert_has(&edited("“a”", "\"a\"", "\"b\"").await.1, &["loose", "curly"]);
}

#[tokio::test]
async fn short_tags_are_restored_only_when_the_exact_text_is_missing() {
    assert_edits(&[
        ["<function_results>a</function_results>", "<fnr>a</fnr>", "<e>b</e>", "<error>b</error>"],
        ["x\r\n\r\nHuman: a\r\n", "x\n\nH: a", "x\n\nA: b", "x\r\n\r\nAssistant: b\r\n"],
        ["<system>“a”</system>", "<s>\"a\"</s>", "<s>\"b\"</s>", "<system>“b”</system>"],
        ["<s>a</s> <system>a</system>", "<s>a</s>", "<s>b</s>", "<s>b</s> <system>a</system>"],
    ])
    .await;
}

#[tokio::test]
async fn a_loose_match_must_be_unique_even_with_replace_all() {
    let project = Project::having_read("a", "“a”\n“a”\n").await;
    let input =
        json!({"file_path": "a", "old_string": "\"a\"", "new_string": "b", "replace_all": true});
    assert_has(&project.call("Edit", input).await.unwrap_err(), &["loosely", "lines 1, 2"]);
}

#[tokio::test]
async fn a_miss_shows_the_nearest_text_and_names_the_invisible_difference() {
    let cases = [
        ("\tlet total = 1;", "    let total = 1;", "the file has tabs"),
        ("    let total = 1;", "\tlet total = 1;", "old_string has tabs"),
        ("let total\u{a0}= 1; // sum", "let total = 1;", "no-break space"),
        ("let to\u{200b}tal = 1;", "let total = 1;", "zero-width"),
        ("let total = 1;", "     2\tlet total = 1;", "line numbers, which"),
        ("let total = 1; \nnext", "let total = 1;\nnext", "end of a line"),
        ("  let total = 1;\n  next", "let total = 1;\nnext", "indentation"),
        ("let cafe\u{301} = 1;", "let café = 1;", "NFC"),
        ("let total = 1;\r\r\nnext", "let total = 1;\nnext", "carriage return"),
        ("let total = 1;", "let total = 2;", "Line 2 is the first that differs"),
    ];
    for (has, old, cause) in cases {
        let error = refused(format!("fn main() {{\n{has}\n}}\n"), old, "x").await;
        assert_has(
            &error,
            &[cause, &format!("     2\t{}", has.split(['\r', '\n']).next().unwrap())],
        );
    }
    assert_has(&refused("one\nlast", "last\n", "x").await, &["the file does not"]);
    let similar_lines = "let v_3000 = f(1000);\nlet v_30000 = f(2000);\n";
    assert_has(&refused(similar_lines, "let v_30000 = g(", "x").await, &["Line 2 is"]);
    assert_has(&refused("alpha\n", "something else", "x").await, &["Nothing in the file is close"]);
}

#[tokio::test]
async fn invalid_bytes_survive_even_inside_the_matched_text() {
    let (bytes, _) = edited(b"\xc3\xa9\xc3\xa9 \xff k=1\n", "\u{fffd} k=1", "\u{fffd} k=2").await;
    assert_eq!(bytes, b"\xc3\xa9\xc3\xa9 \xff k=2\n");
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_with_its_cause() {
    let french = b"Le caf\xe9 est tr\xe8s appr\xe9ci\xe9 \xe0 No\xebl.\nk=1\n";
    assert_has(&refused(french, "1", "日").await, &["windows-1252", "U+65E5"]);
    assert_has(&refused(b"\0\x01\x02k", "k", "j").await, &["not a text file"]);
    assert_has(&refused("a\r\n", "a\r\n", "a\n").await, &["change nothing"]);
    assert_has(&refused("a", "", "b").await, &["only creates"]);
}

#[tokio::test]
async fn invalid_bytes_survive_between_two_changes_and_are_never_moved() {
    let before = b"\xc3\xa9\xc3\xa9\xc3\xa9\na \xff b\xfe c\n";
    let (bytes, _) = edited(before, "a \u{fffd} b\u{fffd} c", "A \u{fffd} B\u{fffd} C").await;
    assert_eq!(bytes, b"\xc3\xa9\xc3\xa9\xc3\xa9\nA \xff B\xfe C\n");

    let before = b"\xc3\xa9 \xff\nb\nc\n";
    let error = refused(before, "é \u{fffd}\nb\nc", "b\nc\né \u{fffd}").await;
    assert_has(&error, &["would lose them"]);
    assert_eq!(edited(before, "\u{fffd}", "ÿ").await.0, "é ÿ\nb\nc\n".as_bytes());
}

#[tokio::test]
async fn a_quote_match_never_curls_the_quotes_of_code() {
    assert_edits(&[
        [
            r#"x = "a" # “b” z"#,
            r#"x = "a" # "b" z"#,
            r#"y = "a" + "c" # "b" Z"#,
            r#"y = "a" + "c" # “b” Z"#,
        ],
        [r#"f("it’s")"#, r#"f("it's")"#, r#"f("it's", d['k'])"#, r#"f("it’s", d['k'])"#],
        ["f('it’s')", "f('it's')", "f('it's Al's', 'x')", "f('it’s Al’s', 'x')"],
        [r#"f("a “b”")"#, r#"f("a "b"")"#, r#"f("a "b" or "c"")"#, r#"f("a “b” or “c”")"#],
    ])
    .await;
}

#[tokio::test]
async fn the_diff_of_a_large_file_counts_only_what_changed() {
    let before: String = (1..=6000).map(|number| format!("n{number};\n")).collect();
    let (_, result) = edited(&before, "n3000;", "x").await;
    let lines = " n2997;\n n2998;\n n2999;\n-n3000;\n+x\n n3001;\n n3002;\n n3003;";
    assert_eq!(result, format!("Updated a (+1 -1).\n@@ -2997,7 +2997,7 @@\n{lines}"));

    let project = Project::having_read("a", before).await;
    let input =
        json!({"file_path": "a", "old_string": "0;", "new_string": "", "replace_all": true});
    assert_has(&project.call("Edit", input).await.unwrap(), &["(+600 -600)", "@@ -7,7 +7,7 @@"]);
}

#[tokio::test]
async fn new_text_in_a_guessed_encoding_is_pointed_out() {
    let (bytes, result) = edited(b"price \xa35\n", "£5", "€6").await;
    assert_eq!(bytes, b"price \x806\n");
    assert_has(&result, &["saved as windows-1252"]);
}
