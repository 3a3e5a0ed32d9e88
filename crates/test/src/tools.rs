//! Tools for trying out a host.

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::{
    AnyTool, Context, NoInput, Opinion, Prepared, Reply, Tool, ToolError, async_trait, build_tool,
};

const LINE_CHARS: usize = 80;

/// Return a text of the given length, to try out limits on results.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Overflow {
    /// The length, in characters.
    #[schemars(range(max = 100_000_000))]
    chars: usize,
}

/// `OverflowTest`: returns numbered lines that come to exactly `chars` characters, up to 100
/// million.
pub fn overflow_test() -> AnyTool {
    let tool = build_tool("OverflowTest", |Overflow { chars }, cx| async move {
        let line = |number| format!("{number:.<width$}\n", width = LINE_CHARS - 1);
        cx.blocking(move |_| {
            let mut text: String = (1..=chars.div_ceil(LINE_CHARS)).map(line).collect();
            text.truncate(chars);
            Ok(text)
        })
        .await
    });
    tool.harmless().read_only().concurrency_safe().into()
}

/// `TestingPermission`: does nothing, and asks a person first in every mode.
pub fn testing_permission() -> AnyTool {
    TestingPermission.into()
}

struct TestingPermission;

#[async_trait]
impl Tool for TestingPermission {
    type Input = NoInput;
    type Output = &'static str;

    fn name(&self) -> &str {
        "TestingPermission"
    }

    fn description(&self) -> String {
        "Ask for approval and do nothing else, to try out prompts.".to_owned()
    }

    async fn prepare(&self, _: &NoInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn check_permissions(&self, _: &NoInput, _: &Context) -> Opinion {
        Opinion::ask_person("This tool always asks.")
    }

    async fn call(&self, _: NoInput, _: Context) -> Result<Reply<&'static str>, ToolError> {
        Ok("Approved.".into())
    }
}
