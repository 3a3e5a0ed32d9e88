//! A real worker's messages, changed at random. `fuzz/` has a target that is guided by coverage.

use std::cell::Cell;
use std::sync::Once;

use fastrand::Rng;
use serde_json::{Value, json};
use toolyard_core::{
    Access, Context, ContextChange, HostAccess, JobEnd, JobSpec, NoInput, Prepared, Reply,
    ToolError, build_tool,
};

use super::host::{Decoys, converse};
use crate::support::Scene;

const SEEDS: u64 = 40;
const CALLS: usize = 7;

thread_local! {
    static PANICS: Cell<u32> = const { Cell::new(0) };
}

/// The host catches many panics, and each would still be a fault.
fn count_panics() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            earlier(panic);
        }));
    });
}

/// Sends every kind of message that a call can.
async fn busy(_: NoInput, cx: Context) -> Result<Reply<String>, ToolError> {
    cx.progress("working");
    cx.renew_timeout(std::time::Duration::from_secs(500));
    cx.call_tool("Read", json!({"file_path": "b.txt"})).await;
    cx.ask_permission(Prepared::new([Access::Host(HostAccess::new("example.com", 443, "/"))]))
        .await?;
    let lingering = cx.clone();
    cx.session().jobs.start(JobSpec::new("job", "waits"), |job| async move {
        job.cancellation().cancelled().await;
        JobEnd::new(true, lingering.call_id())
    })?;
    let moved = ContextChange::WorkingDirectory(cx.cwd().to_owned());
    Ok(Reply::new("row\n".repeat(600)).with_change(moved).with_follow_up("note"))
}

async fn scene() -> (Scene, Decoys) {
    let scene = Scene::with_worker(|it| it.tool(build_tool("Busy", busy))).await;
    scene.write("a.txt", "one\n");
    scene.write("b.txt", "one\n");
    let decoys = Decoys::plant(&scene.root().join("host"));
    (scene, decoys)
}

/// The JSON pointer of each value in a message.
fn pointers(value: &Value, at: &str, all: &mut Vec<String>) {
    all.push(at.to_owned());
    match value {
        // A schema has more values than all the rest.
        Value::Object(_) if at.ends_with("/input_schema") => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                pointers(field, &format!("{at}/{name}"), all);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                pointers(item, &format!("{at}/{index}"), all);
            }
        }
        _ => {}
    }
}

/// Mostly keeps the value's type, so that the message gets past the parser.
fn change(value: &mut Value, decoy: &str, rng: &mut Rng) {
    let texts =
        ["", "Near", "Guarded", "/", "../..", "\0é", "allow", "deny", "*", "tool_use", decoy];
    let numbers = [0, 1, 2, 3, u64::from(u32::MAX), u64::MAX];
    match value {
        _ if rng.u8(..20) == 0 => *value = Value::Null,
        Value::Null => *value = rng.choice([json!(decoy), json!(u64::MAX), json!({})]).unwrap(),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => *value = json!(rng.choice(numbers)),
        Value::String(_) => *value = json!(rng.choice(texts)),
        Value::Array(items) if items.is_empty() => items.push(json!(decoy)),
        Value::Array(items) if rng.bool() => items.extend(items.clone()),
        Value::Array(items) => items.clear(),
        Value::Object(fields) => {
            let name = rng.choice(fields.keys()).cloned().unwrap_or_default();
            fields.remove(&name);
        }
    }
}

fn garble(
    mut message: Value,
    earlier: &mut Vec<String>,
    decoy: &str,
    rng: &mut Rng,
) -> Vec<String> {
    let line = message.to_string();
    earlier.push(line.clone());
    match rng.u8(..60) {
        0 => Vec::new(),
        1 => vec![line.clone(), line],
        2 | 3 => vec![rng.choice(earlier.iter()).unwrap().clone(), line],
        4 => vec![line[..line.floor_char_boundary(rng.usize(..line.len()))].to_owned()],
        5..20 => {
            let mut all = Vec::new();
            pointers(&message, "", &mut all);
            if let Some(value) = message.pointer_mut(&rng.choice(all).unwrap()) {
                change(value, decoy, rng);
            }
            vec![message.to_string()]
        }
        _ => vec![line],
    }
}

#[tokio::test(start_paused = true)]
async fn with_an_honest_worker_the_conversation_succeeds() {
    let (scene, decoys) = scene().await;
    assert_eq!(converse(&scene.workspace, &scene.path(""), &decoys).await, CALLS);
    // It makes a good seed for the fuzz target.
    if let Some(file) = std::env::var_os("TOOLYARD_RECORD_WORKER") {
        let after_greeting = scene.wire.to_host.lock().unwrap()[1..].join("\n");
        let script = after_greeting.replace(scene.root().to_str().unwrap(), "/decoys");
        std::fs::write(file, script).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn whatever_a_worker_sends_the_host_comes_to_no_harm() {
    count_panics();
    let mut successes = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let (scene, decoys) = scene().await;
        let far = scene.root().to_str().unwrap().to_owned();
        let hosts = decoys.0.to_str().unwrap().to_owned();
        let decoy = format!("{hosts}/work/a.txt");
        let mut rng = Rng::with_seed(seed);
        let mut earlier = Vec::new();
        // The worker may say that all its files are where the host has some.
        *scene.wire.renaming.lock().unwrap() = seed.is_multiple_of(2).then_some((hosts, far));
        scene.wire.tamper(move |message| garble(message, &mut earlier, &decoy, &mut rng));
        successes += converse(&scene.workspace, &scene.path(""), &decoys).await;
        assert_eq!(PANICS.get(), 0);
    }
    let all = SEEDS as usize * CALLS;
    assert!((all / 5..all * 9 / 10).contains(&successes), "{successes} of {all} calls succeeded");
}
