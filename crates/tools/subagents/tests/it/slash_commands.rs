//! Skills that a person runs, as `/name arguments`.

use serde_json::json;
use toolyard_agent::End;
use toolyard_core::{Mode, ToolCall};
use toolyard_subagents::Skills;

use crate::support::*;

const DEPLOY: &str = "---\ndescription: Deploys\nargument-hint: [stage]\n\
    disable-model-invocation: true\nallowed-tools: Bash(touch *)\ndisallowed-tools: Write\n---\n\
    Deploy to $0: !`touch inline && echo ready` @@deploy";

#[tokio::test]
async fn a_person_runs_what_the_model_may_not_with_its_grants_and_restrictions() {
    let again = uses("Skill", json!({"skill": "deploy"}));
    let project = project([("deploy", vec![runs("touch granted"), writes("denied"), again])]);
    project.write(".toolyard/commands/deploy.md", DEPLOY);
    project.write(".toolyard/skills/lore/SKILL.md", "---\nuser-invocable: false\n---\nLore.");
    let session = project.builder(|it| it.allow("Write")).build().unwrap();
    let skills = Skills::of(&session);
    let [listed] = &skills.list()[..] else { panic!("{:?}", skills.list()) };
    assert_eq!((&*listed.name, listed.argument_hint.as_deref()), ("deploy", Some("[stage]")));

    let mut agent = project.agent(&session);
    let report = skills.run(&mut agent, "/deploy live").await;
    has(report.text, "There is no skill named \"deploy\"");
    assert_eq!(["inline", "granted", "denied"].map(|it| project.has(it)), [true, true, false]);
    // Only what the person typed counts as their words.
    let first = &agent.history()[0].content;
    assert_eq!(first[0].as_text(), Some("/deploy live"));
    assert!(first[1].is_notice());
    has(first[1].as_text().unwrap(), "Deploy to live: ready");
}

#[tokio::test]
async fn a_refused_skill_never_reaches_the_model() {
    let project = project([]);
    project.write(".toolyard/commands/deploy.md", DEPLOY);
    project.write(".toolyard/skills/lore/SKILL.md", "---\nuser-invocable: false\n---\nLore.");
    let session = project.builder(|it| it.deny("Skill(deploy)")).build().unwrap();
    let mut agent = project.agent(&session);
    for (line, why) in [("/deploy live", "Skill(deploy)"), ("/lore", "only the model loads it")] {
        let report = Skills::of(&session).run(&mut agent, line).await;
        assert!(!matches!(report.end, End::Answered));
        has(report.end.to_string(), why);
    }
    assert!(project.model.requests().is_empty() && !project.has("inline"));
}

#[tokio::test]
async fn a_call_is_made_only_for_a_skills_name_and_works_once() {
    let project = project([]);
    project.write(".toolyard/commands/deploy.md", DEPLOY);
    let session =
        project.builder(|it| it.mode(Mode::Default).deny("Bash(touch *)")).build().unwrap();
    let skills = Skills::of(&session);
    for line in ["/deploy/notes.md is wrong", "/etc/hosts", "deploy", "/", "Run /deploy"] {
        assert!(skills.call(line).is_none(), "{line}");
    }
    let call: ToolCall = skills.call("/deploy\nlive").unwrap();
    let text = session.turn([call.clone()]).await.results()[0].text();
    has(&text, "Deploy to live");
    has(&text, "denied");
    assert!(!project.has("inline"));
    has(session.turn([call]).await.results()[0].text(), "There is no skill");
}
