use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::clip_to_line;
use toolyard_core::support::estimate_tokens;
use toolyard_core::{Context, Prepared, Reply, SessionState, Tool, ToolError, async_trait};
use toolyard_dispatch::ConversationAccess;

use super::{request, results};

const STUB: &str = "[This result was snipped. Make the call again if you need it.]";

pub(crate) struct Snip;

/// The results to drop.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Chosen {
    /// The ids of earlier calls.
    #[schemars(length(min = 1, max = 1000))]
    call_ids: Vec<String>,
}

#[async_trait]
impl Tool for Snip {
    type Input = Chosen;
    type Output = String;

    fn name(&self) -> &str {
        "Snip"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("snip.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        ConversationAccess::of(session) == Some(ConversationAccess::Rewrite)
    }

    async fn prepare(&self, _: &Chosen, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(
        &self,
        Chosen { call_ids }: Chosen,
        cx: Context,
    ) -> Result<Reply<String>, ToolError> {
        let mut chosen = results(request(&cx)?);
        if let Some(id) = call_ids.iter().find(|id| !chosen.iter().any(|it| it.call_id == *id)) {
            return Err(ToolError::invalid(format!(
                "Nothing was snipped, because no earlier result has the id {:?}. CtxInspect lists the ids.",
                clip_to_line(id, 100)
            )));
        }
        // Snipping costs the cache and the thinking, so a result that is small already is left.
        chosen.retain(|it| {
            call_ids.iter().any(|id| id == it.call_id) && it.tokens > estimate_tokens(STUB)
        });
        toolyard_agent::replace_results(
            &cx,
            chosen.iter().map(|it| (it.call_id.to_owned(), STUB.to_owned())),
        )?;
        let freed: usize = chosen.iter().map(|it| it.tokens - estimate_tokens(STUB)).sum();
        Ok(format!("Results snipped: {}. That frees about {freed} tokens.", chosen.len()).into())
    }
}
