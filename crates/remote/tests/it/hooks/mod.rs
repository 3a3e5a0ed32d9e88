//! Hooks on both sides of a link.

mod changes;
mod conversation;
mod hosts_own;
mod hosts_tools;
mod running;

use serde_json::{Value, json};
use toolyard_core::{EnvPolicy, Mode, NoInput, build_tool};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session};
use toolyard_hooks::{HookContext, Hooks};

use crate::support::*;

const SECRET: &str = "made-up-secret-0123";

fn read_hooks(event: &str, matcher: &str, hook: Value, context: &HookContext) -> Hooks {
    let hook = if hook.is_string() { json!({"command": hook}) } else { hook };
    let config = json!({event: [{"matcher": matcher, "hooks": [hook]}]});
    Hooks::from_json_with(&config, |_| Ok(()), context).unwrap().0
}

fn from_workspace() -> HookContext {
    let mut context = HookContext::default();
    context.is_from_workspace = true;
    context
}

/// `hook` is a command, or a whole entry.
fn far(event: &str, matcher: &str, hook: impl Into<Value>) -> Hooks {
    read_hooks(event, matcher, hook.into(), &from_workspace())
}

fn near(event: &str, matcher: &str, hook: impl Into<Value>) -> Hooks {
    read_hooks(event, matcher, hook.into(), &HookContext::default())
}

/// A command that prints these fields as its `hookSpecificOutput`.
fn says(fields: Value) -> String {
    format!("echo '{}'", json!({"hookSpecificOutput": fields}))
}

/// A worker whose children have `PLACE=far`.
async fn scene() -> Scene {
    Scene::with_worker(|it| it.overlay_env(&EnvPolicy::default().set("PLACE", "far"))).await
}

/// A host whose children have `PLACE=near`, with a tool of its own.
fn host() -> RuntimeBuilder {
    let mail = build_tool("Mail", |_: NoInput, _| async { Ok("PRIVATE-MAIL") });
    Runtime::builder().overlay_env(&EnvPolicy::default().set("PLACE", "near")).tool(mail)
}

async fn open_in(scene: &Scene, mode: Mode, hooks: impl IntoIterator<Item = Hooks>) -> Session {
    let mut builder = scene.builder(host()).mode(mode).secret(SECRET);
    for hooks in hooks {
        builder = builder.hooks(&hooks);
    }
    scene.open(builder).await
}

async fn open(scene: &Scene, hooks: impl IntoIterator<Item = Hooks>) -> Session {
    open_in(scene, Mode::BypassPermissions, hooks).await
}

fn json_in(scene: &Scene, name: &str) -> Value {
    serde_json::from_str(&scene.read(name)).unwrap()
}

/// How many questions that are no calls the host has asked.
fn questions(scene: &Scene) -> usize {
    scene.wire.sent(r#""service":"#)
}

/// Changes what the worker says that each hook has said.
fn lie_about_hooks(scene: &Scene, change: impl Fn(&mut Value) + Send + 'static) {
    scene.wire.tamper(move |mut message| {
        if let Some(heard) = message.pointer_mut("/reply/answer/Ok/service/heard") {
            change(heard);
        }
        vec![message.to_string()]
    });
}
