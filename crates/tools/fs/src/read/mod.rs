mod lines;
mod load;
mod media;
mod notebook;
mod stream;
mod tokens;

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::host::Need;
use toolyard_core::support::estimate_tokens;
use toolyard_core::{
    Access, Block, Context, Prepared, Reply, ResultLimit, Tool, ToolError, ToolHints, async_trait,
};
use toolyard_disk::{FilesRead, Fingerprint};

use crate::target;
use load::{Limits, Request, Shown};

pub use tokens::{TokenCounter, TokenRequest};

const DESCRIPTION: &str = include_str!("description.md");
const REMINDER: &str = include_str!("reminder.md");
const UNCHANGED: &str =
    "This part of the file is unchanged since you last read it. Use that earlier result.";

/// Shows text, images, PDFs and notebooks.
#[derive(Clone)]
pub struct Read {
    limits: Limits,
    counter: Option<Arc<dyn TokenCounter>>,
    unchanged_note: bool,
    /// The models that get no reminder; `None` if none gets it.
    reminder_except: Option<Vec<String>>,
}

impl Default for Read {
    fn default() -> Self {
        let limits = Limits { tokens: 25_000, image_tokens: 25_000, whole_file_bytes: 256 * 1024 };
        Self { limits, counter: None, unchanged_note: true, reminder_except: None }
    }
}

impl Read {
    /// The tool with its default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many tokens of text a result may have. The default is 25,000.
    #[must_use]
    pub fn max_tokens(mut self, tokens: usize) -> Self {
        self.limits.tokens = tokens;
        self
    }

    /// Sets the budget for a result's images, at one token per 8 base64 characters. The default is
    /// 25,000.
    #[must_use]
    pub fn max_image_tokens(mut self, tokens: usize) -> Self {
        self.limits.image_tokens = tokens;
        self
    }

    /// Sets the size above which a text file needs a range. The default is 256 KiB.
    #[must_use]
    pub fn max_whole_file_bytes(mut self, bytes: u64) -> Self {
        self.limits.whole_file_bytes = bytes;
        self
    }

    /// Counts tokens with `counter` instead of estimating them.
    #[must_use]
    pub fn token_counter(mut self, counter: impl TokenCounter + 'static) -> Self {
        self.counter = Some(Arc::new(counter));
        self
    }

    /// Sets whether a repeated read is answered with a short note, as it is by default. For one
    /// session alone, see [`FilesRead::always_show`].
    #[must_use]
    pub fn unchanged_note(mut self, enabled: bool) -> Self {
        self.unchanged_note = enabled;
        self
    }

    /// Follows text with a reminder to analyse malware but not improve it, except for the models
    /// with exactly these names.
    #[must_use]
    pub fn malware_reminder(mut self, exempt_models: &[&str]) -> Self {
        self.reminder_except = Some(exempt_models.iter().map(|&name| name.to_owned()).collect());
        self
    }

    async fn check_size(&self, shown: &Shown, text: &str, cx: &Context) -> Result<(), ToolError> {
        let Some(paging) = &shown.paging else { return Ok(()) };
        let mut tokens = estimate_tokens(text);
        // No token is shorter than a byte, so a short text needs no counting.
        if let Some(counter) =
            self.counter.as_ref().filter(|_| text.len() > self.limits.tokens && !paging.overflowed)
        {
            let request = TokenRequest { text, model: &cx.session().model_info.name };
            tokens = counter.count(request).await.unwrap_or(tokens);
        }
        if tokens > self.limits.tokens || paging.overflowed {
            return Err(ToolError::failed(paging.too_long(tokens, self.limits.tokens)));
        }
        Ok(())
    }

    fn reminds(&self, cx: &Context) -> bool {
        self.reminder_except
            .as_ref()
            .is_some_and(|exempt| !exempt.contains(&cx.session().model_info.name))
    }
}

impl fmt::Debug for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Read").field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// The arguments of [`Read`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadInput {
    /// The file, such as src/main.rs. A path may be relative, absolute or start with ~
    file_path: String,
    /// The first line to show, counted from 1
    offset: Option<usize>,
    /// How many lines to show
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    /// The first character to show of each line, counted from 1, to continue a line that was cut
    column: Option<usize>,
    /// For a PDF: a page or a range such as "3" or "1-5", 20 pages at most
    pages: Option<String>,
}

/// What [`Read`] showed. As JSON: `file_path`, `content` (the text), `summary`, and `kind`, which
/// is `text`, `image`, `pdf`, `notebook`, `binary` or `unchanged`.
#[derive(Clone, Debug, Serialize)]
pub struct ReadOutput {
    file_path: String,
    kind: &'static str,
    summary: String,
    content: String,
}

#[async_trait]
impl Tool for Read {
    type Input = ReadInput;
    type Output = ReadOutput;

    fn name(&self) -> &str {
        "Read"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        DESCRIPTION.trim_end().to_owned()
    }

    fn result_limit(&self) -> ResultLimit {
        ResultLimit::SelfBounded
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &ReadInput) -> bool {
        true
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        cx.make_absolute(input, "file_path");
    }

    async fn prepare(&self, input: &ReadInput, cx: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::new([Access::Read(target::resolve(&input.file_path, cx).await?)]))
    }

    async fn call(&self, input: ReadInput, cx: Context) -> Result<Reply<ReadOutput>, ToolError> {
        let (path, limits) = (target::approved(&input.file_path, &cx)?, self.limits);
        let name_note = target::other_form_note(&input.file_path, &cx);
        let (mut shown, view) = cx
            .blocking(move |cx| {
                let path = target::approved(&input.file_path, cx)?;
                let shown = load::show(&Request { path, input: &input, limits, cx })?;
                let view = match shown.blocks.as_slice() {
                    // The view only serves to recognise a repeated read.
                    _ if cx.extension::<FilesRead>().always_shows() => Fingerprint::of(&[]),
                    [Block::Text { text, .. }] => Fingerprint::of(text.as_bytes()),
                    blocks => Fingerprint::of(&serde_json::to_vec(blocks)?),
                };
                Ok((shown, view))
            })
            .await?;
        let mut content = Block::join_text(&shown.blocks);
        self.check_size(&shown, &content, &cx).await?;

        let repeated =
            cx.extension::<FilesRead>().record_view(path, shown.content, view, cx.call_id());
        // The note is for the model. A tool that calls Read has not seen the earlier result.
        if repeated && self.unchanged_note && !shown.is_remark && !cx.is_nested() {
            shown = Shown::remark("unchanged", UNCHANGED);
            content = UNCHANGED.to_owned();
        } else if shown.paging.is_some() && self.reminds(&cx) {
            shown.blocks.push(Block::text(REMINDER.trim_end()));
        }
        shown.blocks.extend(name_note.map(Block::text));
        let Shown { kind, summary, blocks, .. } = shown;
        let output = ReadOutput { file_path: path.display().to_string(), kind, summary, content };
        Ok(Reply::new(output).with_blocks(blocks))
    }

    fn render_call(&self, input: &ReadInput) -> Option<String> {
        let numbers = [("offset", input.offset), ("limit", input.limit), ("column", input.column)];
        let numbers =
            numbers.into_iter().filter_map(|(name, value)| Some(format!(", {name} {}", value?)));
        let range: String =
            numbers.chain(input.pages.iter().map(|pages| format!(", pages {pages}"))).collect();
        Some(format!("Read({}{range})", input.file_path))
    }

    fn render_result(&self, output: &ReadOutput) -> Option<String> {
        Some(output.summary.clone())
    }
}
