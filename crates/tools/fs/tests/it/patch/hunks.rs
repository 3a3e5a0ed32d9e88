//! The format, and where hunks land.

use serde_json::json;

use crate::{Project, assert_has};

const TWINS: &str = "class A:\n  def run():\n    go()\nclass B:\n  def stop():\n    go()\n  def run():\n    go()\n    end()\n";

/// The result, and the file afterwards.
async fn update(before: &str, hunks: &str) -> (String, String) {
    let project = Project::with_files(&[("a", before)]);
    let result = project.patch(&format!("*** Update File: a\n{hunks}")).await.unwrap();
    (result, project.text("a"))
}

async fn refusal(before: &str, hunks: &str) -> String {
    let project = Project::with_files(&[("src/a", before)]);
    let error = project.patch(&format!("*** Update File: src/a\n{hunks}")).await.unwrap_err();
    assert_eq!(project.text("src/a"), before);
    error
}

#[tokio::test]
async fn hunks_as_models_write_them() {
    for (before, hunks, after) in [
        ("a\nb\n", "-a\n+1", "1\nb\n"),
        ("a\n\nb\n", "@@\n a\n\n-b\n+2", "a\n\n2\n"),
        ("a\nb\nc\n", "@@\n-a\n+1\n\n@@\n-c\n+3\n\n", "1\nb\n3\n"),
        ("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+2", "a\n2\n"),
        ("f\nx\ng\nx\n", "@@ -4 +4 @@ g\n-x", "f\nx\ng\n"),
        ("f\nx\ng\nx\n", "@@ g @@\n-x", "f\nx\ng\n"),
        ("f():\n  a\n", "@@ f():\n f():\n-  a\n+  b", "f():\n  b\n"),
        ("a\nx\nb\nx\n", "@@\n b\n@@\n-x\n+y", "a\nx\nb\ny\n"),
        ("x\na\nx\n", "@@\n-x\n+y\n*** End of File", "x\na\ny\n"),
        ("a\nb\n", "@@\n-a\n@@\n-b", ""),
        ("", "@@\n+a", "a\n"),
        ("a\n*** Delete File: b\n", "@@\n-a\n *** Delete File: b", "*** Delete File: b\n"),
        // A missing final line break stays missing, unless the patch says otherwise.
        ("a\nb", "@@\n-b\n+2", "a\n2"),
        ("a\nb", "@@\n b\n+c", "a\nb\nc"),
        ("a\nb", "@@\n-b", "a"),
        ("a\nb", "@@\n-b\n\\ No newline at end of file\n+b", "a\nb\n"),
        ("a\nb\n", "@@\n-b\n+b\n\\ No newline at end of file", "a\nb"),
        ("a\r\nb\nc\r\n", "@@\n a\n-b\n+2\n c\n+4", "a\r\n2\nc\r\n4\r\n"),
        ("a\rb\r", "@@\n-a\n+1\n+2\n b", "1\r2\rb\r"),
        ("a\r\nb\r\n", "@@\n-a\r\n+1\r\n b\r", "1\r\nb\r\n"),
    ] {
        let (result, text) = update(before, hunks).await;
        assert_eq!(text, after, "{hunks:?} on {before:?}");
        assert!(!result.contains("landed"), "{result}");
    }
}

#[tokio::test]
async fn a_patch_saved_on_windows_or_padded_reads_like_a_clean_one() {
    let clean = "*** Begin Patch\n*** Add File: b c\n+x\n\n+y\n\n*** Update File: a\n@@\n-a\n+1\n*** End Patch\n";
    for patch in [
        format!("```diff\n{clean}*** End Patch\n```"),
        format!("apply_patch <<'EOF'\n{clean}EOF\n"),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("\n  {}\n\n", clean.replace("Patch\n", "Patch \n ").replace(": a", ":  a ")),
    ] {
        let project = Project::with_files(&[("a", "a\n")]);
        project.call("apply_patch", json!({"patch": patch})).await.unwrap();
        assert_eq!([project.text("a"), project.text("b c")], ["1\n", "x\n\ny\n"]);
    }
}

#[tokio::test]
async fn headers_narrow_in_turn_and_may_be_repeated() {
    let hunks = "@@ class B:\n@@ def run():\n-    go()\n+    one()\n\
                 @@ class B:\n@@ def run():\n-    end()\n+    two()";
    let (result, text) = update(TWINS, hunks).await;
    assert_eq!(text, TWINS.replace("go()\n    end()", "one()\n    two()"));
    assert_eq!(result, "Updated a (+2 -2).");
    let error = refusal(TWINS, "@@ class C:\n@@ def run():\n-    go()").await;
    assert_has(&error, &["src/a", "`@@ class C:` is not a line"]);
}

#[tokio::test]
async fn a_hunk_that_could_be_elsewhere_says_where_it_landed() {
    let (result, text) = update(TWINS, "@@ class B:\n-    go()\n+    here()").await;
    assert_eq!(text.lines().position(|line| line == "    here()"), Some(5));
    assert_has(&result, &["Hunk 1 landed at line 6", "meant for line 8", "+    here()"]);

    for (hunks, after, line) in [
        ("@@\n+new", "a\nb\nnew\n", "line 3"),
        ("@@ a\n+new", "a\nnew\nb\n", "line 2"),
        ("@@\n a\n@@\n+new", "a\nnew\nb\n", "line 2"),
        ("@@\n+new\n@@\n-b", "new\na\n", "line 1"),
        ("@@\n-a\n*** End of File", "b\n", "not the end"),
    ] {
        let (result, text) = update("a\nb\n", hunks).await;
        assert_eq!(text, after);
        assert_has(&result, &["landed at", line]);
    }
}

#[tokio::test]
async fn a_place_that_the_model_may_have_meant_is_named() {
    for (before, hunks, doubt) in [
        (
            "def a():\n    go\ndef b():\n  go\n",
            "@@ def a():\n-  go",
            "line 4, but it could also be meant for line 2",
        ),
        (
            "class A:\n def r():\n  go\ndef r():\n  go\n",
            "@@ class A:\n@@ def r():\n-  go",
            "for line 3",
        ),
        (
            "a\n1\nb\n2\nc\n1\n",
            "@@ b\n-2\n@@ a\n-1",
            "line 6, but it could also be meant for line 2",
        ),
        ("x\ny\nx\n\nz\n", "-x\n", "line 3, but it could also be meant for line 1"),
        ("a(x)\n0\nb(x)\n1\n", "@@ a(y)\n-1", "line 4, but its `@@` line is not in the file"),
    ] {
        assert_has(&update(before, hunks).await.0, &[doubt]);
    }
    assert_eq!(update("f:\n a\n\ng:\n", "@@ f:\n+ new\n").await.1, "f:\n new\n a\n\ng:\n");
}

#[tokio::test]
async fn a_loose_match_is_named_and_leaves_the_kept_lines_as_they_were() {
    for (kept, ignored) in
        [("a - 'b'  ", "ends of lines"), ("\ta - 'b'", "indentation"), ("a\u{a0}– ‘b’", "dash")]
    {
        let (result, text) = update(&format!("{kept}\nx\n"), "@@\n a - 'b'\n-x\n+y").await;
        assert_eq!(text, format!("{kept}\ny\n"));
        assert_has(&result, &["landed at line 1", ignored]);
    }
    assert_eq!(update(" x\nx\n", "-x\n+y").await.1, " x\ny\n", "an exact match comes first");
}

#[tokio::test]
async fn a_miss_names_the_file_and_the_hunk_and_shows_the_nearest_text() {
    let code = "fn one() {}\nlet total = price * count;\nfn two() {}\n";
    let error = refusal(code, "-fn one() {}\n@@\n-let total = price * amount;").await;
    assert_has(
        &error,
        &["No file was changed", "src/a", "Hunk 2", "2\tlet total = price * count;"],
    );
    assert_has(&refusal(code, "-price * count").await, &["whole lines"]);
    assert_has(&refusal(code, "-fn two() {}\n@@\n-fn one() {}").await, &["line 1", "file's order"]);
    assert_has(&refusal(code, "@@ fn six() {}\n+x").await, &["not a line of the file"]);
}

#[tokio::test]
async fn a_malformed_patch_says_what_to_write() {
    let project = Project::with_files(&[("a", "a\n")]);
    let many = "*** Delete File: a\n".repeat(1_001);
    for (body, advice) in [
        ("", "names no file"),
        ("--- a/a\n+++ b/a", "Line 2 of the patch, `--- a/a`"),
        ("*** Update File: a", "has no hunk"),
        ("*** Update File: a\n@@", "one or more lines"),
        ("*** Update File: a\n@@\n-a\nb", "Line 5 of the patch, `b`"),
        ("*** Add File: b\ntext", "with `+`"),
        ("*** Add File: b/\n+x", "names a folder"),
        ("*** Add File:\n+x", "path is empty"),
        ("*** Delete File: a\n-a", "no lines follow"),
        (&many, "the limit is 1000"),
    ] {
        assert_has(&project.patch(body).await.unwrap_err(), &[advice]);
    }
    for (patch, advice) in [
        ("Here it is:\n*** Begin Patch\n*** Delete File: a\n*** End Patch", "first line"),
        ("*** Begin Patch\n*** Delete File: a\n", "cut off"),
        ("*** Begin Patch", "last line"),
    ] {
        assert_has(
            &project.call("ApplyPatch", json!({"patch": patch})).await.unwrap_err(),
            &[advice],
        );
    }
    assert_eq!(project.text("a"), "a\n");
}
