//! Keeps results within their limits by moving long text to a file.

use toolyard_core::support::{OutputFile, fair_share, head_and_tail};
use toolyard_core::{Block, CallResult, Forgotten, SessionState};

use crate::suspension::SavedCall;

/// How much of a result over its own limit the model still gets.
const EXCERPT_CHARS: usize = 10_000;
/// Below this, the note about the file would be longer than the text that it replaces.
const SMALLEST_CUT_CHARS: usize = 500;

/// What a call leaves for its turn.
#[derive(Debug)]
pub(crate) struct Finished {
    /// In a box, because each future that passes it on would copy it.
    pub(crate) result: Box<CallResult>,
    pub(crate) notices: Vec<String>,
    /// Set if the call can still run when the turn is resumed.
    pub(crate) waiting: Option<Box<SavedCall>>,
    /// Set once the result has been cut. It says where the whole text is.
    cut_note: Option<String>,
}

impl From<Box<CallResult>> for Finished {
    fn from(result: Box<CallResult>) -> Self {
        Self { result, notices: Vec::new(), waiting: None, cut_note: None }
    }
}

impl Finished {
    /// Applies the result's own limit.
    pub(super) async fn apply_limit(&mut self, max_chars: usize, session: &SessionState) {
        // Counting bytes is quicker, and settles most results.
        if self.bytes() > max_chars && self.chars() > max_chars {
            Box::pin(self.cut_to(max_chars.min(EXCERPT_CHARS), session)).await;
        }
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.result.content.iter().filter_map(Block::as_text)
    }

    fn bytes(&self) -> usize {
        self.texts().map(str::len).sum()
    }

    fn chars(&self) -> usize {
        self.texts().map(|text| text.chars().count()).sum()
    }

    async fn cut_to(&mut self, chars: usize, session: &SessionState) {
        let text = self.result.text();
        // A result that is cut a second time already has its whole text in a file.
        let note = match self.cut_note.take() {
            Some(note) => note,
            None => self.store(&text, session).await,
        };
        let chars_at_each_end = chars.saturating_sub(note.chars().count() + 2) / 2;
        let (head, tail) = head_and_tail(&text, &text, chars_at_each_end);
        let excerpt = format!("{head}\n{note}\n{tail}");
        self.cut_note = Some(note);

        if let Some(failure) = &mut self.result.failure {
            failure.message.clone_from(&excerpt);
        }
        self.result.content.retain(|block| block.as_text().is_none());
        self.result.content.insert(0, Block::text(excerpt));
        session.extensions.forget(&Forgotten::Calls(vec![self.result.call_id.clone()]));
    }

    /// Writes the text to a file, and returns the note that tells the model about it.
    async fn store(&mut self, text: &str, session: &SessionState) -> String {
        let size = format!("{} characters in {} lines", text.chars().count(), text.lines().count());
        let whereabouts = match OutputFile::store(session, &self.result.call_id, text).await {
            Ok(path) => {
                let advice = format!(
                    "is in {} ; Grep it, or Read it with offset and limit.",
                    path.display()
                );
                self.result.files.push(path);
                advice
            }
            Err(error) => format!("could not be stored: {error}. Ask for less at a time."),
        };
        format!("[The middle is left out. The whole result, {size}, {whereabouts}]")
    }
}

/// Cuts the longest of a turn's results until together they have at most `max_chars`.
pub(crate) async fn apply_turn_limit(
    calls: &mut [Finished],
    max_chars: usize,
    session: &SessionState,
) {
    if calls.iter().map(Finished::bytes).sum::<usize>() <= max_chars {
        return;
    }
    let sizes: Vec<_> = calls.iter().map(Finished::chars).collect();
    let share = fair_share(sizes.clone(), max_chars).max(SMALLEST_CUT_CHARS);
    for (call, size) in calls.iter_mut().zip(sizes) {
        if size > share {
            Box::pin(call.cut_to(share, session)).await;
        }
    }
}
