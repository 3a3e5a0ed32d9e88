//! Going back: `/undo` and `/rewind`.

use std::sync::Arc;

use toolyard::BoxError;
use toolyard::agent::{Agent, Rewind};
use toolyard::disk::{Checkpoint, Checkpoints};

use crate::screen::{DIM, RED, Screen, YELLOW};

const REWIND_USAGE: &str =
    "/rewind N goes back to before that message. Add `chat` or `files` to take back only that.";

/// What `/undo` remembers. A mark is a position in the session's list of checkpoints.
#[derive(Default)]
pub(crate) struct Undo {
    /// The mark at which each answer began.
    answers: Vec<u64>,
    /// The changes that could not be undone.
    refused: Vec<u64>,
}

impl Undo {
    pub(crate) fn note_new_answer(&mut self, agent: &Agent) {
        self.answers
            .push(agent.session().state().extensions.get_or_default::<Checkpoints>().mark());
    }

    /// The mark of the answer that made the latest change. A change that was refused once is
    /// skipped, so that it does not keep earlier answers from being undone.
    fn next_mark(&self, changes: &[Checkpoint]) -> Option<u64> {
        let last_change = changes.iter().rfind(|change| !self.refused.contains(&change.mark))?;
        self.answers.iter().copied().rfind(|mark| *mark <= last_change.mark)
    }

    /// Takes back the changes of the latest answer that has any left.
    pub(crate) async fn undo(&mut self, agent: &Agent, screen: &Screen) -> Result<(), BoxError> {
        let checkpoints = agent.session().state().extensions.get_or_default::<Checkpoints>();
        let Some(mark) = self.next_mark(&list(&checkpoints).await?) else {
            screen.line(DIM, "There is nothing to undo.");
            return Ok(());
        };
        let undone = agent.session().undo_to(mark).await;
        // Any checkpoint that is left after the mark could not be undone.
        for checkpoint in list(&checkpoints).await? {
            if checkpoint.mark >= mark {
                self.refused.push(checkpoint.mark);
            }
        }
        for path in &undone.restored {
            screen.line(DIM, &format!("Restored {}", path.display()));
        }
        for error in &undone.refused {
            screen.line(RED, &error.to_string());
        }
        for remark in &undone.remarks {
            screen.line(YELLOW, remark);
        }
        Ok(())
    }
}

/// A long list is partly on the disk, so it is read off the async threads.
async fn list(checkpoints: &Arc<Checkpoints>) -> Result<Vec<Checkpoint>, BoxError> {
    let checkpoints = checkpoints.clone();
    Ok(tokio::task::spawn_blocking(move || checkpoints.list()).await?)
}

/// Goes back as the words after `/rewind` say. If they name no message, it lists the messages.
pub(crate) async fn rewind(agent: &mut Agent, words: &str, screen: &Screen) {
    let Some((index, what)) = read_choice(words) else { return list_messages(agent, screen) };
    let Ok(rewound) = agent.rewind(index, what).await else { return list_messages(agent, screen) };
    for path in &rewound.restored {
        screen.line(DIM, &format!("Restored {}", path.display()));
    }
    for problem in &rewound.not_restored {
        screen.line(YELLOW, problem);
    }
    screen.line(DIM, &format!("Went back to before: {}", rewound.message.text()));
}

fn read_choice(words: &str) -> Option<(usize, Rewind)> {
    let words: Vec<_> = words.split_whitespace().collect();
    let what = match words[..] {
        [_] => Rewind::Everything,
        [_, "chat"] => Rewind::Conversation,
        [_, "files"] => Rewind::Files,
        _ => return None,
    };
    let number: usize = words[0].parse().ok()?;
    Some((number.checked_sub(1)?, what))
}

fn list_messages(agent: &Agent, screen: &Screen) {
    for (number, message) in (1..).zip(agent.user_messages()) {
        let text = message.text();
        screen.line(DIM, &format!("{number}. {:.70}", text.lines().next().unwrap_or_default()));
    }
    screen.line(DIM, REWIND_USAGE);
}
