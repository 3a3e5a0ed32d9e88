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

/// Makes `kill` and a closed terminal end the session, so that no command or mount point is left.
#[cfg(unix)]
pub(crate) fn end_on_signal(ended: Cancellation) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    for kind in [SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, ended) = (signal(kind)?, ended.clone());
        tokio::spawn(async move { signal.recv().await.inspect(|()| ended.cancel()) });
    }
    Ok(())
}

impl Chat {
    pub(crate) async fn converse(&mut self, status_line: Option<&str>) -> Result<(), BoxError> {
        let (screen, state) = (self.person.screen.clone(), self.agent.session().state().clone());
        screen.line(
            DIM,
            "Ctrl-C interrupts. /undo takes back the last answer's edits; /quit leaves.",
        );
        let checkpoints = state.extensions.get_or_default::<Checkpoints>();
        let (mut marks, mut refused) = (Vec::new(), Vec::new());
        loop {
            if let Some(command) = status_line {
                match status::line(command, &self.agent).await {
                    Ok(text) => screen.line(DIM, &text),
                    Err(error) => screen.line(YELLOW, &format!("The status line failed: {error}")),
                }
            }
            let prompt = tokio::select! {
                line = self.person.next_prompt() => Some(line.unwrap_or_else(|| "/quit".into())),
                _ = tokio::signal::ctrl_c() => return Ok(()),
                () = state.ended.cancelled() => return Ok(()),
                () = state.inbox.wait() => None,
            };
            match prompt.as_deref() {
                Some("/quit") => return Ok(()),
                Some("") => {}
                Some("/undo") => self.undo(checkpoints.clone(), &marks, &mut refused).await?,
                prompt => {
                    marks.push(checkpoints.mark());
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
        let (answered, screen) = (matches!(report.end, End::Answered), &self.person.screen);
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

    async fn undo(
        &self,
        checkpoints: Arc<Checkpoints>,
        marks: &[u64],
        refused: &mut Vec<u64>,
    ) -> Result<(), BoxError> {
        let screen = &self.person.screen;
        // A change that was refused once must not stand in the way of earlier answers.
        let changes = || checkpoints.list().into_iter().map(|checkpoint| checkpoint.mark);
        let last_change = changes().rfind(|change| !refused.contains(change));
        let Some(mark) = marks.iter().copied().rfind(|mark| Some(*mark) <= last_change) else {
            screen.line(DIM, "There is nothing to undo.");
            return Ok(());
        };
        let history = checkpoints.clone();
        let undone = tokio::task::spawn_blocking(move || history.undo_to(mark)).await?;
        refused.extend(changes().filter(|change| *change >= mark));
        for path in &undone.restored {
            screen.line(DIM, &format!("Restored {}", path.display()));
        }
        undone.refused.iter().for_each(|error| screen.line(RED, &error.to_string()));
        // What the model saw of those files is no longer true.
        self.agent.session().forget(&Forgotten::Everything);
        self.save().await;
        Ok(())
    }
}
