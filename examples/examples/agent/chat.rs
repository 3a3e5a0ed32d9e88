//! The conversation: prompts, interruptions and undo.

use std::sync::Arc;

use toolyard::agent::{Agent, End, Transcript};
use toolyard::disk::Checkpoints;
use toolyard::{BoxError, Cancellation, Forgotten};

use crate::person::Person;
use crate::screen::{DIM, RED, YELLOW};
use crate::status;

pub(crate) struct Chat {
    pub(crate) agent: Agent,
    pub(crate) person: Person,
    pub(crate) transcript: Transcript,
}

/// What `/undo` remembers. A mark is a position in the session's list of checkpoints.
#[derive(Default)]
struct UndoMarks {
    /// The mark at which each answer began.
    answers: Vec<u64>,
    /// The changes that could not be undone.
    refused: Vec<u64>,
}

impl UndoMarks {
    /// The mark of the answer that made the latest change. A change that was refused once is
    /// skipped, so that it does not keep earlier answers from being undone.
    fn next_to_undo(&self, checkpoints: &Checkpoints) -> Option<u64> {
        let changes = checkpoints.list();
        let last_change = changes.iter().rfind(|change| !self.refused.contains(&change.mark))?;
        self.answers.iter().copied().rfind(|mark| *mark <= last_change.mark)
    }
}

/// Makes `kill` and a closed terminal end the session, so that no command or mount point is left.
#[cfg(unix)]
pub(crate) fn end_on_signal(ended: Cancellation) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    for kind in [SignalKind::terminate(), SignalKind::hangup()] {
        let mut signal = signal(kind)?;
        let ended = ended.clone();
        tokio::spawn(async move {
            if signal.recv().await.is_some() {
                ended.cancel();
            }
        });
    }
    Ok(())
}

impl Chat {
    pub(crate) async fn converse(&mut self, status_line: Option<&str>) -> Result<(), BoxError> {
        let screen = self.person.screen.clone();
        let state = self.agent.session().state().clone();
        screen.line(
            DIM,
            "Ctrl-C interrupts. /undo takes back the last answer's edits; /quit leaves.",
        );
        let checkpoints = state.extensions.get_or_default::<Checkpoints>();
        let mut marks = UndoMarks::default();
        loop {
            if let Some(command) = status_line {
                match status::line(command, &self.agent).await {
                    Ok(text) => screen.line(DIM, &text),
                    Err(error) => screen.line(YELLOW, &format!("The status line failed: {error}")),
                }
            }
            // There is no prompt if a notice arrives first, such as the end of a background job.
            let prompt = tokio::select! {
                line = self.person.next_prompt() => Some(line.unwrap_or_else(|| "/quit".into())),
                _ = tokio::signal::ctrl_c() => return Ok(()),
                () = state.ended.cancelled() => return Ok(()),
                () = state.inbox.wait() => None,
            };
            match prompt.as_deref() {
                Some("/quit") => return Ok(()),
                Some("") => {}
                Some("/undo") => self.undo(checkpoints.clone(), &mut marks).await?,
                prompt => {
                    marks.answers.push(checkpoints.mark());
                    self.answer(prompt).await;
                }
            }
        }
    }

    /// Answers a prompt or, without one, the waiting notices. Says whether the model answered.
    pub(crate) async fn answer(&mut self, prompt: Option<&str>) -> bool {
        let run = match prompt {
            Some(prompt) => self.agent.run(prompt),
            None => self.agent.wake(),
        };
        let cancellation = Cancellation::new();
        // This never finishes: Ctrl-C only signals the run, which then ends by itself.
        let interrupt = async {
            while tokio::signal::ctrl_c().await.is_ok() {
                cancellation.cancel();
            }
            std::future::pending().await
        };
        let report = tokio::select! {
            report = run.cancellation(cancellation.clone()) => report,
            never = interrupt => never,
        };
        let screen = &self.person.screen;
        let answered = matches!(report.end, End::Answered);
        if !answered {
            screen.line(RED, &report.end.to_string());
        }
        if let Some(refusal) = &report.refusal {
            screen.line(RED, &refusal.to_string());
        }
        if report.usage.total() > 0 {
            screen.line(
                DIM,
                &format!("{} tokens in {} requests", report.usage.total(), report.turns),
            );
        }
        self.save().await;
        answered
    }

    async fn save(&self) {
        if let Err(error) = self.transcript.save(&self.agent).await {
            self.person.screen.line(RED, &error.to_string());
        }
    }

    /// Takes back the edits of the latest answer that has any left.
    async fn undo(
        &self,
        checkpoints: Arc<Checkpoints>,
        marks: &mut UndoMarks,
    ) -> Result<(), BoxError> {
        let screen = &self.person.screen;
        let Some(mark) = marks.next_to_undo(&checkpoints) else {
            screen.line(DIM, "There is nothing to undo.");
            return Ok(());
        };
        let history = checkpoints.clone();
        let undone = tokio::task::spawn_blocking(move || history.undo_to(mark)).await?;
        // Any checkpoint that is left after the mark could not be undone.
        for checkpoint in checkpoints.list() {
            if checkpoint.mark >= mark {
                marks.refused.push(checkpoint.mark);
            }
        }
        for path in &undone.restored {
            screen.line(DIM, &format!("Restored {}", path.display()));
        }
        for error in &undone.refused {
            screen.line(RED, &error.to_string());
        }
        // What the model saw of those files is no longer true.
        self.agent.session().forget(&Forgotten::Everything);
        self.save().await;
        Ok(())
    }
}
