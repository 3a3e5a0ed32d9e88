//! What is known of each model.

mod built_in;

/// How a model is told to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Thinking {
    /// It is not known. An effort that the host sets is sent as it is.
    #[default]
    Unknown,
    /// It cannot think, so no effort is sent.
    Never,
    /// It takes a number of tokens, which is worked out from the effort.
    Budget,
    /// It thinks once it is given an effort.
    OnRequest,
    /// It thinks unless it is told not to.
    ByDefault,
}

/// What is known of one model, or of a family. By default it takes images, and nothing else is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelFacts {
    /// Its window: the most input that it takes, in tokens.
    pub context_tokens: Option<u64>,
    /// The longest reply that it can write, in tokens.
    pub max_output_tokens: Option<u32>,
    /// It takes images.
    pub images: bool,
    /// It takes PDF documents.
    pub pdfs: bool,
    /// How it is told to think.
    pub thinking: Thinking,
    /// On Anthropic's own service, it loads deferred tools from `tool_reference` blocks.
    pub deferred_tools: bool,
    /// On OpenAI's own service, it can think and use tools together only over Responses.
    pub tools_need_responses: bool,
    /// Gemini before version 3 takes a result's media only after the result, not in it.
    pub(crate) media_follows_results: bool,
}

impl ModelFacts {
    const UNKNOWN: Self = Self {
        context_tokens: None,
        max_output_tokens: None,
        images: true,
        pdfs: false,
        thinking: Thinking::Unknown,
        deferred_tools: false,
        tools_need_responses: false,
        media_follows_results: false,
    };
}

impl Default for ModelFacts {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

/// Facts by model name: the built-in rows, and those that a host adds.
///
/// A row applies to every model whose name contains the row's words in the same order, ignoring
/// case and punctuation. So `claude-opus-4-6` covers `anthropic/claude-opus-4.6` and
/// `claude-opus-4-6-20260205`. If several rows apply, a host's row wins over a built-in one, and
/// then the one with the longer name.
///
/// ```
/// use toolyard_providers::{ModelFacts, ModelTable, Provider};
/// # use toolyard_core::Model;
///
/// let mut qwen = ModelFacts::default();
/// qwen.context_tokens = Some(32_768);
/// qwen.images = false;
/// let table = ModelTable::new().with("qwen3", qwen);
///
/// let model = Provider::openai("Qwen/Qwen3-8B").with_models(&table);
/// assert_eq!(model.info().context_tokens, Some(32_768));
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ModelTable {
    added: Vec<(String, ModelFacts)>,
}

impl ModelTable {
    /// The built-in rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a row, or replaces one. To change one fact, start from [`get`](Self::get).
    pub fn with(mut self, name: impl Into<String>, facts: ModelFacts) -> Self {
        self.added.push((name.into(), facts));
        self
    }

    /// The facts for a model's name; the default if no row applies.
    pub fn get(&self, model: &str) -> ModelFacts {
        let added = self.added.iter().map(|(name, facts)| (name.as_str(), *facts));
        let built_in = built_in::ROWS.iter().copied();
        best_row(added, model).or_else(|| best_row(built_in, model)).unwrap_or_default()
    }
}

fn best_row<'a>(
    rows: impl Iterator<Item = (&'a str, ModelFacts)>,
    model: &str,
) -> Option<ModelFacts> {
    let model = words(model);
    let applying = rows.filter(|(name, _)| model.contains(&words(name)));
    let (_, facts) = applying.max_by_key(|(name, _)| name.len())?;
    Some(facts)
}

/// The name in lower case, with one space before and after each word.
fn words(name: &str) -> String {
    format!(" {} ", name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "))
}
