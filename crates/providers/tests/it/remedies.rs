//! A refusal for something in the request does not end the conversation.

use serde_json::{Value, json};
use toolyard_core::wire::Protocol;
use toolyard_core::{Model, ModelEvent, ModelRequest};
use toolyard_providers::Provider;

use crate::server::*;
use crate::{anthropic, gemini, openai, responses};

const NOTE: &str = "[One image is left out: this model cannot view it.]";

fn refusal(status: u16, message: &str) -> Response {
    Response::status(status, &[], &json!({"error": {"message": message}}).to_string())
}

fn showing(pictures: &[&str]) -> ModelRequest {
    let mut messages = Vec::new();
    for data in pictures {
        messages.push(json!({"role": "assistant", "content": [call(data, "Read", json!({}))]}));
        messages.push(result(data, json!([image(&format!("PIXELS{data}"))])));
    }
    history(messages.into())
}

/// Asks twice, with the refusals first. Gives the requests, and the warnings of both replies.
async fn after(
    refusals: &[Response],
    (provider, answer): (Provider, Response),
    requests: [&ModelRequest; 2],
) -> (Vec<Request>, Vec<String>) {
    let server = Server::start([refusals, &[answer]].concat()).await;
    let provider = provider.with_base_url(&server.url).unwrap().with_retries(0);
    let mut warnings = Vec::new();
    for request in requests {
        for event in events_of(&provider, request).await {
            if let ModelEvent::Warning(warning) = event {
                warnings.push(warning);
            }
        }
    }
    (server.requests(), warnings)
}

fn counts(requests: &[Request], text: &str) -> Vec<usize> {
    requests.iter().map(|request| request.body.to_string().matches(text).count()).collect()
}

#[tokio::test]
async fn a_model_that_takes_no_images_gets_notes_from_then_on() {
    let refusals = [
        refusal(500, "this model is missing data required for image input"),
        refusal(400, "messages[3]: unknown variant `image_url`, expected `text`"),
        refusal(500, "image input is not supported - hint: provide the mmproj"),
        refusal(404, "No endpoints found that support image input"),
    ];
    for (protocol, refusal) in every_protocol("m").into_iter().zip(refusals) {
        let (sent, warnings) =
            after(&[refusal], protocol, [&showing(&["a"]), &showing(&["a", "b"])]).await;
        assert_eq!((counts(&sent, "PIXELS"), counts(&sent, NOTE)), (vec![1, 0, 0], vec![0, 1, 2]));
        assert_eq!(warnings.len(), 1);
    }
}

#[tokio::test]
async fn any_other_refusal_costs_only_the_newest_media_and_then_the_rest() {
    let vague = refusal(400, "Output of tool call should be 'Input text'");
    let requests = [&showing(&["a", "b"]), &showing(&["a", "b", "c"])];
    let protocol = || (Provider::openai_responses("m"), responses::recorded());
    let (sent, warnings) = after(std::slice::from_ref(&vague), protocol(), requests).await;
    assert_eq!((counts(&sent, "PIXELS"), warnings.len()), (vec![2, 2, 3], 0), "a one-off");
    let (sent, _) = after(&vec![vague.clone(); 2], protocol(), requests).await;
    assert_eq!(counts(&sent, "PIXELS"), [2, 2, 1, 2]);
    assert_eq!(counts(&sent, "PIXELSb"), [1, 1, 0, 0]);
    let (sent, _) = after(&vec![vague; 3], protocol(), requests).await;
    assert_eq!(counts(&sent, "PIXELS"), [2, 2, 1, 0, 1]);
    let (sent, _) = after(&[refusal(500, "failed to decode image")], protocol(), requests).await;
    assert_eq!(counts(&sent, "PIXELS"), [2, 1, 2]);
}

#[tokio::test]
async fn an_empty_account_is_not_taken_for_a_refused_image() {
    let server = Server::start([refusal(400, "Your credit balance is too low")]).await;
    server.anthropic().complete(&showing(&["a"])).await.unwrap_err();
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn an_attachment_that_is_refused_without_its_name_is_left_out() {
    let attached = json!({"type": Protocol::CHAT_ATTACHMENTS, "trace": "T-1", "reasoning": "R-1"});
    let request = history(json!([{"role": "assistant", "content": [attached, text("Yes.")]}]));
    let protocol = (Provider::openai("m"), openai::recorded());
    let (sent, _) = after(&vec![refusal(400, "Bad request"); 2], protocol, [&request; 2]).await;
    assert_eq!([counts(&sent, "T-1"), counts(&sent, "R-1")], [[1, 1, 0, 0], [1; 4]]);
}

#[tokio::test]
async fn a_change_that_does_not_help_is_forgotten() {
    let wrong = refusal(400, "tools.0 is not valid for image models");
    let server = Server::start([wrong.clone(), wrong, openai::recorded()]).await;
    let provider = server.openai();
    assert!(provider.complete(&showing(&["a"])).await.unwrap_err().message.contains("tools.0"));
    provider.complete(&showing(&["a"])).await.unwrap();
    assert_eq!(counts(&server.requests(), "PIXELS"), [1, 0, 1]);
}

#[tokio::test]
async fn images_turned_off_cover_the_users_own() {
    let by_url = json!({"type": "image", "source": {"type": "url", "url": "PIXELS"}});
    let request = history(json!([{"role": "user", "content": [image("PIXELS"), by_url]}]));
    for (provider, _) in every_protocol("m") {
        let mut info = provider.info();
        info.images = false;
        let sent = body_sent(provider.with_info(info), &request).await.to_string();
        assert_eq!((sent.matches(NOTE).count(), sent.contains("PIXELS")), (2, false));
    }
}

fn thought() -> ModelRequest {
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "SEALED"});
    history(json!([{"role": "assistant", "content": [thinking, text("A")]}]))
}

const OFFER: &str = "The block is bound to a different conversation. Remove the block, or set \
                     `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".";

#[tokio::test]
async fn stale_thinking_is_left_to_a_server_that_offers_to_drop_it() {
    let provider = Provider::anthropic("m").with_header("anthropic-beta", "other").unwrap();
    let protocol = (provider, anthropic::recorded());
    let (sent, warnings) = after(&[refusal(400, OFFER)], protocol, [&thought(), &thought()]).await;
    assert_eq!((counts(&sent, "SEALED"), warnings), (vec![1, 1, 1], vec![]));
    assert_eq!(
        sent[2].body["thinking"],
        json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}})
    );
    for beta in ["other", "thinking-binding-controls-2026-08-01"] {
        assert!(sent[2].head.contains(&format!("anthropic-beta: {beta}\r\n")));
    }
}

#[tokio::test]
async fn stale_thinking_is_left_out_if_a_gateway_refuses_the_offer() {
    let refusals =
        [refusal(400, OFFER), refusal(400, "block_binding: Extra inputs are not permitted")];
    let protocol = (Provider::anthropic("m"), anthropic::recorded());
    let (sent, _) = after(&refusals, protocol, [&thought(), &thought()]).await;
    assert_eq!(
        (counts(&sent, "SEALED"), counts(&sent, "drop_block")),
        (vec![1, 1, 0, 0], vec![0, 1, 0, 0])
    );
}

#[tokio::test]
async fn another_accounts_reasoning_is_left_out_with_the_ids_that_point_to_it() {
    let said = responses::message("msg_1", "commentary", &["A"]);
    let items = [responses::reasoning("SEALED"), said, responses::function_call("completed")];
    let request = history(json!([responses::reply(&items).await.message]));
    let refusals = [refusal(400, "The encrypted content could not be verified.")];
    let protocol = (Provider::openai_responses("m"), responses::recorded());
    let (sent, _) = after(&refusals, protocol, [&request, &request]).await;
    assert_eq!(
        (counts(&sent, "\"id\""), counts(&sent, "commentary")),
        (vec![3, 0, 0], vec![1, 1, 1])
    );
}

#[tokio::test]
async fn a_signature_that_gemini_refuses_is_replaced_by_the_excuse() {
    let part = json!({"functionCall": {"name": "T"}, "thoughtSignature": "SEALED"});
    let request = history(json!([gemini::reply(&[part]).await.message]));
    let refusals = [refusal(400, "Corrupted thought signature.")];
    let (sent, _) =
        after(&refusals, (Provider::gemini("m"), gemini::answer()), [&request; 2]).await;
    assert_eq!((counts(&sent, "SEALED"), counts(&sent, "skip_")), (vec![1, 0, 0], vec![0, 1, 1]));
}

#[tokio::test]
async fn a_server_without_free_form_tools_gets_functions() {
    let reply = responses::reply(&[responses::patch_call("completed")]).await;
    let mut request = history(json!([reply.message, result("p", "Done.".into())]));
    request.tools = vec![json!({"type": "custom", "name": "apply_patch"})];
    let refusals = [refusal(400, "Invalid value: 'custom'.")];
    let protocol = (Provider::openai_responses("m"), responses::recorded());
    let (sent, _) = after(&refusals, protocol, [&request; 2]).await;
    assert_eq!(counts(&sent, "custom"), [3, 0, 0]);
    assert_eq!(sent[2].body["tools"][0]["parameters"]["required"], json!(["patch"]));
    assert_eq!(sent[2].body["input"][0]["arguments"], r#"{"patch":"*** Begin Patch\n"}"#);
}

#[tokio::test]
async fn an_account_that_may_not_see_summaries_goes_on_without() {
    let error =
        json!({"error": {"message": "You must be verified.", "param": "reasoning.summary"}});
    let refusals = [Response::status(400, &[], &error.to_string())];
    let protocol =
        (Provider::openai_responses("gpt-6-sol").with_thinking_shown(), responses::recorded());
    let (sent, warnings) = after(&refusals, protocol, [&question(); 2]).await;
    assert_eq!((counts(&sent, "summary"), warnings.len()), (vec![1, 0, 0], 1));
}

#[tokio::test]
async fn a_chat_server_teaches_which_fields_it_takes() {
    let mut used = call("a", "T", json!({}));
    used["extra_content"] = "sig".into();
    let attached = json!({"type": "openai_reasoning", "channel": "final", "kept": "x"});
    let mut request = history(json!([{"role": "assistant", "content": [attached, used]}]));
    request.max_tokens = Some(9);
    let refusals = [
        refusal(400, "properties 'channel' and 'extra_content' are unsupported"),
        refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        refusal(400, "The `reasoning_content` in the thinking mode must be passed back."),
    ];
    let (sent, _) =
        after(&refusals, (Provider::openai("m"), openai::recorded()), [&request; 2]).await;
    let last: &Value = &sent[4].body;
    assert_eq!((&last["max_completion_tokens"], last.get("max_tokens")), (&json!(9), None));
    assert_eq!(
        last["messages"][0],
        json!({"role": "assistant", "content": "", "kept": "x", "reasoning_content": "", "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "T", "arguments": "{}"}}]})
    );
}

#[tokio::test]
async fn a_server_that_reads_far_less_than_it_was_sent_is_warned_of_once() {
    // About 4,300 tokens by the estimate.
    let prose = ModelRequest::new("", "some words. ".repeat(1_435));
    let shorter = ModelRequest::new("", "some words. ".repeat(1_300));
    let indents = ModelRequest::new("", format!("x{}", " ".repeat(40_000)));
    for (request, counted, warns) in [
        (&prose, 2_000, true),
        (&prose, 4_096, true),
        (&shorter, 4_095, true),
        (&shorter, 8_192, false),
        (&prose, 3_500, false),
        (&prose, 0, false),
        (&indents, 400, false),
    ] {
        let usage =
            json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": counted}});
        let protocol = (Provider::openai("m"), Response::events(&[usage]));
        let (_, warnings) = after(&[], protocol, [request; 2]).await;
        assert_eq!(warnings.len(), usize::from(warns), "{counted}");
        assert!(warnings.iter().all(|warning| warning.contains("OLLAMA_CONTEXT_LENGTH")));
    }
}
