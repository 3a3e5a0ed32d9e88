//! Splits what is read into lines.

use std::io;

use tokio::io::AsyncReadExt;

use super::{Reader, Tail, Unanswered};

/// As much as a pipe holds.
const CHUNK: usize = 64 << 10;
/// How much may come before the greeting.
const MOST_NOISE: usize = 1 << 20;

pub(crate) struct Lines {
    reader: Reader,
    buffer: Vec<u8>,
    /// Where the bytes start that have not been handed out.
    start: usize,
    /// No line ends between `start` and here.
    searched: usize,
    /// How much has been read in all.
    total: usize,
    noise: Tail,
}

impl Lines {
    pub(crate) fn new(reader: Reader) -> Self {
        Self { reader, buffer: Vec::new(), start: 0, searched: 0, total: 0, noise: Tail::default() }
    }

    /// Reads once. The end of the stream is an error. Cancel safe.
    pub(super) async fn fill(&mut self) -> io::Result<()> {
        // A reader that is always ready must not keep other tasks from running.
        tokio::task::coop::consume_budget().await;
        self.buffer.drain(..self.start);
        self.searched -= self.start;
        self.start = 0;
        if self.buffer.capacity() - self.buffer.len() < CHUNK / 2 {
            self.buffer.reserve(CHUNK);
        }
        let count = (&mut self.reader).take(CHUNK as u64).read_buf(&mut self.buffer).await?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.total = self.total.saturating_add(count);
        Ok(())
    }

    /// The length of the next line, if all of it has been read.
    pub(super) fn complete(&mut self) -> Option<usize> {
        let Some(at) = memchr::memchr(b'\n', &self.buffer[self.searched..]) else {
            self.searched = self.buffer.len();
            return None;
        };
        self.searched += at;
        Some(self.searched - self.start)
    }

    /// How much has been read and not handed out.
    pub(super) fn waiting(&self) -> usize {
        self.buffer.len() - self.start
    }

    /// Hands out the line that [`complete`](Self::complete) found.
    pub(super) fn take(&mut self) -> &[u8] {
        let line = self.start..self.searched;
        self.searched += 1;
        self.start = self.searched;
        &self.buffer[line]
    }

    /// The same for a long line. It takes the buffer with it, which would otherwise stay large.
    pub(super) fn take_owned(&mut self) -> Vec<u8> {
        let rest = self.buffer.split_off(self.searched + 1);
        let mut line = std::mem::replace(&mut self.buffer, rest);
        line.pop();
        line.drain(..self.start);
        self.start = 0;
        self.searched = 0;
        line
    }

    /// Skips noise up to `mark`, and returns the rest of that line. The mark need not start its
    /// line, because a banner may lack its last newline. Cancel safe.
    pub(crate) async fn after_mark(&mut self, mark: &str) -> Result<String, Unanswered> {
        loop {
            while self.complete().is_some() {
                let line = String::from_utf8_lossy(self.take()).into_owned();
                if let Some((noise, rest)) = line.rsplit_once(mark) {
                    self.note_noise(noise);
                    return Ok(rest.to_owned());
                }
                self.note_noise(&line);
                self.note_noise("\n");
            }
            if self.total > MOST_NOISE {
                return Err(Unanswered::Noisy);
            }
            self.fill().await?;
        }
    }

    pub(super) fn note_noise(&mut self, text: &str) {
        self.noise.push(text.as_bytes());
    }

    /// The last of what was skipped, with any line that is not yet complete.
    pub(crate) fn noise(&self) -> Tail {
        let mut noise = self.noise.clone();
        noise.push(&self.buffer[self.start..]);
        noise
    }

    pub(super) fn into_reader(self) -> Reader {
        self.reader
    }
}
