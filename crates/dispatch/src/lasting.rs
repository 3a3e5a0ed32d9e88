//! Counts the calls whose effects no checkpoint can take back, so that a rewind can report them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{Access, BoxError, ChildKind, Extension, Inherit, Prepared, SessionState};

const FORMAT_VERSION: u64 = 1;

/// How many such calls each tool has had.
#[doc(hidden)] // For `toolyard-agent`.
#[derive(Debug, Default)]
pub struct LastingCalls(Mutex<BTreeMap<String, u64>>);

impl LastingCalls {
    /// Counts a call that is starting, if it may do more than change the files that it names.
    pub(crate) fn count(tool: &str, prepared: &Prepared, session: &SessionState) {
        let may_last =
            |access: &Access| matches!(access, Access::Run(_) | Access::Host(_) | Access::Unknown);
        if !prepared.read_only && prepared.accesses.iter().any(may_last) {
            let calls = session.extensions.get_or_default::<Self>();
            *lock(&calls.0).entry(tool.to_owned()).or_default() += 1;
        }
    }

    /// The tools that have had more such calls than in `earlier`, and how many more.
    pub fn since(&self, earlier: &Self) -> Vec<(String, u64)> {
        let earlier = lock(&earlier.0).clone();
        let mut more = Vec::new();
        for (tool, count) in lock(&self.0).iter() {
            let before = earlier.get(tool).copied().unwrap_or(0);
            if *count > before {
                more.push((tool.clone(), count - before));
            }
        }
        more
    }
}

impl Extension for LastingCalls {
    const SAVED_AS: Option<&'static str> = Some("toolyard.lasting_calls");

    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    fn save(&self) -> Value {
        json!({"version": FORMAT_VERSION, "calls": &*lock(&self.0)})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(BTreeMap::deserialize(&saved["calls"])?)))
    }
}
