//! What the two session extensions share: the versioned form of their saved state, which is one
//! long list beside a few small fields.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolyard_core::support::delta::{Delta, Items, LastSeen};
use toolyard_core::{BoxError, check_format_version};

/// An extension's state, ready to be saved.
pub(crate) struct State<'a, K, V> {
    pub(crate) version: u64,
    /// An object of the small fields.
    pub(crate) fields: Value,
    pub(crate) list_name: &'static str,
    /// In the order of their keys.
    pub(crate) items: Vec<(&'a K, &'a V)>,
    /// An item is left out if JSON cannot hold it, as when its path is not Unicode.
    pub(crate) save_item: fn(&K, &V) -> serde_json::Result<Value>,
}

/// A copy of a [`State`] as it was last saved. Comparing with it costs far less than saving.
struct Seen<K, V> {
    version: u64,
    fields: Value,
    items: Vec<(K, V)>,
}

impl<K, V> State<'_, K, V>
where
    K: Ord + Clone + Send + 'static,
    V: PartialEq + Clone + Send + 'static,
{
    pub(crate) fn save(&self) -> Value {
        let mut saved = json!({ "version": self.version, "state": self.fields });
        let items = self.items.iter().filter_map(|(key, item)| (self.save_item)(key, item).ok());
        saved["state"][self.list_name] = items.collect();
        saved
    }

    /// See `Extension::save_change`.
    pub(crate) fn save_change(&self, seen: &mut LastSeen) -> Option<Delta> {
        let Some(seen) = seen.as_mut().and_then(|seen| seen.downcast_mut::<Seen<K, V>>()) else {
            let mut items = Vec::new();
            self.update_list(&mut items);
            *seen =
                Some(Box::new(Seen { version: self.version, fields: self.fields.clone(), items }));
            return Some(Delta::Set(self.save()));
        };

        let mut state = BTreeMap::new();
        if let Delta::Fields(changed) = Delta::between(&seen.fields, &self.fields) {
            state = changed;
        }
        if let Some(list) = self.update_list(&mut seen.items) {
            state.insert(self.list_name.to_owned(), Some(list));
        }
        let mut change = BTreeMap::new();
        if !state.is_empty() {
            change.insert("state".to_owned(), Some(Delta::Fields(state)));
        }
        if seen.version != self.version {
            change.insert("version".to_owned(), Some(Delta::Set(self.version.into())));
        }
        seen.version = self.version;
        seen.fields.clone_from(&self.fields);
        (!change.is_empty()).then_some(Delta::Fields(change))
    }

    /// Brings a copy of the items up to date. Returns how the saved list changes, if it does.
    fn update_list(&self, copy: &mut Vec<(K, V)>) -> Option<Delta> {
        // Most turns change nothing or only add to the end, so the start is left where it is.
        let pairs = copy.iter().zip(&self.items);
        let same = pairs.take_while(|(old, new)| (&old.0, &old.1) == **new).count();
        let old_length = copy.len();
        let mut old = (same..).zip(copy.split_off(same)).peekable();
        let mut parts = vec![Items::Old(0, same)];
        for &(key, item) in &self.items[same..] {
            while old.next_if(|(_, (old_key, _))| old_key < key).is_some() {}
            if let Some((index, kept)) = old.next_if(|(_, old)| (&old.0, &old.1) == (key, item)) {
                match parts.last_mut() {
                    Some(Items::Old(_, end)) if *end == index => *end += 1,
                    _ => parts.push(Items::Old(index, index + 1)),
                }
                copy.push(kept);
            } else if let Ok(saved) = (self.save_item)(key, item) {
                parts.push(Items::New(saved));
                copy.push((key.clone(), item.clone()));
            }
        }
        let is_unchanged = matches!(parts[..], [Items::Old(0, end)] if end == old_length);
        (!is_unchanged).then_some(Delta::Items(parts))
    }
}

pub(crate) fn restore<T: DeserializeOwned>(newest: u64, saved: &Value) -> Result<T, BoxError> {
    check_format_version(saved, newest)?;
    Ok(T::deserialize(&saved["state"])?)
}
