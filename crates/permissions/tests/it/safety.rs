use toolyard_core::{Access, Mode, Opinion, PathAccess};
use toolyard_permissions::Layer;

use crate::support::*;

/// Whether a call needs a person although everything that can allow it does.
fn needs_a_person(w: &World, access: Access) -> bool {
    let call =
        Call::new("Tool", [access]).hook_says(Opinion::allow("")).tool_says(Opinion::allow(""));
    let decision = call.decide(&w.session(BYPASS, &[(ALLOW, "Tool"), (ALLOW, "Edit(//**)")]));
    assert_eq!(decision.verdict, if decision.needs_person { ASK } else { ALLOW });
    decision.needs_person
}

#[test]
fn changing_a_protected_path_needs_a_person() {
    let w = World::new();
    w.link("innocent", ".git/hooks");
    w.link(".husky", &w.outside);
    for path in [
        ".git",
        "sub/.git/hooks/pre-commit",
        ".GIT/config",
        ".claude",
        ".claude/settings.json",
        ".toolyard/x",
        ".claude/worktrees/a/.git",
        ".claude/worktrees/../settings.json",
        ".mcp.json",
        "~/.bashrc",
        "~/.zshenv",
        "~/.config/git/config",
        ".vscode/tasks.json",
        ".cargo/config.toml",
        "lefthook.yml",
        "innocent/pre-push",
        ".husky/pre-push",
    ] {
        assert!(needs_a_person(&w, Access::Write(w.file(path))), "{path}");
        assert!(needs_a_person(&w, Access::Remove(w.tree(path))), "{path}");
        assert!(!needs_a_person(&w, Access::Read(w.file(path))), "{path}");
    }
    for path in [
        ".github/ci.yml",
        ".gitignore",
        "a.git/x",
        ".claude/worktrees/a/src/x",
        ".toolyard/worktrees/a",
        ".config/app",
    ] {
        assert!(!needs_a_person(&w, Access::Write(w.file(path))), "{path}");
    }
    assert!(needs_a_person(&w, Access::Write(PathAccess::unknown("$dir/.bashrc"))));
}

#[test]
fn accept_edits_does_not_cover_writing_over_a_whole_working_directory() {
    let w = World::new();
    let copy = |target| {
        bash_with("cp -r x/. y", |run| {
            (run.edits_operands_only, run.operands) = (true, vec![Access::Write(w.tree(target))])
        })
    };
    let session = w.session(Mode::AcceptEdits, &[]);
    assert_eq!([copy("sub").verdict(&session), copy(".").verdict(&session)], [ALLOW, ASK]);
    assert_eq!(session.suggest(&copy(".").subject()), ["Bash(cp -r x/. y)"]);
    assert_eq!(copy(".").verdict(&w.session(Mode::AcceptEdits, &[(ALLOW, "Bash(cp *)")])), ALLOW);
}

#[test]
fn removing_the_root_home_a_working_directory_or_its_parent_needs_a_person() {
    let w = World::new();
    w.link("here", &w.work);
    for path in ["/", "/usr", "~", ".", "..", "sub/..", "here/"] {
        assert!(
            needs_a_person(&w, Access::Remove(w.resolved(PathAccess::tree(path).link_itself()))),
            "{path}"
        );
    }
    for path in ["build", "~/old", "../outside", "here"] {
        assert!(
            !needs_a_person(&w, Access::Remove(w.resolved(PathAccess::tree(path).link_itself()))),
            "{path}"
        );
    }
}

#[test]
fn in_bypass_an_unknown_path_asks_only_beside_a_deny_rule_for_that_kind() {
    let w = World::new();
    let calls = [Access::Read, Access::Write]
        .map(|access| Call::new("Bash", [access(PathAccess::unknown("$x"))]));
    let verdicts =
        |mode, rule| calls.each_ref().map(|call| call.verdict(&w.session(mode, &[rule])));
    assert_eq!(verdicts(Mode::AcceptEdits, (ALLOW, "Read(//**)")), [ASK, ASK]);
    assert_eq!(verdicts(BYPASS, (DENY, "Bash(rm *)")), [ALLOW, ALLOW]);
    assert_eq!(verdicts(BYPASS, (DENY, "Edit(a)")), [ALLOW, ASK]);
    assert_eq!(verdicts(BYPASS, (DENY, "Read(a)")), [ASK, ASK]);
}

#[test]
fn reading_a_tree_asks_if_a_denied_file_is_in_it_unless_the_tool_filters() {
    let w = World::new();
    w.files(&["app/deep/.env", "lib/a.rs"]);
    let session = w.session(BYPASS, &[(DENY, "Read(.env)")]);
    let search = |path| Call::new("Bash", [Access::Read(path)]);
    let calls = [
        w.tree("."),
        w.tree(".."),
        w.tree("lib"),
        w.tree(".").filtered(),
        w.tree("../outside"),
        w.file("."),
    ]
    .map(search);
    assert_eq!(
        calls.each_ref().map(|call| call.verdict(&session)),
        [ASK, ASK, ALLOW, ALLOW, ALLOW, ALLOW]
    );
    assert_eq!(
        calls.each_ref().map(|call| session.may_block(&call.subject())),
        [true, true, true, false, false, false]
    );

    let decision = calls[0].decide(&session);
    let reason = format!(
        "Reading {} takes in a file that the deny rule `Read(.env)` from the program's options matches; name a narrower path.",
        w.work.display()
    );
    assert_eq!((decision.layer, decision.reason), (Layer::Safety, reason));
}

#[test]
fn a_tree_is_searched_through_its_links_and_a_loop_of_them_ends() {
    let w = World::new();
    w.files(&["keys/a.pem", "by-file/x", "by-folder/x", "loop/x", "../outside/x"]);
    w.link("by-file/alias", "../keys/a.pem");
    w.link("by-folder/alias", "../keys");
    w.link("loop/self", ".");
    w.link("loop/out", &w.outside);
    w.link("../outside/back", w.work.join("loop"));
    w.link("../outside/again", &w.outside);
    let session = w.session(BYPASS, &[(DENY, "Read(//**/*.pem)")]);
    let verdicts = ["by-file", "by-folder", "loop"]
        .map(|path| Call::new("Bash", [Access::Read(w.tree(path))]).verdict(&session));
    assert_eq!(verdicts, [ASK, ASK, ALLOW]);
}

#[test]
fn removing_a_tree_heeds_the_rules_for_what_is_in_it() {
    let w = World::new();
    w.files(&["vendor/a.c", "app/Cargo.lock", "docs/a.md", "build/a.o"]);
    let session = w
        .session(BYPASS, &[(DENY, "Edit(vendor/**)"), (DENY, "Edit(*.lock)"), (ASK, "Edit(*.md)")]);
    let verdicts =
        [w.tree("vendor"), w.file("vendor"), w.tree("app"), w.tree("docs"), w.tree("build")]
            .map(|path| Call::new("Bash", [Access::Remove(path)]).verdict(&session));
    assert_eq!(verdicts, [DENY, DENY, ASK, ASK, ALLOW]);
}
