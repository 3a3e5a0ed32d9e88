//! Going back: `/undo` and `/rewind`.

use std::collections::HashSet;

use toolyard::agent::{Agent, Rewind};

use crate::screen::{DIM, RED, Screen, YELLOW};

const REWIND_USAGE: &str =
    "/rewind N goes back to before that message. Add `chat` or `files` to take back only that.";

/// What `/undo` remembers. A mark is a position in the session's list of checkpoints.
#[derive(Default)]
pub(crate) struct Undo {
    /// The mark at which each answer began.
    answers: Vec<u64>,
    /// The refusals that have been shown since the last answer.
    refusals: HashSet<String>,
}

impl Undo {
    pub(crate) async fn note_new_answer(&mut self, agent: &Agent) {
        self.answers.push(agent.session().mark().await);
        self.refusals.clear();
    }

    /// Takes back the changes of the latest answer that has any left.
    pub(crate) async fn undo(&mut self, agent: &Agent, screen: &Screen) {
        while let Some(mark) = self.answers.pop() {
            let undone = agent.session().undo_to(mark).await;
            // A later answer's refusal comes again, and must not pass for this one's changes.
            let mut refusals = Vec::from_iter(undone.refused.iter().map(ToString::to_string));
            refusals.retain(|refusal| self.refusals.insert(refusal.clone()));
            if undone.restored.is_empty() && refusals.is_empty() && undone.remarks.is_empty() {
                continue;
            }
            for path in &undone.restored {
                screen.line(DIM, &format!("Restored {}", path.display()));
            }
            for refusal in &refusals {
                screen.line(RED, refusal);
            }
            for remark in &undone.remarks {
                screen.line(YELLOW, remark);
            }
            return;
        }
        screen.line(DIM, "There is nothing to undo. /rewind also goes back past a restart.");
    }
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
