//! The field `effort`: how hard an agent's model thinks.

use std::sync::Arc;
use std::time::Duration;

use toolyard_core::{Model, ModelError, ModelInfo, ModelRequest, ModelStream, async_trait};

use crate::library::Source;
use crate::library::frontmatter::Fields;

const LEVELS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

pub(crate) fn read(fields: &mut Fields, source: &mut Source<'_>) -> Option<String> {
    let level = fields.harmless_text("effort", source)?.to_lowercase();
    if LEVELS.contains(&level.as_str()) {
        return Some(level);
    }
    if level != "inherit" {
        source.warn(format!("`effort` has no effect: it must be one of {}", LEVELS.join(", ")));
    }
    None
}

/// A model that is asked for this effort.
pub(crate) struct WithEffort {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) effort: String,
}

impl WithEffort {
    fn ask(&self, request: &ModelRequest) -> ModelRequest {
        let mut request = request.clone();
        // A child with an effort of its own has set it already.
        request.effort.get_or_insert_with(|| self.effort.clone());
        request
    }
}

#[async_trait]
impl Model for WithEffort {
    fn info(&self) -> ModelInfo {
        self.model.info()
    }

    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
        self.model.stream(&self.ask(request)).await
    }

    async fn stream_reporting_retries(
        &self,
        request: &ModelRequest,
        on_retry: &(dyn Fn(ModelError, Duration) + Sync),
    ) -> Result<ModelStream, ModelError> {
        self.model.stream_reporting_retries(&self.ask(request), on_retry).await
    }
}
