//! Everything that is asked of the person.

use std::io::{BufRead, IsTerminal};
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, Notify, mpsc};
use toolyard::Remember;
use toolyard::prelude::*;
use toolyard::tools::planning::{Asker, Question, QuestionRequest};

use crate::screen::{BOLD, DIM, PLAIN, RED, Screen, YELLOW};

type Lines = mpsc::UnboundedReceiver<String>;

#[derive(Clone)]
pub(crate) struct Person {
    pub(crate) screen: Screen,
    lines: Arc<Mutex<Lines>>,
    /// A background agent may have a question while the prompt is showing.
    wanted: Arc<Notify>,
}

impl Person {
    pub(crate) fn new(screen: Screen) -> Self {
        let (typed, lines) = mpsc::unbounded_channel();
        let echoing = screen.clone();
        // A thread of its own, so that a question can be abandoned without losing a line.
        std::thread::spawn(move || {
            for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
                echoing.entered();
                let _ = typed.send(String::from_utf8_lossy(&line).trim().to_owned());
            }
        });
        Self { screen, lines: Arc::new(Mutex::new(lines)), wanted: Arc::default() }
    }

    /// The next line at the prompt, or `None` at the end of input. Questions go first.
    pub(crate) async fn next_prompt(&self) -> Option<String> {
        loop {
            let read = async {
                let mut lines = self.lines.lock().await;
                self.screen.question("> ");
                lines.recv().await
            };
            tokio::select! {
                biased;
                () = self.wanted.notified() => {}
                line = read => return line,
            }
        }
    }

    async fn take_keyboard(&self) -> MutexGuard<'_, Lines> {
        tokio::join!(biased; self.lines.lock(), async { self.wanted.notify_waiters() }).0
    }

    /// What was typed before the question appeared is no answer to it.
    async fn answer(&self, lines: &mut Lines, question: &str) -> Result<String, BoxError> {
        while std::io::stdin().is_terminal() && lines.try_recv().is_ok() {}
        self.screen.question(question);
        Ok(lines.recv().await.ok_or("there is no more input")?)
    }
}

#[async_trait]
impl Prompter for Person {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        let (mut lines, screen) = (self.take_keyboard().await, &self.screen);
        let who = request.agent.as_deref().unwrap_or("The model");
        let plan = request.input["plan"].as_str().filter(|_| request.tool == "ExitPlanMode");
        match plan {
            Some(_) => screen.line(BOLD, &format!("? {who} proposes this plan:")),
            None => screen.line(BOLD, &format!("? {who} wants: {}", request.rendered)),
        }
        plan.iter().for_each(|plan| screen.line(PLAIN, plan));
        request.description.iter().for_each(|text| screen.line(DIM, text));
        request.diff.iter().for_each(|diff| screen.diff(diff));
        request.warnings.iter().for_each(|warning| screen.line(YELLOW, warning));
        if request.destructive {
            screen.line(RED, "This cannot be undone.");
        }
        screen.line(DIM, &request.reason);

        let rules = request.suggested_rules;
        let yes = match rules.is_empty() {
            true => "y: approve".to_owned(),
            false => format!("y: once; a: always allow {}", rules.join(" and ")),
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
        let (mut lines, mut answers) = (self.take_keyboard().await, Vec::new());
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
    let option = |word: &str| question.options.get(word.parse::<usize>().ok()?.checked_sub(1)?);
    let words = typed.split([',', ' ']).filter(|word| !word.is_empty());
    let labels: Option<Vec<_>> = words.map(|word| Some(option(word)?.label.clone())).collect();
    labels.filter(|labels| question.multi_select || labels.len() <= 1)
}
