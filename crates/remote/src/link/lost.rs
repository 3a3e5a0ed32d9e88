//! Why a link ended, in words that are safe to show.

use std::{fmt, io};

/// How much of another program's output is shown.
const TAIL_BYTES: usize = 2000;

/// Why a link ended. It is shown as a clause.
#[derive(Debug, Clone)]
pub(crate) struct Lost {
    why: String,
    is_end_of_stream: bool,
}

impl Lost {
    pub(super) fn because(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_end_of_stream: false }
    }

    pub(super) fn ended(why: &str) -> Self {
        Self { why: why.to_owned(), is_end_of_stream: true }
    }

    pub(super) fn followed_by(mut self, more: &str) -> Self {
        self.why.push_str(more);
        self
    }

    /// Whether a side hung up, which is how a link ends when nothing is wrong with it.
    pub(crate) fn is_end_of_stream(&self) -> bool {
        self.is_end_of_stream
    }
}

impl From<io::Error> for Lost {
    fn from(error: io::Error) -> Self {
        if is_hangup(&error) {
            Self::ended("the other side closed the link")
        } else {
            Self::because(format!("the stream failed: {error}"))
        }
    }
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

/// Which of these a side gets when the other has gone depends only on what it was doing.
pub(super) fn is_hangup(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

/// The last of what a program printed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.trim_ascii().is_empty()
    }

    /// The text as a sentence to put after a clause, or nothing if there is none.
    pub(crate) fn quoted(&self, lead: &str) -> String {
        if self.is_empty() {
            return String::new();
        }
        format!(". {lead}: {}", printable(String::from_utf8_lossy(&self.0).trim()))
    }
}

/// `text` with escapes in place of the characters that a terminal would obey or hide.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' | '\\' | '\'' | '"' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}
