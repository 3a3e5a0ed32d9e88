//! Multiple-choice questions for the user.

mod host;

use std::collections::{BTreeMap, HashSet};

pub use host::{Asker, Choice, Question, QuestionRequest, Questions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::host::Need;
use toolyard_core::{
    Context, Mode, Opinion, Prepared, Reply, SessionState, Tool, ToolError, ToolHints, async_trait,
};

use crate::require_text;

const INSTEAD: &str = "Choose for yourself and say so, or ask in your reply.";

/// Asks the user through the session's [`Questions`], and is offered only where there is one.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct AskUserQuestion;

impl AskUserQuestion {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`AskUserQuestion`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskInput {
    /// One to four questions.
    #[schemars(length(min = 1, max = 4))]
    questions: Vec<Question>,
}

/// What the user answered.
#[derive(Debug, Serialize)]
pub struct AskOutput {
    /// By question.
    answers: BTreeMap<String, Vec<String>>,
}

fn require_distinct<'a>(
    field: &str,
    texts: impl Iterator<Item = &'a String>,
) -> Result<(), ToolError> {
    let mut seen = HashSet::new();
    for text in texts {
        require_text(field, text)?;
        if !seen.insert(text.trim()) {
            return Err(ToolError::invalid(format!(
                "The {field} {text:?} appears twice. Make each one different."
            )));
        }
    }
    Ok(())
}

#[async_trait]
impl Tool for AskUserQuestion {
    type Input = AskInput;
    type Output = AskOutput;

    fn name(&self) -> &str {
        "AskUserQuestion"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        session.extensions.get::<Questions>().is_some()
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Prompts)
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    async fn validate_input(&self, input: &AskInput, _: &Context) -> Result<(), ToolError> {
        require_distinct("question", input.questions.iter().map(|each| &each.question))?;
        input.questions.iter().try_for_each(|question| {
            require_distinct("label", question.options.iter().map(|option| &option.label))
        })
    }

    async fn prepare(&self, _: &AskInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn check_permissions(&self, _: &AskInput, cx: &Context) -> Opinion {
        match cx.policy().mode() {
            Mode::DontAsk => Opinion::deny(format!("The user has turned prompts off. {INSTEAD}")),
            _ => Opinion::none(),
        }
    }

    async fn call(&self, input: AskInput, cx: Context) -> Result<Reply<AskOutput>, ToolError> {
        let unanswered = || ToolError::failed(format!("The user could not be asked. {INSTEAD}"));
        let session = cx.session();
        let host = session.extensions.get::<Questions>().ok_or_else(unanswered)?;
        let mut questions = input.questions.clone();
        for Question { question, header, options, .. } in &mut questions {
            let mut texts = vec![question, header];
            for Choice { label, description, preview } in options {
                texts.extend([label, description]);
                texts.extend(preview);
            }
            for text in texts {
                session.secrets.mask(text);
            }
        }
        let agent = session.agent.as_ref().map(|agent| agent.name.clone());
        let request = QuestionRequest { call_id: cx.call_id().to_owned(), agent, questions };

        let answers = cx.with_person(host.0.ask(request)).await;
        let answers = answers.map_err(|error| unanswered().with_source(error))?;
        if answers.len() != input.questions.len() {
            return Err(unanswered().with_source("an Asker must give one list for each question"));
        }
        let pairs: Vec<_> =
            input.questions.into_iter().map(|it| it.question).zip(answers).collect();
        let lines = pairs.iter().map(|(question, answer)| {
            if answer.is_empty() {
                format!("{question}\nThe user skipped this.")
            } else {
                format!("{question}\nThe user answered: {}", answer.join("; "))
            }
        });
        let text = lines.collect::<Vec<_>>().join("\n\n");
        Ok(Reply::new(AskOutput { answers: pairs.into_iter().collect() }).with_text(text))
    }

    fn render_call(&self, input: &AskInput) -> Option<String> {
        let headers: Vec<_> = input.questions.iter().map(|each| each.header.as_str()).collect();
        Some(format!("AskUserQuestion({})", headers.join(", ")))
    }

    fn render_result(&self, output: &AskOutput) -> Option<String> {
        let answered = output.answers.values().filter(|answer| !answer.is_empty()).count();
        Some(format!("{answered} of {} answered", output.answers.len()))
    }
}
