use serde_json::json;
use toolyard_core::{Access, Mode, NamedAccess, Opinion, PathAccess, Verdict};
use toolyard_permissions::{Decision, Layer, Origin, Source};

use crate::support::*;

/// `A` allows, `D` denies, and the rest ask: `c` for the classifier too, `h` for a hook or a
/// person, `r` not for a hook, `p` for a person alone.
fn letter(decision: &Decision) -> char {
    let flags = (decision.classifiable, decision.hook_may_approve, decision.needs_person);
    match (decision.verdict, flags) {
        (ALLOW, (false, false, false)) => 'A',
        (DENY, (false, false, false)) => 'D',
        (ASK, (true, true, false)) => 'c',
        (ASK, (false, true, false)) => 'h',
        (ASK, (false, false, false)) => 'r',
        (ASK, (false, false, true)) => 'p',
        _ => '?',
    }
}

#[test]
fn every_layer_gives_its_verdict_in_every_mode() {
    let w = World::new();
    let (edit, far) = (|| w.write("a.txt"), || w.read("../outside/a.txt"));
    let (yes, ask, no) =
        (|| Opinion::allow("Fine."), || Opinion::ask("Sure?"), || Opinion::deny("No."));
    let opaque = || bash_with("$x", |run| run.opaque = true);
    let listing = || bash_with("ls", |run| run.read_only = true).read_only();
    let unknown = || {
        let operands = vec![Access::Read(PathAccess::unknown("$f"))];
        bash_with("cat $f", |run| (run.read_only, run.operands) = (true, operands)).read_only()
    };
    let agent = Call::new("Agent", [Access::Named(NamedAccess::new("Agent", "Explore"))]);
    type Row<'a> = (&'a str, Call, &'a [(Verdict, &'a str)], &'a str, Layer);
    // Modes: default, acceptEdits, plan, auto, dontAsk, bypassPermissions. The layer is default's.
    #[rustfmt::skip]
    let table: Vec<Row<'_>> = vec![
        ("deny rule", w.read("a"), &[(DENY, "Read(a)"), (ALLOW, "Read")], "DDDDDD", Layer::DenyRules),
        ("deny rule, hook allows", edit().hook_says(yes()), &[(DENY, "Edit")], "DDDDDD", Layer::DenyRules),
        ("deny rule, hook asks", edit().hook_says(ask()), &[(DENY, "Edit")], "DDDDDD", Layer::DenyRules),
        ("ask rule on a read", w.read("a"), &[(ASK, "Read(a)"), (ALLOW, "Read")], "rrrrDr", Layer::AskRules),
        ("ask rule, hook allows", edit().hook_says(yes()), &[(ASK, "Edit")], "rrDrDr", Layer::AskRules),
        ("ask rule, tool denies", edit().tool_says(no()), &[(ASK, "Edit")], "DDDDDD", Layer::Tool),
        ("ask rule and safety", w.write(".envrc"), &[(ASK, "Edit")], "ppDpDp", Layer::AskRules),
        ("hook denies", w.read("a").hook_says(no()), &[(ALLOW, "Read")], "DDDDDD", Layer::Hooks),
        ("hook asks", w.read("a").hook_says(ask()), &[(ALLOW, "Read")], "hhhhDh", Layer::Hooks),
        ("hook allows a change", edit().hook_says(yes()), &[], "AADAAA", Layer::Hooks),
        ("tool denies", w.read("a").tool_says(no()).hook_says(yes()), &[], "DDDDDD", Layer::Tool),
        ("tool asks", w.read("a").tool_says(ask()).hook_says(yes()), &[(ALLOW, "Read")], "hhhhDA", Layer::Tool),
        ("tool needs a person", Call::new("Exit", []).tool_says(Opinion::ask_person("Plan?")), &[], "ppppDp", Layer::Tool),
        ("tool allows", fetch("docs.rs").tool_says(yes()), &[], "AAAAAA", Layer::Tool),
        ("protected path", w.write(".git/config").hook_says(yes()), &[(ALLOW, "Write")], "ppDpDp", Layer::Safety),
        ("opaque command", opaque(), &[(ALLOW, "Bash($*)")], "hhDhDA", Layer::Mode),
        ("opaque beside a deny rule", opaque().hook_says(yes()), &[(DENY, "Bash(x)")], "ppDpDp", Layer::Safety),
        ("opaque beside an ask rule", opaque(), &[(ASK, "Bash(x)"), (ALLOW, "Bash")], "ppDpDA", Layer::Safety),
        ("unknown path", unknown(), &[(ALLOW, "Bash(cat *)"), (ALLOW, "Read(//**)")], "hhhhDA", Layer::Mode),
        ("unknown path, all of the tool allowed", unknown(), &[(ALLOW, "Bash")], "AAAAAA", Layer::AllowRules),
        ("unknown path beside a deny rule", unknown().hook_says(yes()), &[(ALLOW, "Bash"), (DENY, "Read(x)")], "ppppDp", Layer::Safety),
        ("unknown path beside another kind's", unknown(), &[(DENY, "Edit(x)")], "hhhhDA", Layer::Mode),
        ("harmless", Call::new("Todo", []), &[], "AAAAAA", Layer::Mode),
        ("read inside", w.read("a"), &[], "AAAAAA", Layer::Mode),
        ("read outside", far(), &[], "hhhcDA", Layer::Mode),
        ("write inside", edit(), &[], "hADcDA", Layer::Mode),
        ("write that claims to be read-only", edit().read_only(), &[], "hADcDA", Layer::Mode),
        ("write outside", w.write("../outside/a"), &[], "hhDcDA", Layer::Mode),
        ("command", bash("make"), &[], "hhDcDA", Layer::Mode),
        ("read-only command", listing(), &[], "AAAAAA", Layer::Mode),
        ("sandboxed command", bash_with("make", sandboxed), &[(ASK, "Bash")], "AADAAA", Layer::Mode),
        ("host", fetch("example.com"), &[], "hhhcDA", Layer::Mode),
        ("read-only agent", agent.clone().read_only(), &[], "hhhcDA", Layer::Mode),
        ("other agent", agent, &[], "hhDcDA", Layer::Mode),
        ("silent tool", Call::new("Tool", [Access::Unknown]), &[], "hhDcDA", Layer::Mode),
        ("silent read-only tool", Call::new("Tool", [Access::Unknown]).read_only(), &[], "hhhcDA", Layer::Mode),
        ("allow rule on a read", far(), &[(ALLOW, "Read(../outside/**)")], "AAAAAA", Layer::AllowRules),
        ("allow rule on a change", edit(), &[(ALLOW, "Edit(*.txt)")], "AADAAA", Layer::AllowRules),
    ];
    for (name, call, rules, expected, layer) in table {
        let decisions: Vec<_> =
            Mode::ALL.iter().map(|&mode| call.decide(&w.session(mode, rules))).collect();
        let letters: String = decisions.iter().map(letter).collect();
        assert_eq!((name, letters.as_str(), decisions[0].layer), (name, expected, layer));
    }
}

#[test]
fn a_deny_from_any_source_wins_and_priority_picks_the_rule_reported() {
    let w = World::new();
    let mut session = w.session(Mode::Default, &[]);
    let mut add_and_decide = |source, verdict, rule| {
        session.rules.push(rule_set(&Origin::new(source), &[(verdict, rule)]));
        let decision = w.write("keys/a.pem").decide(&session);
        (decision.verdict, decision.rule.unwrap(), decision.source.unwrap())
    };
    let by = |verdict, rule: &str, source| (verdict, rule.to_owned(), source);
    let first = by(ALLOW, "Edit(keys/**)", Source::Managed);
    assert_eq!(add_and_decide(Source::Managed, ALLOW, "Edit(keys/**)"), first);
    let weakest = by(DENY, "Edit(*.pem)", Source::Conversation);
    assert_eq!(add_and_decide(Source::Conversation, DENY, "Edit(*.pem)"), weakest);
    let local = by(DENY, "Read(keys)", Source::Local);
    assert_eq!(add_and_decide(Source::Local, DENY, "Read(keys)"), local);
    assert_eq!(add_and_decide(Source::User, DENY, "Write"), local);
}

#[test]
fn an_explanation_lists_every_layer_in_order() {
    let w = World::new();
    let session = w.session(Mode::Default, &[(ASK, "Bash(git push *)"), (ALLOW, "Bash(git *)")]);
    assert_eq!(
        session.explain(&bash("git push").subject()).to_string(),
        "ask: The ask rule `Bash(git push *)` from the program's options matches running `git push`.

Layers, in default mode:
  deny rules     -
  ask rules      ask    The ask rule `Bash(git push *)` from the program's options matches running `git push`.
  hooks          -
  tool's check   -
  safety checks  -
  mode           -
  allow rules    allow  The allow rule `Bash(git *)` from the program's options covers it."
    );
}

#[test]
fn an_explanation_as_json_has_the_decision_at_the_top() {
    let explanation = World::new().session(Mode::Default, &[]).explain(&bash("make").subject());
    let value = serde_json::to_value(&explanation).unwrap();
    assert_eq!(
        json!([value["decision"], value["reason"], value["layer"], value["suggested_rules"]]),
        json!(["ask", "No rule allows running `make`.", "mode", ["Bash(make)"]])
    );
    assert_eq!(explanation, serde_json::from_value(value).unwrap());
}
