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
pub(super) use summary::is_summary;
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
        let Some(mut room) = Room::if_short(next, percent) else { return Ok(()) };

        if room.is_crowded_by_what_lasts() {
            // What follows takes from the user's own messages, or gives up. An estimate is no ground
            // for that, unless the host has asked to act early and the estimate is of text alone.
            let lasting = lasting::weight(next);
            let is_unsure = percent == 100 || lasting.images + lasting.pages > 0;
            if is_unsure && next.occasion == Occasion::Routine && room.lasting > room.window {
                return Ok(());
            }
            media::drop_old_attachments(next, room.window / 2);
            lasting::set_aside_unanswered(next, room.window).await;
            room.measure_again(next);
        }
        if room.is_hopeless() {
            return Err(ContextError::Full);
        }
        make_room(next, &room).await
    }
}

async fn make_room(next: &mut NextRequest<'_>, room: &Room) -> Result<(), ContextError> {
    let reminders = Reminders::collect(next.session()).await;
    let whole_from = newest::start_of_whole_turns(next, room);
    let clearing = Clearing::plan(next, whole_from, &reminders);

    if wants_a_summary(next, room, whole_from, &clearing) {
        let outcome = summary::replace_old_part(next, whole_from, room, reminders).await;
        next.with.summary_has_failed = outcome.is_err();
        let clearing_is_enough = room.used.saturating_sub(clearing.gain) <= room.ceiling();
        let can_go_on = next.occasion != Occasion::Demand && (clearing_is_enough || room.fits());
        match outcome {
            Ok(whole_from) => {
                newest::cut_to_fit(next, whole_from, room.ceiling()).await;
                return Ok(());
            }
            Err(error @ (ContextError::Model(_) | ContextError::Refused(_))) if can_go_on => {
                next.summary = None;
                next.warnings.push(format!("The context is filling up, and {error}"));
                if !clearing_is_enough {
                    return Ok(());
                }
            }
            Err(error) => return Err(error),
        }
    }
    // A small gain is not worth the prompt cache.
    if clearing.gain >= room.free() / 8 || room.used > room.ceiling() {
        clearing.carry_out(next).await;
    }
    newest::cut_to_fit(next, whole_from, room.ceiling()).await;
    Ok(())
}

/// Whether to summarise the messages before `whole_from`, rather than only clear their results.
fn wants_a_summary(
    next: &NextRequest<'_>,
    room: &Room,
    whole_from: usize,
    clearing: &Clearing,
) -> bool {
    let old_part = summary::new_material(next, whole_from);
    if next.occasion == Occasion::Demand {
        return old_part >= MIN_TOKENS_TO_SUMMARISE;
    }
    let old_part_after_clearing = old_part.saturating_sub(clearing.gain);
    let used_after_clearing = room.used.saturating_sub(clearing.gain);
    if used_after_clearing > room.ceiling() {
        return old_part_after_clearing >= MIN_TOKENS_TO_SUMMARISE;
    }
    // Clearing would do for now. But if it leaves much, the next rewrite would come too soon.
    let leaves_much =
        used_after_clearing > room.goal() && old_part_after_clearing >= room.free() / 4;
    leaves_much && !next.with.summary_has_failed
}
