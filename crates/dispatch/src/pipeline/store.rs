//! Keeps results within their limits by moving long text to a file.

use std::io::Write;
use std::sync::Arc;

use toolyard_core::{Block, BoxError, CallResult, Forgotten, SessionState, StateDir};

/// How much of a result over its own limit the model still gets.
const EXCERPT_CHARS: usize = 10_000;
/// Below this, the note about the file would be longer than the text that it replaces.
const SMALLEST_CUT_CHARS: usize = 500;

/// A result, and where its whole text is if it has been cut.
#[derive(Debug)]
pub(crate) struct Bounded {
    pub(crate) result: CallResult,
    cut_note: Option<String>,
}

impl From<CallResult> for Bounded {
    fn from(result: CallResult) -> Self {
        Self { result, cut_note: None }
    }
}

impl Bounded {
    /// Applies the result's own limit.
    pub(crate) async fn limit(&mut self, limit: usize, session: &Arc<SessionState>) {
        if self.bytes() > limit && self.chars() > limit {
            self.cut_to(limit.min(EXCERPT_CHARS), session).await;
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

    async fn cut_to(&mut self, chars: usize, session: &Arc<SessionState>) {
        let text: Arc<str> = self.result.text().into();
        let note = match self.cut_note.take() {
            Some(note) => note,
            None => store(&self.result.call_id, text.clone(), session).await,
        };
        let excerpt = excerpt(&text, chars, &note);
        self.cut_note = Some(note);
        if let Some(failure) = &mut self.result.failure {
            failure.message.clone_from(&excerpt);
        }
        self.result.content.retain(|block| block.as_text().is_none());
        self.result.content.insert(0, Block::text(excerpt));
        session.extensions.forget(&Forgotten::Calls(vec![self.result.call_id.clone()]));
    }
}

/// Cuts the longest of a turn's results until together they fit `budget`.
pub(crate) async fn share_budget(
    results: &mut [&mut Bounded],
    budget: usize,
    session: &Arc<SessionState>,
) {
    if results.iter().map(|each| each.bytes()).sum::<usize>() <= budget {
        return;
    }
    let sizes: Vec<_> = results.iter().map(|each| each.chars()).collect();
    let share = fair_share(sizes.clone(), budget).max(SMALLEST_CUT_CHARS);
    for (result, size) in results.iter_mut().zip(sizes) {
        if size > share {
            result.cut_to(share, session).await;
        }
    }
}

/// The largest size to which the longest can be cut so that all fit.
fn fair_share(mut sizes: Vec<usize>, mut budget: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index);
        if *size > share {
            return share;
        }
        budget -= size;
    }
    usize::MAX
}

/// Writes the text to a file, and returns the note that tells the model about it.
async fn store(call_id: &str, text: Arc<str>, session: &Arc<SessionState>) -> String {
    let size = format!("{} characters in {} lines", text.chars().count(), text.lines().count());
    let (call_id, session) = (call_id.to_owned(), session.clone());
    let written = tokio::task::spawn_blocking(move || -> Result<_, BoxError> {
        session.budget.charge_stored_bytes(text.len() as u64)?;
        let (path, mut file) = session.state_dir.create_file(StateDir::RESULTS, &call_id)?;
        file.write_all(text.as_bytes())?;
        Ok(path)
    });
    match written.await.unwrap_or_else(|crash| Err(crash.into())) {
        Ok(path) => format!(
            "[The middle is left out. The whole result, {size}, is in {} ; Grep it, or Read it \
             with offset and limit.]",
            path.display()
        ),
        Err(error) => format!(
            "[The middle is left out. The whole result, {size}, could not be stored: {error}. \
             Ask for less at a time.]"
        ),
    }
}

/// The head and tail of `text` round `note`, in about `chars` characters.
fn excerpt(text: &str, chars: usize, note: &str) -> String {
    let each = chars.saturating_sub(note.chars().count() + 2) / 2;
    let head_end = text.char_indices().nth(each).map_or(text.len(), |(at, _)| at);
    let tail_start = text.char_indices().rev().take(each).last().map_or(text.len(), |(at, _)| at);
    let (head, tail) = (&text[..head_end], &text[tail_start.max(head_end)..]);
    // Whole lines read better, unless that would cost most of the excerpt.
    let head = head.rsplit_once('\n').map(|(whole, _)| whole).filter(most_of(head)).unwrap_or(head);
    let tail = tail.split_once('\n').map(|(_, whole)| whole).filter(most_of(tail)).unwrap_or(tail);
    format!("{head}\n{note}\n{tail}")
}

fn most_of(whole: &str) -> impl Fn(&&str) -> bool {
    |part| part.len() >= whole.len() / 2
}
