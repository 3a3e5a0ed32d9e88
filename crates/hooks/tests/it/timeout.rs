use std::time::Duration;

use tokio::time::Instant;
use toolyard_hooks::{HookOptions, Hooks, on_pre_tool_use};

use crate::support::Scene;

#[tokio::test(start_paused = true)]
async fn a_hook_that_hangs_is_stopped_at_the_hosts_timeout() {
    let limit = Duration::from_secs(5);
    let mut hooks = Hooks::default();
    let options = HookOptions::default().timeout(limit);
    hooks.add_with(on_pre_tool_use(|_| std::future::pending()), options);

    let started = Instant::now();
    let outcome = hooks.pre_tool_use(&Scene::new().call).await;
    assert_eq!(outcome.messages, ["An in-process PreToolUse hook timed out after 5s"]);
    assert_eq!(started.elapsed(), limit);
}
