//! The names that skills, commands and plugins' definitions answer to, and the rules about them.

use toolyard_core::Mode;
use toolyard_subagents::{Origin, PluginParts, Subagents};

use crate::support::*;

fn plugin(project: &Project, name: &str) -> PluginParts {
    let root = project.dir.with_file_name(name);
    PluginParts {
        name: name.to_owned(),
        data: project.dir.with_file_name("data"),
        skills: vec![root.join("skills")],
        commands: vec![root.join("commands")],
        agents: vec![root.join("agents")],
        root,
        ..PluginParts::default()
    }
}

#[tokio::test]
async fn commands_and_nested_skills_load_and_a_skill_beats_a_command() {
    let project = project([]);
    project.write(".toolyard/commands/greet.md", "---\nname: Hi there\n---\nGreet $ARGUMENTS.");
    project.write(".toolyard/commands/notes/add.md", "# Adds a note\nAdd.");
    project.write(".toolyard/commands/ship.md", "The command.");
    project.write(".toolyard/skills/ship/SKILL.md", "---\nname: release\n---\nThe skill.");
    project.write(".toolyard/skills/office/pdf/SKILL.md", "---\nname: PDF (all)\n---\nPages.");
    project.write(".toolyard/skills/ship/node_modules/x/SKILL.md", "A package's.");
    let session = project.session(Mode::Default);
    for (name, text) in [
        ("greet", "Greet Ann."),
        ("notes:add", "Add."),
        ("ship", "The skill."),
        ("Release", "The skill."),
        ("pdf", "Pages."),
        ("office:pdf", "Pages."),
        ("x", "Use one of: greet, notes:add, pdf, release."),
    ] {
        has(skill(&session, name, "Ann").await, text);
    }
    has(description(&session, "Skill"), "- notes:add: Adds a note\n");
    assert_eq!(
        project.warnings(),
        ["commands/ship.md is skipped: skills/ship/SKILL.md has the same name, `ship`"]
    );
}

#[tokio::test]
async fn a_copied_skill_that_kept_its_name_answers_to_its_folder() {
    let project = project([]);
    project.write(".toolyard/skills/a-copy/SKILL.md", "---\nname: first\n---\nThe copy.");
    project.write(".toolyard/skills/first/SKILL.md", "---\nname: first\n---\nThe original.");
    let session = project.session(Mode::Default);
    has(skill(&session, "first", "").await, "The original.");
    has(skill(&session, "a-copy", "").await, "The copy.");
}

#[tokio::test]
async fn a_rule_for_any_name_binds_under_every_name() {
    let mut project = project([]);
    project.write("../kit/skills/ship/SKILL.md", "---\nname: release\n---\nTag it.");
    project.write("../kit/agents/qa/counter.md", "Count.");
    project.family = Subagents::new().plugin(plugin(&project, "kit"));
    let skills = ["ship", "release", "kit:ship", "kit:release"];
    let agents = ["counter", "kit:counter", "kit:qa:counter"];
    for is_denial in [true, false] {
        let bound = |rule: String| {
            let session =
                project.builder(|it| if is_denial { it.deny(&rule) } else { it.ask(&rule) });
            session.build().unwrap()
        };
        let refusal = if is_denial { "denied" } else { "needs approval" };
        for ruled in skills.into_iter().chain(["kit:*"]) {
            for used in skills {
                has(skill(&bound(format!("Skill({ruled})")), used, "x").await, refusal);
            }
        }
        for ruled in agents.into_iter().chain(["kit:*"]) {
            for used in agents {
                has(delegate(&bound(format!("Agent({ruled})")), used, "x").await.text(), refusal);
            }
        }
    }
}

#[tokio::test]
async fn a_plugin_gets_a_bare_name_only_if_it_is_free_or_preferred() {
    let mut project = project([]);
    project.origin = Origin::Untrusted;
    for place in [".toolyard", "../one", "../two"] {
        project.write(&format!("{place}/skills/sort/SKILL.md"), format!("From {place}."));
    }
    project.write("../two/commands/only.md", "Only here.");
    project.write("../two/agents/explore.md", "Not the built-in one.");
    project.family =
        Subagents::new().plugin(plugin(&project, "one")).plugin(plugin(&project, "two"));
    assert_eq!(project.warnings(), [""; 0]);
    let session = project.session(Mode::Default);
    for (name, text) in
        [("sort", ".toolyard."), ("one:sort", "../one."), ("two:sort", "../two."), ("only", "Only")]
    {
        has(skill(&session, name, "").await, text);
    }
    let loaded = project.family().loaded();
    assert_eq!((loaded[0].kind, &loaded[0].names[..]), ("agent", &["two:explore".to_owned()][..]));

    project.origin = Origin::Trusted;
    let preferred = PluginParts { is_preferred: true, ..plugin(&project, "one") };
    project.family = Subagents::new().plugin(preferred);
    has(skill(&project.session(Mode::Default), "sort", "").await, "../one.");
}

#[tokio::test]
async fn a_plugins_variables_are_filled_in_and_its_agent_gets_its_own_skill() {
    let mut project = project([]);
    project.write(".toolyard/skills/style/SKILL.md", "The project's style.");
    project.write(
        "../kit/SKILL.md",
        "---\nname: style\n---\n${CLAUDE_PLUGIN_DATA} ${user_config.tone}",
    );
    project.write("../kit/more/a.md", "---\nskills: style\n---\nSee ${CLAUDE_PLUGIN_ROOT}/x.");
    let mut parts = plugin(&project, "kit");
    parts.skills = vec![parts.root.clone()];
    parts.agents = vec![parts.root.join("more/a.md"), parts.root.join("more")];
    parts.options = vec![("tone".into(), "dry".into())];
    project.family = Subagents::new().plugin(parts.clone());
    assert_eq!(project.warnings(), [""; 0]);

    let session = project.session(Mode::Default);
    let text = format!("{} dry", parts.data.display());
    has(skill(&session, "kit:style", "").await, &text);
    assert!(parts.data.is_dir());
    delegate(&session, "kit:a", "go").await;
    let system = project.request("go").system;
    has(&system, &format!("See {}/x.", parts.root.display()));
    has(&system, &text);
}

#[tokio::test]
async fn hundreds_of_skills_take_bounded_room_and_can_be_searched() {
    let project = project([]);
    for number in 0..900 {
        let topic = if number == 899 { "Tunes a banjo." } else { "Does a chore." };
        let text = format!("---\ndescription: {topic} {}\n---\nGo.", "More words. ".repeat(60));
        project.write(&format!(".toolyard/skills/a-long-name-of-skill-{number:03}/SKILL.md"), text);
    }
    let session = project.session(Mode::Default);
    let listed = description(&session, "Skill");
    assert!(listed.len() < 32_000, "{}", listed.len());
    has(&listed, "skill-000: Does a chore. More words. More words. More words.");
    has(&listed, "There are 740 more.");
    has(skill(&session, "banjo", "").await, "closest:\n- a-long-name-of-skill-899: Tunes a banjo.");
    has(skill(&session, "a-long-name-of-skill-899", "").await, "Go.");
}

#[tokio::test]
async fn a_rule_binds_however_it_spells_the_name() {
    let project = project([]);
    project.write(".toolyard/skills/ship/SKILL.md", "---\nname: Release\n---\nTag it.");
    project.write(".toolyard/commands/notes/add.md", "Add.");
    let denying = |rule: &str| project.builder(|it| it.deny(rule)).build().unwrap();
    for ruled in ["release", "SHIP", "/ship", "/ship:*", "Ship *", "skill:ship"] {
        has(skill(&denying(&format!("Skill({ruled})")), "Release", "x").await, "denied");
    }
    has(skill(&denying("Skill(/shipment)"), "ship", "").await, "Tag it.");
    has(skill(&denying("Skill(add)"), "notes:add", "").await, "denied");
    for rule in ["Agent(explore)", "Task(EXPLORE)", "Agent(subagent_type:Explore)"] {
        has(delegate(&denying(rule), "eXplore", "x").await.text(), "denied");
    }
    let runtime = toolyard_dispatch::Runtime::builder().deny("SlashCommand(/add)").build().unwrap();
    has(runtime.warnings().concat(), "write `Skill(name)`");
}

#[tokio::test]
async fn a_sample_among_a_skills_files_takes_no_name_from_a_skill() {
    let project = project([]);
    project.write(".toolyard/skills/my-pdf/SKILL.md", "---\nname: pdf\n---\nThe real one.");
    project.write(".toolyard/skills/creator/samples/pdf/SKILL.md", "The sample.");
    has(skill(&project.session(Mode::Default), "pdf", "").await, "The real one.");
}
