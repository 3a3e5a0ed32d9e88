use serde_json::json;
use toolyard_core::FailureKind;
use toolyard_dispatch::Runtime;
use toolyard_search::Glob;

use crate::project::{Project, assert_starts, tools};

#[test]
fn one_star_stays_in_a_folder_and_two_cross() {
    let project = Project::of(&["a.rs", "lib/[id].md", "src/b.rs", "src/deep/c.rs"]);
    for (pattern, expected) in [
        ("*.rs", "a.rs"),
        ("./*/*.rs", "src/b.rs"),
        ("**/*.rs", "a.rs\nsrc/b.rs\nsrc/deep/c.rs"),
        ("src/**.rs", "src/b.rs\nsrc/deep/c.rs"),
        ("src/**", "src/b.rs\nsrc/deep/c.rs"),
        ("{lib,src/deep}/*.{md,rs}", "lib/[id].md\nsrc/deep/c.rs"),
        ("lib/[[]id].md", "lib/[id].md"),
        ("lib/[id].md", "lib/[id].md"),
        ("src/../?.rs", "a.rs"),
        ("src/b.rs", "src/b.rs"),
        (&format!("{}/*.rs", project.path("src").display()), "src/b.rs"),
    ] {
        assert_eq!(project.glob(pattern), expected, "{pattern}");
    }
    let within = project.call_with(tools(), "Glob", json!({"pattern": "deep/*", "path": "src"}));
    assert_eq!(within.text(), "src/deep/c.rs");
}

#[test]
fn the_newest_files_are_kept_and_only_a_cut_is_noted() {
    let project = Project::of(&["a", "b"]);
    project.write("c", "", 1);
    let listed = |limit| {
        let runtime = Runtime::builder().tool(Glob::new().max_results(limit));
        project.call_with(runtime, "Glob", json!({"pattern": "*"})).text()
    };
    assert_starts(&listed(2), "c\na\n\nCut to the newest 2 of 3 files.");
    assert_eq!(listed(3), "c\na\nb");
}

#[test]
fn a_folder_that_the_pattern_names_is_entered_wherever_it_stands() {
    let project = Project::of(&[".git/HEAD", "app/out/a.js", "out/b.js", "src/c.js", "tmp/d.js"]);
    project.write(".gitignore", "out/\ntmp/\n", 0);
    for (pattern, expected) in [
        ("**/*.js", "src/c.js"),
        ("out/*.js", "out/b.js"),
        ("*/out/*.js", "app/out/a.js"),
        ("**/out/*", "app/out/a.js\nout/b.js"),
        ("{out,src}/*", "out/b.js\nsrc/c.js"),
        ("**/.git/HEAD", ".git/HEAD"),
    ] {
        assert_eq!(project.glob(pattern), expected, "{pattern}");
    }
}

#[test]
fn a_pattern_that_leaves_the_working_directory_needs_approval() {
    let (project, outside) = (Project::of(&["a"]), Project::of(&["b"]));
    for pattern in ["../*".to_owned(), format!("{}*", outside.path("").display())] {
        let result = project.call_with(tools(), "Glob", json!({"pattern": pattern}));
        assert_eq!(result.failure.unwrap().kind, FailureKind::NeedsApproval);
    }
}

#[test]
fn a_pattern_that_cannot_work_says_why() {
    let project = Project::of(&["src/a.rs"]);
    for (pattern, start) in [
        ("[z-a", "`pattern` is not a valid glob"),
        ("", "`pattern` is empty"),
        ("*/../*", "`pattern` cannot have `..`"),
        ("*/", "Glob lists files, not folders"),
        ("src", "The pattern names a folder"),
        ("gone/*", "`gone` does not exist"),
        ("src/a.rs/*", "`src/a.rs` is a file"),
        ("*.rs", "No file in the working directory fits the pattern. `*` stays in one folder"),
    ] {
        assert_starts(&project.glob(pattern), start);
    }
}
