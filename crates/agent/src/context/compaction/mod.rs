//! The ready-made strategy. This file decides which steps to take; each step has a file of its own.

mod clear;
mod lasting;
mod media;
mod newest;
mod record;
mod reminders;
mod room;
mod store;
mod summary;

pub use lasting::FORK_MARKER;
use toolyard_core::async_trait;

use self::clear::Clearing;
use self::reminders::Reminders;
use self::room::Room;
use super::{ContextError, ContextStrategy, NextRequest, Occasion};

/// Less than this is not worth a request for a summary, which would hardly be shorter.
const MIN_TOKENS_TO_SUMMARISE: u64 = 200;

/// The ready-made [`ContextStrategy`]. When room is short it frees much at once, in up to three
/// steps:
///
/// 1. It stores old results in files, and leaves a stub that says where each one is.
/// 2. If that is not enough, it has the model summarise the oldest part. The user's messages stay
///    word for word, and the newest turns stay whole.
/// 3. If the newest results alone are too large, it stores them and shows what fits.
///
/// It also keeps a request within its API's limits on bytes, images and PDF pages, by dropping the
/// oldest media.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compaction {
    /// `None` if it acts only on demand.
    percent: Option<u8>,
}

impl Compaction {
    /// Acts only when a request would be refused.
    pub fn new() -> Self {
        Self::at_percent(100)
    }

    /// Acts when a request fills this share of the window, from 1 to 100. Acting early, such as at
    /// 80, leaves the model room for long replies.
    pub fn at_percent(percent: u8) -> Self {
        Self { percent: Some(percent.clamp(1, 100)) }
    }

    /// Acts only when the host asks. A request that is refused for its length ends the run.
    pub fn off() -> Self {
        Self { percent: None }
    }
}

impl Default for Compaction {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl ContextStrategy for Compaction {
    async fn fit(&self, next: &mut NextRequest<'_>) -> Result<(), ContextError> {
        let percent = match self.percent {
            Some(percent) => percent,
            None if next.occasion == Occasion::Demand => 100,
            None => return Ok(()),
        };
        media::keep_within_api_limits(next);
        let Some(room) = Room::if_short(next, percent) else { return Ok(()) };
        let with_fewer_media = next.request.messages.clone();

        match make_room(next, room).await {
            // The job can go on, and the summary is tried again when nothing else helps.
            Err(error @ ContextError::Model(_))
                if next.occasion == Occasion::Routine && room.fits() =>
            {
                next.request.messages = with_fewer_media;
                next.warning = Some(format!("The context is filling up, and {error}"));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

async fn make_room(next: &mut NextRequest<'_>, mut room: Room) -> Result<(), ContextError> {
    if room.is_crowded_by_what_lasts() {
        media::drop_old_attachments(next, room.window / 2);
        lasting::set_aside_unanswered(next, room.window).await;
        room.measure_again(next);
    }
    if room.is_hopeless() {
        return Err(ContextError::Full);
    }

    let reminders = Reminders::collect(next.session()).await;
    let mut whole_from = newest::start_of_whole_turns(next, &room);
    let clearing = Clearing::plan(next, whole_from, &reminders);
    let old_tokens = summary::new_material(next, whole_from).saturating_sub(clearing.gain);
    let after_clearing = room.used.saturating_sub(clearing.gain);

    let is_needed = after_clearing > room.ceiling() || next.occasion == Occasion::Demand;
    let is_a_large_step = after_clearing > room.goal() && old_tokens >= room.free() / 4;
    let is_worthwhile = is_a_large_step && !next.with.summary_has_failed;
    let has_material = old_tokens + clearing.gain >= MIN_TOKENS_TO_SUMMARISE;
    // On demand even old results are summarised. Otherwise clearing them is enough, and free.
    let has_enough = old_tokens >= MIN_TOKENS_TO_SUMMARISE
        || (has_material && next.occasion == Occasion::Demand);

    if has_enough && (is_needed || is_worthwhile) {
        // This stays set if the summary fails.
        next.with.summary_has_failed = true;
        whole_from = summary::replace_old_part(next, whole_from, &room, reminders).await?;
        next.with.summary_has_failed = false;
    } else if clearing.gain >= room.free() / 8 || room.used > room.ceiling() {
        clearing.carry_out(next).await;
    }
    newest::cut_to_fit(next, whole_from, room.ceiling()).await;
    Ok(())
}
