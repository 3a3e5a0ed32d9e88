//! Rewinds that meet state from elsewhere: the size of the context, and a parent's checkpoints.

use std::sync::Arc;

use toolyard_agent::{Agent, End, Rewind};
use toolyard_core::{ChildKind, ModelInfo, StopReason, Usage};
use toolyard_disk::{Checkpoints, LockedFile};
use toolyard_test::{ScriptedModel, ToolBench};

use crate::{says, setup_with};

#[tokio::test]
async fn a_full_window_is_not_held_against_the_shorter_history_after_a_rewind() {
    let cut_off = says("So far").usage(Usage::new(7_990, 10)).stop(StopReason::ContextFull);
    let mut info = ModelInfo::default();
    info.context_tokens = Some(8_000);
    let model = ScriptedModel::new([cut_off, says("Hello.")]).with_info(info);
    // The limit ends the run before it can make room.
    let mut agent = setup_with(model, |session| session).agent.max_turns(1);
    assert!(matches!(agent.run("word ".repeat(6_000)).await.end, End::TurnLimit));

    let _ = agent.rewind(0, Rewind::Conversation).await.unwrap();
    let report = agent.run("Hello.").await;
    assert!(matches!(report.end, End::Answered), "{}", report.end);
}

#[tokio::test]
async fn a_sub_agents_rewind_leaves_what_its_parent_changed_before() {
    let bench = ToolBench::builder().build().unwrap();
    let path = bench.write("a.txt", "old").unwrap();
    let parent = bench.session().state();
    let checkpoints = parent.extensions.get_or_default::<Checkpoints>();
    checkpoints.replace(LockedFile::open(&path).unwrap(), b"new", parent, "call").unwrap();

    let model = Arc::new(ScriptedModel::new([says("Hello.")]));
    let child = bench.session().child("helper", ChildKind::Plain).model(model).build().unwrap();
    let mut agent = Agent::new(child).unwrap();
    let _ = agent.run("Hello.").await;
    let _ = agent.rewind(0, Rewind::Everything).await.unwrap();
    assert_eq!(bench.read("a.txt").unwrap(), "new");
}
