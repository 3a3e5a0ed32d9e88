//! Keeps progress from filling a slow link, where results would have to wait behind it.
//!
//! What has been written says little, because ssh and the like take megabytes at once. So the host
//! is asked now and then whether it has caught up.

use toolyard_core::Progress;

use crate::link::Sender;
use crate::protocol::ToHost;

/// With this much on its way, progress is dropped.
const MOST_BYTES: usize = 128 << 10;
/// About the length of a message without its text.
const EMPTY_BYTES: usize = 100;

/// The progress that the host is not known to have.
#[derive(Default)]
pub(super) struct Underway {
    bytes: usize,
    /// How much of that was sent before the probe that has no answer yet.
    probed: Option<usize>,
}

impl Underway {
    pub(super) fn send(&mut self, ticket: u64, progress: Progress, sender: &Sender) {
        if self.bytes < MOST_BYTES {
            self.bytes += EMPTY_BYTES + progress.text.len();
            let _ = sender.send(&ToHost::Progress { ticket, progress });
            self.probe_if_due(sender);
        }
    }

    pub(super) fn take_answer(&mut self, sender: &Sender) {
        self.bytes -= self.probed.take().unwrap_or(0);
        self.probe_if_due(sender);
    }

    /// Early, so that a fast link's answer is back before anything is dropped.
    fn probe_if_due(&mut self, sender: &Sender) {
        if self.probed.is_none() && self.bytes >= MOST_BYTES / 4 {
            self.probed = Some(self.bytes);
            let _ = sender.send(&ToHost::Probe);
        }
    }
}
