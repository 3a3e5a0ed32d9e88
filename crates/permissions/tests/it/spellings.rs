//! One file under two names: through a link in a rule's pattern, or in another Unicode form.

use std::sync::Arc;

use toolyard_core::{Access, Directories, Mode};
use toolyard_permissions::ToolName;

use crate::support::*;

#[test]
fn deny_and_ask_rules_hold_where_links_in_their_patterns_lead() {
    let w = World::new();
    w.files(&["../outside/ssh/id", "../outside/data/a", "conf/env", "conf/other", "vault/k"]);
    w.link("../home/.ssh", "../outside/ssh");
    w.link("data", "../outside/data");
    w.link(".env", "conf/env");
    w.link("keys", "vault");
    w.link("dangling", "conf/new");
    let table = [
        ("~/.ssh/**", "../outside/ssh/id"),
        ("data/**", "../outside/data/a"),
        ("./data/*", "../outside/data/a"),
        (".env", "conf/env"),
        ("/keys/k", "vault/k"),
        ("dangling", "conf/new"),
    ];
    for (pattern, target) in table {
        let rule = format!("Read({pattern})");
        for verdict in [ASK, DENY] {
            let session = w.session(BYPASS, &[(verdict, &rule)]);
            let decision = w.read(target).decide(&session);
            assert_eq!((decision.verdict, decision.rule.as_ref()), (verdict, Some(&rule)));
            assert!(
                session.policy(ToolName::new("Grep"), &[]).hides(w.file(target).resolved(), false)
            );
            assert_eq!(w.read("conf/other").verdict(&session), ALLOW, "{rule}");
        }
    }
    let sweep = Call::new("Bash", [Access::Read(w.tree("../outside"))]);
    assert_eq!(sweep.verdict(&w.session(BYPASS, &[(DENY, "Read(~/.ssh/**)")])), ASK);
    let allowing = w.session(Mode::Default, &[(ALLOW, "Read(data/**)")]);
    assert_eq!(w.read("../outside/data/a").verdict(&allowing), ASK);
}

#[test]
fn exemptions_and_worktrees_go_through_a_link_with_their_rule() {
    let w = World::new();
    w.link("keys", &w.outside);
    w.link(".env", "conf/env");
    let rules = ["Read(keys/**)", "Read(!*.md)", "Read(!keys/public)", "Read(.env)"];
    let mut session = w.session(BYPASS, &rules.map(|rule| (DENY, rule)));
    let paths = ["keys/a", "../outside/a", "keys/a.md", "keys/public"];
    assert_eq!(paths.map(|path| w.read(path).verdict(&session)), [DENY, DENY, ALLOW, ALLOW]);

    session.directories = Arc::new(Directories::new(w.work.join("tree")));
    assert_eq!(w.read("tree/conf/env").verdict(&session), DENY);
}

#[test]
fn deny_and_ask_rules_ignore_unicode_form_and_allow_rules_do_not() {
    let w = World::new();
    let forms = ["caf\u{e9}/n\u{e9}", "cafe\u{301}/ne\u{301}", "cafe\u{301}/n\u{e9}"];
    for written in forms {
        for given in forms {
            let rule = format!("Edit({written}*)");
            let verdicts =
                [(Mode::Default, ALLOW), (BYPASS, ASK), (BYPASS, DENY)].map(|(mode, verdict)| {
                    w.write(given).verdict(&w.session(mode, &[(verdict, &rule)]))
                });
            assert_eq!(verdicts, [if written == given { ALLOW } else { ASK }, ASK, DENY]);
        }
        let session = w.session(BYPASS, &[(DENY, &format!("Bash(rm {written})"))]);
        let commands = [forms[0], forms[1], "cafe/ne"].map(|name| bash(&format!("rm {name}")));
        assert_eq!(commands.map(|call| call.verdict(&session)), [DENY, DENY, ALLOW]);
    }
    assert_eq!(w.read("e\u{301}").verdict(&w.session(BYPASS, &[(DENY, "Read([à-ê])")])), DENY);
}
