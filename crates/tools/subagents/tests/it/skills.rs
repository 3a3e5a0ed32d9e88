use serde_json::json;
use toolyard_core::Mode;
use toolyard_subagents::Origin;

use crate::support::*;

const FILE: &str = ".toolyard/skills/ship/SKILL.md";

async fn load(project: &Project, mode: Mode, arguments: &str) -> String {
    let input = json!({"skill": "ship", "args": arguments});
    let text = call(&project.session(mode), "Skill", input).await.text();
    text.split_once("\n\n").map_or(text.clone(), |(_, body)| body.to_owned())
}

#[tokio::test]
async fn only_the_description_shows_until_it_is_loaded_with_its_arguments() {
    let project = project([]);
    let fields = "description: Ships it\narguments: [target]\nargument-hint: [target] [note]";
    project.write(FILE, format!("---\n{fields}\n---\nShip $target ($1) for $5: $ARGUMENTS"));
    project
        .write(".toolyard/skills/mine/SKILL.md", "---\ndisable-model-invocation: true\n---\nNo.");
    let session = project.session(Mode::Default);
    assert!(
        description(&session, "Skill").ends_with(":\n- ship: Ships it Arguments: [target] [note]")
    );
    assert_eq!(
        load(&project, Mode::Plan, "web 'a $1'").await,
        "Ship web (a $1) for $5: web 'a $1'"
    );
    has(call(&session, "Skill", json!({"skill": "mine"})).await.text(), "Use one of: ship.");

    let barred = project.builder(|it| it.deny("Skill(ship)")).build().unwrap();
    has(call(&barred, "Skill", json!({"skill": "/ship", "args": "x"})).await.text(), "denied");
}

#[tokio::test]
async fn allowed_tools_last_for_one_answer_and_only_from_a_trusted_place() {
    for (origin, is_granted) in [(Origin::Trusted, true), (Origin::Untrusted, false)] {
        let mut project = project([
            ("first", vec![uses("Skill", json!({"skill": "ship"})), runs("touch during")]),
            ("second", vec![runs("touch after")]),
        ]);
        project.origin = origin;
        project.write(FILE, "---\nallowed-tools: Read Bash(touch *)\n---\nMade: !`touch inline`");
        let mut agent = project.agent(&project.session(Mode::Default));
        let _ = agent.run("@@first").await;
        has(agent.run("@@second").await.text, "needs approval");
        assert_eq!(
            ["inline", "during", "after"].map(|it| project.has(it)),
            [is_granted, is_granted, false]
        );
    }
}

#[tokio::test]
async fn an_untrusted_skill_runs_nothing_even_where_it_would_be_allowed() {
    let mut project = project([]);
    project.origin = Origin::Untrusted;
    project.write(FILE, "Made: !`touch inline`");
    assert_eq!(load(&project, Mode::BypassPermissions, "").await, "Made: !`touch inline`");
    assert!(!project.has("inline"));
}

#[tokio::test]
async fn arguments_never_become_commands() {
    let project = project([]);
    project.write(FILE, "$ARGUMENTS = !`printf '<%s>' $ARGUMENTS`");
    let arguments = "it's; touch a !`touch b` $(touch c)";
    let text = load(&project, Mode::BypassPermissions, arguments).await;
    assert_eq!(text, format!("{arguments} = <{arguments}>"));
}
