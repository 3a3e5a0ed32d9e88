//! What outlives a summary, whatever the summary says.

use toolyard::agent::ProjectInstructions;
use toolyard_test::RecordingPrompter;

use super::*;

#[tokio::test]
async fn the_sessions_state_survives_also_after_a_restart() {
    let place = Place::new(Server::with(24_000, Some(24_000), None));
    let skill = format!("---\ndescription: d\n---\nSKILL-TEXT {}", "and so on ".repeat(60));
    place.write("../.claude/skills/paint/SKILL.md", &skill);
    place.write("deep/AGENTS.md", "DEEP-RULE");
    place.write("deep/a.txt", "a");
    let configure = |session: SessionBuilder| {
        session
            .prompter(RecordingPrompter::always(Answer::allow()))
            .extension(ProjectInstructions::new())
    };
    let (mut agent, transcript) = place.reopen(configure).await;
    let setting_up = [
        todo("OPEN-TODO"),
        calls("TaskCreate", json!({"subject": "OPEN-TASK", "description": ""})),
        calls("Skill", json!({"skill": "paint"})),
        read("deep/a.txt"),
        calls("EnterPlanMode", json!({})),
        calls("ExitPlanMode", json!({"plan": "THE-PLAN"})),
    ];
    place.work(&mut agent, "Set up.", [setting_up.to_vec(), place.reading(12)].concat()).await;
    let sent = place.server.last_sent();
    assert!(!sent.contains("TEXT-0.") && sent.contains("SKILL-TEXT"), "a skill is never cleared");
    transcript.close().await.unwrap();

    let (mut agent, _transcript) = place.reopen(configure).await;
    let job = calls("Bash", json!({"command": "sleep 60 # THE-JOB", "run_in_background": true}));
    let replies = [vec![job, calls("EnterPlanMode", json!({}))], talking(40)].concat();
    place.work(&mut agent, "Go on.", replies).await;
    assert!(place.server.log().summaries.len() > 1);
    let sent = place.server.last_sent();
    for kept in [
        "OPEN-TODO",
        "OPEN-TASK",
        "SKILL-TEXT",
        "DEEP-RULE",
        "THE-PLAN",
        "THE-JOB",
        "Plan mode is on",
    ] {
        assert_eq!(sent.matches(kept).count(), 1, "{kept}");
    }
    agent.session().shutdown().await;
}

#[tokio::test]
async fn a_sub_agent_makes_room_and_keeps_its_task() {
    for kind in ["general-purpose", "fork"] {
        let place = Place::new(Server::with(20_000, Some(20_000), None));
        let runtime = place.runtime().enable("fork").build().unwrap();
        let session = runtime
            .session_builder(place.path(""))
            .prompter(RecordingPrompter::always(Answer::allow()));
        let mut agent = Agent::new(session.build().unwrap()).unwrap().max_turns(1);
        let input = json!({"description": "d", "prompt": "THE-TASK", "subagent_type": kind});
        // The parent has one turn, so every later reply goes to its child.
        place.server.play([calls("Agent", input)]);
        place.server.play(talking(30));
        assert!(matches!(agent.run("Go.").await.end, End::TurnLimit));
        for job in agent.session().state().jobs.list() {
            job.wait().await;
        }
        let sent = place.server.last_sent();
        assert!(
            sent.contains("GIST-") && sent.contains("Step 29 ") && sent.contains("THE-TASK"),
            "{kind}"
        );
        assert_eq!(sent.contains("This conversation is a fork."), kind == "fork");
    }
}

#[tokio::test]
async fn a_tool_that_the_api_has_loaded_stays_loaded_and_stale_thinking_goes() {
    let place = Place::new(Server::new());
    let reference = Block::Other(json!({"type": "tool_reference", "tool_name": "Far"}));
    let thinking = Block::Other(json!({"type": "thinking", "thinking": "", "signature": "SIGNED"}));
    let call = |id: &str| Block::ToolUse(ToolCall::new(id, "ToolSearch", json!({})));
    let result =
        |id: &str, block| Block::ToolResult(toolyard::ToolResult::new(id, vec![block], false));
    let history = [
        Message::user("Go."),
        Message::new(toolyard::Role::Assistant, vec![thinking.clone(), call("a"), call("b")]),
        Message::new(
            toolyard::Role::User,
            vec![result("a", Block::text("none")), result("b", reference.clone())],
        ),
    ];
    let mut agent = place.agent().with_history(history);
    place
        .work(
            &mut agent,
            "More.",
            [talking(3), vec![ScriptedReply::new().block(thinking).text("Done.")]].concat(),
        )
        .await;
    agent.compact().await.unwrap();
    assert_eq!(agent.history()[1].content, [call("b")]);
    assert_eq!(agent.history()[2].content, [result("b", reference)]);
    assert_eq!(agent.history().last().unwrap().content, [Block::text("Done.")]);
}

#[tokio::test]
async fn the_notice_that_woke_the_agent_last_stays() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    for task in ["FIRST-TASK", "SECOND-TASK"] {
        agent.session().state().inbox.push(task);
        place.work(&mut agent, "", talking(20)).await;
    }
    let sent = place.server.last_sent();
    assert!(sent.contains("SECOND-TASK") && !sent.contains("FIRST-TASK"));
}
