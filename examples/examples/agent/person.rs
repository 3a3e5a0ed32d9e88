//! Everything that is asked of the person.

use std::io::{BufRead, IsTerminal};
use std::sync::{Arc, OnceLock};

use tokio::sync::{Mutex, MutexGuard, Notify, mpsc};
use toolyard::Undoable;
use toolyard::agent::Steering;
use toolyard::prelude::*;
use toolyard::tools::planning::{Asker, Question, QuestionRequest};
use toolyard::tools::subagents::Skills;
use toolyard::{Message, Remember};

use crate::screen::{BOLD, DIM, PLAIN, RED, Screen, YELLOW};

/// Starts a message that waits until the model has answered.
pub(crate) const LATER: &str = "/later ";

type Lines = mpsc::UnboundedReceiver<String>;

#[derive(Clone)]
pub(crate) struct Person {
    pub(crate) screen: Screen,
    lines: Arc<Mutex<Lines>>,
    /// Tells the prompt to let go of `lines`, since a background agent may have a question while
    /// the prompt is showing.
    wanted: Arc<Notify>,
    /// Set once there is an agent, which is built after its prompter.
    pub(crate) steering: Arc<OnceLock<Steering>>,
    pub(crate) skills: Arc<OnceLock<Skills>>,
}

impl Person {
    pub(crate) fn new(screen: Screen) -> Self {
        let (typed, lines) = mpsc::unbounded_channel();
        let echoing = screen.clone();
        // Input is read by a thread of its own, so that a question can be abandoned without losing
        // the next line.
        std::thread::spawn(move || {
            for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
                echoing.entered();
                let _ = typed.send(String::from_utf8_lossy(&line).trim().to_owned());
            }
        });
        Self {
            screen,
            lines: Arc::new(Mutex::new(lines)),
            wanted: Arc::default(),
            steering: Arc::default(),
            skills: Arc::default(),
        }
    }

    /// The next line at the prompt, or `None` at the end of input. Questions go first.
    pub(crate) async fn next_prompt(&self) -> Option<String> {
        self.next_line(|| self.screen.question("> ")).await
    }

    /// The next line that is typed while the model works. Input from a pipe is all there at once,
    /// and is meant for later prompts and questions, so it gives none.
    pub(crate) async fn next_remark(&self) -> Option<String> {
        if !std::io::stdin().is_terminal() {
            return None;
        }
        self.next_line(|| {}).await
    }

    async fn next_line(&self, show_prompt: impl Fn()) -> Option<String> {
        loop {
            let read = async {
                let mut lines = self.lines.lock().await;
                show_prompt();
                lines.recv().await
            };
            tokio::select! {
                biased;
                () = self.wanted.notified() => {}
                line = read => return line,
            }
        }
    }

    /// Passes on a line that was typed while the model works.
    pub(crate) fn steer(&self, line: String) {
        let Some(steering) = self.steering.get() else { return };
        let text = line.trim_start_matches(LATER);
        let own_commands = ["/quit", "/undo", "/rewind", "/compact", "/skills"];
        let is_own_command = text.split(' ').next().is_some_and(|it| own_commands.contains(&it));
        let is_skill = self.skills.get().is_some_and(|skills| skills.call(text).is_some());
        if is_own_command || is_skill {
            self.screen.line(YELLOW, "That command needs the model to stop. Press Ctrl-C first.");
        } else if line.starts_with(LATER) {
            steering.send_after_answer(Message::user(text));
        } else {
            steering.send(Message::user(line));
        }
    }

    /// Takes the input for a question, from the prompt if need be.
    async fn take_keyboard(&self) -> MutexGuard<'_, Lines> {
        // Join the queue for the lock before waking the prompt, or the prompt could take it again.
        let wake_prompt = async { self.wanted.notify_waiters() };
        let (lines, ()) = tokio::join!(biased; self.lines.lock(), wake_prompt);
        lines
    }

    async fn answer(&self, lines: &mut Lines, question: &str) -> Result<String, BoxError> {
        if std::io::stdin().is_terminal() {
            // What was typed before the question appeared is no answer to it.
            while let Ok(line) = lines.try_recv() {
                self.steer(line);
            }
        }
        loop {
            self.screen.question(question);
            let line = lines.recv().await.ok_or("there is no more input")?;
            if !line.starts_with(LATER) {
                return Ok(line);
            }
            self.steer(line);
        }
    }

    fn show_request(&self, request: &PermissionRequest) {
        let screen = &self.screen;
        let who = request.agent.as_deref().unwrap_or("The model");
        if request.tool == "ExitPlanMode"
            && let Some(plan) = request.input["plan"].as_str()
        {
            screen.line(BOLD, &format!("? {who} proposes this plan:"));
            screen.line(PLAIN, plan);
        } else {
            screen.line(BOLD, &format!("? {who} wants: {}", request.rendered));
        }
        if let Some(description) = &request.description {
            screen.line(DIM, description);
        }
        if let Some(diff) = &request.diff {
            screen.diff(diff);
        }
        for warning in &request.warnings {
            screen.line(YELLOW, warning);
        }
        match &request.undoable {
            Undoable::Fully if request.destructive => screen.line(DIM, "/undo can take this back."),
            Undoable::Partly { reason, .. } if request.destructive => screen.line(YELLOW, reason),
            Undoable::No { reason, .. } => {
                screen.line(RED, &format!("This cannot be undone. {reason}"))
            }
            _ => {}
        }
        screen.line(DIM, &request.reason);
    }
}

#[async_trait]
impl Prompter for Person {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        let mut lines = self.take_keyboard().await;
        self.show_request(&request);

        let rules = request.suggested_rules;
        let yes = if rules.is_empty() {
            "y: approve".to_owned()
        } else {
            format!("y: once; a: always allow {}", rules.join(" and "))
        };
        let answer = self.answer(&mut lines, &format!("{yes}; n, or a reason: deny > ")).await?;
        Ok(match answer.to_lowercase().as_str() {
            "y" | "yes" => Answer::allow(),
            "a" | "always" if !rules.is_empty() => {
                Answer::allow_and_remember(rules, Remember::Conversation)
            }
            "" | "n" | "no" => Answer::deny(""),
            _ => Answer::deny(answer),
        })
    }
}

#[async_trait]
impl Asker for Person {
    async fn ask(&self, request: QuestionRequest) -> Result<Vec<Vec<String>>, BoxError> {
        let mut lines = self.take_keyboard().await;
        let mut answers = Vec::new();
        let who = request.agent.as_deref().unwrap_or("The model");
        for question in &request.questions {
            self.screen.line(BOLD, &format!("? {who} asks: {}", question.question));
            for (number, option) in (1..).zip(&question.options) {
                let line = format!("  {number}. {}  {}", option.label, option.description);
                self.screen.line(PLAIN, line.trim_end());
            }
            let how = if question.multi_select { "Numbers" } else { "A number" };
            let typed = self.answer(&mut lines, &format!("{how}, or your own words > ")).await?;
            answers.push(labels(question, &typed).unwrap_or_else(|| vec![typed]));
        }
        Ok(answers)
    }
}

/// The options that were chosen, if `typed` is just their numbers.
fn labels(question: &Question, typed: &str) -> Option<Vec<String>> {
    let mut labels = Vec::new();
    for word in typed.split([',', ' ']).filter(|word| !word.is_empty()) {
        let number: usize = word.parse().ok()?;
        let index = number.checked_sub(1)?;
        let option = question.options.get(index)?;
        labels.push(option.label.clone());
    }
    if labels.len() > 1 && !question.multi_select {
        return None;
    }
    Some(labels)
}
