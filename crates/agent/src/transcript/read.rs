//! Reads a transcript's records, making again each change that they tell of.

use std::io;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toolyard_core::Message;
use toolyard_core::support::delta::Delta;

use super::file::invalid;
use super::state::State;
use crate::history::{Cause, Keeps};

pub(super) struct Reader {
    state: State,
    rewrite: Option<Rewrite>,
}

/// A rewrite of the history whose records are being read.
struct Rewrite {
    cause: Cause,
    messages: Vec<Arc<Message>>,
    /// How many of its records are still to come. It is `None` for a rewrite by the first release,
    /// which did not announce them: that ends at the first record that changes no earlier message.
    records_left: Option<usize>,
}

impl Reader {
    pub(super) fn new(keeps: Keeps) -> Self {
        let mut state = State::default();
        state.history.keeps = keeps;
        Self { state, rewrite: None }
    }

    /// Takes one record. Returns false while it is in the middle of a rewrite.
    pub(super) fn read(&mut self, mut record: Value) -> io::Result<bool> {
        let Some(kind) = record["type"].as_str().map(str::to_owned) else {
            return Err(invalid("it has no `type`"));
        };
        match kind.as_str() {
            "message" => {
                self.read_message(field(&mut record, "index")?, field(&mut record, "message")?)?
            }
            "truncate" => self.rewritten().truncate(field(&mut record, "length")?),
            "rewrite" => {
                self.end_unannounced_rewrite();
                self.rewrite = Some(Rewrite {
                    cause: field(&mut record, "cause")?,
                    messages: self.state.history.messages().to_vec(),
                    records_left: Some(field(&mut record, "records")?),
                });
            }
            "system_prompt" => self.state.system_prompt = field(&mut record, "text")?,
            "snapshot" => self.read_snapshot(record)?,
            "waiting" => self.state.waiting = serde_json::from_value(record)?,
            // A later release may add records that this one can do without.
            _ => {}
        }

        let Some(Rewrite { records_left: Some(left), .. }) = &mut self.rewrite else {
            return Ok(true);
        };
        if kind != "rewrite" {
            *left -= 1;
        }
        if *left > 0 {
            return Ok(false);
        }
        self.end_rewrite();
        Ok(true)
    }

    /// A rewrite whose last records are missing was cut short by a crash, and does not count.
    pub(super) fn finish(mut self) -> State {
        self.end_unannounced_rewrite();
        self.state
    }

    fn read_message(&mut self, index: usize, message: Message) -> io::Result<()> {
        let message = Arc::new(message);
        let is_announced =
            self.rewrite.as_ref().is_some_and(|rewrite| rewrite.records_left.is_some());
        let length = match &self.rewrite {
            Some(rewrite) => rewrite.messages.len(),
            None => self.state.history.messages().len(),
        };
        if index > length {
            return Err(invalid("a message before it is missing"));
        } else if index < length {
            self.rewritten()[index] = message;
        } else if is_announced {
            self.rewritten().push(message);
        } else {
            self.end_rewrite();
            self.state.push_message(message);
        }
        Ok(())
    }

    fn read_snapshot(&mut self, mut record: Value) -> io::Result<()> {
        let missing = || invalid("a snapshot before it is missing");
        let mut fields: Map<String, Value> = field(&mut record, "snapshot")?;
        let unchanged: Option<Vec<String>> = field(&mut record, "unchanged")?;
        for name in unchanged.unwrap_or_default() {
            let earlier = self.state.snapshot.remove(&name).ok_or_else(missing)?;
            fields.insert(name, earlier);
        }
        if let Some(changes) = field::<Option<Delta>>(&mut record, "extension_changes")? {
            let earlier = fields.remove("extensions").ok_or_else(missing)?;
            fields.insert("extensions".to_owned(), changes.apply(earlier).ok_or_else(missing)?);
        }
        self.state.set_snapshot(fields);
        Ok(())
    }

    /// The messages of the rewrite under way, which starts now if none is.
    fn rewritten(&mut self) -> &mut Vec<Arc<Message>> {
        let rewrite = self.rewrite.get_or_insert_with(|| Rewrite {
            cause: Cause::Replaced,
            messages: self.state.history.messages().to_vec(),
            records_left: None,
        });
        &mut rewrite.messages
    }

    fn end_unannounced_rewrite(&mut self) {
        if self.rewrite.as_ref().is_some_and(|rewrite| rewrite.records_left.is_none()) {
            self.end_rewrite();
        }
    }

    fn end_rewrite(&mut self) {
        if let Some(Rewrite { cause, messages, .. }) = self.rewrite.take() {
            self.state.history.rewrite(cause, messages);
        }
    }
}

fn field<T: DeserializeOwned>(record: &mut Value, name: &str) -> io::Result<T> {
    Ok(serde_json::from_value(record[name].take())?)
}
