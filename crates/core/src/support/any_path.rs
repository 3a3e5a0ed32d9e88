//! Writes a path as text or, if it is not Unicode, as the system's own code units.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// For `#[serde(with = "any_path")]`.
pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => serializer.serialize_str(text),
        None => path.as_os_str().serialize(serializer),
    }
}

/// For `#[serde(with = "any_path")]`.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Saved {
        Text(String),
        Units(OsString),
    }

    Ok(match Saved::deserialize(deserializer)? {
        Saved::Text(text) => text.into(),
        Saved::Units(units) => units.into(),
    })
}

/// A path that is written in this way, for a list or an option.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct AnyPath(#[serde(with = "self")] pub PathBuf);

/// The same for a `Vec<PathBuf>`.
pub mod list {
    use super::{AnyPath, Deserialize, Deserializer, PathBuf, Serializer};

    /// For `#[serde(with = "any_path::list")]`.
    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().cloned().map(AnyPath))
    }

    /// For `#[serde(with = "any_path::list")]`.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<AnyPath>::deserialize(from)?.into_iter().map(|path| path.0).collect())
    }
}

/// The same for an `Option<PathBuf>`.
pub mod optional {
    use super::{AnyPath, Deserialize, Deserializer, PathBuf, Serialize, Serializer};

    /// For `#[serde(with = "any_path::optional")]`.
    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
        path.clone().map(AnyPath).serialize(to)
    }

    /// For `#[serde(with = "any_path::optional")]`.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<AnyPath>::deserialize(from)?.map(|path| path.0))
    }
}
