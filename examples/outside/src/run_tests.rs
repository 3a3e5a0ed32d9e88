use toolyard::prelude::*;
use toolyard::tools::shell::Bash;

/// Run the project's tests.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
struct RunTests {
    /// Run only the tests with this in their name.
    filter: String,
}

/// `Bash(…)` rules bind it, and it runs in the same sandbox as Bash.
pub fn tool(settings: &Settings) -> impl Tool {
    let bash = Bash::new().sandbox(settings.sandbox());
    build_tool("RunTests", |_: RunTests, cx| async move { Bash::run(&cx).await })
        .prepare_with(move |input, cx| {
            bash.declare(&format!("sh test.sh {}", Bash::quote(&input.filter)), &cx)
        })
        .with_timeout(std::time::Duration::from_secs(600))
        .stopping_when_cancelled()
}
