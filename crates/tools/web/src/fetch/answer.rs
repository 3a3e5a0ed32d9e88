//! Has a model answer the prompt from a page.

use toolyard_core::{Context, Model, ModelRequest, StopReason};

const MAX_ANSWER_TOKENS: u32 = 8192;

pub(super) async fn ask(
    model: &dyn Model,
    page: &str,
    url: &str,
    prompt: &str,
    cx: &Context,
) -> Result<String, String> {
    let budget = &cx.session().budget;
    budget.check().map_err(|limit| limit.to_string())?;
    let question = format!(
        "This page is from {url}\n\n<page>\n{}\n</page>\n\nThe request: {prompt}",
        defuse(page)
    );
    let mut request = ModelRequest::new(include_str!("reader.md"), question);
    request.max_tokens = Some(MAX_ANSWER_TOKENS);
    let reply = model.complete(&request).await.map_err(|error| error.to_string())?;
    // The answer is paid for, so an exhausted budget stops the next call and not this one.
    let _ = budget.charge_tokens(reply.usage.total());
    match (reply.message.text(), reply.stop) {
        (_, StopReason::Refusal) => Err("it refused".into()),
        (_, StopReason::Other(reason)) => Err(format!("its reply ended with `{reason}`")),
        (answer, _) if answer.trim().is_empty() => Err("its reply was empty".into()),
        (answer, StopReason::MaxTokens | StopReason::ContextFull) => {
            Ok(format!("{answer}\n\n[The answer was cut short. Ask for less at a time.]"))
        }
        (answer, _) => Ok(answer),
    }
}

/// Keeps a page from closing the tag that marks it as data.
fn defuse(page: &str) -> String {
    let mut parts = page.split("</");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let closes =
            part.trim_start().get(..4).is_some_and(|name| name.eq_ignore_ascii_case("page"));
        text.extend([if closes { "<\\/" } else { "</" }, part]);
    }
    text
}
