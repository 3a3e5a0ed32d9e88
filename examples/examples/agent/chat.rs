//! The conversation: prompts, commands, steering and interruptions.

use toolyard::BoxError;
use toolyard::agent::{Agent, End, Report, Steering, Transcript};
use toolyard::tools::subagents::Skills;

use crate::back::{self, Undo};
use crate::person::{LATER, Person};
use crate::screen::{DIM, RED, YELLOW};
use crate::status;

const HELP: &str = "Type while it works to steer it, or /later TEXT to wait for its answer. Ctrl-C \
    interrupts.\n/undo takes back the last answer's changes, /rewind goes back to an earlier message, \
    /compact makes room, /skills lists what else you can run as /NAME, /quit leaves.";

pub(crate) struct Chat {
    pub(crate) agent: Agent,
    pub(crate) person: Person,
    pub(crate) transcript: Transcript,
}

/// Makes `kill` and a closed terminal end the session, so that no command or mount point is left.
#[cfg(unix)]
pub(crate) fn end_on_signal(ended: toolyard::Cancellation) -> std::io::Result<()> {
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
        screen.line(DIM, HELP);
        let steering = self.agent.steering();
        let mut undo = Undo::default();
        // What an undo, a rewind or a restart has to tell the model can wait for the person's next message.
        let mut may_wake = state.inbox.is_empty();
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
                () = state.inbox.wait(), if may_wake => None,
                () = steering.wait(), if may_wake => None,
            };
            match prompt.as_deref() {
                Some("/quit") => return Ok(()),
                Some("") => {}
                Some("/undo") => {
                    undo.undo(&self.agent, &screen).await;
                    may_wake = state.inbox.is_empty();
                }
                Some("/skills") => self.list_skills(),
                Some("/compact") => self.compact().await,
                Some(line) if line.split(' ').next() == Some("/rewind") => {
                    back::rewind(&mut self.agent, &line["/rewind".len()..], &screen).await;
                    may_wake = state.inbox.is_empty();
                }
                prompt => {
                    undo.note_new_answer(&self.agent).await;
                    self.answer(prompt.map(|line| line.trim_start_matches(LATER))).await;
                    may_wake = true;
                }
            }
            self.save().await;
        }
    }

    /// Answers a prompt or, without one, the waiting notices. Says whether the model answered.
    pub(crate) async fn answer(&mut self, prompt: Option<&str>) -> bool {
        let steering = self.agent.steering();
        let run = match prompt {
            Some(prompt) => Skills::of(self.agent.session()).run(&mut self.agent, prompt),
            None => self.agent.wake(),
        };
        let report = tokio::select! {
            report = run => report,
            never = listen(&self.person, &steering) => never,
        };
        let screen = &self.person.screen;
        let answered = matches!(report.end, End::Answered);
        if !answered {
            screen.line(RED, &report.end.to_string());
            // The person may no longer want these, so they must not start the next run by themselves.
            for message in steering.take_waiting() {
                screen.line(YELLOW, &format!("Not sent: {}", message.text()));
            }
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

    fn list_skills(&self) {
        let screen = &self.person.screen;
        let skills = Skills::of(self.agent.session()).list();
        if skills.is_empty() {
            screen.line(DIM, "There are none. A file .toolyard/commands/NAME.md makes one.");
        }
        for skill in skills {
            let hint = skill.argument_hint.map(|hint| format!(" {hint}")).unwrap_or_default();
            screen.line(DIM, &format!("/{}{hint}: {}", skill.name, skill.description));
        }
    }

    async fn compact(&mut self) {
        let screen = &self.person.screen;
        tokio::select! {
            fitted = self.agent.compact() => match fitted {
                Ok(fitted) if fitted.is_changed => {}
                Ok(_) => screen.line(DIM, "There is too little to compact."),
                Err(error) => screen.line(RED, &error.to_string()),
            },
            _ = tokio::signal::ctrl_c() => screen.line(DIM, "The conversation is as it was."),
        }
    }

    async fn save(&self) {
        if let Err(error) = self.transcript.save(&self.agent).await {
            self.person.screen.line(RED, &error.to_string());
        }
    }
}

/// Passes on what the person does during a run. It never finishes: the run ends by itself.
async fn listen(person: &Person, steering: &Steering) -> Report {
    loop {
        tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => steering.interrupt(),
            Some(line) = person.next_remark() => person.steer(line),
            else => return std::future::pending().await,
        }
    }
}
