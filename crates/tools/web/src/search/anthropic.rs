use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_core::{
    Block, BoxError, Context, Message, Model, ModelEvent, ModelRequest, Role, StopReason,
    async_trait,
};

use super::{SearchBackend, SearchHit, SearchRequest, SearchResults};

const MAX_USES: usize = 8;
const MAX_REQUESTS: usize = 10;

/// Has an Anthropic model search on the server's side, and lets it go on after a pause until it has
/// searched eight times. Snippets are the passages that it cites.
#[derive(Clone)]
pub struct AnthropicSearch {
    model: Arc<dyn Model>,
}

impl AnthropicSearch {
    /// Searches through `model`.
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self { model }
    }

    /// Streams one reply into `findings`, and returns its blocks.
    async fn reply(
        &self,
        request: &ModelRequest,
        findings: &mut Findings,
        cx: &Context,
    ) -> Result<(Vec<Block>, StopReason), BoxError> {
        let budget = &cx.session().budget;
        budget.check()?;
        let mut stream = self.model.stream(request).await?;
        let mut blocks = Vec::new();
        let mut charged = 0;
        while let Some(event) = std::future::poll_fn(|task| stream.as_mut().poll_next(task)).await {
            match event? {
                ModelEvent::Block(block) => {
                    findings.add(&block, cx);
                    blocks.push(block);
                }
                ModelEvent::Usage(usage) if usage.total() > charged => {
                    let _ = budget.charge_tokens(usage.total() - charged);
                    charged = usage.total();
                }
                ModelEvent::Stop(stop) => return Ok((blocks, stop)),
                _ => {}
            }
        }
        Err("the model's reply broke off".into())
    }
}

#[async_trait]
impl SearchBackend for AnthropicSearch {
    async fn search(&self, search: &SearchRequest) -> Result<SearchResults, BoxError> {
        let mut tool =
            json!({"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_USES});
        for (key, domains) in [
            ("allowed_domains", &search.allowed_domains),
            ("blocked_domains", &search.blocked_domains),
        ] {
            if !domains.is_empty() {
                tool[key] = json!(domains);
            }
        }
        let mut request = ModelRequest::new(include_str!("searcher.md"), &search.query);
        request.tools = vec![tool];

        let mut findings = Findings::default();
        let mut said = Vec::new();
        for _ in 0..MAX_REQUESTS {
            let (blocks, stop) = match self.reply(&request, &mut findings, &search.cx).await {
                Ok(reply) => reply,
                Err(error) => return findings.finish(Some(error.to_string())),
            };
            match stop {
                StopReason::Refusal => return Err("the model refused this query".into()),
                // `max_uses` counts within one request, so the total is kept here.
                StopReason::Paused if findings.answered >= MAX_USES => break,
                StopReason::Paused => {}
                StopReason::Other(reason) => return findings.finish(Some(reason)),
                _ => return findings.finish(None),
            }
            // The reply goes back as it came, with the same tools: its thinking is signed with them.
            said.extend(blocks);
            request.messages.truncate(1);
            if !said.is_empty() {
                request.messages.push(Arc::new(Message::new(Role::Assistant, said.clone())));
            }
        }
        findings.finish(Some("the model was stopped before it had finished".into()))
    }
}

#[derive(Default)]
struct Findings {
    hits: Vec<SearchHit>,
    summary: String,
    errors: Vec<String>,
    answered: usize,
}

impl Findings {
    fn add(&mut self, block: &Block, cx: &Context) {
        match block {
            Block::Text { text, extra, .. } => {
                self.summary += text;
                extra
                    .get("citations")
                    .and_then(Value::as_array)
                    .into_iter()
                    .flatten()
                    .for_each(|each| self.cite(each));
            }
            Block::Other(call) if call["type"] == "server_tool_use" => {
                cx.progress(format!("Searching for {}\n", call["input"]["query"]));
            }
            Block::Other(result) if result["type"] == "web_search_tool_result" => {
                self.answered += 1;
                // What came before a search was only the model announcing it.
                self.summary.clear();
                if let Some(code) = result["content"]["error_code"].as_str() {
                    cx.progress(format!("Search error: {code}\n"));
                    self.errors.push(code.to_owned());
                } else {
                    let hits = SearchHit::list(&result["content"], "snippet");
                    cx.progress(format!("Results: {}\n", hits.len()));
                    self.hits.extend(hits);
                }
            }
            _ => {}
        }
    }

    fn cite(&mut self, citation: &Value) {
        let hit = self.hits.iter_mut().find(|hit| citation["url"] == hit.url.as_str());
        if let (Some(hit), Some(passage)) = (hit, citation["cited_text"].as_str())
            && !hit.snippet.contains(passage)
        {
            hit.snippet.extend([" ", passage]);
        }
    }

    fn finish(mut self, interruption: Option<String>) -> Result<SearchResults, BoxError> {
        self.errors.extend(interruption);
        self.errors.dedup();
        if self.hits.is_empty() && !self.errors.is_empty() {
            return Err(self.errors.join(", ").into());
        }
        if self.answered == 0 {
            return Err("the model answered without searching".into());
        }
        Ok(SearchResults {
            hits: self.hits,
            summary: Some(self.summary.trim().to_owned()).filter(|summary| !summary.is_empty()),
            notes: self
                .errors
                .iter()
                .map(|error| format!("The results may be incomplete: {error}."))
                .collect(),
        })
    }
}

impl std::fmt::Debug for AnthropicSearch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AnthropicSearch").field("model", &self.model.info().name).finish()
    }
}
