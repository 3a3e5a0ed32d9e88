use toolyard_core::Mode;
use toolyard_subagents::{Origin, Subagents};

use crate::support::*;

const CLEAN: &str = "---\nname: critic\ndescription: Use when: a café's #1 code is ready\ntools: Read, Bash\n---\nBe harsh.\nBe fair.\n";

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let respelt = |old, new| CLEAN.replace(old, new).into_bytes();
    let variants: [Vec<u8>; 10] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        respelt("\n", "\r"),
        respelt("\n", "  \n"),
        format!("\n\n{CLEAN}").into(),
        utf16,
        respelt("Use when: a café's #1 code is ready", "\"Use when: a café's #1 code is ready\""),
        respelt("Use when: a café's", ">-\n  Use when:\n  a café's"),
        respelt("Use when: a café's", "Use when:\n  a café's"),
        respelt("tools: Read, Bash", "Tools:\n  - Read\n  - Bash"),
    ];
    for bytes in variants {
        let project = project([]);
        project.write(".toolyard/agents/team/critic.md", &bytes);
        assert_eq!(project.warnings(), [""; 0], "{}", String::from_utf8_lossy(&bytes));
        let session = project.session(Mode::Default);
        has(description(&session, "Agent"), "- critic: Use when: a café's #1 code is ready\n");
        delegate(&session, "critic", "go").await;
        let request = project.request("go");
        assert_eq!(tool_names(&request.tools), ["Bash", "Read"]);
        has(request.system.replace("  \n", "\n"), "Be harsh.\nBe fair.");
    }
}

#[test]
fn each_bad_file_is_a_warning_that_names_it_and_the_others_load() {
    let project = project([]);
    project.agent_file("good", "dissallowedTools: Bash");
    project.agent_file("mode", "permissionMode: yolo");
    project.agent_file("rule", "disallowedTools: Bash(rm");
    project.agent_file("turns", "maxTurns: many");
    project.agent_file("yaml", "tools: [Read");
    project.write(".toolyard/agents/binary.md", [0, 1, 2, 0, 0, 0, 3]);
    project.write(".toolyard/agents/huge.md", "x".repeat(300_000));
    project.write(".toolyard/agents/open.md", "---\nname: open\n");
    project.write(".toolyard/agents/plain.md", "Just notes.");
    project.write(".toolyard/agents/README.md", "About this folder.");
    std::os::unix::fs::symlink(".", project.dir.join(".toolyard/agents/loop")).unwrap();
    let expected = [
        ("binary", "not text"),
        ("good", "`dissallowedTools` is not supported"),
        ("huge", "larger than 256 KiB"),
        ("mode", "`yolo` is not a permission mode"),
        ("open", "no closing `---`"),
        ("plain", "a `name` field"),
        ("rule", "malformed"),
        ("turns", "`maxTurns` must be"),
        ("yaml", "YAML is not valid"),
    ];
    let warnings = project.warnings();
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, (file, cause)) in warnings.iter().zip(expected) {
        has(warning, &format!("agents/{file}.md"));
        has(warning, cause);
    }
    has(format!("{:?}", project.family()), r#"agents: ["good"]"#);
}

#[tokio::test]
async fn a_trusted_definition_beats_an_untrusted_one_that_was_read_first() {
    let mut project = project([]);
    project.write("other/agents/a.md", "---\nname: Twin\ndescription: Untrusted.\n---\n");
    project.agent_file("twin", "");
    project.family = Subagents::new().directory(project.dir.join("other"), Origin::Untrusted);
    has(description(&project.session(Mode::Default), "Agent"), "- twin: Tests.");
    has(format!("{:?}", project.family()), r#"agents: ["twin"]"#);
    has(project.warnings().concat(), "a.md is skipped: agents/twin.md has the same name");
}

#[test]
fn an_untrusted_link_reaches_no_secret() {
    let mut project = project([]);
    project.origin = Origin::Untrusted;
    project.write(".env", "KEY=1");
    project.write("../notes.md", "Private.");
    for (skill, target) in [("env", ".env"), ("notes", "../notes.md")] {
        let folder = project.dir.join(".toolyard/skills").join(skill);
        std::fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(project.dir.join(target), folder.join("SKILL.md")).unwrap();
    }
    assert_eq!(project.warnings().len(), 2);
    has(format!("{:?}", project.family()), "skills: []");
}

#[tokio::test]
async fn a_description_may_go_on_unindented_and_swallows_no_setting() {
    let project = project([]);
    let examples = "Examples:\n\n<example>\nContext: new code\nuser: \"Check it\"\n</example>";
    project.agent_file("critic", &format!("{examples}\ntols: Bash\ntools: Read"));
    project.agent_file("typo", "tools Read");
    let warnings = project.warnings();
    assert_eq!(warnings.len(), 2, "{warnings:#?}");
    has(&warnings[0], "critic.md: the field `tols` is not supported");
    has(&warnings[1], "typo.md is skipped");

    let session = project.session(Mode::Default);
    let listed =
        "- critic: Tests. Examples: <example> Context: new code user: \"Check it\" </example>\n";
    has(description(&session, "Agent"), listed);
    delegate(&session, "critic", "go").await;
    assert_eq!(tool_names(&project.request("go").tools), ["Read"]);
}

#[tokio::test]
async fn dialogue_and_fields_that_only_describe_neither_warn_nor_hide_a_setting() {
    for fields in [
        "user: \"How many?\"\\nassistant: \"Three.\"\\n</example>",
        "Context: one thing\nuser: \"A\"\nassistant: \"B\"\nContext: another\nuser: \"C\"",
        "color: red\ncolor: blue\nmodel: inherit\nmodel: inherit",
        "category: lists\nauthor: @me\ntitle: A: b\nkeywords: [a] [b]\nsource:\n  url: x",
        "description: Again.\ntools: Read",
    ] {
        let project = project([]);
        project.agent_file("critic", &format!("{fields}\ntools: Read"));
        assert_eq!(project.warnings(), [""; 0], "{fields}");
        delegate(&project.session(Mode::Default), "critic", "go").await;
        assert_eq!(tool_names(&project.request("go").tools), ["Read"], "{fields}");
    }
}

#[test]
fn a_restriction_that_is_not_honoured_says_so() {
    let not_restricted = "what it restricts is not restricted";
    for (fields, warning) in [
        ("paths: src/**", not_restricted),
        ("tools: Read", not_restricted),
        ("disalowed-tools: Bash", not_restricted),
        ("readonly: true", not_restricted),
        ("agent: Explore", "`agent` has no effect without `context: fork`"),
        ("disallowed-tools: Bash\ndisallowed-tools: Write", "is skipped"),
        ("author: me\n  disallowed-tools: Bash", "is skipped"),
    ] {
        let project = project([]);
        project.write(".toolyard/commands/a.md", format!("---\n{fields}\n---\nGo."));
        has(project.warnings().concat(), warning);
    }
}

#[test]
fn a_list_of_tools_that_matches_nothing_is_named() {
    let project = project([]);
    project.agent_file("foreign", "tools: lookAround, changeFiles\ndisallowedTools: shell");
    project.agent_file("fine", "tools: LS, read");
    project.agent_file("served", "tools: mcp__db__query");
    project.write(".toolyard/commands/a.md", "---\ndisallowed-tools: read\n---\nGo.");
    let builder = project.family().add_to(toolyard_dispatch::Runtime::builder());
    let runtime = builder.tool(toolyard_fs::Read::new()).build().unwrap();
    let [tools, disallowed, of_skill] = runtime.warnings() else {
        panic!("{:?}", runtime.warnings())
    };
    has(tools, "foreign.md: `tools` names no tool that there is (lookAround, changeFiles)");
    has(disallowed, "foreign.md: `disallowedTools` names no tool");
    has(of_skill, "a.md: `disallowed-tools` names no tool");
}

#[tokio::test]
async fn an_agent_and_its_children_start_only_the_types_that_it_lists() {
    let starts = |kind, script| vec![uses("Agent", task(kind, script))];
    let project = project([
        ("listed", starts("scout", "report")),
        ("other", starts("Explore", "report")),
        ("round", starts("scout", "other")),
        ("report", vec![say("REPORT")]),
    ]);
    project.agent_file("boss", "tools: Read, Agent(scout, scribe)");
    project.agent_file("picky", "disallowedTools: Agent(scribe, Explore)");
    project.agent_file("scout", "");
    assert_eq!(project.warnings(), [""; 0]);
    let session = project.session(Mode::Default);
    has(delegate(&session, "boss", "listed").await.text(), "REPORT");
    for script in ["other", "round"] {
        has(delegate(&session, "boss", script).await.text(), "use one of: scout, scribe.");
    }
    has(delegate(&session, "picky", "other").await.text(), "denied");
    has(delegate(&session, "scout", "other").await.text(), "REPORT");
}

#[tokio::test]
async fn a_fault_in_a_field_that_restricts_nothing_does_not_spoil_the_file() {
    for fields in
        ["model: [a, b]", "effort: {days: 2}", "agent: [a]", "shell: [sh]", "user-invocable: maybe"]
    {
        let project = project([]);
        project.write(".toolyard/skills/a/SKILL.md", format!("---\n{fields}\n---\nGo on."));
        assert_eq!(project.warnings().len(), 1, "{fields}");
        has(skill(&project.session(Mode::Default), "a", "").await, "Go on.");
    }
    let project = project([]);
    project.agent_file("critic", "effort: [high]\ncontext: fork");
    assert_eq!(project.warnings(), ["agents/critic.md: `effort` must be text, so it is ignored"]);
}

#[test]
fn the_model_is_told_of_a_skills_paths() {
    let project = project([]);
    project.write(".toolyard/skills/a/SKILL.md", "---\npaths: src/**, *.rs\n---\nGo on.");
    let listed = description(&project.session(Mode::Default), "Skill");
    has(listed, "- a: (Only for work on src/**, *.rs.) Go on.");
}
