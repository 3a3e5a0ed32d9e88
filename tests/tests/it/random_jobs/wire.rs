//! Sends a job's requests through each real provider, and checks the bodies by that API's rules.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolyard::permissions::ClassifierRequest;
use toolyard::providers::Provider;
use toolyard::{Conversation, Model, ModelRequest, Role, ToolCall};

use super::model_server::{ModelServer, PROTOCOLS, Step};

/// One part of a request, in a form that is the same for every protocol.
#[derive(Debug, PartialEq)]
enum Part {
    UserText(String),
    UserImage,
    ModelText,
    Thinking,
    /// With its id, or with its tool's name where the protocol has no ids.
    Call(String),
    Result(String),
}

/// The last request goes over every protocol. To save time, the others go over one each.
pub(super) async fn check_on_every_protocol(all: &[ModelRequest]) {
    let Some((last, earlier)) = all.split_last() else { return };
    for (index, protocol) in PROTOCOLS.into_iter().enumerate() {
        let mut requests: Vec<_> = earlier.iter().skip(index).step_by(PROTOCOLS.len()).collect();
        requests.push(last);
        let server = ModelServer::start(protocol, vec![Step::Say("Yes."); requests.len()]);
        let (provider, read): (_, fn(&Value) -> Vec<Part>) = match protocol {
            "anthropic" => (Provider::anthropic("claude-sonnet-4-5"), anthropic),
            "openai" => (Provider::openai("m"), chat),
            "openai-responses" => (Provider::openai_responses("m"), responses),
            _ => (Provider::gemini("m"), gemini),
        };
        let provider = provider.with_base_url(&server.url).unwrap();
        for &request in &requests {
            // The definitions are in the dialect of the job's own model.
            let mut request = request.clone();
            request.tools.clear();
            provider.complete(&request).await.unwrap();
        }
        for (request, body) in requests.iter().zip(server.bodies()) {
            check(request, &read(&body), protocol);
        }
    }
}

fn check(request: &ModelRequest, parts: &[Part], protocol: &str) {
    let is_the_users = |part: &Part| matches!(part, Part::UserText(_) | Part::UserImage);
    assert!(is_the_users(&parts[0]), "{protocol}: it starts with {:?}", parts[0]);
    if request.messages.last().unwrap().role == Role::User {
        let last = parts.last().unwrap();
        assert!(
            is_the_users(last) || matches!(last, Part::Result(_)),
            "{protocol}: ends with {last:?}"
        );
    }

    let mut open = Vec::new();
    let mut is_answering = false;
    for (index, part) in parts.iter().enumerate() {
        if let Part::Result(id) = part {
            assert!(!open.is_empty() && open.remove(0) == id, "{protocol}: {id} answers no call");
            is_answering = !open.is_empty();
            continue;
        }
        let comes_too_soon = is_answering || (is_the_users(part) && !open.is_empty());
        assert!(!comes_too_soon, "{protocol}: {part:?} comes before the results of {open:?}");
        if let Part::Call(id) = part {
            open.push(id);
        }
        if *part == Part::Thinking {
            let leads_on = matches!(parts.get(index + 1), Some(Part::ModelText | Part::Call(_)));
            assert!(leads_on, "{protocol}: thinking leads to nothing");
        }
    }
    assert!(open.is_empty(), "{protocol}: {open:?} have no results");

    let call = ToolCall::new("id", "Work", json!({}));
    let heard = ClassifierRequest::from_conversation(&Conversation::new(request.clone()), call);
    let calls = parts.iter().filter(|part| matches!(part, Part::Call(_))).count();
    assert_eq!(calls, heard.earlier_calls.len(), "{protocol}: calls are missing");
    let mut user_text = String::new();
    for part in parts {
        if let Part::UserText(text) = part {
            user_text += text;
        }
    }
    let mut rest = user_text.as_str();
    for words in &heard.user_messages {
        assert_eq!(user_text.matches(words).count(), 1, "{protocol}: {words}");
        rest = rest.split_once(words).unwrap_or_else(|| panic!("{protocol}: {words} is early")).1;
    }
}

fn anthropic(body: &Value) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut ids = HashSet::new();
    let mut calls_before = 0;
    for message in items(&body["messages"]) {
        let blocks = items(&message["content"]);
        let count = |kind: &str| blocks.iter().filter(|block| block["type"] == kind).count();
        assert_eq!(count("tool_result"), calls_before, "all results must be in the next message");
        calls_before = count("tool_use");
        for block in blocks {
            parts.push(match (text(&message["role"]).as_str(), text(&block["type"]).as_str()) {
                ("user", "text") => Part::UserText(text(&block["text"])),
                ("user", "image") => Part::UserImage,
                ("user", "tool_result") => {
                    items(&block["content"]);
                    Part::Result(text(&block["tool_use_id"]))
                }
                ("assistant", "text") => model_text(&block["text"]),
                ("assistant", "thinking") => Part::Thinking,
                ("assistant", "tool_use") => {
                    assert!(ids.insert(text(&block["id"])), "{block} has an id that is taken");
                    Part::Call(text(&block["id"]))
                }
                _ => panic!("Anthropic's API does not take {block} in {message}"),
            });
        }
    }
    parts
}

fn chat(body: &Value) -> Vec<Part> {
    let mut parts = Vec::new();
    for message in items(&body["messages"]) {
        match text(&message["role"]).as_str() {
            "system" => assert!(parts.is_empty()),
            "user" => parts.extend(user_content(&message["content"], "text", "image_url")),
            "assistant" if message["tool_calls"].is_null() => {
                parts.push(model_text(&message["content"]))
            }
            "assistant" => {
                parts.push(Part::ModelText);
                parts.extend(
                    items(&message["tool_calls"]).iter().map(|it| Part::Call(text(&it["id"]))),
                );
            }
            "tool" => {
                text(&message["content"]);
                parts.push(Part::Result(text(&message["tool_call_id"])));
            }
            _ => panic!("Chat Completions does not take {message}"),
        }
    }
    parts
}

fn responses(body: &Value) -> Vec<Part> {
    let mut parts = Vec::new();
    for item in items(&body["input"]) {
        match item["type"].as_str().unwrap_or("message") {
            "message" if item["role"] == "user" => {
                parts.extend(user_content(&item["content"], "input_text", "input_image"));
            }
            "message" => parts.push(model_text(&item["content"])),
            "reasoning" => parts.push(Part::Thinking),
            "function_call" => parts.push(Part::Call(text(&item["call_id"]))),
            "function_call_output" => parts.push(Part::Result(text(&item["call_id"]))),
            _ => panic!("the Responses API does not take {item}"),
        }
    }
    parts
}

fn gemini(body: &Value) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut calls_before = 0;
    let mut role_before = String::new();
    for content in items(&body["contents"]) {
        let role = text(&content["role"]);
        let own = items(&content["parts"]);
        let with = |field: &'static str| own.iter().filter(move |part| part[field].is_object());
        assert_eq!(with("functionResponse").count(), calls_before, "all results must come at once");
        calls_before = with("functionCall").count();
        if let Some(first_call) = with("functionCall").next() {
            assert_eq!(role_before, "user", "calls must follow a user's turn");
            text(&first_call["thoughtSignature"]);
        }
        for part in own {
            parts.push(match role.as_str() {
                "user" if part["inlineData"].is_object() => Part::UserImage,
                "user" if part["text"].is_string() => Part::UserText(text(&part["text"])),
                "user" => Part::Result(text(&part["functionResponse"]["name"])),
                _ if part["thought"] == true => Part::Thinking,
                _ if part["text"].is_string() => model_text(&part["text"]),
                _ => Part::Call(text(&part["functionCall"]["name"])),
            });
        }
        role_before = role;
    }
    parts
}

/// A user's message in either of OpenAI's protocols.
fn user_content(content: &Value, text_type: &str, image_type: &str) -> Vec<Part> {
    if content.is_string() {
        return vec![Part::UserText(text(content))];
    }
    let mut parts = Vec::new();
    for part in items(content) {
        if part["type"] == image_type {
            parts.push(Part::UserImage);
        } else {
            assert_eq!(part["type"], text_type);
            parts.push(Part::UserText(text(&part["text"])));
        }
    }
    parts
}

fn model_text(value: &Value) -> Part {
    text(value);
    Part::ModelText
}

/// Fails unless it is a string that is not blank.
#[track_caller]
fn text(value: &Value) -> String {
    let text = value.as_str().unwrap_or_default();
    assert!(!text.trim().is_empty(), "{value} is blank");
    text.to_owned()
}

/// Fails unless it is an array that is not empty.
#[track_caller]
fn items(value: &Value) -> &[Value] {
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    assert!(!items.is_empty(), "{value} is empty");
    items
}
