use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::Barrier;
use toolyard_core::{Block, Opinion, Verdict};
use toolyard_hooks::*;

use crate::support::Scene;

fn faulty(options: &HookOptions) -> [(Hooks, &'static str); 3] {
    let [mut fails, mut panics, mut hangs] = [(); 3].map(|()| Hooks::default());
    fails.add_with(on_pre_tool_use(|_| async { Err("no database".into()) }), options.clone());
    panics.add_with(on_pre_tool_use(|_| async { panic!("a bug") }), options.clone());
    hangs.add_with(on_pre_tool_use(|_| std::future::pending()), options.clone());
    [(fails, "failed: no database"), (panics, "panicked"), (hangs, "timed out after 600s")]
}

#[tokio::test(start_paused = true)]
async fn a_faulty_hook_is_reported_and_blocks_only_if_told_to() {
    let (lenient, strict) = (HookOptions::default(), HookOptions::default().deny_on_failure());
    for (options, verdict) in [(lenient, None), (strict, Some(Verdict::Deny))] {
        for (hooks, fault) in faulty(&options) {
            let outcome = hooks.pre_tool_use(&Scene::new().call).await;
            assert_eq!(outcome.opinion.verdict, verdict);
            assert_eq!(outcome.messages, [format!("An in-process PreToolUse hook {fault}")]);
        }
    }
}

#[tokio::test]
async fn a_required_redactor_that_fails_withholds_the_output() {
    let mut hooks = Hooks::default();
    let redactor = on_post_tool_use(|done| async move { Err(done.data.to_string().into()) });
    hooks.add_with(redactor, HookOptions::default().deny_on_failure());
    let outcome = hooks.post_tool_use(&Scene::new().call, &json!("RAW"), &[], Duration::ZERO).await;
    let text = "The call ran, but its output was withheld. A required PostToolUse hook failed. \
                Ask the user to repair it.";
    assert_eq!(outcome.output.unwrap().blocks, [Block::text(text)]);
}

#[tokio::test(start_paused = true)]
async fn hooks_run_side_by_side_and_notes_keep_their_order() {
    let (mut hooks, barrier) = (Hooks::default(), Arc::new(Barrier::new(2)));
    for note in ["first", "second"] {
        let barrier = barrier.clone();
        hooks.add(on_pre_tool_use(move |_| {
            let barrier = barrier.clone();
            async move {
                barrier.wait().await;
                Ok(HookReply::none().with_context(note))
            }
        }));
    }
    assert_eq!(hooks.pre_tool_use(&Scene::new().call).await.context, ["first", "second"]);
}

#[tokio::test]
async fn matchers_are_lists_of_names_or_regular_expressions() {
    let matching =
        ["", "*", "Write", "Edit|Write", "Edit, Write", "Save", "^Wr.*", "rit.", "^(?!Read)"];
    let others = ["Writ", "write", "Read|Edit", "^rite", "^(?!Write|Save)"];
    for (matchers, expected) in [(&matching[..], Opinion::deny("no")), (&others, Opinion::none())] {
        for matcher in matchers {
            let mut hooks = Hooks::default();
            let options = HookOptions::default().matcher(matcher).unwrap();
            hooks.add_with(on_pre_tool_use(|_| async { Ok(HookReply::deny("no")) }), options);
            assert_eq!(hooks.pre_tool_use(&Scene::new().call).await.opinion, expected, "{matcher}");
        }
    }
}

#[test]
fn adding_to_a_clone_leaves_the_original_alone() {
    let mut parent = Hooks::default();
    parent.add(on_pre_tool_use(|_| async { Ok(HookReply::none()) }));
    let mut child = parent.clone();
    child.extend(&parent);
    assert_eq!((parent.len(), child.len()), (1, 2));
}
