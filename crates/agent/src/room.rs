//! How an agent uses its [`ContextKeeper`](crate::ContextKeeper).

use std::ops::ControlFlow::{self, Break, Continue};

use toolyard_core::{Cancellation, ModelRequest};

use crate::history::Cause;
use crate::stops::Stops;
use crate::{Agent, AgentEvent, ContextError, End, Fitted, Occasion, instructions};

impl Agent {
    /// Makes room in the context now, as the [strategy](Self::context_strategy) sees fit. The
    /// default one has the model summarise all but the newest turns.
    ///
    /// # Errors
    ///
    /// If no summary could be written, calls are waiting for approval, or it was
    /// [interrupted](crate::Steering::interrupt). The history is then as it was, as it is if this
    /// future is dropped.
    pub async fn compact(&mut self) -> Result<Fitted, ContextError> {
        let stops = Stops::new(self, Cancellation::new());
        instructions::prepare(self, &stops.cancellation).await;
        let mut request = self.request();
        let fitted = self.fit(&mut request, Occasion::Demand, &stops).await;
        self.usage += self.context.take_usage();
        match fitted {
            Continue(fitted) => fitted,
            Break(End::Budget(limit)) => Err(ContextError::Budget(limit)),
            Break(_) => Err(ContextError::Cancelled),
        }
    }

    /// Lets the strategy see the request, and keeps what it makes of it as the history.
    pub(crate) async fn fit(
        &mut self,
        request: &mut ModelRequest,
        occasion: Occasion,
        stops: &Stops,
    ) -> ControlFlow<End, Result<Fitted, ContextError>> {
        let announce = || {
            for observer in &self.observers {
                observer(AgentEvent::Summarising {});
            }
        };
        let outcome = stops.race(self.context.run_strategy(request, occasion, &announce)).await?;
        let Ok(fitted) = &outcome else { return Continue(outcome) };
        if fitted.is_changed {
            self.rewrite(Cause::Shrunk, request.messages.clone());
            let Fitted { tokens_before, tokens, .. } = *fitted;
            self.tell(AgentEvent::Compacted { tokens_before, tokens });
        }
        for message in &fitted.warnings {
            self.tell(AgentEvent::Warning { message });
        }
        Continue(outcome)
    }
}
