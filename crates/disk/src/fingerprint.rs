use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{MAX_FILE_BYTES, open_regular};

/// A cryptographic hash that stands for some content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(blake3::Hash);

impl Fingerprint {
    /// The fingerprint of whole content.
    pub fn of(content: &[u8]) -> Self {
        Self(blake3::hash(content))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// `None` if there is no file to read. It takes no lock, so the caller may hold this file's.
    pub(crate) fn of_file(real_path: &Path) -> Option<Self> {
        let file = open_regular(real_path).ok()?.take(MAX_FILE_BYTES + 1);
        Some(Self(blake3::Hasher::new().update_reader(file).ok()?.finalize()))
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_hex())
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        blake3::Hash::from_hex(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

/// Makes a [`Fingerprint`] of content that arrives in pieces.
#[derive(Clone, Default)]
#[doc(hidden)] // For the Read tool.
pub struct FingerprintBuilder(blake3::Hasher);

impl FingerprintBuilder {
    /// Adds the next piece.
    pub fn push(&mut self, piece: &[u8]) {
        self.0.update(piece);
    }

    /// The fingerprint of the pieces so far.
    pub fn finish(&self) -> Fingerprint {
        Fingerprint(self.0.finalize())
    }
}

impl fmt::Debug for FingerprintBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FingerprintBuilder").finish_non_exhaustive()
    }
}
