//! What a transcript holds, and the records that bring it up to date with an agent.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use tokio::task::JoinHandle;
use toolyard_core::support::delta::{Delta, LastSeen};
use toolyard_core::{Message, Secrets};
use toolyard_dispatch::{Session, Snapshot};

use crate::history::moment::Moment;
use crate::history::rewrite::only_grows;
use crate::history::voice::{is_from_user, results};
use crate::history::{Cause, History};
use crate::steering::Waiting;
use crate::{Agent, Steering};

/// The field of a snapshot that holds the extensions.
const EXTENSIONS: &str = "extensions";

/// What the file will hold once `unwritten` is written.
#[derive(Default)]
pub(crate) struct State {
    pub(super) history: History,
    pub(super) system_prompt: Option<String>,
    pub(super) waiting: Waiting,
    /// The fields of the latest snapshot; empty if there is none.
    pub(super) snapshot: Map<String, Value>,
    /// What each extension keeps, to tell how it differs from `snapshot`.
    seen: HashMap<&'static str, LastSeen>,
    /// Since the user's last message there has been a snapshot, or a call that may have changed
    /// the session.
    has_new_snapshot: bool,
    has_new_calls: bool,
    secrets: Secrets,
    /// The agent's that was attached or saved last.
    steering: Option<Steering>,
    /// The lines that have not been handed to the file yet.
    pub(super) unwritten: Vec<u8>,
    /// The task that will take them.
    pub(super) next_flush: Option<JoinHandle<io::Result<()>>>,
}

impl State {
    pub(super) fn follow(&mut self, agent: &Agent) {
        // The agent before may have been sent a message since its last save.
        self.put_waiting();
        self.secrets = agent.session().state().secrets.clone();
        self.steering = Some(agent.steering());
    }

    /// Adds a message, as it is written and again as it is read.
    pub(super) fn push_message(&mut self, message: Arc<Message>) {
        self.has_new_calls |= message.calls().next().is_some();
        let mut moment = None;
        if is_from_user(&message) {
            // A host that saves only now and then has no snapshot from just before each message.
            if self.has_new_snapshot || !self.has_new_calls {
                moment = self.latest_moment();
            }
            self.has_new_snapshot = false;
            self.has_new_calls = false;
        }
        // The message's own record ends its wait, so that no crash can leave it in both places.
        for queue in [&mut self.waiting.next_step, &mut self.waiting.after_answer] {
            if queue.front() == Some(&*message) {
                queue.pop_front();
                break;
            }
        }
        self.history.push(message, || moment);
    }

    pub(super) fn set_snapshot(&mut self, fields: Map<String, Value>) {
        self.snapshot = fields;
        self.has_new_snapshot = true;
    }

    pub(super) fn latest_snapshot(&self) -> io::Result<Option<Snapshot>> {
        if self.snapshot.is_empty() {
            return Ok(None);
        }
        serde_json::from_value(self.snapshot.clone().into()).map_err(|error| {
            let version = self.snapshot.get("version").and_then(Value::as_u64);
            let is_newer = version.is_some_and(|version| version > 1);
            let kind = if is_newer { ErrorKind::Unsupported } else { ErrorKind::InvalidData };
            io::Error::new(kind, format!("its last snapshot cannot be read: {error}"))
        })
    }

    fn latest_moment(&self) -> Option<Moment> {
        Some(Moment::from_snapshot(self.latest_snapshot().ok()??))
    }

    /// Records a message that an attached agent has just added.
    pub(crate) fn put_new_message(&mut self, message: &Arc<Message>, session: &Session) {
        // A rewind goes back to the snapshot before the user's message.
        if is_from_user(message) {
            let (record, _) = self.update_snapshot(session);
            self.write_snapshot(&record);
        }
        self.put_message(message);
        // A result may tell the model that it is now in a worktree or in plan mode. Save the
        // session with it, so that this is still true after a crash.
        if results(message).next().is_some() {
            self.put_snapshot(session);
        }
        self.put_waiting();
    }

    /// Records a changed history, as a group of records that count only if all of them are there.
    pub(crate) fn put_rewrite(&mut self, cause: Cause, messages: &[Arc<Message>]) {
        let saved = self.history.messages();
        let mut records = Vec::new();
        if messages.len() < saved.len() {
            records.push(json!({"type": "truncate", "length": messages.len()}));
        }
        for (index, message) in messages.iter().enumerate() {
            if !saved.get(index).is_some_and(|old| Arc::ptr_eq(old, message) || old == message) {
                records.push(self.message_record(index, message));
            }
        }
        self.write(&json!({"type": "rewrite", "cause": cause, "records": records.len()}));
        for record in &records {
            self.write(record);
        }
        self.history.rewrite(cause, messages.to_vec());
    }

    pub(crate) fn put_system_prompt(&mut self, prompt: Option<&str>) {
        if self.system_prompt.as_deref() != prompt {
            self.system_prompt = prompt.map(str::to_owned);
            let mut text = json!(prompt);
            self.secrets.mask_json(&mut text);
            self.write(&json!({"type": "system_prompt", "text": text}));
        }
    }

    pub(crate) fn put_snapshot(&mut self, session: &Session) {
        let (record, has_changed) = self.update_snapshot(session);
        if has_changed {
            self.write_snapshot(&record);
        }
    }

    pub(super) fn put_waiting(&mut self) {
        let Some(waiting) = self.steering.as_ref().map(Steering::waiting) else { return };
        if waiting == self.waiting {
            return;
        }
        let masked = |message| self.secrets.masked_message(message);
        let next_step: Value = waiting.next_step.iter().map(masked).collect();
        let after_answer: Value = waiting.after_answer.iter().map(masked).collect();
        self.write(
            &json!({"type": "waiting", "next_step": next_step, "after_answer": after_answer}),
        );
        self.waiting = waiting;
    }

    pub(super) fn catch_up(&mut self, agent: &Agent) {
        self.follow(agent);
        self.put_system_prompt(agent.system_prompt.as_deref());
        let saved = self.history.messages();
        if only_grows(saved, agent.history()) {
            for message in &agent.history()[saved.len()..] {
                self.put_message(message);
            }
        } else {
            self.put_rewrite(Cause::Replaced, agent.history());
        }
        self.put_snapshot(agent.session());
        self.put_waiting();
    }

    fn put_message(&mut self, message: &Arc<Message>) {
        let record = self.message_record(self.history.messages().len(), message);
        self.write(&record);
        self.push_message(message.clone());
    }

    fn message_record(&self, index: usize, message: &Message) -> Value {
        json!({"type": "message", "index": index, "message": self.secrets.masked_message(message)})
    }

    /// Brings `snapshot` up to date. Returns the record that does the same, and whether anything
    /// has changed. The record holds the large parts only if they have changed, and of the
    /// extensions only the change.
    fn update_snapshot(&mut self, session: &Session) -> (Value, bool) {
        let mut fields = fields_of(session.snapshot_with(BTreeMap::new()));
        fields.remove(EXTENSIONS);
        let old_extensions = self.snapshot.remove(EXTENSIONS);
        let mut has_changed = fields != self.snapshot;
        let mut record = json!({"type": "snapshot", "snapshot": {}});
        let mut unchanged = Vec::new();
        for (name, value) in &fields {
            if value.is_object() && self.snapshot.get(name) == Some(value) {
                unchanged.push(name.as_str());
            } else {
                record["snapshot"][name] = value.clone();
            }
        }

        let is_first = old_extensions.is_none();
        let mut extensions = old_extensions.unwrap_or_else(|| json!({}));
        let changes = session.state().extensions.save_changes(&extensions, &mut self.seen);
        if !changes.is_empty() {
            has_changed = true;
            let change = Delta::Fields(changes);
            // This cannot fail, since the change was made from this very value.
            extensions = change.apply(extensions).unwrap_or_default();
            if !is_first {
                record["extension_changes"] = json!(change);
            }
        }
        if is_first {
            record["snapshot"][EXTENSIONS] = extensions.clone();
        } else {
            unchanged.push(EXTENSIONS);
        }
        record["unchanged"] = json!(unchanged);
        fields.insert(EXTENSIONS.to_owned(), extensions);
        self.snapshot = fields;
        (record, has_changed)
    }

    fn write_snapshot(&mut self, record: &Value) {
        self.write(record);
        self.has_new_snapshot = true;
    }

    fn write(&mut self, record: &Value) {
        self.unwritten.extend(format!("{record}\n").bytes());
    }
}

fn fields_of(snapshot: Snapshot) -> Map<String, Value> {
    match json!(snapshot) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}
