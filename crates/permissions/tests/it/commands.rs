use toolyard_core::{Access, Confinement, Mode, PathAccess, RunAccess};

use crate::support::*;

#[test]
fn command_patterns_match_as_documented() {
    let w = World::new();
    let table: &[(&str, &[&str], &[&str])] = &[
        ("ls", &["ls"], &["ls -l", "lsof", "LS"]),
        ("ls *", &["ls", "ls -l", "ls a\nb"], &["lsof", "als"]),
        ("ls:*", &["ls", "ls -l"], &["lsof", "ls:a"]),
        ("ls*", &["ls", "lsof"], &["als"]),
        ("git * main", &["git push origin main"], &["git main", "git push main2"]),
        ("* --help *", &["a --help b"], &["a --help"]),
        ("git:* push", &["git:x push"], &["git push"]),
        (r"rm \*.o", &["rm *.o"], &["rm a.o"]),
        (r"find \( a \)", &["find ( a )", r"find \( a \)"], &["find a"]),
        ("echo ?[a]", &["echo ?[a]"], &["echo xa"]),
        ("*", &["anything"], &[]),
    ];
    for (pattern, matching, others) in table {
        let rule = format!("Bash({pattern})");
        let allowing = w.session(Mode::Default, &[(ALLOW, &rule)]);
        let denying = w.session(Mode::Default, &[(DENY, &rule)]);
        for (commands, expected) in [(matching, [ALLOW, DENY]), (others, [ASK, ASK])] {
            for command in *commands {
                let verdicts = [&allowing, &denying].map(|session| bash(command).verdict(session));
                assert_eq!(verdicts, expected, "{rule} on {command}");
            }
        }
    }
}

#[test]
fn allow_needs_every_part_and_deny_any() {
    let w = World::new();
    let line = Call::new("Bash", [run("make", |_| {}), run("deploy now", |_| {})]);
    let verdict = |rules| line.verdict(&w.session(Mode::Default, rules));
    assert_eq!(verdict(&[(ALLOW, "Bash(make)")]), ASK);
    assert_eq!(verdict(&[(ALLOW, "Bash(make)"), (ALLOW, "Bash(deploy *)")]), ALLOW);
    assert_eq!(verdict(&[(ALLOW, "Bash"), (DENY, "Bash(deploy *)")]), DENY);
}

#[test]
fn only_deny_and_ask_rules_see_hidden_forms_and_odd_spacing() {
    let w = World::new();
    let calls = [
        bash_with("timeout 5 git push", |run| run.forms = vec!["git push".into()]),
        bash_with("sudo git push", |run| run.hidden_forms = vec!["git push".into()]),
        bash("git \t push"),
    ];
    let verdicts = |mode, verdict| {
        let session = w.session(mode, &[(verdict, "Bash(git push *)")]);
        calls.each_ref().map(|call| call.verdict(&session))
    };
    assert_eq!(verdicts(Mode::Default, ALLOW), [ALLOW, ASK, ASK]);
    assert_eq!(verdicts(BYPASS, ASK), [ASK; 3]);
    assert_eq!(verdicts(BYPASS, DENY), [DENY; 3]);
}

#[test]
fn some_commands_need_a_rule_without_a_wildcard() {
    let w = World::new();
    let call = bash_with("watch make", |run| run.exact_rule_only = true);
    let verdicts = ["Bash(watch *)", "Bash(watch make)"]
        .map(|rule| call.verdict(&w.session(Mode::Default, &[(ALLOW, rule)])));
    assert_eq!(verdicts, [ASK, ALLOW]);
}

#[test]
fn denials_bind_both_shells_in_any_tool_and_powershell_denials_ignore_case() {
    let w = World::new();
    let session = w.session(BYPASS, &[(DENY, "Bash(rm *)"), (DENY, "PowerShell(Remove-Item *)")]);
    let verdict = |shell, text| {
        Call::new("Monitor", [Access::Run(RunAccess::new(shell, text))]).verdict(&session)
    };
    assert_eq!(
        [
            verdict("Bash", "rm a"),
            verdict("PowerShell", "rm a"),
            verdict("PowerShell", "remove-item a")
        ],
        [DENY, DENY, DENY]
    );
}

#[test]
fn only_the_restrictions_on_bash_cross_to_the_other_shell() {
    let w = World::new();
    let verdict = |mode, rule, shell, opaque| {
        let mut run = RunAccess::new(shell, if opaque { "$x" } else { "git push" });
        run.opaque = opaque;
        Call::new(shell, [Access::Run(run)]).verdict(&w.session(mode, &[rule]))
    };
    assert_eq!(verdict(BYPASS, (ASK, "Bash(git push *)"), "PowerShell", false), ASK);
    assert_eq!(verdict(BYPASS, (DENY, "PowerShell(git push *)"), "Bash", false), ALLOW);
    assert_eq!(verdict(BYPASS, (DENY, "PowerShell(git push *)"), "Bash", true), ALLOW);
    assert_eq!(verdict(BYPASS, (DENY, "Bash(git push *)"), "PowerShell", true), ASK);
    assert_eq!(verdict(BYPASS, (DENY, "Bash"), "PowerShell", false), DENY);
    assert_eq!(verdict(BYPASS, (DENY, "PowerShell"), "Bash", false), ALLOW);
    assert_eq!(verdict(Mode::Default, (ALLOW, "Bash(git *)"), "PowerShell", false), ASK);
    assert_eq!(verdict(Mode::Default, (ALLOW, "PowerShell(git *)"), "Bash", false), ASK);

    let hooks_if = "PowerShell(git *)".parse().unwrap();
    assert!(!w.session(BYPASS, &[]).matches(&hooks_if, &bash("git push").subject()));
}

#[test]
fn a_command_rule_covers_operands_inside_but_no_outside_path_or_redirect() {
    let w = World::new();
    let session = w.session(Mode::Default, &[(ALLOW, "Bash(touch *)"), (DENY, "Edit(*.lock)")]);
    let touch = |path| run("touch x", |run| run.operands = vec![Access::Write(path)]);
    let verdicts = [
        vec![touch(w.file("a"))],
        vec![touch(w.file("../outside/a"))],
        vec![touch(PathAccess::unknown("$x"))],
        vec![touch(w.file("a")), Access::Write(w.file("b"))],
        vec![touch(w.file(".envrc"))],
        vec![touch(w.file("a.lock"))],
    ]
    .map(|accesses| Call::new("Bash", accesses).verdict(&session));
    assert_eq!(verdicts, [ALLOW, ASK, ASK, ASK, ASK, DENY]);
}

#[test]
fn the_operands_of_a_read_only_or_file_command_are_still_checked() {
    let w = World::new();
    let session = w.session(Mode::AcceptEdits, &[]);
    let cat = |path| {
        bash_with("cat x", |run| {
            (run.read_only, run.operands) = (true, vec![Access::Read(w.file(path))])
        })
    };
    let rm = |path| {
        bash_with("rm x", |run| {
            (run.edits_operands_only, run.operands) = (true, vec![Access::Remove(w.file(path))])
        })
    };
    let calls = [cat("a"), cat("../outside/a"), rm("a"), rm("../outside/a")];
    assert_eq!(calls.map(|call| call.verdict(&session)), [ALLOW, ASK, ALLOW, ASK]);
    assert_eq!(rm("a").verdict(&w.session(Mode::Default, &[])), ASK);
}

#[test]
fn auto_allow_needs_full_confinement_of_every_part_and_yields_to_rules_and_safety() {
    let w = World::new();
    let rules = [(ASK, "Bash"), (ASK, "Bash(forge *)"), (DENY, "Bash(deploy *)")];
    let session = w.session(Mode::Default, &rules);
    let partly = |run: &mut RunAccess| {
        (run.confinement, run.auto_allow_when_confined) = (Confinement::Partial, true)
    };
    let verdicts = [
        vec![run("make", sandboxed), Access::Write(w.file("log"))],
        vec![run("make", partly)],
        vec![run("make", |run| run.confinement = Confinement::Full)],
        vec![run("make", sandboxed), run("make", |_| {})],
        vec![run("forge", sandboxed)],
        vec![run("rm -r .", sandboxed), Access::Remove(w.tree("."))],
        vec![run("deploy", sandboxed)],
    ]
    .map(|accesses| Call::new("Bash", accesses).verdict(&session));
    assert_eq!(verdicts, [ALLOW, ASK, ASK, ASK, ASK, ASK, DENY]);
}

#[test]
fn a_pattern_full_of_stars_does_not_hang_on_a_long_command() {
    let rule = format!("Bash({}b)", "*a".repeat(40));
    let decision =
        bash(&"a".repeat(20_000)).decide(&World::new().session(Mode::Default, &[(ALLOW, &rule)]));
    assert_eq!(decision.reason, format!("No rule allows running `{}…`.", "a".repeat(200)));
}
