use toolyard_core::{Access, Mode, NamedAccess, Opinion, PathAccess};
use toolyard_permissions::{Origin, Source};

use crate::support::*;

/// The suggestions for a call, which are checked to allow it.
pub(crate) fn suggested(w: &World, call: &Call) -> Vec<String> {
    let mut session = w.session(Mode::Default, &[(ALLOW, "Bash(known)"), (ASK, "Bash(careful)")]);
    let suggestions = session.suggest(&call.subject());
    if !suggestions.is_empty() {
        let rules: Vec<_> = suggestions.iter().map(|rule| (ALLOW, rule.as_str())).collect();
        session.rules.push(rule_set(&Origin::new(Source::Conversation), &rules));
        assert_eq!(call.verdict(&session), ALLOW, "{suggestions:?}");
    }
    suggestions
}

fn with_prefix(text: &str, prefix: &str) -> Call {
    bash_with(text, |run| run.suggested_prefix = Some(prefix.into()))
}

#[test]
fn each_kind_of_access_gets_a_narrow_rule() {
    let w = World::new();
    let named = |kind, name| Call::new(kind, [Access::Named(NamedAccess::new(kind, name))]);
    let far = format!("Read(/{}/a)", w.outside.display());
    for (call, rule) in [
        (with_prefix("cargo test alpha", "cargo test"), "Bash(cargo test *)"),
        (bash("rm *.o"), r"Bash(rm \*.o)"),
        (w.write("notes (old)/a [1].txt"), r"Edit(./notes (old)/a \[1\].txt)"),
        (w.read("~/notes/a"), "Read(~/notes/a)"),
        (w.read("../outside/a"), &far),
        (Call::new("Grep", [Access::Read(w.tree("~/notes"))]), "Read(~/notes/**)"),
        (fetch("Example.com."), "WebFetch(domain:example.com)"),
        (named("Agent", "Explore"), "Agent(Explore)"),
        (named("Skill", "ship it now"), "Skill(ship *)"),
        (Call::new("mcp__db__query", [Access::Unknown]), "mcp__db__query"),
    ] {
        assert_eq!(suggested(&w, &call), [rule]);
    }
}

#[test]
fn a_prefix_that_allows_anything_or_misses_the_command_gives_way_to_the_exact_text() {
    let w = World::new();
    for (text, prefix) in [
        ("python a.py", "python"),
        ("/usr/bin/python3.12 -u a.py", "/usr/bin/python3.12 -u"),
        ("sudo env make", "sudo env"),
        ("A=1 cargo test", "cargo test"),
        ("make", ""),
    ] {
        assert_eq!(suggested(&w, &with_prefix(text, prefix)), [format!("Bash({text})")]);
    }
}

#[test]
fn a_line_gets_one_rule_for_each_thing_that_lacks_one() {
    let w = World::new();
    let copy = run("cp a b", |run| {
        run.operands = vec![Access::Read(w.file("~/a")), Access::Write(w.file("b"))];
    });
    let call =
        Call::new("Bash", [run("known", |_| {}), copy.clone(), copy, Access::Write(w.file("log"))]);
    assert_eq!(suggested(&w, &call), ["Bash(cp a b)", "Read(~/a)", "Edit(./log)"]);
}

#[test]
fn nothing_is_suggested_where_no_narrow_rule_would_help() {
    let w = World::new();
    for call in [
        bash("known"),
        bash("careful"),
        bash("make").tool_says(Opinion::ask("It leaves the sandbox.")),
        bash_with("$x", |run| run.opaque = true),
        Call::new("Bash", [run("make", |_| {}), Access::Write(PathAccess::unknown("$x"))]),
        w.write(".git/config"),
        w.read("~"),
        w.read("/"),
    ] {
        assert_eq!(suggested(&w, &call), [""; 0], "{call:?}");
    }
}
