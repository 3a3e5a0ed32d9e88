//! The plan that the user approved last, kept so that it outlives a summary.

use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, ChildKind, Extension, Inherit};

const FORMAT_VERSION: u64 = 1;

#[derive(Default)]
pub(super) struct ApprovedPlan(Mutex<Option<String>>);

impl ApprovedPlan {
    pub(super) fn text(&self) -> Option<String> {
        lock(&self.0).clone()
    }

    pub(super) fn set(&self, plan: String) {
        *lock(&self.0) = Some(plan);
    }
}

impl Extension for ApprovedPlan {
    const SAVED_AS: Option<&'static str> = Some("toolyard.plan");

    fn inherit(kind: ChildKind) -> Inherit {
        if kind == ChildKind::Fork { Inherit::Copied } else { Inherit::Fresh }
    }

    fn save(&self) -> Value {
        json!({"version": FORMAT_VERSION, "plan": self.text()})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(Deserialize::deserialize(&saved["plan"])?)))
    }

    fn rewind(&self, earlier: Option<Self>) {
        *lock(&self.0) = earlier.unwrap_or_default().text();
    }
}
