use serde::{Deserialize, Serialize};

/// The `version` field of a stored format whose newest version is `NEWEST`.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Version<const NEWEST: u32>;

impl<const NEWEST: u32> TryFrom<u32> for Version<NEWEST> {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        if (1..=NEWEST).contains(&found) {
            return Ok(Self);
        }
        Err(format!(
            "this is format version {found}, and this toolyard reads up to {NEWEST}; upgrade toolyard"
        ))
    }
}

impl<const NEWEST: u32> From<Version<NEWEST>> for u32 {
    fn from(_: Version<NEWEST>) -> Self {
        NEWEST
    }
}
