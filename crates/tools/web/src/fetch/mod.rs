mod answer;
mod cache;
mod content;
mod download;
pub(crate) mod media;
mod route;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::{
    Block, Context, Model, Opinion, Prepared, Reply, ResultLimit, Tool, ToolError, ToolHints,
    async_trait,
};

use self::content::Content;
use self::route::Arrival;
use crate::target::Target;
use crate::window::Window;
use crate::{Domains, Network};

const MAX_CHARS: usize = 100_000;

/// The arguments of [`WebFetch`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchInput {
    /// The full URL, starting with https:// or http://.
    url: String,
    /// What you want to know from the page.
    prompt: String,
    /// How many characters of the page to skip, to continue after a cut.
    offset: Option<usize>,
    /// For a PDF: the pages to read, such as "1-5". At most 20.
    pages: Option<String>,
}

/// What a host learns of a fetch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FetchOutput {
    /// The last URL that was asked for, after upgrades and redirects.
    pub url: String,
    /// The redirect that was not followed.
    pub redirect: Option<String>,
    /// The length of the whole text, in characters.
    pub characters: usize,
    /// The `offset` of the rest, if the text was cut.
    pub next_offset: Option<usize>,
}

/// Fetches a page, turns it into Markdown, and has a model answer a prompt from it.
#[derive(Clone)]
#[must_use]
pub struct WebFetch {
    domains: Domains,
    network: Network,
    reader: Reader,
    deadline: Duration,
    cache_bytes: usize,
}

#[derive(Clone)]
enum Reader {
    Session,
    Own(Arc<dyn Model>),
    None,
}

impl Default for WebFetch {
    fn default() -> Self {
        Self {
            domains: Domains::new(),
            network: Network::new(),
            reader: Reader::Session,
            deadline: Duration::from_secs(60),
            cache_bytes: 32 << 20,
        }
    }
}

impl WebFetch {
    /// The tool, answering with the session's model if it has one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the pre-approved hosts and the checkers.
    pub fn domains(mut self, domains: Domains) -> Self {
        self.domains = domains;
        self
    }

    /// Sets how hosts are reached.
    pub fn network(mut self, network: Network) -> Self {
        self.network = network;
        self
    }

    /// Has this model, usually a small one, read pages instead of the session's.
    pub fn model(mut self, model: Arc<dyn Model>) -> Self {
        self.reader = Reader::Own(model);
        self
    }

    /// Returns the Markdown even if the session has a model.
    pub fn without_model(mut self) -> Self {
        self.reader = Reader::None;
        self
    }

    /// Sets the time for a whole call: checks, redirects, download and answer. The default is 60 s.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// Sets how much each conversation's cache may hold. The default is 32 MiB; 0 turns it off.
    pub fn cache_bytes(mut self, bytes: usize) -> Self {
        self.cache_bytes = bytes;
        self
    }

    async fn fetch(
        &self,
        target: &Target,
        input: FetchInput,
        cx: &Context,
    ) -> Result<Reply<FetchOutput>, ToolError> {
        let (url, arrival) = self.follow(target, cx).await?;
        let mut output = FetchOutput { url: url.into(), ..FetchOutput::default() };
        let content = match arrival {
            Arrival::Content(content) => content,
            Arrival::Elsewhere(location) => {
                let text = format!(
                    "{} redirects to {location}\nThe redirect was not followed, because it leaves what was approved. \
                     To follow it, call WebFetch with that URL.",
                    output.url
                );
                output.redirect = Some(location.into());
                return Ok(Reply::new(output).with_text(text));
            }
        };
        let (whole, attachment) = match content {
            Content::Text(text) => (text, None),
            Content::Image(bytes) => cx.blocking(move |cx| media::image(&bytes, cx)).await?,
            Content::Pdf(bytes) => {
                let pages = input.pages.clone();
                cx.blocking(move |cx| media::pdf(&bytes, pages.as_deref(), cx)).await?
            }
        };
        let window = Window::new(&whole, input.offset.unwrap_or(0), MAX_CHARS)?;
        output.characters = window.total;
        output.next_offset = window.next;
        let mut text = match attachment {
            Some(_) => window.text.to_owned(),
            None => self.present(&window, &output.url, &input.prompt, cx).await,
        };
        text.extend(window.note().map(|note| format!("\n\n{note}")));
        Ok(Reply::new(output)
            .with_blocks([Block::text(text)].into_iter().chain(attachment).collect()))
    }

    async fn present(&self, window: &Window<'_>, url: &str, prompt: &str, cx: &Context) -> String {
        let model = match &self.reader {
            Reader::Session => cx.session().model.as_ref(),
            Reader::Own(model) => Some(model),
            Reader::None => None,
        };
        if window.text.trim().is_empty() {
            return "[The page has no text. It may need JavaScript, which this tool does not run.]"
                .to_owned();
        }
        let Some(model) = model.filter(|_| !prompt.trim().is_empty()) else {
            return window.text.to_owned();
        };
        answer::ask(&**model, window.text, url, prompt, cx).await.unwrap_or_else(|reason| {
            format!(
                "[No model could answer the prompt ({reason}), so this is the page itself.]\n\n{}",
                window.text
            )
        })
    }
}

#[async_trait]
impl Tool for WebFetch {
    type Input = FetchInput;
    type Output = FetchOutput;

    fn name(&self) -> &str {
        "WebFetch"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn result_limit(&self) -> ResultLimit {
        ResultLimit::SelfBounded
    }

    fn timeout(&self, _: &FetchInput) -> Option<Duration> {
        Some(self.deadline)
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads()
    }

    fn is_concurrency_safe(&self, _: &FetchInput) -> bool {
        true
    }

    async fn prepare(&self, input: &FetchInput, _: &Context) -> Result<Prepared, ToolError> {
        let target = Target::parse(&input.url).map_err(ToolError::invalid)?;
        Ok(Prepared::new([target.access()]).with_payload(target))
    }

    async fn check_permissions(&self, _: &FetchInput, cx: &Context) -> Opinion {
        let Ok(target) = cx.payload::<Target>() else { return Opinion::none() };
        target.explain_opinion(self.domains.opinion(target, &*cx.policy()), cx)
    }

    async fn call(&self, input: FetchInput, cx: Context) -> Result<Reply<FetchOutput>, ToolError> {
        let target = cx.payload::<Target>()?;
        target.explain_result(self.fetch(target, input, &cx).await, &cx)
    }

    fn render_call(&self, input: &FetchInput) -> Option<String> {
        Some(format!("Fetch {}", input.url))
    }

    fn render_result(&self, output: &FetchOutput) -> Option<String> {
        Some(match &output.redirect {
            Some(location) => format!("Redirects to {location}"),
            None => format!("Fetched {} characters", output.characters),
        })
    }
}

impl std::fmt::Debug for WebFetch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WebFetch")
            .field("domains", &self.domains)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
