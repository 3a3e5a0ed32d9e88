use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use toolyard_core::{Access, Mode, PathAccess};
use toolyard_permissions::{Origin, Source};

use crate::support::*;

type Paths<'a> = &'a [&'a str];

#[test]
fn path_patterns_match_as_documented() {
    let w = World::new();
    let absolute = format!("/{}/**", w.outside.display());
    // The pattern, what every rule matches, what only deny and ask rules match, and what none does.
    let table: &[(&str, Paths<'_>, Paths<'_>, Paths<'_>)] = &[
        ("a.txt", &["a.txt", "x/y/a.txt", "a.txt/in"], &["A.TXT"], &["aa.txt", "../outside/a.txt"]),
        ("./a.txt", &["a.txt"], &["x/a.txt"], &["b.txt"]),
        ("*.lock", &["a.lock", "x/.lock"], &[], &["a.lock2"]),
        ("src/**", &["src/a", "src/x/y"], &["vendor/src/a"], &["src2/a"]),
        ("src/*.rs", &["src/a.rs"], &[], &["src/x/a.rs", "x/src/a.rs"]),
        ("a/**/b", &["a/b", "a/x/y/b"], &[], &["x/a/b", "a/xb"]),
        ("**/gen/**", &["gen/a", "x/gen/y/a"], &[], &["x/gene/a"]),
        ("build/", &["build/a", "x/build/a"], &["build"], &["builds/a"]),
        ("/top", &["top", "top/a"], &[], &["x/top"]),
        ("~/notes/**", &["~/notes/a", "../home/notes/a"], &[], &["notes/a"]),
        (&absolute, &["../outside/x/a"], &[], &["outside/a", "../outside2/a"]),
        ("../outside/a", &["../outside/a"], &[], &["outside/a"]),
        ("f?[0-9][!x]", &["fé1y"], &[], &["f1y", "fa1x", "f/1y"]),
        (r"\[a\]\*", &["[a]*"], &[], &["a", "[a]b"]),
        ("Übung/ſ", &["Übung/ſ"], &["übung/S"], &["ubung/s"]),
    ];
    for (pattern, always, restricted, never) in table {
        let rule = format!("Edit({pattern})");
        let sessions = [(Mode::Default, ALLOW), (BYPASS, ASK), (BYPASS, DENY)]
            .map(|(mode, verdict)| w.session(mode, &[(verdict, &rule)]));
        for (paths, expected) in [
            (always, [ALLOW, ASK, DENY]),
            (restricted, [ASK, ASK, DENY]),
            (never, [ASK, ALLOW, ALLOW]),
        ] {
            for path in *paths {
                let verdicts = sessions.each_ref().map(|session| w.write(path).verdict(session));
                assert_eq!(verdicts, expected, "{rule} on {path}");
            }
        }
    }
}

#[test]
fn deny_matches_the_path_as_typed_or_as_resolved() {
    let w = World::new();
    w.files(&["s/p.txt", "plain.txt"]);
    w.link("alias", "s/p.txt");
    w.link("dangling", "s/new.txt");
    w.link("folder", "s");
    w.link("s/out", "../plain.txt");
    let session = w.session(BYPASS, &[(DENY, "Read(s/**)")]);
    for path in ["x/../s/./p.txt", "alias", "dangling", "folder/new/a", "s/out"] {
        assert_eq!(
            [w.read(path).verdict(&session), w.write(path).verdict(&session)],
            [DENY; 2],
            "{path}"
        );
    }
    assert_eq!(w.read("plain.txt").verdict(&session), ALLOW);
}

#[test]
fn allow_needs_the_resolved_path() {
    let w = World::new();
    w.files(&["src/a"]);
    w.link("src/far", &w.outside);
    w.link("src/dangling", w.outside.join("new"));
    w.link("near", "src");
    for session in
        [w.session(Mode::Default, &[(ALLOW, "Edit(src/**)")]), w.session(Mode::AcceptEdits, &[])]
    {
        let paths = ["near/new/a", "src/far/new/a", "src/dangling", "src/far/../b", "../work-2/a"];
        assert_eq!(paths.map(|path| w.write(path).verdict(&session)), [ALLOW, ASK, ASK, ASK, ASK]);
    }
}

#[test]
fn a_path_that_was_never_resolved_counts_as_unknown() {
    let w = World::new();
    let session = w.session(Mode::Default, &[(ALLOW, "Read(**)")]);
    for path in ["a".into(), w.work.join("../outside/a")] {
        assert_eq!(
            Call::new("Tool", [Access::Read(PathAccess::file(path))]).verdict(&session),
            ASK
        );
    }
}

#[test]
fn a_name_that_is_not_utf8_is_still_matched() {
    let w = World::new();
    let name = std::ffi::OsStr::from_bytes(b"\xff.pem");
    assert_eq!(w.read(name).verdict(&w.session(BYPASS, &[(DENY, "Read(*.pem)")])), DENY);
}

#[test]
fn a_single_slash_starts_at_the_sources_folder_even_through_a_link() {
    let w = World::new();
    w.link("settings", &w.outside);
    let mut session = w.session(Mode::Default, &[]);
    let origin = Origin::new(Source::User).with_root(w.work.join("settings"));
    session.rules.push(rule_set(&origin, &[(ALLOW, "Edit(/notes/**)"), (DENY, "Edit(/key)")]));
    let paths = ["../outside/notes/a", "notes/a", "../outside/key", "key"];
    assert_eq!(paths.map(|path| w.write(path).verdict(&session)), [ALLOW, ASK, DENY, ASK]);
}

#[test]
fn an_absolute_deny_follows_links_in_its_pattern_and_an_allow_does_not() {
    let w = World::new();
    w.link("link", &w.outside);
    let rule = format!("Edit(/{}/link/**)", w.work.display());
    let verdicts = [DENY, ALLOW].map(|verdict| {
        w.write("../outside/a").verdict(&w.session(Mode::Default, &[(verdict, &rule)]))
    });
    assert_eq!(verdicts, [DENY, ASK]);
}

#[test]
fn a_rule_for_a_folders_contents_lets_it_be_listed_and_searched() {
    let w = World::new();
    let session =
        w.session(Mode::Default, &[(ALLOW, "Read(~/notes/**)"), (ALLOW, "Read(~/src/*.rs)")]);
    let verdicts = [w.file("~/notes"), w.tree("~/notes"), w.tree("~"), w.tree("~/src")]
        .map(|path| Call::new("Grep", [Access::Read(path)]).verdict(&session));
    assert_eq!(verdicts, [ALLOW, ALLOW, ASK, ASK]);
}

#[test]
fn a_deny_at_any_depth_binds_in_every_working_directory() {
    let w = World::new();
    let mut session = w.session(
        Mode::Default,
        &[(DENY, "Read(.env)"), (DENY, "Read(a/b)"), (ALLOW, "Edit(*.md)")],
    );
    Arc::make_mut(&mut session.directories).additional.push(w.outside.clone());
    let calls = [w.read("../outside/x/.env"), w.read("../outside/a/b"), w.write("../outside/a.md")];
    assert_eq!(calls.map(|call| call.verdict(&session)), [DENY, ALLOW, ASK]);
}

#[test]
fn an_exemption_lifts_only_earlier_relative_rules_of_its_source() {
    let w = World::new();
    let verdict = |rules: &[&str], path| {
        let rules: Vec<_> = rules.iter().map(|&rule| (DENY, rule)).collect();
        w.read(path).verdict(&w.session(BYPASS, &rules))
    };
    assert_eq!(verdict(&["Read(*.env)", "Read(!sample.env)"], "x/sample.env"), ALLOW);
    assert_eq!(verdict(&["Read(*.env)", "Read(!sample.env)"], "SAMPLE.env"), DENY);
    assert_eq!(verdict(&["Read(!sample.env)", "Read(*.env)"], "sample.env"), DENY);
    assert_eq!(verdict(&["Read(/*.env)", "Read(!sample.env)"], "sample.env"), DENY);
    assert_eq!(verdict(&["Read(*.env)", "Edit(!sample.env)"], "sample.env"), DENY);
    assert_eq!(verdict(&["Read(keys)", "Read(!*.md)"], "keys/a.md"), DENY);
    assert_eq!(verdict(&["Read(keys/**)", "Read(!*.md)"], "keys/a.md"), ALLOW);
    assert_eq!(verdict(&["Read(keys/**)", "Read(!keys/public/**)"], "keys/public/x/a"), ALLOW);

    let mut session = w.session(BYPASS, &[(DENY, "Read(*.env)")]);
    Arc::make_mut(&mut session.rules[0])
        .add(DENY, "Read(!a.env)", &Origin::new(Source::Project))
        .unwrap();
    assert_eq!(w.read("a.env").verdict(&session), DENY);
}
