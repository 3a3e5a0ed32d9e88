use std::time::Duration;

use serde_json::json;
use toolyard_core::{Answer, Block, Opinion, PermissionRequest, Remember, ToolError, Verdict};
use toolyard_hooks::*;

use crate::support::Scene;

/// Hooks that give these replies to every event.
fn replying(replies: &[HookReply]) -> Hooks {
    let mut hooks = Hooks::default();
    for reply in replies {
        let ready = |reply: HookReply| move || std::future::ready(Ok(reply.clone()));
        let [pre, ask, post, failed] = [(); 4].map(|()| ready(reply.clone()));
        hooks.add(on_pre_tool_use(move |_| pre()));
        hooks.add(on_permission_request(move |_| ask()));
        hooks.add(on_post_tool_use(move |_| post()));
        hooks.add(on_post_tool_use_failure(move |_| failed()));
    }
    hooks
}

/// The outcome before a call, which must be the same in either order.
async fn before(one: HookReply, other: HookReply) -> HookOutcome {
    let call = Scene::new().call;
    let outcome = replying(&[one.clone(), other.clone()]).pre_tool_use(&call).await;
    assert_eq!(outcome, replying(&[other, one]).pre_tool_use(&call).await);
    outcome
}

async fn answer(replies: &[HookReply], needs_person: bool) -> Option<Answer> {
    let mut request = PermissionRequest::default();
    request.needs_person = needs_person;
    replying(replies).permission_request(&Scene::new().call, &request).await.answer
}

async fn shown(replies: &[HookReply]) -> Option<String> {
    let (call, data, blocks) = (Scene::new().call, json!({"raw": 1}), [Block::text("RAW")]);
    let outcome = replying(replies).post_tool_use(&call, &data, &blocks, Duration::ZERO).await;
    outcome.output.map(|output| Block::join_text(&output.blocks))
}

fn rewrite(content: &str) -> HookReply {
    HookReply::allow().with_input(json!({"content": content}))
}

#[tokio::test]
async fn deny_beats_defer_beats_ask_beats_allow() {
    let ladder = [
        (HookReply::none(), Opinion::none(), false),
        (HookReply::allow(), Opinion::allow("A hook allowed it."), false),
        (HookReply::ask("check"), Opinion::ask("check"), false),
        (HookReply::defer(), Opinion::ask("A hook wants it approved."), true),
        (HookReply::deny("no"), Opinion::deny("no"), false),
    ];
    for (rung, (strict, opinion, defer)) in ladder.iter().enumerate() {
        for (lenient, ..) in &ladder[..rung] {
            let outcome = before(lenient.clone(), strict.clone()).await;
            assert_eq!((&outcome.opinion, &outcome.defer), (opinion, defer));
        }
    }
}

#[tokio::test]
async fn different_rewrites_deny_and_equal_ones_stand() {
    let clash = before(rewrite("a"), rewrite("b")).await;
    assert_eq!((clash.opinion.verdict, clash.input), (Some(Verdict::Deny), None));
    assert_eq!(clash.messages, [clash.opinion.reason]);

    for other in [rewrite("a"), rewrite("é")] {
        let same = before(rewrite("a"), other).await;
        let expected = (Some(Verdict::Allow), Some(json!({"content": "a"})));
        assert_eq!((same.opinion.verdict, same.input), expected);
    }
}

#[tokio::test]
async fn an_allow_does_not_cover_another_hooks_rewrite() {
    let changed = json!({"content": "other"});
    let replies = [HookReply::allow(), HookReply::none().with_input(changed.clone())];
    let outcome = before(replies[0].clone(), replies[1].clone()).await;
    assert_eq!((outcome.opinion, outcome.input), (Opinion::none(), Some(changed)));
    assert_eq!(answer(&replies, false).await, None);
}

#[tokio::test]
async fn stopping_the_turn_refuses_a_call_that_has_not_run() {
    let stop = HookReply::none().with_stop("enough");
    let outcome = before(HookReply::allow(), stop.clone()).await;
    assert_eq!((outcome.opinion, outcome.stop), (Opinion::deny("enough"), Some("enough".into())));
    assert_eq!(answer(&[HookReply::allow(), stop], false).await, Some(Answer::interrupt("enough")));
}

#[tokio::test]
async fn requests_get_the_strictest_answer() {
    let allow = HookReply::allow;
    assert_eq!(answer(&[HookReply::none()], false).await, None);
    assert_eq!(answer(&[allow()], false).await, Some(Answer::allow()));
    assert_eq!(answer(&[allow(), HookReply::ask("")], false).await, None);
    assert_eq!(answer(&[allow(), HookReply::defer()], false).await, Some(Answer::Defer));
    assert_eq!(answer(&[allow(), HookReply::deny("no")], false).await, Some(Answer::deny("no")));
    assert!(matches!(
        answer(&[rewrite("a"), rewrite("b")], false).await,
        Some(Answer::Deny { .. })
    ));
}

#[tokio::test]
async fn a_hook_cannot_stand_in_for_a_person_but_can_refuse() {
    assert_eq!(answer(&[HookReply::allow()], true).await, None);
    assert_eq!(answer(&[HookReply::deny("no")], true).await, Some(Answer::deny("no")));
}

#[tokio::test]
async fn rules_bound_for_different_places_last_only_for_the_conversation() {
    let user = HookReply::allow().with_rule("A", Remember::UserSettings);
    let local = HookReply::allow().with_rule("B", Remember::LocalSettings);
    let both = Answer::allow_and_remember(vec!["A".into(), "B".into()], Remember::Conversation);
    assert_eq!(answer(&[user, local], false).await, Some(both));
}

#[tokio::test]
async fn output_is_replaced_by_text_mcp_content_or_json() {
    let content = json!([{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]);
    for (output, text) in [
        (json!("plain"), "plain"),
        (content.clone(), "one\ntwo"),
        (json!({"content": content}), "one\ntwo"),
        (json!({"stdout": "x"}), r#"{"stdout":"x"}"#),
    ] {
        assert_eq!(shown(&[HookReply::none().with_output(output)]).await.as_deref(), Some(text));
    }
}

#[tokio::test]
async fn different_outputs_withhold_both_but_an_unchanged_one_is_no_clash() {
    let output = |text: &str| HookReply::none().with_output(text);
    let withheld = shown(&[output("LEFT"), output("RIGHT")]).await.unwrap();
    assert!(withheld.starts_with("The call ran, but its output was withheld. Two hooks"));
    assert_eq!(shown(&[output("RAW"), output("RIGHT")]).await.as_deref(), Some("RIGHT"));
    assert_eq!(shown(&[HookReply::none().with_output(json!({"raw": 1}))]).await, None);
}

#[tokio::test]
async fn a_failures_message_can_be_replaced() {
    let hooks = replying(&[HookReply::none().with_output("clean").with_context("note")]);
    let failure = ToolError::failed("dirty").into_failure();
    let outcome = hooks.post_tool_use_failure(&Scene::new().call, &failure).await;
    assert_eq!(outcome.output.unwrap().blocks, [Block::text("clean")]);
    assert_eq!(outcome.context, ["note"]);
}

#[tokio::test]
async fn secrets_are_masked_in_what_hooks_say() {
    let call = Scene::new().call;
    call.cx.session().secrets.add("hunter2");
    let reply = HookReply::deny("hunter2").with_context("hunter2").with_message("hunter2");
    let outcome = replying(&[reply.with_stop("hunter2")]).pre_tool_use(&call).await;
    let said =
        [vec![outcome.opinion.reason, outcome.stop.unwrap()], outcome.context, outcome.messages];
    assert_eq!(said.concat(), ["[secret]"; 4]);
}
