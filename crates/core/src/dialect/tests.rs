use serde_json::{Value, json};

use crate::{Block, CallResult, Dialect, Message, ToolCall, ToolError};

fn results() -> Vec<CallResult> {
    let picture = vec![Block::text("A cat."), Block::image("image/png", "QUJD")];
    let result = |id: &str, content| CallResult {
        call_id: id.into(),
        tool: "Read".into(),
        content,
        ..CallResult::default()
    };
    let failure = Some(ToolError::failed("No.").into_failure());
    vec![result("a", picture), CallResult { failure, ..result("b", vec![Block::text("No.")]) }]
}

fn written(dialect: Dialect) -> Value {
    match &dialect.write_results(&results(), &["Note.".into(), " ".into()])[..] {
        [only] => only.clone(),
        several => several.into(),
    }
}

#[test]
fn names_parse_back() {
    for dialect in Dialect::ALL {
        assert_eq!(dialect.to_string().parse(), Ok(dialect));
        assert_eq!(json!(dialect), json!(dialect.to_string()));
    }
    assert!("klingon".parse::<Dialect>().unwrap_err().to_string().contains("openai-strict"));
}

#[test]
fn anthropic_calls_are_read_from_a_message_or_bare_blocks() {
    let call = json!({"type": "tool_use", "id": "a", "name": "Read", "input": "{\"x\":"});
    let blocks = json!([{"type": "text", "text": "Now."}, call, {"type": "novel"}]);
    let expected = Ok(vec![ToolCall::new("a", "Read", "{\"x\":")]);
    assert_eq!(Dialect::Anthropic.read_calls(&blocks), expected);
    assert_eq!(Dialect::Anthropic.read_calls(&json!({"content": blocks})), expected);
    assert_eq!(Dialect::Anthropic.read_calls(&json!({"content": "Done."})), Ok(Vec::new()));
}

#[test]
fn openai_arguments_may_be_text_cut_off_or_an_object() {
    for (arguments, input) in [
        (json!("{\"x\":1}"), json!({"x": 1})),
        (json!("{\"x\":"), json!("{\"x\":")),
        (json!(""), json!({})),
        (json!({"x": 1}), json!({"x": 1})),
    ] {
        let call = json!({"id": "a", "function": {"name": "Read", "arguments": arguments}});
        let calls = Dialect::OpenAi.read_calls(&json!({"tool_calls": [call]}));
        assert_eq!(calls, Ok(vec![ToolCall::new("a", "Read", input)]));
    }
}

#[test]
fn a_malformed_call_or_another_dialect_is_an_error() {
    let anthropic = json!({"content": [{"type": "tool_use", "id": "a", "name": "Read"}]});
    let openai = json!({"content": "", "tool_calls": [{"id": "a", "function": {"name": "Read"}}]});
    for (dialect, message, cause) in [
        (Dialect::Anthropic, json!([{"type": "tool_use", "name": "Read"}]), "`id`"),
        (Dialect::Anthropic, json!([{"type": "tool_use", "id": "a", "name": 1}]), "`name`"),
        (Dialect::Anthropic, json!([42]), "`type`"),
        (Dialect::Anthropic, json!(42), "content blocks"),
        (Dialect::Anthropic, openai, "openai dialect"),
        (Dialect::OpenAi, anthropic.clone(), "anthropic dialect"),
        (Dialect::OpenAi, json!({"tool_calls": [{"id": "a"}]}), "`name`"),
        (Dialect::OpenAi, json!([]), "`tool_calls`"),
        (Dialect::OpenAiResponses, json!([{"type": "function_call", "name": "T"}]), "`call_id`"),
        (Dialect::OpenAiResponses, anthropic["content"].clone(), "anthropic dialect"),
        (Dialect::OpenAiResponses, anthropic.clone(), "`output`"),
        (Dialect::Gemini, json!({"parts": [{"functionCall": {}}]}), "`name`"),
        (Dialect::Gemini, anthropic, "`parts`"),
    ] {
        let error = dialect.read_calls(&message).unwrap_err().to_string();
        assert!(error.contains(cause), "{message}: {error}");
    }
}

#[test]
fn anthropic_results_come_before_notices() {
    let image = json!({"type": "image",
                       "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}});
    let text = |text| json!({"type": "text", "text": text});
    assert_eq!(
        written(Dialect::Anthropic),
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "is_error": false,
             "content": [text("A cat."), image]},
            {"type": "tool_result", "tool_use_id": "b", "is_error": true, "content": [text("No.")]},
            text("Note.")]})
    );
}

#[test]
fn openai_images_follow_all_the_results() {
    assert_eq!(
        written(Dialect::OpenAi),
        json!([
            {"role": "tool", "tool_call_id": "a",
             "content": "A cat.\n[The image follows the results.]"},
            {"role": "tool", "tool_call_id": "b", "content": "Error: No."},
            {"role": "user", "content": [
                {"type": "text", "text": "From the result of call a:"},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}},
                {"type": "text", "text": "Note."}]}])
    );
    assert_eq!(Message::user("Hi.").to_openai(), [json!({"role": "user", "content": "Hi."})]);
}

#[test]
fn gemini_results_name_their_function() {
    let output = "A cat.\n[The image follows the results.]";
    assert_eq!(
        written(Dialect::Gemini),
        json!({"role": "user", "parts": [
            {"functionResponse": {"id": "a", "name": "Read", "response": {"output": output}}},
            {"functionResponse": {"id": "b", "name": "Read", "response": {"error": "No."}}},
            {"inlineData": {"mimeType": "image/png", "data": "QUJD"}},
            {"text": "Note."}]})
    );
}

#[test]
fn gemini_calls_without_ids_get_distinct_ones_that_are_not_sent_back() {
    let part = json!({"functionCall": {"name": "Read", "args": {}}, "thoughtSignature": "s"});
    let calls = Dialect::Gemini.read_calls(&json!({"parts": [{"text": ""}, part, part]})).unwrap();
    assert_ne!(calls[0].id, calls[1].id);
    assert_eq!(calls[0].extra["thoughtSignature"], "s");
    let result = CallResult { call_id: calls[0].id.clone(), ..results().remove(1) };
    assert_eq!(
        Dialect::Gemini.write_results(&[result], &[])[0]["parts"],
        json!([{"functionResponse": {"name": "Read", "response": {"error": "No."}}}])
    );
}

#[test]
fn responses_results_are_items_and_a_free_form_call_gets_its_own_kind() {
    let image =
        json!({"type": "input_image", "image_url": "data:image/png;base64,QUJD", "detail": "auto"});
    assert_eq!(
        written(Dialect::OpenAiResponses),
        json!([
            {"type": "function_call_output", "call_id": "a",
             "output": [{"type": "input_text", "text": "A cat."}, image]},
            {"type": "function_call_output", "call_id": "b", "output": "Error: No."},
            {"type": "message", "role": "user", "content": "Note."}])
    );

    let free =
        |name| json!({"type": "custom_tool_call", "call_id": "c", "name": name, "input": "text"});
    let function =
        json!({"type": "function_call", "call_id": "f", "name": "apply_patch", "arguments": "{}"});
    let response =
        json!({"output": [{"type": "reasoning"}, free("apply_patch"), free("Sql"), function]});
    let calls = Dialect::OpenAiResponses.read_calls(&response).unwrap();
    let inputs = Value::from_iter(calls.iter().map(|call| call.input.clone()));
    assert_eq!(inputs, json!([{"patch": "text"}, {"input": "text"}, {}]));

    // A suspended turn stores its results.
    let results = json!(Vec::from_iter(calls.iter().map(CallResult::for_call)));
    let results: Vec<CallResult> = serde_json::from_value(results).unwrap();
    let items = Dialect::OpenAiResponses.write_results(&results, &[]);
    assert_eq!(
        Vec::from_iter(items.iter().map(|item| &item["type"])),
        ["custom_tool_call_output", "custom_tool_call_output", "function_call_output"]
    );
}
