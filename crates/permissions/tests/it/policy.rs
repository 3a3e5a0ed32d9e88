use std::path::PathBuf;

use toolyard_core::{Access, HostAccess, Mode, Verdict};
use toolyard_permissions::ToolName;

use crate::support::*;

const ALWAYS: [&str; 5] = [".claude", ".git/config", ".git/hooks", ".mcp.json", ".toolyard"];

/// The unreadable paths, and the read-only ones but for those that are always listed.
fn limits(w: &World, rules: &[(Verdict, &str)]) -> [Vec<String>; 2] {
    let limits = w.session(Mode::Default, rules).policy(ToolName::new("Bash"), &[]).path_limits();
    assert!(!limits.incomplete);
    let short = |path: PathBuf| {
        let beside = || path.strip_prefix(w.work.parent().unwrap()).unwrap();
        path.strip_prefix(&w.work).unwrap_or_else(|_| beside()).display().to_string()
    };
    [limits.unreadable, limits.read_only].map(|paths| {
        paths.into_iter().map(short).filter(|path| !ALWAYS.contains(&path.as_str())).collect()
    })
}

#[test]
fn a_walker_is_told_to_skip_only_what_read_rules_match() {
    let w = World::new();
    let rules =
        [(DENY, "Read(priv/**)"), (DENY, "Read(cache/)"), (DENY, "Edit(a)"), (ASK, "Edit(a)")];
    let policy = w.session(Mode::Default, &rules).policy(ToolName::new("Grep"), &[]);
    let hidden =
        [("x/priv/k", false), ("cache", true), ("cache/a", false), ("cache", false), ("a", false)]
            .map(|(path, is_dir)| policy.hides(&w.work.join(path), is_dir));
    assert_eq!(hidden, [true, true, true, false, false]);
    let bare = w.session(Mode::Default, &[(DENY, "Read")]).policy(ToolName::new("Tool"), &[]);
    assert!(bare.hides(&w.work.join("a"), false));
}

#[test]
fn a_running_call_can_check_one_more_access() {
    let w = World::new();
    let rules = [(ALLOW, "WebFetch(domain:a.test)"), (DENY, "WebFetch(domain:b.test)")];
    let policy = w.session(Mode::Plan, &rules).policy(ToolName::new("WebFetch"), &[]);
    let host = |name| Access::Host(HostAccess::new(name, 443, "/"));
    let accesses = [
        host("a.test"),
        host("b.test"),
        host("c.test"),
        Access::Write(w.file("a")),
        Access::Unknown,
    ];
    assert_eq!(accesses.map(|access| policy.check(&access)), [ALLOW, DENY, ASK, DENY, DENY]);
}

#[test]
fn only_a_rule_without_a_wildcard_names_a_host() {
    let rules =
        ["WebFetch", "WebFetch(domain:*)", "WebFetch(domain:10.0.0.*)", "WebFetch(domain:::1)"]
            .map(|rule| (ALLOW, rule));
    let policy = World::new().session(BYPASS, &rules).policy(ToolName::new("WebFetch"), &[]);
    assert_eq!(
        ["[::1]", "10.0.0.1", "localhost"].map(|host| policy.allow_rule_names_host(host)),
        [true, false, false]
    );
}

#[test]
fn settings_and_gits_hooks_are_read_only_even_before_they_exist() {
    let w = World::new();
    let limits = w.session(Mode::Default, &[]).policy(ToolName::new("Bash"), &[]).path_limits();
    assert_eq!(
        (limits.unreadable, limits.read_only),
        (vec![], ALWAYS.map(|path| w.work.join(path)).to_vec())
    );
}

#[test]
fn protected_paths_leave_worktrees_and_the_rest_of_git_writable() {
    let w = World::new();
    w.files(&[
        ".git/HEAD",
        ".git/objects/a",
        ".git/modules/libs/a/HEAD",
        ".git/modules/libs/a/config",
        ".git/worktrees/w/HEAD",
        ".git/worktrees/w/commondir",
        ".claude/worktrees/w/a",
        ".claude/notes",
        ".envrc",
        "src/a",
    ]);
    let expected = [
        ".claude/agents",
        ".claude/commands",
        ".claude/hooks",
        ".claude/notes",
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".claude/skills",
        ".envrc",
        ".git/modules/libs/a/config",
        ".git/worktrees/w/commondir",
    ];
    assert_eq!(limits(&w, &[]), [&[][..], &expected]);
}

#[test]
fn deny_rules_become_real_paths() {
    let w = World::new();
    w.files(&[
        "a/b/x.pem",
        "a/b/x.txt",
        "a/priv/k",
        "a/vendor/l/x.c",
        "a/vendor/l/y.pem",
        "../outside/real",
    ]);
    w.link("link.pem", w.outside.join("real"));
    let rules =
        ["Read(*.pem)", "Read(priv/**)", "Read(~/.ssh/**)", "Edit(vendor/**)", "Edit(/new/file)"];
    assert_eq!(
        limits(&w, &rules.map(|rule| (DENY, rule))),
        [
            &["home/.ssh", "outside/real", "a/b/x.pem", "a/priv", "a/vendor/l/y.pem", "priv"][..],
            &["a/vendor", "new/file", "vendor"]
        ]
    );
}

#[test]
fn an_exempted_file_stays_readable_in_the_sandbox() {
    let w = World::new();
    w.files(&["keys/a", "keys/old/b", "keys/README.md"]);
    let [unreadable, _] = limits(&w, &[(DENY, "Read(keys/**)"), (DENY, "Read(!*.md)")]);
    assert_eq!(unreadable, ["keys/a", "keys/old"]);
}

#[test]
fn a_walker_skips_what_an_ask_rule_matches_unless_that_is_what_was_approved() {
    let w = World::new();
    let rules = [(ASK, "Read(.env)"), (ASK, "Read(priv/**)"), (DENY, "Read(*.pem)")];
    let hidden = |searched: &str| {
        let approved = [Access::Read(w.tree(searched).filtered())];
        let policy = w.session(BYPASS, &rules).policy(ToolName::new("Grep"), &approved);
        [".env", "priv/a", "priv/a.pem", "a"].map(|path| policy.hides(&w.work.join(path), false))
    };
    assert_eq!(hidden("."), [true, true, true, false]);
    assert_eq!(hidden(".env"), [false, true, true, false]);
    assert_eq!(hidden("priv"), [true, false, true, false]);
}
