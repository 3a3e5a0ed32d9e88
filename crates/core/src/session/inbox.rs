use std::collections::VecDeque;

use tokio::sync::watch;

const MAX_NOTICES: usize = 200;
pub(super) const MAX_NOTICE_BYTES: usize = 20_000;

/// Notices that wait for the model. They are sent after the next turn's results. Clones share them.
///
/// It holds the newest 200 notices, each cut at 20,000 bytes. If it had to drop older ones, the
/// model is told how many.
#[derive(Debug, Clone, Default)]
pub struct Inbox(watch::Sender<Waiting>);

#[derive(Debug, Default)]
struct Waiting {
    notices: VecDeque<String>,
    dropped: usize,
}

impl Inbox {
    /// Adds a notice.
    pub fn push(&self, notice: impl Into<String>) {
        let mut notice = notice.into();
        if notice.len() > MAX_NOTICE_BYTES {
            notice.truncate(notice.floor_char_boundary(MAX_NOTICE_BYTES));
            notice.push_str("\n[The rest of this notice was cut.]");
        }
        self.0.send_modify(|waiting| {
            if waiting.notices.len() == MAX_NOTICES {
                waiting.notices.pop_front();
                waiting.dropped += 1;
            }
            waiting.notices.push_back(notice);
        });
    }

    /// Takes every notice, oldest first.
    pub fn take(&self) -> Vec<String> {
        let mut taken = Waiting::default();
        self.0.send_if_modified(|waiting| {
            taken = std::mem::take(waiting);
            // Do not wake those who wait for a notice: there is none now.
            false
        });
        if taken.dropped > 0 {
            taken.notices.push_front(format!("[{} older notices were dropped.]", taken.dropped));
        }
        taken.notices.into()
    }

    /// Whether nothing is waiting.
    pub fn is_empty(&self) -> bool {
        self.0.borrow().notices.is_empty()
    }

    /// Returns as soon as something is waiting, and leaves it there.
    pub async fn wait(&self) {
        // This cannot fail, because `self` holds a sender.
        let _ = self.0.subscribe().wait_for(|waiting| !waiting.notices.is_empty()).await;
    }
}
