use std::sync::Arc;

use tokio::sync::watch;

use crate::{Message, ModelRequest};

/// The exchange that a turn's calls came from. The `auto` classifier, forks and the context tools
/// read it; a host that uses none of them need not give one.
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

    /// Gives the message that holds the calls, once it is complete or has broken off.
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
