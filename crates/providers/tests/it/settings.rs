//! What a host sets works the same over every protocol.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{Model, ModelErrorKind};
use toolyard_providers::{ConfigError, Credential, ModelTable, Provider, Thinking};

use crate::server::*;

/// The fields about thinking that a provider sends.
async fn thinking_sent(provider: Provider) -> Value {
    let mut body = body_sent(provider, &question()).await;
    let wanted = ["thinking", "output_config", "reasoning", "reasoning_effort", "generationConfig"];
    body.as_object_mut().unwrap().retain(|name, _| wanted.contains(&name.as_str()));
    body
}

#[tokio::test]
async fn effort_takes_the_form_that_the_model_knows() {
    let gemini = |config| json!({"generationConfig": {"thinkingConfig": config}});
    for (provider, sent) in [
        (Provider::anthropic("claude-opus-5-5"), json!({"output_config": {"effort": "high"}})),
        (
            Provider::anthropic("claude-opus-4-7"),
            json!({"output_config": {"effort": "high"}, "thinking": {"type": "adaptive"}}),
        ),
        (
            Provider::anthropic("claude-haiku-4-5"),
            json!({"thinking": {"type": "enabled", "budget_tokens": 16_384}}),
        ),
        (
            Provider::anthropic("claude-haiku-4-5").with_max_tokens(2_048),
            json!({"thinking": {"type": "enabled", "budget_tokens": 1_536}}),
        ),
        (Provider::anthropic("claude-haiku-4-5").with_max_tokens(500), json!({})),
        (Provider::openai("qwen3"), json!({"reasoning_effort": "high"})),
        (Provider::openai("gpt-4.1"), json!({})),
        (Provider::openai_responses("gpt-5.6"), json!({"reasoning": {"effort": "high"}})),
        (Provider::gemini("gemini-3.8-flash"), gemini(json!({"thinkingLevel": "HIGH"}))),
        (Provider::gemini("gemini-2.5-flash"), gemini(json!({"thinkingBudget": 16_384}))),
    ] {
        assert_eq!(thinking_sent(provider.clone()).await, json!({}));
        assert_eq!(thinking_sent(provider.with_effort(" High")).await, sent);
    }
    let server = Server::start([Response::nothing()]).await;
    let provider = Provider::gemini("gemini-2.5-pro").with_base_url(&server.url).unwrap();
    let error = ask(provider.with_effort("huge")).await.unwrap_err();
    assert!(error.message.contains("use one of none, minimal, low"), "{error}");
}

#[tokio::test]
async fn a_requests_effort_wins_and_is_rounded_to_what_the_api_has() {
    let mut request = question();
    request.effort = Some("max".to_owned());
    let claude = Provider::anthropic("claude-opus-5-5").with_effort("low");
    assert_eq!(body_sent(claude, &request).await["output_config"]["effort"], "max");
    assert_eq!(body_sent(Provider::openai("qwen3"), &request).await["reasoning_effort"], "high");
    assert_eq!(
        body_sent(Provider::openai("gpt-4.1"), &request).await.get("reasoning_effort"),
        None
    );
}

#[tokio::test]
async fn thinking_is_shown_only_for_a_model_that_thinks() {
    let thoughts = json!({"generationConfig": {"thinkingConfig": {"includeThoughts": true}}});
    for (provider, sent) in [
        (
            Provider::anthropic("claude-opus-5-5"),
            json!({"thinking": {"type": "adaptive", "display": "summarized"}}),
        ),
        (Provider::anthropic("claude-opus-4-7"), json!({})),
        (Provider::anthropic("qwen3"), json!({})),
        (Provider::openai_responses("gpt-6-sol"), json!({"reasoning": {"summary": "auto"}})),
        (
            Provider::openai_responses("gpt-6-sol").with_effort("none"),
            json!({"reasoning": {"effort": "none"}}),
        ),
        (Provider::openai_responses("gpt-4.1"), json!({})),
        (Provider::gemini("gemini-3.8-flash"), thoughts.clone()),
        (Provider::gemini("gemini-2.5-pro"), thoughts),
    ] {
        assert_eq!(thinking_sent(provider.with_thinking_shown()).await, sent);
    }
}

#[tokio::test]
async fn reasoning_models_get_the_newer_limit_on_any_host() {
    for (name, field) in [
        ("gpt-5.6", "max_completion_tokens"),
        ("azure/o3-2025-04-16", "max_completion_tokens"),
        ("gpt-4o", "max_tokens"),
        ("qwen3", "max_tokens"),
    ] {
        assert_eq!(
            body_sent(Provider::openai(name).with_max_tokens(9), &question()).await[field],
            9
        );
    }
}

#[test]
fn the_table_knows_a_model_under_each_gateways_name() {
    for (name, window) in [
        ("claude-opus-4-6", Some(1_000_000)),
        ("claude-opus-4-8", Some(1_000_000)),
        ("anthropic/claude-sonnet-4.6", Some(1_000_000)),
        ("us.anthropic.claude-opus-4-7-v1:0", Some(1_000_000)),
        ("claude-fable-5-2", Some(1_000_000)),
        ("claude-opus-4-5-20251101", Some(200_000)),
        ("claude-opus-4-20250514", Some(200_000)),
        ("claude-haiku-4-5@20251001", Some(200_000)),
        ("GPT-6.1-Sol", Some(922_000)),
        ("gpt-5.4-mini-2026-03-17", Some(272_000)),
        ("models/gemini-3.8-flash", Some(1_048_576)),
        ("gpt-oss:20b", None),
        ("qwen3", None),
    ] {
        assert_eq!(ModelTable::new().get(name).context_tokens, window, "{name}");
    }
}

#[test]
fn a_hosts_row_and_window_come_before_the_built_in_ones() {
    let mut facts = ModelTable::new().get("claude-opus-5-5");
    assert_eq!((facts.max_output_tokens, facts.thinking), (Some(128_000), Thinking::ByDefault));
    facts.context_tokens = Some(7);
    facts.images = false;
    let table = ModelTable::new().with("opus", facts);
    for (provider, _) in every_protocol("claude-opus-4-5") {
        let provider = provider.with_models(&table);
        assert_eq!((provider.info().context_tokens, provider.info().images), (Some(7), false));
        assert_eq!(provider.with_context_tokens(8).info().context_tokens, Some(8));
    }
}

#[tokio::test]
async fn a_refused_credential_is_renewed_once_and_kept_out_of_errors() {
    for (provider, answer) in every_protocol("m") {
        let refusal = Response::status(401, &[], "made-up-token-4 has expired");
        let server = Server::start([refusal.clone(), answer, refusal]).await;
        let asked = Arc::new(Mutex::new(Vec::new()));
        let seen = asked.clone();
        let provider = provider.with_base_url(&server.url).unwrap().with_key("fixed-key").unwrap();
        let provider = provider.with_credential(move |request| {
            let mut seen = seen.lock().unwrap();
            seen.push(request.was_refused);
            std::future::ready(Ok(Credential::bearer(&format!("made-up-token-{}\n", seen.len()))))
        });

        ask(provider.clone()).await.unwrap();
        let error = ask(provider).await.unwrap_err();
        assert!(error.message.ends_with("[key] has expired"), "{error}");
        assert_eq!(*asked.lock().unwrap(), [false, true, false, true]);
        let head = &server.requests()[1].head;
        assert!(
            head.contains("authorization: Bearer made-up-token-2\r\n")
                && !head.contains("fixed-key")
        );
    }
}

#[tokio::test]
async fn a_callback_that_fails_or_hangs_ends_the_request() {
    let server = Server::start([Response::nothing()]).await;
    let failing = server.gemini().with_credential(async |_| Err("not signed in".into()));
    let hanging = server.gemini().with_credential(|_| std::future::pending());
    for (provider, cause) in [(failing, "not signed in"), (hanging, "gave none")] {
        let error = ask(provider.with_start_timeout(Duration::from_millis(50))).await.unwrap_err();
        assert!(
            error.kind == ModelErrorKind::Authentication && error.message.contains(cause),
            "{error}"
        );
    }
    assert_eq!(server.requests().len(), 0);
}

#[tokio::test]
async fn a_key_from_a_callback_goes_in_the_protocols_own_header() {
    let headers =
        ["x-api-key:", "authorization: Bearer", "authorization: Bearer", "x-goog-api-key:"];
    for ((provider, answer), header) in every_protocol("m").into_iter().zip(headers) {
        let server = Server::start([answer]).await;
        let provider = provider.with_base_url(&server.url).unwrap();
        ask(provider.with_credential(async |_| Ok(Credential::key("made-up-key\n"))))
            .await
            .unwrap();
        let head = &server.requests()[0].head;
        assert!(head.contains(&format!("{header} made-up-key\r\n")), "{head}");
    }
}

#[test]
fn a_key_or_header_that_http_cannot_carry_is_refused_without_being_shown() {
    let provider = || Provider::openai("m");
    for refused in [
        provider().with_key("made-up\nkey"),
        provider().with_header("x-token", "made-up\ntoken"),
        provider().with_header("no spaces", "made-up"),
    ] {
        let error = refused.unwrap_err();
        assert!(matches!(error, ConfigError::Header { .. }), "{error}");
        assert!(!error.to_string().contains("made-up"), "{error}");
    }
}

#[test]
fn a_spec_names_the_variable_for_its_key() {
    assert_eq!(Provider::key_variable("anthropic/m"), Some("ANTHROPIC_API_KEY"));
    assert_eq!(Provider::key_variable("openai/m"), Some("OPENAI_API_KEY"));
    assert_eq!(Provider::key_variable("openai-responses/m"), Some("OPENAI_API_KEY"));
    assert_eq!(Provider::key_variable("gemini/m"), Some("GEMINI_API_KEY"));
    assert_eq!(Provider::key_variable("m"), None);
}
