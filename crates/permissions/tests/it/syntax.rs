use toolyard_core::Mode;
use toolyard_permissions::{Origin, Rule, RuleSet, Source};

use crate::support::*;

fn origin() -> Origin {
    Origin::new(Source::Project).with_file("/p/settings.json")
}

#[test]
fn a_rule_prints_as_it_parses() {
    let rule: Rule = " Bash( echo (a) b ) ".parse().unwrap();
    assert_eq!(
        (rule.name(), rule.specifier(), rule.to_string().as_str()),
        ("Bash", Some("echo (a) b"), "Bash(echo (a) b)")
    );
}

#[test]
fn a_malformed_deny_or_ask_rule_is_an_error_and_a_malformed_allow_rule_a_warning() {
    let malformed = [
        "",
        "Bash(deploy *",
        "Bash)",
        "(ls)",
        "Bash()",
        "Bash(ls) now",
        "rm -rf",
        "Read,Write",
        "Read(a), Read(b)",
        "Read([a-)",
        "Read([z-a])",
        "Read([[:digit:]])",
        r"Read(a\)",
        "Read(!)",
        "Read(**/../a)",
        "WebFetch(domain:)",
    ];
    for rule in malformed {
        let mut set = RuleSet::default();
        let start = format!("the rule `{rule}` from /p/settings.json is malformed: ");
        let errors =
            [DENY, ASK].map(|verdict| set.add(verdict, rule, &origin()).unwrap_err().to_string());
        let warning = set.add(ALLOW, rule, &origin()).unwrap().unwrap();
        assert!(errors.iter().chain([&warning]).all(|text| text.starts_with(&start)), "{errors:?}");
        assert!(set.is_empty(), "{rule}");
    }
}

#[test]
fn a_rule_that_can_never_match_is_a_warning_that_says_what_to_write() {
    for (verdict, rule, advice) in [
        (DENY, "Write(docs/**)", "write `Edit(docs/**)`"),
        (ALLOW, "Grep(src)", "write `Read(src)`"),
        (DENY, "Bash(command:rm -rf)", "`command` cannot be tested"),
        (DENY, "Read(file_path:.env)", "`file_path` cannot be tested"),
        (DENY, "WebFetch(https://example.com)", "WebFetch(domain:example.com)"),
        (ALLOW, "WebFetch(domain:localhost:3000)", "no scheme, port or path"),
        (DENY, "WebFetch(domain:.example.com)", "`*.example.com`"),
        (DENY, "WebFetch(domain:bücher.example)", "xn--"),
        (ALLOW, "mcp__*", "must follow `mcp__server__`"),
        (ALLOW, "*", "must follow `mcp__server__`"),
        (ALLOW, "mcp__db__query(table:users)", "in deny and ask rules"),
        (DENY, "mcp__*(a:b)", "takes no parentheses"),
        (ALLOW, "Read(!a)", "in deny and ask rules"),
        (DENY, "Read(!//a)", "relative pattern"),
        (DENY, "bash(rm *)", "write `Bash`"),
        (ALLOW, "Bash(make && make test)", "a rule for each"),
        (DENY, "Read(*.{pem,key})", "one rule for each choice"),
    ] {
        let warning = RuleSet::default().add(verdict, rule, &origin()).unwrap().unwrap_or_default();
        let start = format!("the rule `{rule}` from /p/settings.json ");
        assert!(warning.starts_with(&start) && warning.contains(advice), "{rule}: {warning}");
    }
}

#[test]
fn ordinary_rules_give_no_warning() {
    for rule in [
        "Bash",
        "Bash(*)",
        "Bash(npm run test:*)",
        "Bash(command:*)",
        "Bash(echo 'a && b')",
        "Read(./.env)",
        "Read(~/.ssh/**)",
        "Edit(/src/**/*.ts)",
        "Read(//etc/passwd)",
        "Write(*)",
        "WebFetch(domain:*.example.com)",
        "WebFetch(domain:[::1])",
        "mcp__my-db",
        "mcp__db__*",
        "Agent(Explore)",
        "Skill(tools:lint *)",
        "Edit({{project}}/a)",
    ] {
        for verdict in [ALLOW, ASK, DENY] {
            assert_eq!(RuleSet::default().add(verdict, rule, &origin()), Ok(None), "{rule}");
        }
    }
}

#[test]
fn an_extended_set_lists_and_applies_the_rules_of_both() {
    let w = World::new();
    let mut set = RuleSet::default();
    set.extend(rule_set(&Origin::new(Source::User), &[(ALLOW, "Bash(git *)")]));
    set.extend(rule_set(&origin(), &[(DENY, "Read(*.env)"), (DENY, "Read(!a.env)")]));
    assert_eq!(
        set.iter().collect::<Vec<_>>(),
        [
            (ALLOW, "Bash(git *)", Source::User),
            (DENY, "Read(*.env)", Source::Project),
            (DENY, "Read(!a.env)", Source::Project)
        ]
    );
    let mut session = w.session(Mode::Default, &[]);
    session.rules = vec![set.into()];
    let calls = [bash("git gc"), w.read("a.env"), w.read("b.env")];
    assert_eq!(calls.map(|call| call.verdict(&session)), [ALLOW, ALLOW, DENY]);
}

#[test]
fn a_rule_added_after_a_decision_takes_effect() {
    let w = World::new();
    let mut session = w.session(BYPASS, &[]);
    for n in 0..40 {
        let call = bash(&format!("tool{n}"));
        assert_eq!(call.verdict(&session), ALLOW);
        let set = std::sync::Arc::make_mut(&mut session.rules[0]);
        set.add(DENY, &format!("Bash(tool{n})"), &origin()).unwrap();
        assert_eq!(call.verdict(&session), DENY);
    }
}

#[test]
fn a_rule_that_is_likely_to_be_a_slip_gets_a_warning() {
    let origin = toolyard_permissions::Source::User.into();
    let mut rules = toolyard_permissions::RuleSet::default();
    for (rule, advice) in [("Read($HOME/.aws/**)", "`~/`"), (r"Read(C:\Users\a)", "//c/")] {
        assert!(rules.add(DENY, rule, &origin).unwrap().unwrap().contains(advice), "{rule}");
    }
    for rule in ["bash", "Wirte", "Raed(.env)", "Write", "LS", "Task", "mcp__x", "Writ*"] {
        assert_eq!(rules.add(DENY, rule, &origin), Ok(None));
    }
    let expected =
        [("bash", "Bash"), ("Wirte", "Write"), ("Raed(.env)", "Read")].map(|(rule, meant)| {
            format!(
                "the rule `{rule}` from user settings can never match: no tool has that name; did \
             you mean `{meant}`?"
            )
        });
    assert_eq!(rules.misspelt_names(&["Write".into()]), expected);
}
