//! Ends the host's process, in good order or by a crash, and goes on from the transcript.

use fastrand::Rng;
use serde_json::{Value, json};
use toolyard::agent::Transcript;

use super::host::{Host, wait_for_the_disk};
use super::ledger::{Conversation, Lane, Trail};

/// A point up to which the transcript is known to be on disk.
#[derive(Clone, Default)]
pub(super) struct Save {
    bytes: usize,
    /// Its index in the ledger's timeline.
    time: usize,
    waiting: Vec<usize>,
}

impl Host {
    pub(super) async fn save(&mut self) {
        self.transcript.save(&self.agent).await.unwrap();
        let bytes = self.path.metadata().unwrap().len() as usize;
        let ledger = self.setup.user.ledger();
        let time = ledger.timeline.len() - 1;
        self.saves.push(Save { bytes, time, waiting: ledger.waiting.clone() });
    }

    /// Nothing may be lost.
    pub(super) async fn reopen(&mut self) {
        self.setup.user.note("reopen");
        // Calls that have no results yet may have changed files, which only a save records.
        let was_dropped = self.setup.user.has_noted("a run ends: dropped");
        let is_saved = was_dropped || self.setup.user.has_noted("a run ends: Suspended");
        let session = json!(self.agent.session().snapshot());
        if is_saved {
            self.save().await;
        }
        self.transcript.close().await.unwrap();
        let waiting = self.open().await;
        assert_eq!(waiting, self.setup.user.ledger().waiting, "other messages are waiting now");
        if is_saved {
            assert_eq!(json!(self.transcript.snapshot()), session);
        }
        if !waiting.is_empty() {
            self.setup.user.note("reopen with messages waiting");
        }
    }

    /// Goes on from a copy of the file that ends at a random byte. The conversation must be one that
    /// the agent really had, and no older than the last save before that byte.
    pub(super) async fn crash(&mut self) {
        let user = self.setup.user.clone();
        wait_for_the_disk().await;
        let bytes = std::fs::read(&self.path).unwrap();
        let cut = choose_cut(&bytes, self.saves[0].bytes, &mut self.random);
        user.note(where_it_is_cut(&bytes, cut));
        self.transcript.close().await.unwrap();
        self.path = self.setup.folder.path().join(format!("{}.jsonl", self.random.u64(..)));
        std::fs::write(&self.path, &bytes[..cut]).unwrap();
        self.suspension = None;
        let waiting = self.open().await;

        let save = self.saves.iter().rfind(|save| save.bytes <= cut).unwrap().clone();
        self.go_back(&save, waiting);
        self.saves.clear();
        // This gives the save something to write, which replaces the torn end of the file.
        self.agent.session().state().inbox.push("The program has restarted.");
        self.save().await;
    }

    /// Finds the moment that the crash has led back to, and makes the ledger agree.
    fn go_back(&self, save: &Save, waiting: Vec<usize>) {
        let mut ledger = self.setup.user.ledger();
        let timeline = std::mem::take(&mut ledger.timeline);
        let is_the_one = |time: &usize| timeline[*time].history == self.agent.history();
        // A rewind makes a history that there has been before, so several may match.
        let times: Vec<_> = (save.time..timeline.len()).filter(is_the_one).collect();
        assert!(!times.is_empty(), "the agent had no such history: {:?}", self.agent.history());
        let has_entered_by = |time: usize, number: usize| {
            let has_it = |then: &Conversation| then.entered.iter().any(|it| it.number == number);
            timeline[..=time].iter().any(has_it)
        };
        for number in &waiting {
            assert!(!has_entered_by(times[0], *number), "message {number} waits a second time");
        }
        for number in &save.waiting {
            let is_kept =
                waiting.contains(number) || has_entered_by(times[times.len() - 1], *number);
            assert!(is_kept, "message {number} was saved, and is lost");
        }

        ledger.now = timeline[times[0]].clone();
        for entered in &mut ledger.now.entered {
            entered.trail = Trail::Lost;
        }
        ledger.timeline = vec![ledger.now.clone()];
        ledger.waiting = waiting;
    }

    /// Starts a new agent from the file, and returns the numbers of the messages that wait for it.
    async fn open(&mut self) -> Vec<usize> {
        self.transcript = Transcript::open(&self.path).await.unwrap();
        self.agent = self.setup.agent(&self.transcript, self.random.fork());
        let steering = self.agent.steering();
        let ledger = self.setup.user.ledger();
        // Taking the messages is the only way to see them, so each is sent again.
        let mut waiting = Vec::new();
        for message in steering.take_waiting() {
            let number = ledger.number_of(&message).unwrap();
            let lane = ledger.sent[number].0;
            let is_later_in_lane =
                |other: &usize| ledger.sent[*other].0 == lane && *other >= number;
            assert!(!waiting.iter().any(is_later_in_lane), "message {number} is out of order");
            waiting.push(number);
            if lane == Lane::NextStep {
                steering.send(message);
            } else {
                steering.send_after_answer(message);
            }
        }
        waiting.sort_unstable();
        waiting
    }
}

/// A byte from `earliest` on. Short records would hardly ever be hit, so they are sought out.
fn choose_cut(bytes: &[u8], earliest: usize, random: &mut Rng) -> usize {
    let wanted = random.choice(["waiting", "snapshot", "any", "any"]).unwrap();
    let type_field = format!(r#""type":"{wanted}""#);
    let text = String::from_utf8_lossy(&bytes[earliest..]);
    let places: Vec<_> = text.match_indices(&type_field).collect();
    match random.choice(places) {
        Some((offset, _)) => earliest + offset,
        None => random.usize(earliest..=bytes.len()),
    }
}

fn where_it_is_cut(bytes: &[u8], cut: usize) -> &'static str {
    let text = String::from_utf8_lossy(&bytes[..cut]);
    for (lines_after, line) in text.split('\n').rev().skip(1).enumerate() {
        if line.len() < 100 && line.contains(r#""type":"rewrite""#) {
            let record: Value = serde_json::from_str(line).unwrap();
            if record["records"].as_u64().unwrap() > lines_after as u64 {
                return "a crash in the middle of a rewrite";
            }
            return "a crash after a rewrite";
        }
    }
    "a crash before any rewrite"
}
