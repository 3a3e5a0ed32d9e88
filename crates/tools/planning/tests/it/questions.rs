use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{BoxError, FailureKind, Mode, async_trait};
use toolyard_planning::{AskUserQuestion, Asker, QuestionRequest, Questions};
use toolyard_test::ToolBench;

use crate::{call, child, failure, pool};

/// Thinks for a day, picks the last option of the first question, and skips a second.
struct Slow;

#[async_trait]
impl Asker for Slow {
    async fn ask(&self, request: QuestionRequest) -> Result<Vec<Vec<String>>, BoxError> {
        tokio::time::sleep(Duration::from_secs(86_400)).await;
        let last = request.questions[0].options.last().unwrap().label.clone();
        Ok(vec![[last].into_iter().chain(request.agent).collect(), vec![]])
    }
}

fn bench(mode: Mode) -> ToolBench {
    let bench = ToolBench::builder().tool(AskUserQuestion::new()).mode(mode);
    bench.session(|session| session.extension(Questions::new(Slow))).build().unwrap()
}

fn question(text: &str, labels: &[&str]) -> Value {
    let options: Vec<_> = labels.iter().map(|it| json!({"label": it, "description": ""})).collect();
    json!({"question": text, "header": "Choice", "options": options, "multiSelect": false})
}

fn two() -> Value {
    json!({"questions": [question("Which?", &["A", "B"]), question("When?", &["Now", "Later"])]})
}

#[tokio::test(start_paused = true)]
async fn answers_come_back_by_question_however_long_the_person_takes() {
    let result = bench(Mode::Plan).call("AskUserQuestion", two()).await;
    assert_eq!(result.text(), "Which?\nThe user answered: B\n\nWhen?\nThe user skipped this.");
    assert_eq!(result.data, json!({"answers": {"Which?": ["B"], "When?": []}}));
}

#[tokio::test(start_paused = true)]
async fn a_sub_agents_question_carries_its_name() {
    let bench = bench(Mode::Default);
    let result = call(&child(bench.session(), "scout"), "AskUserQuestion", two()).await;
    assert_eq!(result.data["answers"]["Which?"], json!(["B", "scout"]));
}

#[tokio::test(start_paused = true)]
async fn nobody_is_asked_without_an_asker_or_in_dont_ask_mode() {
    assert_eq!(pool(ToolBench::new(AskUserQuestion::new()).unwrap().session()), [""; 0]);
    assert_eq!(pool(bench(Mode::DontAsk).session()), [""; 0]);
    let result = bench(Mode::DontAsk).call("AskUserQuestion", two()).await;
    assert_eq!(failure(&result), Some(FailureKind::Denied));
}

#[tokio::test(start_paused = true)]
async fn bad_questions_and_answers_of_the_models_own_are_refused() {
    let (bench, good) = (bench(Mode::Default), question("Which?", &["A", "B"]));
    for input in [
        json!({"questions": []}),
        json!({"questions": [good, good]}),
        json!({"questions": [question("Which?", &["A"])]}),
        json!({"questions": [question("Which?", &["A", "A"])]}),
        json!({"questions": [question(" ", &["A", "B"])]}),
        json!({"questions": [good], "answers": {"Which?": "A"}}),
    ] {
        let result = bench.call("AskUserQuestion", input).await;
        assert_eq!(failure(&result), Some(FailureKind::Invalid), "{}", result.text());
    }
    let miscounted = bench.call("AskUserQuestion", json!({"questions": [good]})).await;
    assert_eq!(failure(&miscounted), Some(FailureKind::Failed));
}

/// Answers with the preview of the first option.
struct Echo;

#[async_trait]
impl Asker for Echo {
    async fn ask(&self, request: QuestionRequest) -> Result<Vec<Vec<String>>, BoxError> {
        let preview = request.questions[0].options[0].preview.clone().unwrap();
        assert_eq!(preview, "key = [secret]");
        Ok(vec![vec![preview]])
    }
}

#[tokio::test]
async fn a_preview_reaches_the_asker_with_secrets_masked() {
    let bench = ToolBench::builder().tool(AskUserQuestion::new());
    let bench = bench.session(|it| it.extension(Questions::new(Echo)).secret("made-up"));
    let mut question = question("Which?", &["A", "B"]);
    question["options"][0]["preview"] = json!("key = made-up");
    let input = json!({"questions": [question]});
    let result = bench.build().unwrap().call("AskUserQuestion", input).await;
    assert_eq!(result.data["answers"]["Which?"], json!(["key = [secret]"]));
}
