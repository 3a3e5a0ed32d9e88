//! Everything that is asked of the person.

use std::io::IsTerminal;
use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};
use toolyard::Remember;
use toolyard::prelude::*;

use crate::screen::{BOLD, DIM, RED, Screen, YELLOW};

#[derive(Clone)]
pub(crate) struct Person {
    pub(crate) screen: Screen,
    lines: Arc<Mutex<mpsc::UnboundedReceiver<String>>>,
}

impl Person {
    pub(crate) fn new(screen: Screen) -> Self {
        let (typed, lines) = mpsc::unbounded_channel();
        // A thread of its own, so that a question can be abandoned without losing a line.
        std::thread::spawn(move || {
            for line in
                std::io::BufRead::split(std::io::stdin().lock(), b'\n').map_while(Result::ok)
            {
                let _ = typed.send(String::from_utf8_lossy(&line).trim().to_owned());
            }
        });
        Self { screen, lines: Arc::new(Mutex::new(lines)) }
    }

    /// The next line, or `None` at the end of input.
    pub(crate) async fn read(&self, question: &str) -> Option<String> {
        self.screen.question(question);
        self.lines.lock().await.recv().await
    }

    /// Like `read`, but what was typed before the question appeared is no answer to it.
    pub(crate) async fn answer(&self, question: &str) -> Result<String, BoxError> {
        while std::io::stdin().is_terminal() && self.lines.lock().await.try_recv().is_ok() {}
        Ok(self.read(question).await.ok_or("there is no more input")?)
    }
}

#[async_trait]
impl Prompter for Person {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        let who = request.agent.as_deref().unwrap_or("The model");
        self.screen.line(BOLD, &format!("? {who} wants: {}", request.rendered));
        request.description.iter().for_each(|text| self.screen.line(DIM, text));
        request.diff.iter().for_each(|diff| self.screen.diff(diff));
        request.warnings.iter().for_each(|warning| self.screen.line(YELLOW, warning));
        if request.destructive {
            self.screen.line(RED, "This cannot be undone.");
        }
        self.screen.line(DIM, &request.reason);

        let rules = request.suggested_rules;
        let always = match rules.is_empty() {
            true => String::new(),
            false => format!("a: always allow {}; ", rules.join(" and ")),
        };
        let answer = self.answer(&format!("y: once; {always}n, or a reason: deny > ")).await?;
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
