//! The `version` field of a stored format.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toolyard_core::check_format_version;

/// Reads a format whose newest version is `NEWEST`. The version is checked first, wherever it
/// stands, so that a newer format is not taken for a damaged one.
pub(crate) fn read<'de, const NEWEST: u64, T: DeserializeOwned, D: Deserializer<'de>>(
    input: D,
) -> Result<T, D::Error> {
    let saved = Value::deserialize(input)?;
    check_format_version(&saved, NEWEST).map_err(Error::custom)?;
    serde_json::from_value(saved).map_err(Error::custom)
}
