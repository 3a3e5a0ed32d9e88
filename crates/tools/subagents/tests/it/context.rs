use serde_json::json;
use toolyard_core::{Block, Conversation, Dialect, Message, Mode, ToolCall};
use toolyard_test::ScriptedReply;

use crate::support::*;

fn read() -> ScriptedReply {
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "s"});
    ScriptedReply::new().block(Block::Other(thinking)).call("Read", json!({"file_path": "a.txt"}))
}

#[tokio::test]
async fn inspection_adds_up_and_names_the_largest_result() {
    let project = project([("go", vec![runs("echo hi"), read(), uses("CtxInspect", json!({}))])]);
    project.write("a.txt", "some words in a line\n".repeat(200));
    let text = project.agent(&project.session(Mode::Default)).run("@@go").await.text;

    let sent = &project.model.requests()[2];
    let size = results(sent.messages.last().unwrap()).len().div_ceil(4);
    has(&text, &format!("by id:\n- call_2: {size} (Read {{\"file_path\":\"a.txt\"}})\n- call_1: "));
    has(&text, &format!("- system prompt: {}\n", sent.system.len().div_ceil(4)));
    let parts = text.split("\n\n").nth(1).unwrap().lines().skip(1);
    let total: usize =
        parts.map(|line| line.rsplit_once(' ').unwrap().1.parse::<usize>().unwrap()).sum();
    has(&text, &format!("About {total} tokens"));
}

#[tokio::test]
async fn a_snip_keeps_the_pair_drops_signed_thinking_and_lets_read_show_the_file_again() {
    let snip = |id| uses("Snip", json!({"call_ids": ["call_1", id]}));
    let project = project([("go", vec![read(), snip("typo"), snip("call_1"), read()])]);
    project.write("a.txt", "some words in a line\n".repeat(20));
    let report = project.agent(&project.session(Mode::Default)).run("@@go").await;
    has(report.text, "some words in a line");

    let requests = project.model.requests();
    let kinds =
        |message: &Message| message.content.iter().map(Block::kind).collect::<Vec<_>>().join(" ");
    has(results(&requests[2].messages[4]), "Nothing was snipped");
    assert_eq!(requests[2].messages[..3], requests[1].messages[..]);
    let last = &requests[4].messages;
    assert_eq!(
        last.iter().map(|it| kinds(it)).collect::<Vec<_>>().join(", "),
        "text, tool_use, tool_result, tool_use, tool_result, tool_use, tool_result, thinking tool_use, tool_result"
    );
    assert_eq!(results(&last[2]), "[This result was snipped. Make the call again if you need it.]");
}

#[tokio::test]
async fn a_hosts_own_loop_is_offered_ctx_inspect_from_the_start_and_only_an_agent_snip() {
    let project = project([("idle", vec![say("Nothing.")])]);
    let session = project.permissive();
    let offered = || ["CtxInspect", "Snip"].map(|tool| session.pool().get(tool).is_ok());
    let first = session.definitions(Dialect::Anthropic);
    assert_eq!(offered(), [true, false]);
    has(call(&session, "CtxInspect", json!({})).await.text(), "does not share the conversation");

    delegate(&session, "general-purpose", "idle").await;
    let request = project.request("idle");
    has(tool_names(&request.tools).join(" "), "CtxInspect Edit Read Snip");

    let turn = session.turn([ToolCall::new("a", "CtxInspect", json!({}))]);
    has(turn.conversation(Conversation::new(request)).await.results()[0].text(), "system prompt");
    assert_eq!(session.definitions(Dialect::Anthropic), first);

    let _agent = project.agent(&session);
    assert_eq!(offered(), [true, true]);
}
