use std::sync::Arc;

use toolyard_core::{Access, Confinement, Directories, Mode, Opinion, PathAccess};
use toolyard_permissions::{Origin, Permissions, Source, ToolName};

use crate::support::*;

fn child_of(parent: Permissions, mode: Mode) -> Permissions {
    let mut child = Permissions::new(Arc::clone(&parent.directories));
    child.mode = mode;
    child.parent = Some(Arc::new(parent));
    child
}

#[test]
fn a_confined_session_is_denied_everything_outside_in_every_mode() {
    let w = World::new();
    w.link("far", &w.outside);
    for &mode in Mode::ALL {
        let mut session = w.session(mode, &[(ALLOW, "Read"), (ALLOW, "Write"), (ALLOW, "Bash")]);
        session.confined_to = Some(vec![w.work.clone()]);
        session.freely_readable = vec![w.home.join("results")];
        let cat = |confinement, path| {
            let call = bash_with("cat x", |run| {
                (run.read_only, run.confinement) = (true, confinement);
                run.operands = vec![Access::Read(path)];
            });
            call.read_only()
        };
        for call in [
            w.read("../outside/a").hook_says(Opinion::allow("")),
            w.read("far/a"),
            w.write("~/results/a"),
            cat(Confinement::None, w.file("a")),
            cat(Confinement::Full, w.file("../outside/a")),
            Call::new("Read", [Access::Read(PathAccess::unknown("?"))]).read_only(),
        ] {
            assert_eq!(call.verdict(&session), DENY, "{mode} {call:?}");
        }
        for call in [
            w.read("a"),
            w.read("~/results/a"),
            cat(Confinement::Partial, PathAccess::unknown("$x")),
        ] {
            assert_eq!(call.verdict(&session), ALLOW, "{mode} {call:?}");
        }
    }
}

#[test]
fn stored_results_need_no_rule_to_be_read_but_do_to_be_changed() {
    let w = World::new();
    let mut session = w.session(Mode::AcceptEdits, &[]);
    session.freely_readable = vec![w.outside.clone()];
    assert_eq!(
        [w.read("../outside/a"), w.write("../outside/a")].map(|call| call.verdict(&session)),
        [ALLOW, ASK]
    );
}

#[test]
fn a_read_only_agent_and_its_children_change_nothing_in_any_mode() {
    let w = World::new();
    for &mode in Mode::ALL {
        let mut agent = w.session(mode, &[(ALLOW, "Write"), (ALLOW, "Bash")]);
        agent.read_only = true;
        for session in [agent.clone(), child_of(agent, BYPASS)] {
            let calls = [w.write("a"), bash("make").read_only(), w.read("a")];
            assert_eq!(calls.map(|call| call.verdict(&session)), [DENY, DENY, ALLOW], "{mode}");
        }
    }
}

#[test]
fn a_childs_decision_is_the_stricter_of_its_own_and_its_parents() {
    let w = World::new();
    let decide = |parent, child| {
        let decision = w.write("a").decide(&child_of(w.session(parent, &[]), child));
        (decision.verdict, decision.classifiable)
    };
    assert_eq!(decide(Mode::AcceptEdits, BYPASS), (ALLOW, false));
    assert_eq!(decide(Mode::Default, BYPASS), (ASK, false));
    assert_eq!(decide(BYPASS, Mode::Default), (ASK, false));
    assert_eq!(decide(Mode::Plan, BYPASS), (DENY, false));
    assert_eq!(decide(Mode::Default, Mode::Auto), (ASK, false));
    assert_eq!(decide(Mode::Auto, Mode::Default), (ASK, false));
    assert_eq!(decide(Mode::Auto, Mode::AcceptEdits), (ASK, true));
    assert_eq!(decide(Mode::DontAsk, Mode::Default), (DENY, false));
}

#[test]
fn deny_rules_and_plan_mode_bind_every_descendant() {
    let w = World::new();
    let root = w.session(Mode::Plan, &[(DENY, "Read(.env)"), (DENY, "Bash")]);
    let grandchild = child_of(child_of(root, BYPASS), BYPASS);
    let policy = grandchild.policy(ToolName::new("Grep"), &[]);
    assert_eq!(w.read(".env").verdict(&grandchild), DENY);
    assert!(grandchild.removes_tool(&ToolName::new("Bash")));
    assert!(policy.hides(&w.work.join(".env"), false));
    assert_eq!(policy.mode(), Mode::Plan);
}

#[test]
fn rules_bind_in_a_worktree_and_in_the_project_that_it_came_from() {
    let w = World::new();
    let mut project =
        w.session(Mode::Default, &[(ALLOW, "Edit(src/**)"), (DENY, "Read(conf/key)")]);
    let origin = Origin::new(Source::Project).with_root(&w.work);
    project.rules.push(rule_set(&origin, &[(DENY, "Edit(/src/gen/**)")]));
    for worktree in [w.work.join(".toolyard/worktrees/a"), w.outside.clone()] {
        let (mut moved, mut child) =
            (project.clone(), child_of(project.clone(), Mode::AcceptEdits));
        moved.directories = Arc::new(Directories::new(&worktree));
        child.directories = Arc::clone(&moved.directories);
        for session in [moved, child] {
            let at = |path| worktree.join(path);
            let calls = [
                w.read(at("a")),
                w.write(at("src/a")),
                w.write(at("a")),
                w.write(at("src/gen/a")),
                w.read(at("conf/key")),
                w.read("conf/key"),
            ];
            assert_eq!(
                calls.map(|call| call.verdict(&session)),
                [ALLOW, ALLOW, ASK, DENY, DENY, DENY]
            );
        }
    }
}

#[test]
fn a_child_is_confined_to_what_it_shares_with_its_parent() {
    let w = World::new();
    let mut parent = w.session(BYPASS, &[]);
    parent.confined_to = Some(vec![w.work.join("a"), w.home.clone()]);
    let mut child = child_of(parent, BYPASS);
    child.confined_to = Some(vec![w.work.clone(), w.home.clone(), w.outside.clone()]);
    child.trusts_project = true;
    let policy = child.policy(ToolName::new("Bash"), &[]);
    assert_eq!(policy.confined_to(), Some(vec![w.home.clone(), w.work.join("a")]));
    assert_eq!(["a/x", "b"].map(|path| policy.hides(&w.work.join(path), false)), [false, true]);
    assert!(!policy.trusts_project());
}

#[test]
fn a_confined_session_runs_a_silent_tool_only_if_the_host_vouches_for_it() {
    let w = World::new();
    let calls = ["Tool", "mcp__files__read", "mcp__chat__post"]
        .map(|name| Call::new(name, [Access::Unknown]).read_only().hook_says(Opinion::allow("")));
    for &mode in Mode::ALL {
        let mut session = w.session(mode, &[(ALLOW, "Tool")]);
        session.confined_to = Some(vec![w.work.clone()]);
        session.stay_confined = vec!["mcp__chat".into()];
        let mut child = child_of(session.clone(), BYPASS);
        child.stay_confined = vec!["Tool".into()];
        for session in [session, child] {
            assert_eq!(calls.each_ref().map(|call| call.verdict(&session)), [DENY, DENY, ALLOW]);
        }
    }
}

#[test]
fn absolute_restrictions_bind_the_copies_in_worktrees() {
    use toolyard_core::Access;

    let w = World::new();
    let [own, other] = [".toolyard/worktrees/a", ".claude/worktrees/b"].map(|it| w.work.join(it));
    w.files(&[".toolyard/worktrees/a/keys/a.pem", ".toolyard/worktrees/a/db/old.sql"]);
    w.files(&[".claude/worktrees/b/keys/a.pem"]);
    let top = w.work.display();
    let asks = format!("Edit(/{top}/db/**)");
    let hides = format!("Read(/{top}/keys/*.pem)");
    let freezes = format!("Edit(/{top}/lock)");
    let project = w.session(BYPASS, &[(ASK, &asks), (DENY, &hides), (DENY, &freezes)]);
    let mut child = child_of(project.clone(), BYPASS);
    child.directories = Arc::new(Directories::new(&own));

    for session in [&project, &child] {
        for worktree in [&own, &other] {
            assert_eq!(w.write(worktree.join("db/new.sql")).verdict(session), ASK);
            assert_eq!(w.read(worktree.join("keys/new.pem")).verdict(session), DENY);
            assert_eq!(w.write(worktree.join("src/db/a")).verdict(session), ALLOW);
        }
        for tree in [&own, &w.work.join(".toolyard"), &w.work] {
            let search = Call::new("Bash", [Access::Read(w.tree(tree))]).read_only();
            assert_eq!(search.verdict(session), ASK);
        }
    }
    let limits = child.policy(toolyard_permissions::ToolName::new("Bash"), &[]).path_limits();
    assert_eq!(limits.unreadable, [other.join("keys/a.pem"), own.join("keys/a.pem")]);
    assert!(limits.read_only.contains(&own.join("lock")));
    assert!(!limits.read_only.contains(&other.join("lock")));

    let mut granted = w.session(Mode::Default, &[(ALLOW, &asks)]);
    granted.directories = Arc::new(Directories::new(&own));
    assert_eq!(w.write(own.join("db/new.sql")).verdict(&granted), ASK);
}
