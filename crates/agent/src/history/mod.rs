//! A conversation's messages, and the points that it can be rewound to.
//!
//! An agent and its transcript each keep a [`History`] and make the same changes to it. Reading a
//! transcript makes them again, which is how the points outlive a restart.

pub(crate) mod moment;
pub(crate) mod rewrite;
pub(crate) mod voice;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::Message;
use toolyard_core::support::delta::Delta;

use self::moment::Moment;
use self::voice::{as_the_user_sent, is_from_user};

#[derive(Clone, Default)]
pub(crate) struct History {
    messages: Vec<Arc<Message>>,
    /// One for each of the user's messages, oldest first.
    points: Vec<Point>,
    /// The newest moment that is in memory, which the next is compared with.
    latest_moment: Value,
    pub(crate) keeps: Keeps,
}

/// Which points keep their moments, and the messages before them, in memory once those messages
/// have been rewritten.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Keeps {
    #[default]
    All,
    /// None needs to, because a transcript has them.
    Nothing,
    /// A transcript is being read again, to rewind to the point with this index.
    Only(usize),
}

/// Where the messages before a point are.
#[derive(Clone)]
enum Earlier {
    /// The history still starts with them.
    AtTheStart,
    /// This starts with them.
    SetAside(Arc<[Arc<Message>]>),
    InTheTranscript,
}

/// The conversation just before one of the user's messages.
#[derive(Clone)]
struct Point {
    message: Arc<Message>,
    /// How many messages came before it.
    length: usize,
    earlier: Earlier,
    /// The [`Delta`] from the last moment in memory before it to its own, as JSON text, which takes
    /// far less memory than values do. A moment is null if it is not known. This is `None` if only
    /// the transcript has it.
    moment: Option<Box<str>>,
}

/// Why a history changed other than by growing. Transcripts store this.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// Room was made. It is the same conversation, so every point stays.
    Shrunk,
    /// The host gave another history.
    Replaced,
    /// It went back to the point with this index.
    Rewound(usize),
}

impl History {
    pub(crate) fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    /// The messages that have a point.
    pub(crate) fn user_messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.points.iter().map(|point| &point.message)
    }

    /// `moment` is called only if the message is the user's.
    pub(crate) fn push(&mut self, message: Arc<Message>, moment: impl FnOnce() -> Option<Moment>) {
        if is_from_user(&message) {
            self.add_point(message.clone(), self.messages.len(), json!(moment()));
        }
        self.messages.push(message);
    }

    fn add_point(&mut self, message: Arc<Message>, length: usize, moment: Value) {
        let mut point = Point { message, length, earlier: Earlier::AtTheStart, moment: None };
        let is_unwanted = matches!(self.keeps, Keeps::Only(index) if index != self.points.len());
        if !is_unwanted {
            let change = Delta::between(&self.latest_moment, &moment);
            point.moment = Some(json!(change).to_string().into());
            self.latest_moment = moment;
        }
        self.points.push(point);
    }

    pub(crate) fn rewrite(&mut self, cause: Cause, messages: Vec<Arc<Message>>) {
        match cause {
            Cause::Shrunk => self.set_aside_for_points(),
            Cause::Rewound(index) => self.keep_points(index),
            Cause::Replaced if messages == self.messages => {}
            Cause::Replaced => self.match_points_to(&messages),
        }
        self.messages = messages;
    }

    /// The points that still rely on the history's start get one copy of it to share.
    fn set_aside_for_points(&mut self) {
        let length = self.points.last().map_or(0, |newest| newest.length);
        let start: Arc<[_]> = self.messages.iter().take(length).cloned().collect();
        for (index, point) in self.points.iter_mut().enumerate() {
            if let Earlier::AtTheStart = point.earlier {
                let is_kept = self.keeps == Keeps::All || self.keeps == Keeps::Only(index);
                point.earlier = if is_kept {
                    Earlier::SetAside(start.clone())
                } else {
                    Earlier::InTheTranscript
                };
            }
        }
        if self.keeps == Keeps::Nothing {
            self.points.iter_mut().for_each(|point| point.moment = None);
            self.latest_moment = Value::Null;
        }
    }

    fn keep_points(&mut self, count: usize) {
        self.points.truncate(count);
        self.latest_moment = moment_after(&self.points);
    }

    /// Keeps the points' moments as far as the user's messages are the same. The others get new
    /// points, whose moments are not known. Nothing that the host has removed comes back.
    fn match_points_to(&mut self, messages: &[Arc<Message>]) {
        let from_user: Vec<_> =
            messages.iter().enumerate().filter(|(_, it)| is_from_user(it)).collect();
        let words = |message: &Message| as_the_user_sent(message).text();
        let pairs = self.points.iter().zip(&from_user);
        let same =
            pairs.take_while(|(point, (_, new))| words(&point.message) == words(new)).count();
        self.keep_points(same);
        for (point, (index, message)) in self.points.iter_mut().zip(&from_user) {
            point.message = Arc::clone(message);
            point.length = *index;
            point.earlier = Earlier::AtTheStart;
        }
        for (index, message) in from_user.into_iter().skip(same) {
            self.add_point(message.clone(), index, Value::Null);
        }
    }

    /// The messages before the point with this index, if they are in memory.
    pub(crate) fn messages_at(&self, index: usize) -> Option<Vec<Arc<Message>>> {
        let point = self.points.get(index)?;
        let source = match &point.earlier {
            Earlier::AtTheStart => &self.messages[..],
            Earlier::SetAside(messages) => messages,
            Earlier::InTheTranscript => return None,
        };
        Some(source.iter().take(point.length).cloned().collect())
    }

    /// Whether the point with this index has its moment in memory.
    pub(crate) fn has_moment_at(&self, index: usize) -> bool {
        self.points.get(index).is_some_and(|point| point.moment.is_some())
    }

    /// The session's state at the point with this index, if it is known and in memory.
    pub(crate) fn moment_at(&self, index: usize) -> Option<Moment> {
        if !self.has_moment_at(index) {
            return None;
        }
        serde_json::from_value(moment_after(&self.points[..=index])).ok()
    }
}

/// The last moment that these points have in memory.
fn moment_after(points: &[Point]) -> Value {
    let mut moment = Value::Null;
    for change in points.iter().filter_map(|point| point.moment.as_deref()) {
        let change = serde_json::from_str::<Delta>(change).ok();
        moment = change.and_then(|change| change.apply(moment)).unwrap_or_default();
    }
    moment
}
