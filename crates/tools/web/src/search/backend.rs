use serde::Serialize;
use toolyard_core::{BoxError, Context, async_trait};

/// Runs searches for [`WebSearch`](crate::WebSearch), which applies the domain filters again to what comes back.
#[async_trait]
pub trait SearchBackend: Send + Sync {
    /// Searches. An error's text reaches the model.
    async fn search(&self, request: &SearchRequest) -> Result<SearchResults, BoxError>;
}

/// One search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchRequest {
    /// What to search for.
    pub query: String,
    /// If there are any, results must be from these. Each is a host with an optional path.
    pub allowed_domains: Vec<String>,
    /// Results must not be from these. Empty if any are allowed.
    pub blocked_domains: Vec<String>,
    /// The call, for progress and the budget.
    pub cx: Context,
}

/// What a search found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchResults {
    /// The results, best first.
    pub hits: Vec<SearchHit>,
    /// What a searching model made of them.
    pub summary: Option<String>,
    /// Why they may be incomplete.
    pub notes: Vec<String>,
}

impl SearchResults {
    /// Just results.
    pub fn new(hits: Vec<SearchHit>) -> Self {
        Self { hits, ..Self::default() }
    }
}

/// One result, in plain text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchHit {
    /// The page's title.
    pub title: String,
    /// Where it is.
    pub url: String,
    /// A passage from it; may be empty.
    pub snippet: String,
}

impl SearchHit {
    /// A result.
    pub fn new(
        title: impl Into<String>,
        url: impl Into<String>,
        snippet: impl Into<String>,
    ) -> Self {
        Self { title: title.into(), url: url.into(), snippet: snippet.into() }
    }

    /// The results in a JSON list of objects with `title`, `url`, and the snippet under `snippet_key`.
    pub(super) fn list(list: &serde_json::Value, snippet_key: &str) -> Vec<Self> {
        let hit = |item: &serde_json::Value| {
            let text = |key| item[key].as_str().unwrap_or_default();
            Some(Self::new(text("title"), item["url"].as_str()?, text(snippet_key)))
        };
        list.as_array().into_iter().flatten().filter_map(hit).collect()
    }
}
