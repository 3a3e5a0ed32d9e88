//! What Edit, Write and NotebookEdit have in common as tools.

/// Implements `Tool` for one whose input is a [`Change`]. `$text` gives what the model reads.
macro_rules! change_tool {
    ($tool:ident, $input:ident, $path_field:literal, $text:ident, $hints:expr) => {
        impl $tool {
            /// The tool.
            pub fn new() -> Self {
                Self
            }
        }

        #[toolyard_core::async_trait]
        impl toolyard_core::Tool for $tool {
            type Input = $input;
            type Output = $crate::ChangeOutput;

            fn name(&self) -> &str {
                stringify!($tool)
            }

            fn need(&self) -> Option<toolyard_core::host::Need> {
                Some(toolyard_core::host::Need::Files)
            }

            fn description(&self) -> String {
                DESCRIPTION.trim_end().to_owned()
            }

            fn hints(&self) -> toolyard_core::ToolHints {
                $hints.closed_world()
            }

            fn stops_when_cancelled(&self) -> bool {
                true
            }

            fn normalize_input(&self, input: &mut serde_json::Value, cx: &Context) {
                cx.make_absolute(input, $path_field);
            }

            async fn prepare(
                &self,
                input: &$input,
                cx: &Context,
            ) -> Result<toolyard_core::Prepared, toolyard_core::ToolError> {
                $crate::change::prepare(input, cx).await
            }

            async fn call(
                &self,
                input: $input,
                cx: Context,
            ) -> Result<toolyard_core::Reply<Self::Output>, toolyard_core::ToolError> {
                $crate::change::apply(input, cx).await
            }

            fn to_blocks(&self, output: &Self::Output) -> Option<Vec<toolyard_core::Block>> {
                Some(vec![toolyard_core::Block::text(output.$text())])
            }

            fn render_call(&self, input: &$input) -> Option<String> {
                Some(format!("{}({})", self.name(), input.path()))
            }

            fn render_result(&self, output: &Self::Output) -> Option<String> {
                Some(output.with_diff())
            }
        }
    };
}
pub(crate) use change_tool;
