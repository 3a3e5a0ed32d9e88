//! Gets the next request ready.

use std::ops::ControlFlow::{self, Break, Continue};

use toolyard_core::{Block, Message, ModelRequest, Role};

use super::Run;
use crate::context::CUT_OFF_NOTICE;
use crate::{Agent, End, Occasion};

impl Run<'_> {
    /// The next request, with the user's latest messages, and with room made for it.
    pub(super) async fn next_request(&mut self) -> ControlFlow<End, ModelRequest> {
        let ends_with_reply =
            |agent: &Agent| agent.history().last().is_some_and(|last| last.role == Role::Assistant);
        // A paused reply must go back as it is, with nothing after it.
        let is_paused = ends_with_reply(self.agent) && !self.was_cut_off;
        loop {
            if !is_paused {
                self.add_hook_notes();
                self.add_steering().await?;
            }
            let request = self.fitted_request().await?;
            if std::mem::take(&mut self.was_cut_off) && ends_with_reply(self.agent) {
                self.agent.append(Message::new(Role::User, vec![Block::notice(CUT_OFF_NOTICE)]));
                continue;
            }
            // A summary takes long enough for the user to write again.
            if is_paused || !self.agent.steering.new_message_signal().is_cancelled() {
                return Continue(request);
            }
        }
    }

    async fn fitted_request(&mut self) -> ControlFlow<End, ModelRequest> {
        let mut request = self.agent.request();
        let fitted = self.agent.fit(&mut request, Occasion::Routine, &self.stops).await;
        let usage = self.agent.context.take_usage();
        self.usage += usage;
        self.agent.usage += usage;
        let fitted = match fitted? {
            Ok(fitted) => fitted,
            Err(error) => return Break(End::for_want_of_room(error)),
        };
        if fitted.tokens < fitted.tokens_before {
            self.repetition.note_room_made();
        }
        Continue(request)
    }
}
