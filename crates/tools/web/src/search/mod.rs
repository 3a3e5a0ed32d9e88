mod anthropic;
mod backend;
mod engines;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

pub use anthropic::AnthropicSearch;
pub use backend::{SearchBackend, SearchHit, SearchRequest, SearchResults};
pub use engines::{Brave, Searxng};
use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::clip_to_line;
use toolyard_core::{Block, Context, Reply, SessionState, Tool, ToolError, ToolHints, async_trait};
use url::Url;

use crate::domains::Site;

const MAX_QUERY_CHARS: usize = 400;
const MAX_HITS: usize = 30;
const MAX_TITLE_CHARS: usize = 200;
const MAX_SNIPPET_CHARS: usize = 500;

/// The arguments of [`WebSearch`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchInput {
    /// What to search for, in at most 400 characters.
    query: String,
    /// Only give results from these domains, such as "docs.rs".
    allowed_domains: Option<Vec<String>>,
    /// Give no results from these domains.
    blocked_domains: Option<Vec<String>>,
}

impl SearchInput {
    /// The allowed and the blocked sites.
    fn filters(&self) -> Result<(Vec<Site>, Vec<Site>), ToolError> {
        let site = |text: &String| {
            let bare = text
                .trim()
                .trim_start_matches("https://")
                .trim_start_matches("http://")
                .trim_start_matches("*.");
            Site::parse(bare).ok_or_else(|| {
                ToolError::invalid(format!("{text:?} is not a domain. Write it like docs.rs."))
            })
        };
        let sites = |list: &Option<Vec<String>>| {
            list.iter().flatten().map(site).collect::<Result<Vec<_>, _>>()
        };
        let allowed = sites(&self.allowed_domains)?;
        let blocked = sites(&self.blocked_domains)?;
        if !allowed.is_empty() && !blocked.is_empty() {
            return Err(ToolError::invalid("Give allowed_domains or blocked_domains, not both."));
        }
        Ok((allowed, blocked))
    }
}

/// Searches the web. It is in a pool only if it has a back end, or the session's model can search.
#[derive(Clone)]
#[must_use]
pub struct WebSearch {
    backend: Option<Arc<dyn SearchBackend>>,
    deadline: Duration,
}

impl Default for WebSearch {
    fn default() -> Self {
        Self { backend: None, deadline: Duration::from_secs(180) }
    }
}

impl WebSearch {
    /// The tool, searching through the session's model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Searches with this back end instead.
    pub fn backend(mut self, backend: impl SearchBackend + 'static) -> Self {
        self.backend = Some(Arc::new(backend));
        self
    }

    /// Sets the time for a whole call. The default is three minutes, since a model may search eight times.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    fn backend_for(&self, session: &SessionState) -> Option<Arc<dyn SearchBackend>> {
        self.backend.clone().or_else(|| {
            let model = session.model.clone().filter(|model| model.info().web_search)?;
            Some(Arc::new(AnthropicSearch::new(model)))
        })
    }
}

#[async_trait]
impl Tool for WebSearch {
    type Input = SearchInput;
    type Output = SearchResults;

    fn name(&self) -> &str {
        "WebSearch"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        self.backend_for(session).is_some()
    }

    fn timeout(&self, _: &SearchInput) -> Option<Duration> {
        Some(self.deadline)
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads()
    }

    fn is_concurrency_safe(&self, _: &SearchInput) -> bool {
        true
    }

    async fn validate_input(&self, input: &SearchInput, _: &Context) -> Result<(), ToolError> {
        if !(1..=MAX_QUERY_CHARS).contains(&input.query.trim().chars().count()) {
            return Err(ToolError::invalid(
                "The query must have 1 to 400 characters. Give a few key words.",
            ));
        }
        input.filters().map(drop)
    }

    async fn call(
        &self,
        input: SearchInput,
        cx: Context,
    ) -> Result<Reply<SearchResults>, ToolError> {
        let backend =
            self.backend_for(cx.session()).ok_or("No search back end is set up. Tell the user.")?;
        let (allowed, blocked) = input.filters()?;
        let request = SearchRequest {
            query: input.query.trim().to_owned(),
            allowed_domains: allowed.iter().map(Site::to_string).collect(),
            blocked_domains: blocked.iter().map(Site::to_string).collect(),
            cx,
        };
        let mut results = backend.search(&request).await.map_err(|error| {
            ToolError::failed(format!(
                "The search failed: {error}. Try again later, or tell the user."
            ))
            .with_source(error)
        })?;
        filter(&mut results, &allowed, &blocked);
        Ok(results.into())
    }

    fn to_blocks(&self, results: &SearchResults) -> Option<Vec<Block>> {
        let mut parts = Vec::new();
        for (index, SearchHit { title, url, snippet }) in results.hits.iter().enumerate() {
            parts.push(
                format!("{}. {title}\n   {url}\n   {snippet}", index + 1).trim_end().to_owned(),
            );
        }
        if parts.is_empty() {
            parts.push("No results. Try other words, or fewer domain filters.".to_owned());
        }
        parts.extend(
            results
                .summary
                .iter()
                .map(|summary| format!("Summary by the searching model: {summary}")),
        );
        parts.extend(results.notes.iter().map(|note| format!("[{note}]")));
        Some(vec![Block::text(parts.join("\n\n"))])
    }

    fn render_call(&self, input: &SearchInput) -> Option<String> {
        Some(format!("Search the web for {:?}", input.query))
    }

    fn render_result(&self, results: &SearchResults) -> Option<String> {
        Some(format!("Results: {}", results.hits.len()))
    }
}

/// A back end may ignore the filters, so they are applied to whatever it returns.
fn filter(results: &mut SearchResults, allowed: &[Site], blocked: &[Site]) {
    let found = results.hits.len();
    results.hits.retain_mut(|hit| {
        let Ok(url) = Url::parse(&hit.url) else { return false };
        let spanned_by = |sites: &[Site]| sites.iter().any(|site| site.spans(&url));
        hit.url = url.to_string();
        matches!(url.scheme(), "http" | "https")
            && (allowed.is_empty() || spanned_by(allowed))
            && !spanned_by(blocked)
    });
    if results.hits.len() < found {
        // It may rest on what was removed.
        results.summary = None;
    }
    let mut seen = HashSet::new();
    results.hits.retain(|hit| seen.insert(hit.url.clone()));
    if results.hits.len() > MAX_HITS {
        results
            .notes
            .push(format!("The first {MAX_HITS} of {} results are shown.", results.hits.len()));
        results.hits.truncate(MAX_HITS);
    }
    for hit in &mut results.hits {
        hit.title = clip_to_line(&hit.title, MAX_TITLE_CHARS);
        hit.snippet = clip_to_line(&hit.snippet, MAX_SNIPPET_CHARS);
    }
}

impl std::fmt::Debug for WebSearch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WebSearch").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
