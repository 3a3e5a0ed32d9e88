//! The `version` field of a stored format.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads a format whose newest version is `NEWEST`. The version is checked first, wherever it
/// stands, so that a newer format is not taken for a damaged one.
pub(crate) fn read<'de, const NEWEST: u64, T: DeserializeOwned, D: Deserializer<'de>>(
    input: D,
) -> Result<T, D::Error> {
    let saved = Value::deserialize(input)?;
    match saved["version"].as_u64() {
        None | Some(0) => {
            Err(Error::custom("it has no format version, so toolyard did not save it"))
        }
        Some(found) if found > NEWEST => Err(Error::custom(format!(
            "this is format version {found}, and this toolyard reads up to {NEWEST}; upgrade toolyard"
        ))),
        Some(_) => serde_json::from_value(saved).map_err(Error::custom),
    }
}
