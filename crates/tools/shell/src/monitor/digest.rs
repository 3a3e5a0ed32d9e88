//! Gathering output into a bounded number of bounded notices.

use std::time::Duration;

use tokio::time::Instant;
use toolyard_core::Secrets;
use toolyard_core::support::clip_bytes;

use crate::run::Plain;

const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 500;
/// Lines this close together share a notice.
const GATHER: Duration = Duration::from_millis(200);
const INTERVAL: Duration = Duration::from_secs(2);
/// How many notices may come faster than one per interval.
const BURST: u32 = 10;

#[derive(Debug)]
pub(super) struct Digest {
    plain: Plain,
    secrets: Secrets,
    /// The start of a line that is too long for `plain` to hold.
    unfinished: String,
    lines: Vec<String>,
    skipped: u64,
    /// The state in which a line that is being redrawn was last sent.
    sent_state: String,
    /// When the waiting lines may be sent.
    due: Option<Instant>,
    /// When the notices so far would have been sent, at one per interval.
    paid_until: Instant,
}

impl Digest {
    pub(super) fn new(secrets: Secrets, now: Instant) -> Self {
        Self {
            plain: Plain::default(),
            secrets,
            unfinished: String::new(),
            lines: Vec::new(),
            skipped: 0,
            sent_state: String::new(),
            due: None,
            paid_until: now,
        }
    }

    pub(super) fn push(&mut self, text: &str, now: Instant) {
        let settled = self.plain.push(text);
        self.add(settled);
        if text.contains('\n') || self.plain.is_redrawing() {
            let debt = self.paid_until.saturating_duration_since(now);
            self.due.get_or_insert(now + GATHER.max(debt.saturating_sub(INTERVAL * (BURST - 1))));
        }
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The waiting lines, if there are any. A progress bar may never end its line, so the present
    /// state of such a line is among them.
    pub(super) fn take(&mut self, now: Instant) -> Option<String> {
        self.take_with(self.plain.is_redrawing(), now)
    }

    /// All that is left when there is no more output.
    pub(super) fn finish(mut self, now: Instant) -> Option<String> {
        self.take_with(true, now)
    }

    fn take_with(&mut self, with_last_line: bool, now: Instant) -> Option<String> {
        self.due = None;
        let finished = self.plain.take_lines();
        self.add(finished);
        if with_last_line {
            let state = self.plain.unsettled().to_owned();
            self.add(format!("{state}\n"));
            self.sent_state = state;
        }
        if self.lines.is_empty() {
            return None;
        }
        self.paid_until = self.paid_until.max(now) + INTERVAL;
        let mut lines = std::mem::take(&mut self.lines);
        match std::mem::take(&mut self.skipped) {
            0 => {}
            more => lines.push(format!("[{more} more lines are only in the job's file.]")),
        }
        Some(lines.join("\n"))
    }

    fn add(&mut self, mut text: String) {
        // The line may have ended, or been drawn again, just as it was sent.
        let sent =
            if text.is_empty() { String::new() } else { std::mem::take(&mut self.sent_state) };
        if text.strip_prefix(&sent).is_some_and(|rest| rest.starts_with('\n')) {
            text.drain(..sent.len());
        }
        // Without its colour codes, a secret may be whole again.
        self.secrets.mask(&mut text);
        for piece in text.split_inclusive('\n') {
            // A little more than is shown, to tell that there was more.
            let room = (MAX_LINE_BYTES + 8).saturating_sub(self.unfinished.len());
            self.unfinished.push_str(&piece[..piece.floor_char_boundary(room)]);
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.unfinished);
        let line = line.trim_end();
        if line.is_empty() {
            return;
        }
        if self.lines.len() == MAX_LINES {
            self.skipped += 1;
        } else {
            self.lines.push(format!("> {}", clip_bytes(line, MAX_LINE_BYTES)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_flood_gets_a_burst_and_then_one_notice_per_interval() {
        let start = Instant::now();
        let mut digest = Digest::new(Secrets::default(), start);
        let mut now = start;
        let mut gaps = Vec::new();
        for _ in 0..14 {
            digest.push("line\n", now);
            let due = digest.due().unwrap_or(start);
            gaps.push((due - now).as_millis());
            now = due;
            assert_eq!(digest.take(now).as_deref(), Some("> line"));
        }
        assert_eq!(gaps, [[200; 11].as_slice(), &[2000; 3]].concat());
    }

    #[test]
    fn a_redrawn_line_is_sent_in_its_latest_state_and_only_once() {
        let now = Instant::now();
        let mut digest = Digest::new(Secrets::default(), now);
        digest.push("10%\r50%\r", now);
        assert_eq!(digest.take(now).as_deref(), Some("> 50%"));
        digest.push("\n\x1b[33mwarning\x1b[0m\n", now);
        digest.push(&"60%\r".repeat(50), now);
        assert_eq!(digest.take(now).as_deref(), Some("> warning\n> 60%"));
        digest.push("60%\r", now);
        assert_eq!(digest.take(now), None);
        digest.push("done", now);
        assert_eq!(digest.finish(now).as_deref(), Some("> done"));
    }

    #[test]
    fn lines_are_joined_across_pieces_cut_and_counted() {
        let now = Instant::now();
        let mut digest = Digest::new(Secrets::default(), now);
        digest.push("on", now);
        assert_eq!(digest.take(now), None);
        digest.push(format!("e\r\n\n{}\n{}", "é".repeat(900), "x\n".repeat(25)).as_str(), now);
        let long = "é".repeat(250);
        let short = "> x\n".repeat(18);
        let expected =
            format!("> one\n> {long}…\n{short}[7 more lines are only in the job's file.]");
        assert_eq!(digest.take(now), Some(expected));
    }
}
