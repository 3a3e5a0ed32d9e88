use std::sync::Arc;

use tokio::sync::watch;

use crate::{Message, ModelRequest};

/// The request and the reply that a turn's calls came from.
///
/// The classifier of `auto` mode, forked sub-agents and the context tools read it. A host that uses
/// none of them need not give one to its turns.
#[derive(Debug, Clone)]
pub struct Conversation {
    request: Arc<ModelRequest>,
    reply: watch::Sender<Option<Arc<Message>>>,
}

impl Conversation {
    /// A request whose reply may still be streaming.
    pub fn new(request: impl Into<Arc<ModelRequest>>) -> Self {
        Self { request: request.into(), reply: watch::Sender::new(None) }
    }

    /// Sets the message that holds the calls. Call it once the reply is complete or has broken off.
    pub fn set_reply(&self, reply: impl Into<Arc<Message>>) {
        self.reply.send_replace(Some(reply.into()));
    }

    /// What the model was sent.
    pub fn request(&self) -> &ModelRequest {
        &self.request
    }

    /// The message that holds the calls. Waits until the model has finished it.
    pub async fn reply(&self) -> Arc<Message> {
        let mut changes = self.reply.subscribe();
        loop {
            if let Some(reply) = changes.borrow_and_update().clone() {
                return reply;
            }
            // This cannot fail, because `self` holds a sender.
            let _ = changes.changed().await;
        }
    }
}
