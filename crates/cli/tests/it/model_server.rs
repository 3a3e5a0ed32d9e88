//! A model on loopback that plays a script over any of the four protocols.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub(crate) const PROTOCOLS: [&str; 4] = ["anthropic", "openai", "openai-responses", "gemini"];

#[derive(Clone)]
pub(crate) enum Step {
    Say(&'static str),
    /// A string as the input makes a free-form call.
    Call(&'static str, Value),
    /// HTTP 400 with this message.
    Reject(&'static str),
    /// These events, whatever the protocol.
    Events(Vec<Value>),
    Hang,
}

pub(crate) struct ModelServer {
    pub(crate) url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
}

impl ModelServer {
    /// After the script, connections are refused.
    pub(crate) fn start(protocol: &'static str, script: impl Into<Vec<Step>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let seen = bodies.clone();
        let script = script.into();
        std::thread::spawn(move || {
            for (number, step) in script.into_iter().enumerate() {
                let mut socket = BufReader::new(listener.accept().unwrap().0);
                let body = read_body(&mut socket);
                seen.lock().unwrap().push(body);
                respond(socket.into_inner(), protocol, step, &format!("call_{number}"));
            }
        });
        Self { url, bodies }
    }

    pub(crate) fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }
}

fn read_body(socket: &mut BufReader<TcpStream>) -> Value {
    let mut head = String::new();
    while socket.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).unwrap();
    serde_json::from_slice(&body).unwrap()
}

fn respond(mut socket: TcpStream, protocol: &str, step: Step, id: &str) {
    let events = match step {
        Step::Hang => return drop(socket.read(&mut [0])),
        Step::Reject(message) => {
            let error = json!({"error": {"message": message}});
            return write!(socket, "HTTP/1.1 400 X\r\nconnection: close\r\n\r\n{error}").unwrap();
        }
        Step::Events(events) => events,
        Step::Say(text) => reply(protocol, text, None, id),
        Step::Call(tool, input) => reply(protocol, "Looking.", Some((tool, input)), id),
    };
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let response = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
    socket.write_all(response.as_bytes()).unwrap();
}

/// Signed thinking where the protocol has it, then the text, then any call.
fn reply(protocol: &str, text: &str, call: Option<(&str, Value)>, id: &str) -> Vec<Value> {
    let mut events = Vec::new();
    match protocol {
        "anthropic" => {
            let mut blocks = vec![
                json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}),
                json!({"type": "text", "text": text}),
            ];
            if let Some((name, input)) = call {
                blocks.push(json!({"type": "tool_use", "id": id, "name": name, "input": input,
                                   "caller": {"type": "direct"}}));
            }
            for block in blocks {
                events.push(json!({"type": "content_block_start", "content_block": block}));
                events.push(json!({"type": "content_block_stop"}));
            }
            events.push(json!({"type": "message_stop"}));
        }
        "openai" => {
            let mut delta = json!({"content": text});
            if let Some((name, input)) = call {
                let function = json!({"name": name, "arguments": input.to_string()});
                delta["tool_calls"] = json!([{"id": id, "function": function}]);
            }
            events.push(json!({"choices": [{"delta": delta, "finish_reason": "stop"}]}));
        }
        "openai-responses" => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            let mut items = vec![
                json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "c2ln"}),
                json!({"type": "message", "id": "msg", "role": "assistant", "status": "completed",
                       "phase": "final_answer", "content": content}),
            ];
            items.extend(call.map(|(name, input)| match input {
                Value::String(text) => {
                    json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": text})
                }
                _ => json!({"type": "function_call", "call_id": id, "name": name,
                            "arguments": input.to_string()}),
            }));
            events.push(json!({"type": "response.completed", "response": {"output": items}}));
        }
        _ => {
            let mut parts = vec![json!({"text": "Hm.", "thought": true}), json!({"text": text})];
            parts.extend(
                call.map(|(name, args)| json!({"functionCall": {"name": name, "args": args}})),
            );
            parts.last_mut().unwrap()["thoughtSignature"] = "c2ln".into();
            events.push(
                json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}),
            );
        }
    }
    events
}
