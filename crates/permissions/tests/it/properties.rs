use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use toolyard_core::{Access, HostAccess, Mode, Opinion, PathAccess, Verdict};
use toolyard_permissions::{Origin, RuleSet, Source};

use crate::suggestions::suggested;
use crate::support::*;

fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

/// Few names, so that rules and calls often meet.
fn rule() -> impl Strategy<Value = String> + Clone {
    let text = |pattern| proptest::string::string_regex(pattern).unwrap().boxed();
    prop_oneof![
        4 => text(r"(Read|Edit)\((!|/|\./|~/|//\*\*/)?(a|b|ab|\*|\*\*|a\*|\*b|\.git)(/(a|b|\*|\*\*)){0,2}/?\)"),
        3 => text(r"Bash\((a|b|ab|\*)( (a|b|\*)){0,2}(:\*|\*)?\)"),
        1 => text(r"WebFetch\(domain:(a|b|\*|a\*)(\.(a|b|\*))?\)"),
        1 => text(r"Read|Edit|Bash|WebFetch|Tool|T\*"),
    ]
}

fn rules(most: usize) -> impl Strategy<Value = Vec<(Verdict, String)>> {
    prop::collection::vec((select(vec![ALLOW, ASK, DENY]), rule()), 0..most)
}

fn path(w: &World) -> impl Strategy<Value = PathAccess> + use<> {
    let (work, home) = (w.work.clone(), w.home.clone());
    (r"(~/|\.\./outside/)?(a|b|ab|A|\.git|link)(/(a|b|link)){0,2}", 0..8).prop_map(
        move |(text, extent)| {
            let mut path = match extent {
                0 => PathAccess::unknown(text),
                1 | 2 => PathAccess::tree(text),
                _ => PathAccess::file(text),
            };
            path.resolve(&work, Some(&home));
            path
        },
    )
}

fn call(w: &World) -> impl Strategy<Value = Call> + use<> {
    let on_path = || {
        (path(w), 0..3_usize)
            .prop_map(|(path, sort)| [Access::Read, Access::Write, Access::Remove][sort](path))
    };
    let flags = [0.3, 0.2, 0.1, 0.2].map(prop::bool::weighted);
    let command = ("(a|b|ab)( (a|b)){0,2}", flags, prop::option::of(on_path())).prop_map(
        |(text, flags, operand)| {
            run(&text, |run| {
                (run.read_only, run.edits_operands_only, run.opaque) =
                    (flags[0], flags[1], flags[2]);
                run.operands.extend(operand);
                if flags[3] {
                    sandboxed(run);
                }
            })
        },
    );
    let host = r"(a|b|ab)(\.(a|b))?".prop_map(|host| Access::Host(HostAccess::new(host, 443, "/")));
    let access = prop_oneof![4 => on_path(), 3 => command, 1 => host, 1 => Just(Access::Unknown)];
    (prop::collection::vec(access, 1..3), any::<bool>(), opinion()).prop_map(
        |(accesses, read_only, opinion)| {
            let mut call = Call::new("Tool", accesses).tool_says(opinion);
            call.prepared.read_only = read_only;
            call
        },
    )
}

fn opinion() -> impl Strategy<Value = Opinion> {
    let some = select(vec![
        Opinion::allow(""),
        Opinion::ask(""),
        Opinion::ask_person(""),
        Opinion::deny(""),
    ]);
    prop_oneof![3 => Just(Opinion::none()), 1 => some]
}

fn mode() -> impl Strategy<Value = Mode> {
    select(Mode::ALL)
}

fn world() -> World {
    let w = World::new();
    w.files(&["a/a/b", "b/a", "../outside/a/b"]);
    w.link("link", "a");
    w.link("a/link", &w.outside);
    w
}

fn borrowed(rules: &[(Verdict, String)]) -> Vec<(Verdict, &str)> {
    rules.iter().map(|(verdict, rule)| (*verdict, rule.as_str())).collect()
}

#[test]
fn no_added_allow_rule_hook_or_mode_turns_a_denial_into_a_run() {
    let w = world();
    let denials = std::cell::Cell::new(0);
    let grants = prop::collection::vec(rule().prop_map(|rule| (ALLOW, rule)), 1..6);
    for_all(
        500,
        (rules(10), call(&w), grants, any::<[bool; 2]>()),
        |(rules, call, grants, [confined, read_only])| {
            let mut session = w.session(Mode::Default, &borrowed(&rules));
            session.confined_to = (confined && !read_only).then(|| vec![w.work.clone()]);
            session.read_only = confined && read_only;
            if call.verdict(&session) != DENY {
                return;
            }
            denials.set(denials.get() + 1);
            for (verdict, rule) in grants.iter().chain([&(ALLOW, "Tool".to_owned())]) {
                for source in [Source::Managed, Source::Host] {
                    Arc::make_mut(&mut session.rules[0])
                        .add(*verdict, rule, &Origin::new(source))
                        .unwrap();
                }
            }
            for &mode in Mode::ALL {
                session.mode = mode;
                for hook in [Opinion::none(), Opinion::allow(""), Opinion::ask("")] {
                    assert_eq!(call.clone().hook_says(hook).verdict(&session), DENY);
                }
            }
        },
    );
    assert!(denials.get() > 150, "only {} denials were tried", denials.get());
}

#[test]
fn no_grant_lifts_plan_mode_an_ask_rule_or_a_safety_check() {
    let w = world();
    for_all(500, (rules(6), mode(), call(&w), rule()), |(rules, mode, call, grant)| {
        let mut session = w.session(mode, &borrowed(&rules));
        let before = call.decide(&session);
        session
            .rules
            .push(rule_set(&Origin::new(Source::Managed), &[(ALLOW, &grant), (ALLOW, "Tool")]));
        let after = call.hook_says(Opinion::allow("")).verdict(&session);
        let is_firm = !before.hook_may_approve && mode != Mode::DontAsk;
        assert!(if is_firm { after == before.verdict } else { after <= before.verdict });
    });
}

#[test]
fn an_added_deny_or_ask_rule_never_loosens_a_decision() {
    let w = world();
    let added = (select(vec![ASK, DENY]), rule());
    for_all(500, (rules(6), mode(), call(&w), added), |(rules, mode, call, added)| {
        let mut session = w.session(mode, &borrowed(&rules));
        let before = call.verdict(&session);
        // From another source even an exemption changes nothing.
        Arc::make_mut(&mut session.rules[0])
            .add(added.0, &added.1, &Origin::new(Source::Project))
            .unwrap();
        assert!(call.verdict(&session) >= before);
    });
}

#[test]
fn a_child_is_never_more_lenient_than_itself_or_its_parent() {
    let w = world();
    for_all(
        500,
        (rules(5), mode(), rules(5), mode(), call(&w)),
        |(above, parent_mode, own, mode, call)| {
            let (parent, mut child) =
                (w.session(parent_mode, &borrowed(&above)), w.session(mode, &borrowed(&own)));
            let alone = call.verdict(&parent).max(call.verdict(&child));
            child.parent = Some(Arc::new(parent));
            let asks_nobody = alone == ASK && [parent_mode, mode].contains(&Mode::DontAsk);
            assert_eq!(call.verdict(&child), if asks_nobody { DENY } else { alone });
        },
    );
}

#[test]
fn a_large_set_decides_as_its_rules_do_one_by_one() {
    let w = world();
    let specific =
        "(Read|Edit)\\([ab*]{1,3}(/[ab*]{1,2}){1,2}\\)|Bash\\([ab]{1,3}( [ab*]{1,2}){1,2}\\)";
    let rules = (prop::collection::vec(specific, 50..70), select(vec![ALLOW, DENY]));
    for_all(150, (rules, call(&w)), |((rules, verdict), call)| {
        let rules: Vec<_> = rules.iter().map(|rule| (verdict, rule.as_str())).collect();
        let together = w.session(Mode::Default, &rules);
        let mut apart = together.clone();
        apart.rules =
            rules.chunks(1).map(|one| rule_set(&Origin::new(Source::User), one)).collect();
        assert_eq!(call.verdict(&together), call.verdict(&apart));
    });
}

#[test]
fn a_suggested_rule_parses_back_and_allows_its_call_whatever_the_characters() {
    let w = World::new();
    let awkward = r#"[aB*?\[\]\\()!~:{},"'é \t\n#-]{0,8}"#;
    for_all(500, (awkward, any::<bool>()), |(text, is_tree)| {
        let name = format!("{text}x{text}");
        let path = if is_tree { w.tree(&name) } else { w.file(&name) };
        for call in [bash(&name), Call::new("Tool", [Access::Write(path)])] {
            assert_eq!(suggested(&w, &call).len(), 1, "{call:?}");
        }
    });
}

#[test]
fn any_text_is_a_rule_or_an_error() {
    let w = World::new();
    for_all(
        500,
        r"(Read|Edit|Bash|WebFetch|é)?\(?(domain:)?[a*?\[\]\\()!~:./é^ -]{0,8}\)?",
        |text| {
            let mut set = RuleSet::default();
            let is_rule = set.add(DENY, &text, &Origin::new(Source::User)).is_ok();
            assert_eq!(set.is_empty(), !is_rule);
            let mut session = w.session(BYPASS, &[]);
            session.rules.push(Arc::new(set));
            for call in [w.read("a/é"), bash("a"), fetch("a")] {
                assert_ne!(call.verdict(&session), ASK);
            }
        },
    );
}

#[test]
fn a_tree_is_held_up_exactly_when_a_rule_matches_something_in_it() {
    let w = World::new();
    let files = ["a/a/a", "a/a/b", "a/b", "ab/b/ab", "b/A/b", "../home/a/b"];
    w.files(&files);
    let rule = r"Read\((/|~/|//\*\*/|\.\./\*/)?(a|b|ab|a\*|\*\*)(/(a|b|\*b|\*\*)){0,2}\)";
    let folder = select(vec![".", "..", "a", "a/a", "ab", "b/A", "../home"]);
    for_all(500, (prop::collection::vec(rule, 1..3), folder), |(rules, folder)| {
        let rules: Vec<_> = rules.iter().map(|rule| (DENY, rule.as_str())).collect();
        let (session, tree) = (w.session(BYPASS, &rules), w.tree(folder));
        let inside =
            files.iter().filter(|&file| w.file(file).resolved().starts_with(tree.resolved()));
        let denied: Vec<_> =
            inside.filter(|&file| w.read(file).verdict(&session) == DENY).collect();
        let verdict = Call::new("Bash", [Access::Read(tree)]).verdict(&session);
        assert_eq!(verdict == ALLOW, denied.is_empty(), "{denied:?}");
    });
}
