/// The shape that one API gives to tool definitions, calls and results.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Default, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dialect {
    /// Anthropic Messages.
    #[default]
    Anthropic,
    /// OpenAI Chat Completions, and the servers that copy it.
    #[serde(rename = "openai")]
    OpenAi,
    /// OpenAI Chat Completions with strict schemas.
    #[serde(rename = "openai-strict")]
    OpenAiStrict,
    /// Gemini function calling.
    Gemini,
}
