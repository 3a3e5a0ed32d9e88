//! The skills that the model has loaded, kept so that they outlive a summary.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, ChildKind, Extension, Inherit};

const FORMAT_VERSION: u64 = 1;

/// Newest first.
#[derive(Default)]
pub(super) struct LoadedSkills(Mutex<Vec<Loaded>>);

#[derive(Serialize, Deserialize)]
struct Loaded {
    name: String,
    /// What the model was given. Loading it again would run its commands again.
    text: String,
}

impl LoadedSkills {
    pub(super) fn add(&self, name: &str, text: String) {
        let mut skills = lock(&self.0);
        skills.retain(|skill| skill.name != name);
        skills.insert(0, Loaded { name: name.to_owned(), text });
    }

    pub(super) fn names(&self) -> Vec<String> {
        lock(&self.0).iter().map(|skill| skill.name.clone()).collect()
    }

    /// The names come first, so that they are still there if the texts have to be cut.
    pub(super) fn reminder(&self) -> Option<String> {
        let skills = lock(&self.0);
        if skills.is_empty() {
            return None;
        }
        let names: Vec<_> = skills.iter().map(|skill| skill.name.as_str()).collect();
        let texts: Vec<_> = skills.iter().map(|skill| skill.text.as_str()).collect();
        Some(format!(
            "You have loaded these skills: {}.\n\n{}",
            names.join(", "),
            texts.join("\n\n")
        ))
    }
}

impl Extension for LoadedSkills {
    const SAVED_AS: Option<&'static str> = Some("toolyard.skills");

    fn inherit(kind: ChildKind) -> Inherit {
        if kind == ChildKind::Fork { Inherit::Copied } else { Inherit::Fresh }
    }

    fn save(&self) -> Value {
        json!({"version": FORMAT_VERSION, "skills": &*lock(&self.0)})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(Vec::deserialize(&saved["skills"])?)))
    }

    fn rewind(&self, earlier: Option<Self>) {
        *lock(&self.0) = std::mem::take(&mut lock(&earlier.unwrap_or_default().0));
    }
}
