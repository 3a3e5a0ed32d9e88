//! Going back to before one of the user's messages.

mod notices;

use std::borrow::Cow;
use std::path::PathBuf;

use toolyard_core::support::clip_to_line;
use toolyard_core::{Forgotten, Message, Mode};
use toolyard_dispatch::{LastingCalls, Session};

use crate::Agent;
use crate::history::moment::Moment;
use crate::history::voice::as_the_user_sent;
use crate::history::{Cause, History};

/// What a [rewind](Agent::rewind) takes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewind {
    /// The conversation and the files.
    Everything,
    /// The history, and the state that goes with it: files read, todos and the shell's directory.
    Conversation,
    /// The changes to files.
    Files,
}

/// What a [rewind](Agent::rewind) did.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use = "some things may not have been restored"]
pub struct Rewound {
    /// The message that it went back to before, which the user may want to change and send again.
    pub message: Message,
    /// The files that are back as they were, or gone if they were created.
    pub restored: Vec<PathBuf>,
    /// What it could not restore, each in a sentence for the person.
    pub not_restored: Vec<String>,
}

/// Why a [rewind](Agent::rewind) did nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RewindError {
    /// [`Agent::user_messages`] has no message with that index.
    #[error("the user has sent {count} messages, so none has the index {index}; they count from 0")]
    #[non_exhaustive]
    NoSuchMessage {
        /// The index that was given.
        index: usize,
        /// How many messages there are.
        count: usize,
    },
    /// What came before a compaction is in the transcript, which could not be read.
    #[error("the earlier history is in the transcript, and {0}")]
    Transcript(#[source] std::io::Error),
}

impl Agent {
    /// The messages that the user has sent, oldest first, including those that steered a run.
    pub fn user_messages(&self) -> Vec<Message> {
        self.history.user_messages().map(|message| as_the_user_sent(message)).collect()
    }

    /// Goes back to before the message at `index` in [`user_messages`](Self::user_messages). That
    /// works past a compaction, and with a [`Transcript`](crate::Transcript) past a restart.
    ///
    /// Rules stay as they are, and so does the mode, except that plan mode comes back if it was on.
    /// A file that someone else has changed since is left alone, and reported.
    ///
    /// # Errors
    ///
    /// If there is no such message, or the transcript is needed and cannot be read. Nothing has changed then.
    pub async fn rewind(&mut self, index: usize, what: Rewind) -> Result<Rewound, RewindError> {
        let count = self.history.user_messages().count();
        let message = self.history.user_messages().nth(index).cloned();
        let message = message.ok_or(RewindError::NoSuchMessage { index, count })?;
        let history = self.history_for(index, count).await.map_err(RewindError::Transcript)?;
        let moment = history.moment_at(index);
        let messages = history.messages_at(index).filter(|_| what != Rewind::Files);
        drop(history);
        let mut rewound = Rewound {
            message: as_the_user_sent(&message),
            restored: Vec::new(),
            not_restored: Vec::new(),
        };
        let session = self.session.handle();
        for notice in self.recover_killed_changes().await {
            // Otherwise the half-made change is about to be taken back.
            if what == Rewind::Conversation || moment.is_none() {
                session.state().inbox.push(notice);
            }
        }

        match &moment {
            Some(moment) if what != Rewind::Conversation => {
                restore_files(&session, moment, &mut rewound).await
            }
            Some(_) => {}
            None => rewound.not_restored.push(NOT_RECORDED.to_owned()),
        }
        if let Some(messages) = messages {
            self.rewrite(Cause::Rewound(index), messages);
            if let Some(moment) = &moment {
                restore_session(&session, moment, &mut rewound);
            }
            notices::after_going_back(self, &message, moment.as_ref()).await;
        } else {
            session.tell_model_of_undo(&rewound.restored);
        }
        // Whatever the model saw, a file may no longer be like that.
        session.forget(&Forgotten::Everything);
        for job in session.state().jobs.list().iter().filter(|job| job.end().is_none()) {
            let description = clip_to_line(job.description(), 100);
            rewound
                .not_restored
                .push(format!("The job {} ({description}) is still running.", job.id()));
        }

        for transcript in &self.transcripts {
            if let Err(error) = transcript.save(self).await {
                rewound.not_restored.push(format!("The rewind is not saved yet: {error}."));
            }
        }
        Ok(rewound)
    }

    /// A history that has in memory what is needed to go back to the message with this index.
    async fn history_for(&self, index: usize, count: usize) -> std::io::Result<Cow<'_, History>> {
        if self.history.has_moment_at(index) {
            return Ok(Cow::Borrowed(&self.history));
        }
        // The history came from the transcript that was attached last.
        let transcript = self.transcripts.last().ok_or(std::io::ErrorKind::NotFound)?;
        Ok(Cow::Owned(transcript.history_for(index, count).await?))
    }
}

const NOT_RECORDED: &str = "The session's state at that message is not known, so no file, todo list \
    or directory was restored.";
const MARK_NOT_KNOWN: &str = "No file was restored, because a sub-agent's transcript does not say \
    which changes came after that message. Rewind its parent instead.";
const UNDONE_ALREADY: &str =
    "Some changes from before that message had been undone already, and were not made again.";

async fn restore_files(session: &Session, moment: &Moment, rewound: &mut Rewound) {
    if !moment.knows_its_mark(session) {
        return rewound.not_restored.push(MARK_NOT_KNOWN.to_owned());
    }
    let position = moment.position(session);
    if let Ok((earlier_changes, _)) = session.changes_around(position.mark).await
        && earlier_changes < position.changes
    {
        rewound.not_restored.push(UNDONE_ALREADY.to_owned());
    }
    let undone = session.undo_silently_to(position.mark).await;
    rewound.restored = undone.restored;
    rewound.not_restored.extend(undone.refused.iter().map(ToString::to_string));
    rewound.not_restored.extend(undone.remarks);
    rewound.not_restored.extend(lasting_calls_since(moment, session));
}

/// A sentence for each tool whose calls may have done what no checkpoint takes back.
fn lasting_calls_since(moment: &Moment, session: &Session) -> Vec<String> {
    let Some(now) = session.state().extensions.get::<LastingCalls>() else { return Vec::new() };
    now.since(&moment.extension().unwrap_or_default())
}

fn restore_session(session: &Session, moment: &Moment, rewound: &mut Rewound) {
    session.end_grants();
    session.state().extensions.rewind(&moment.extensions);

    // Plan mode forbids more than any other mode, but it may ask, which `dontAsk` forbids.
    if moment.mode == Mode::Plan && session.mode() != Mode::DontAsk {
        // If policy has disabled it, the mode stays, which is reported below.
        let _ = session.set_mode(Mode::Plan);
    }
    let mode = session.mode();
    if mode != moment.mode {
        rewound.not_restored.push(format!("The mode stays {mode}; it was {}.", moment.mode));
    }
    if Moment::of(session).moved_to != moment.moved_to {
        let cwd = session.directories().cwd.display().to_string();
        rewound.not_restored.push(format!("The session has moved since, and stays in {cwd}."));
    }
}
