//! Getting the user's attention.

#[cfg(feature = "http")]
pub(crate) mod webhook;

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{
    Access, BoxError, ChildKind, Context, Extension, Inherit, NamedAccess, Opinion, Prepared,
    Reply, SessionState, Tool, ToolError, ToolHints, async_trait,
};

const MAX_PER_MINUTE: usize = 5;

/// A message for the user.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Notification {
    /// What the user should know.
    #[schemars(length(max = 1000))]
    pub message: String,
    /// A few words above it.
    #[schemars(length(max = 100))]
    pub title: Option<String>,
}

/// A way to reach the user.
#[async_trait]
pub trait Notifier: Send + Sync {
    /// Delivers a notification, whose secrets are masked. The model sees an error's message.
    async fn notify(&self, notification: Notification) -> Result<(), BoxError>;
}

/// Rings the terminal's bell and prints the message, on standard error.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Bell;

impl Bell {
    /// The notifier.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Notifier for Bell {
    async fn notify(&self, notification: Notification) -> Result<(), BoxError> {
        let title = notification.title.map(|title| title + ": ").unwrap_or_default();
        // The model's text must not be able to command the terminal.
        let text = (title + &notification.message).replace(char::is_control, " ");
        Ok(spawn_blocking(move || writeln!(std::io::stderr(), "\x07{text}")).await??)
    }
}

/// When the conversation's recent notifications were sent.
#[derive(Default)]
struct Recent(Mutex<Vec<Instant>>);

impl Extension for Recent {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl Recent {
    fn admit(&self) -> Result<(), ToolError> {
        let mut sent = lock(&self.0);
        sent.retain(|time| time.elapsed() < Duration::from_secs(60));
        if sent.len() >= MAX_PER_MINUTE {
            return Err(ToolError::failed(format!(
                "{MAX_PER_MINUTE} notifications have gone in the last minute, which is the limit. \
                 Put the rest in your reply."
            )));
        }
        sent.push(Instant::now());
        Ok(())
    }
}

/// Notifies the user through each of the host's [`Notifier`]s. It needs no approval, since the
/// user is away. Without a notifier it is not offered.
#[derive(Clone, Default)]
pub struct PushNotification {
    notifiers: Vec<Arc<dyn Notifier>>,
}

impl PushNotification {
    /// The tool, with no notifier yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a way to reach the user.
    #[must_use]
    pub fn notifier(mut self, notifier: impl Notifier + 'static) -> Self {
        self.notifiers.push(Arc::new(notifier));
        self
    }
}

impl std::fmt::Debug for PushNotification {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PushNotification").field("notifiers", &self.notifiers.len()).finish()
    }
}

#[async_trait]
impl Tool for PushNotification {
    type Input = Notification;
    type Output = String;

    fn name(&self) -> &str {
        "PushNotification"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_adds()
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, _: &SessionState) -> bool {
        !self.notifiers.is_empty()
    }

    fn is_read_only(&self, _: &Notification) -> bool {
        true
    }

    async fn prepare(&self, input: &Notification, _: &Context) -> Result<Prepared, ToolError> {
        if input.message.trim().is_empty() {
            return Err(ToolError::invalid("`message` is empty. Say what the user should know."));
        }
        Ok(Prepared::new([Access::Named(NamedAccess::new(self.name(), "user"))]))
    }

    async fn check_permissions(&self, _: &Notification, _: &Context) -> Opinion {
        Opinion::allow("It reaches only the user, in a way that the host has set up.")
    }

    async fn call(&self, mut input: Notification, cx: Context) -> Result<Reply<String>, ToolError> {
        cx.extension::<Recent>().admit()?;
        let texts = input.title.iter_mut().chain([&mut input.message]);
        for text in texts {
            cx.session().secrets.mask(text);
        }
        let mut faults = Vec::new();
        for notifier in &self.notifiers {
            faults.extend(notifier.notify(input.clone()).await.err().map(|it| it.to_string()));
        }
        match (faults.len(), faults.join("; ")) {
            (0, _) => Ok("The notification was sent.".to_owned().into()),
            (failed, why) if failed < self.notifiers.len() => {
                Ok(format!("The notification was sent, though not in every way: {why}.").into())
            }
            (_, why) => Err(ToolError::failed(format!(
                "The notification was not sent: {why}. Put the message in your reply."
            ))),
        }
    }

    fn render_call(&self, input: &Notification) -> Option<String> {
        Some(format!("PushNotification({})", input.message))
    }
}
