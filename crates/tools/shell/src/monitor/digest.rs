//! Gathering output into a bounded number of bounded notices.

use std::time::Duration;

use tokio::time::Instant;
use toolyard_core::support::clip_bytes;

use crate::run::text::lossy;

const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 500;
/// Lines this close together share a notice.
const GATHER: Duration = Duration::from_millis(200);
const INTERVAL: Duration = Duration::from_secs(2);
/// How many notices may come faster than one per interval.
const BURST: u32 = 10;

#[derive(Debug)]
pub(super) struct Digest {
    unfinished: Vec<u8>,
    lines: Vec<String>,
    skipped: u64,
    /// When the waiting lines may be sent.
    due: Option<Instant>,
    /// When the notices so far would have been sent, at one per interval.
    paid_until: Instant,
}

impl Digest {
    pub(super) fn new(now: Instant) -> Self {
        Self { unfinished: Vec::new(), lines: Vec::new(), skipped: 0, due: None, paid_until: now }
    }

    pub(super) fn push(&mut self, bytes: &[u8], now: Instant) {
        // A progress bar ends its lines with a carriage return alone.
        let ends_line = |byte: &u8| matches!(byte, b'\n' | b'\r');
        for piece in bytes.split_inclusive(ends_line) {
            // A little more than is shown, to tell that there was more.
            let room = (MAX_LINE_BYTES + 8).saturating_sub(self.unfinished.len());
            self.unfinished.extend(piece.iter().take(room));
            if piece.last().is_some_and(ends_line) {
                self.end_line(now);
            }
        }
    }

    pub(super) fn end_line(&mut self, now: Instant) {
        let line = lossy(std::mem::take(&mut self.unfinished));
        let line = line.trim_end();
        if line.is_empty() {
            return;
        }
        let debt = self.paid_until.saturating_duration_since(now);
        self.due.get_or_insert(now + GATHER.max(debt.saturating_sub(INTERVAL * (BURST - 1))));
        if self.lines.len() == MAX_LINES {
            self.skipped += 1;
        } else {
            self.lines.push(format!("> {}", clip_bytes(line, MAX_LINE_BYTES)));
        }
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The waiting lines, if there are any.
    pub(super) fn take(&mut self, now: Instant) -> Option<String> {
        self.due.take()?;
        self.paid_until = self.paid_until.max(now) + INTERVAL;
        let mut lines = std::mem::take(&mut self.lines);
        match std::mem::take(&mut self.skipped) {
            0 => {}
            more => lines.push(format!("[{more} more lines are only in the job's file.]")),
        }
        Some(lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_flood_gets_a_burst_and_then_one_notice_per_interval() {
        let start = Instant::now();
        let mut digest = Digest::new(start);
        let mut now = start;
        let mut gaps = Vec::new();
        for _ in 0..14 {
            digest.push(b"line\n", now);
            let due = digest.due().unwrap_or(start);
            gaps.push((due - now).as_millis());
            now = due;
            assert_eq!(digest.take(now).as_deref(), Some("> line"));
        }
        assert_eq!(gaps, [[200; 11].as_slice(), &[2000; 3]].concat());
    }

    #[test]
    fn a_carriage_return_ends_a_line() {
        let now = Instant::now();
        let mut digest = Digest::new(now);
        digest.push(b"10%\r50%\r", now);
        assert_eq!(digest.take(now).as_deref(), Some("> 10%\n> 50%"));
    }

    #[test]
    fn lines_are_joined_across_pieces_cut_and_counted() {
        let now = Instant::now();
        let mut digest = Digest::new(now);
        digest.push(b"on", now);
        assert_eq!(digest.take(now), None);
        digest.push(format!("e\r\n\n{}\n{}", "é".repeat(900), "x\n".repeat(25)).as_bytes(), now);
        let long = "é".repeat(250);
        let short = "> x\n".repeat(18);
        let expected =
            format!("> one\n> {long}…\n{short}[7 more lines are only in the job's file.]");
        assert_eq!(digest.take(now), Some(expected));
    }
}
