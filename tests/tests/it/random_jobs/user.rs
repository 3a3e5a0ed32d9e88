//! The person at the keyboard, who may write to the agent or stop it at any moment.

use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use toolyard::agent::Steering;
use toolyard::support::lock;
use toolyard::{Block, Cancellation, Extension, Message, Role};

use super::ledger::{Lane, Ledger};

/// Clones share it.
#[derive(Clone, Default)]
pub(super) struct User {
    controls: Arc<Mutex<Option<Controls>>>,
    ledger: Arc<Mutex<Ledger>>,
    notes: Arc<Mutex<Vec<String>>>,
}

impl Extension for User {}

/// The ways to reach the work that is under way.
#[derive(Clone)]
pub(super) struct Controls {
    pub(super) steering: Steering,
    pub(super) cancel: Cancellation,
    /// Has the host drop its future.
    pub(super) drop: Cancellation,
}

impl User {
    pub(super) fn hold(&self, controls: Option<Controls>) {
        *lock(&self.controls) = controls;
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// Notes that a case has been reached.
    pub(super) fn note(&self, case: impl Into<String>) {
        lock(&self.notes).push(case.into());
    }

    pub(super) fn has_noted(&self, case: &str) -> bool {
        lock(&self.notes).iter().any(|noted| noted == case)
    }

    pub(super) fn notes(&self) -> Vec<String> {
        lock(&self.notes).clone()
    }

    /// Writes to the agent, stops it, or does both.
    pub(super) fn act(&self, random: &mut Rng, moment: &str) {
        let Some(controls) = lock(&self.controls).clone() else { return };
        let choice = random.u32(..10);
        if choice < 7 {
            self.write(&controls.steering, random, moment);
        }
        if choice >= 6 {
            match random.u32(..3) {
                0 => {
                    self.note(format!("interrupt {moment}"));
                    controls.steering.interrupt();
                }
                1 => {
                    self.note(format!("cancel {moment}"));
                    controls.cancel.cancel();
                }
                _ => {
                    self.note(format!("drop {moment}"));
                    controls.drop.cancel();
                }
            }
        }
    }

    pub(super) fn write(&self, steering: &Steering, random: &mut Rng, moment: &str) {
        let lane = if random.bool() { Lane::NextStep } else { Lane::AfterAnswer };
        let message = self.compose(random, lane);
        let image = if message.content.iter().any(is_image) { " with an image" } else { "" };
        if lane == Lane::NextStep {
            self.note(format!("send{image} {moment}"));
            steering.send(message);
        } else {
            self.note(format!("send_after_answer{image} {moment}"));
            steering.send_after_answer(message);
        }
    }

    /// A message unlike any other, which the ledger then expects.
    pub(super) fn compose(&self, random: &mut Rng, lane: Lane) -> Message {
        let mut ledger = self.ledger();
        let number = ledger.count_sent();
        let text = format!("This is my message {number}.");
        let image = Block::image("image/png", format!("{number:08}"));
        let blocks = match random.u32(..60) {
            0 => vec![Block::text(text + &" It is a long one.".repeat(random.usize(200..2_000)))],
            1..4 => vec![image],
            4..14 => vec![Block::text(text), image],
            _ => vec![Block::text(text)],
        };
        let message = Message::new(Role::User, blocks);
        ledger.expect(message.clone(), lane);
        message
    }
}

pub(super) fn is_image(block: &Block) -> bool {
    block.kind() == "image"
}
