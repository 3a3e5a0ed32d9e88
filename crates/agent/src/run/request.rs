//! Gets the next request ready.

use std::ops::ControlFlow::{self, Break, Continue};

use toolyard_core::{Block, Message, ModelRequest, Role};

use super::Run;
use crate::repetition::Repetition;
use crate::{Agent, End};

const CUT_OFF_NOTICE: &str = "Your last reply was cut off, because your context was full. There is \
    room now. Give that reply again, whole.";

impl Run<'_> {
    /// The next request, with the user's latest messages, and with room made for it.
    pub(super) async fn next_request(&mut self) -> ControlFlow<End, ModelRequest> {
        let ends_with_reply =
            |agent: &Agent| agent.history().last().is_some_and(|last| last.role == Role::Assistant);
        // A paused reply must go back as it is, with nothing after it.
        let is_paused = ends_with_reply(self.agent) && !self.was_cut_off;
        loop {
            if !is_paused {
                self.add_steering();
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
        let fitted = self.stops.race(self.agent.context.fit(&mut request)).await;
        let usage = self.agent.context.take_usage();
        self.usage += usage;
        self.agent.usage += usage;
        let fitted = match fitted? {
            Ok(fitted) => fitted,
            Err(error) => return Break(End::for_want_of_room(error)),
        };
        self.agent.take_over(&request, &fitted);
        if fitted.tokens < fitted.tokens_before {
            // The model may rightly repeat a call whose result it no longer has.
            self.repetition = Repetition::default();
        }
        Continue(request)
    }
}
