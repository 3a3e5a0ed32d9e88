//! Tools that wait, schedule, notify and watch. What happens later reaches the model through the
//! session's [inbox](toolyard_core::Inbox), and ends with the session.
//!
//! | Tools | The host gives |
//! |-|-|
//! | [`Sleep`] | |
//! | [`CronCreate`], [`CronList`], [`CronDelete`] | A [`Cron`], with a file for durable schedules |
//! | [`PushNotification`] | A [`Notifier`]: [`Bell`], `Webhook` or its own |
//! | [`SendUserFile`] | A [`FileDelivery`]: [`Outbox`] or its own |
//! | `RemoteTrigger`, `SubscribePr` | An `Endpoint` for each trigger, and one for GitHub |
//!
//! A tool that has been given nothing stays out of the pool. The last row and `Webhook` need the
//! cargo feature `http`, which is on by default.
//!
//! ```
//! use serde_json::json;
//! use toolyard_test::ToolBench;
//! use toolyard_triggers::{Outbox, SendUserFile};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let outbox = folder.path();
//! let bench = ToolBench::new(SendUserFile::new().delivery(Outbox::new(outbox)))?;
//! bench.write("report.csv", "a,b\n")?;
//! bench.call("SendUserFile", json!({"file_path": "report.csv"})).await;
//! assert_eq!(std::fs::read_to_string(outbox.join("report.csv"))?, "a,b\n");
//! # Ok(()) }
//! ```

mod cron;
#[cfg(feature = "http")]
mod endpoint;
mod files;
mod notify;
#[cfg(feature = "http")]
mod pull_requests;
#[cfg(feature = "http")]
mod remote;
mod sleep;

pub use cron::{
    Cron, CronCreate, CronCreateInput, CronDelete, CronDeleteInput, CronList, CronListInput,
    Schedule,
};
pub use files::{FileDelivery, Outbox, SendFileInput, SendUserFile, UserFile};
pub use notify::{Bell, Notification, Notifier, PushNotification};
pub use sleep::{Sleep, SleepInput, SleepOutput};
#[cfg(feature = "http")]
pub use {
    endpoint::{Endpoint, EndpointError},
    notify::webhook::Webhook,
    pull_requests::{SubscribeInput, SubscribeOutput, SubscribePr},
    remote::{RemoteTrigger, TriggerInput},
};

/// The first `chars` characters. If there were more, a mark tells the model that the dots are ours.
fn clip_and_mark(text: &str, chars: usize) -> String {
    toolyard_core::support::clip_with_mark(text, chars, " [cut]")
}
