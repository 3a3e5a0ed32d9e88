//! What the two session extensions share: the versioned form of their saved state.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolyard_core::{BoxError, check_format_version};

/// Leaves out an item that JSON cannot hold: one whose path is not Unicode.
pub(crate) fn list(items: impl IntoIterator<Item = impl Serialize>) -> Value {
    items.into_iter().filter_map(|item| serde_json::to_value(item).ok()).collect()
}

pub(crate) fn save(version: u64, state: Value) -> Value {
    json!({ "version": version, "state": state })
}

pub(crate) fn restore<T: DeserializeOwned>(newest: u64, saved: &Value) -> Result<T, BoxError> {
    check_format_version(saved, newest)?;
    Ok(T::deserialize(&saved["state"])?)
}
