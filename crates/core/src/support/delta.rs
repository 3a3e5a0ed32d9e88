//! The difference between two JSON values.
//!
//! A session's saved state grows with every file that is read or changed. Keeping a whole copy of
//! it for each turn would take space in proportion to the square of a job's length.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What an extension keeps of the state that one reader has last seen, to work out the next
/// [`Delta`] from.
pub type LastSeen = Option<Box<dyn Any + Send>>;

/// How to make a new value from an old one. Transcripts store this, so its form may only grow.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    /// The new value, whatever the old one was.
    Set(Value),
    /// An object's fields that differ. `None` removes one.
    Fields(BTreeMap<String, Option<Delta>>),
    /// All of an array's items, in order.
    Items(Vec<Items>),
}

/// A part of an array.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Items {
    /// The old array's items from the first index up to the second.
    Old(usize, usize),
    /// An item that the old array lacks.
    New(Value),
}

impl Delta {
    /// What makes `new` from `old`.
    pub fn between(old: &Value, new: &Value) -> Self {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => Self::Fields(changed_fields(old, new)),
            (Value::Array(old), Value::Array(new)) => Self::Items(items(old, new)),
            _ => Self::Set(new.clone()),
        }
    }

    /// Returns `None` if `old` is not the value that this was made from.
    pub fn apply(&self, old: Value) -> Option<Value> {
        match (self, old) {
            (Self::Set(new), _) => Some(new.clone()),
            (Self::Fields(changes), Value::Object(mut fields)) => {
                for (name, change) in changes {
                    let old = fields.remove(name).unwrap_or_default();
                    if let Some(change) = change {
                        fields.insert(name.clone(), change.apply(old)?);
                    }
                }
                Some(fields.into())
            }
            (Self::Items(parts), Value::Array(mut old)) => {
                let mut new = Vec::new();
                // No item is used twice. A change that did could make a huge array from a small one.
                let mut unused = old.len();
                for part in parts {
                    match part {
                        Items::Old(from, to) => {
                            unused = unused.checked_sub(to.checked_sub(*from)?)?;
                            new.extend(old.get_mut(*from..*to)?.iter_mut().map(Value::take))
                        }
                        Items::New(item) => new.push(item.clone()),
                    }
                }
                Some(new.into())
            }
            _ => None,
        }
    }
}

fn changed_fields(
    old: &Map<String, Value>,
    new: &Map<String, Value>,
) -> BTreeMap<String, Option<Delta>> {
    let mut changes = BTreeMap::new();
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        changes.insert(name.clone(), None);
    }
    for (name, value) in new {
        if old.get(name) != Some(value) {
            let before = old.get(name).unwrap_or(&Value::Null);
            changes.insert(name.clone(), Some(Delta::between(before, value)));
        }
    }
    changes
}

/// Each old item is used at most once, so that `apply` can move it.
fn items(old: &[Value], new: &[Value]) -> Vec<Items> {
    // Most changes touch a few items near each other, and hashing the others would be wasted.
    let same_start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let from_the_end = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let same_end = from_the_end.take_while(|(old, new)| old == new).count();
    let old_end = old.len() - same_end;

    let mut unused: HashMap<_, _> =
        (same_start..old_end).map(|index| (&old[index], index)).collect();
    let mut parts = vec![Items::Old(0, same_start)];
    for item in &new[same_start..new.len() - same_end] {
        match (unused.remove(item), parts.last_mut()) {
            (Some(index), Some(Items::Old(_, to))) if *to == index => *to += 1,
            (Some(index), _) => parts.push(Items::Old(index, index + 1)),
            (None, _) => parts.push(Items::New(item.clone())),
        }
    }
    parts.push(Items::Old(old_end, old.len()));
    parts
}
