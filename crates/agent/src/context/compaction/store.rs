//! Moves text out of the context, to where the model can read it without asking.

use toolyard_core::support::{OutputFile, estimate_tokens, head_and_tail};
use toolyard_dispatch::Session;

/// Below this many tokens, an excerpt would be little more than its note.
pub(super) const SMALLEST_EXCERPT: u64 = 120;

/// Stores the text with its secrets masked, in a file named after `name`. Returns the file's path.
pub(super) async fn store(
    session: &Session,
    name: &str,
    mut text: String,
) -> std::io::Result<String> {
    session.state().secrets.mask(&mut text);
    let path = OutputFile::store(session.state(), name, &text).await?;
    Ok(path.display().to_string())
}

/// The text, if it has at most `tokens`. Otherwise it is stored, and this returns its start and its
/// end around a note that says where it is.
pub(super) async fn excerpt(session: &Session, name: &str, text: String, tokens: u64) -> String {
    if estimate_tokens(&text) as u64 <= tokens {
        return text;
    }
    let whereabouts = match store(session, name, text.clone()).await {
        Ok(path) => format!("All of it is in {path} ; Grep it, or Read it with offset and limit."),
        Err(error) => format!("It could not be stored: {error}. Ask for less at a time."),
    };
    let note =
        format!("[The middle is left out, since your context has no room for it. {whereabouts}]");
    around(&text, &note, tokens)
}

/// The start and the end of a text with a note between them, in about `tokens`.
pub(super) fn around(text: &str, note: &str, tokens: u64) -> String {
    let tokens_left = tokens.saturating_sub(estimate_tokens(note) as u64);
    let all_tokens = estimate_tokens(text).max(1) as u64;
    let chars = text.chars().count() as u64 * tokens_left.min(all_tokens) / all_tokens;
    let (head, tail) = head_and_tail(text, text, chars as usize / 2);
    format!("{head}\n{note}\n{tail}")
}
