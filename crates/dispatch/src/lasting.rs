//! Counts the calls whose effects no checkpoint can take back, so that a rewind can report them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{
    Access, BoxError, Checkpointing, ChildKind, Extension, Inherit, Prepared, SessionState,
};

const FORMAT_VERSION: u64 = 1;

/// How many such calls each tool has had.
#[doc(hidden)] // For `toolyard-agent`.
#[derive(Debug, Default)]
pub struct LastingCalls(Mutex<Counts>);

#[derive(Clone, Debug, Default, Deserialize)]
struct Counts {
    calls: BTreeMap<String, u64>,
    /// Those whose changes in the working directories have checkpoints.
    #[serde(default)]
    watched: BTreeMap<String, u64>,
}

impl LastingCalls {
    /// Counts a call that is starting, if it may do more than its checkpoints will show.
    pub(crate) fn count(tool: &str, prepared: &Prepared, is_watched: bool, session: &SessionState) {
        let may_last = |access: &Access| match access {
            Access::Run(run) => !is_watched || !(run.read_only || run.edits_operands_only),
            other => matches!(other, Access::Host(_) | Access::Unknown),
        };
        let is_checkpointed = prepared.checkpointing() == Checkpointing::ByTool;
        if !prepared.read_only && !is_checkpointed && prepared.accesses.iter().any(may_last) {
            let lasting = session.extensions.get_or_default::<Self>();
            let counts = &mut *lock(&lasting.0);
            let by_tool = if is_watched { &mut counts.watched } else { &mut counts.calls };
            if let Some(count) = by_tool.get_mut(tool) {
                *count += 1;
            } else {
                by_tool.insert(tool.to_owned(), 1);
            }
        }
    }

    /// A sentence for each tool that has had more such calls than in `earlier`.
    pub fn since(&self, earlier: &Self) -> Vec<String> {
        let earlier = lock(&earlier.0).clone();
        let now = lock(&self.0);
        let mut sentences = Vec::new();
        for (counts, earlier, place) in [
            (&now.calls, &earlier.calls, ""),
            (&now.watched, &earlier.watched, " outside the working directories"),
        ] {
            for (tool, count) in counts {
                let calls = match count.saturating_sub(earlier.get(tool).copied().unwrap_or(0)) {
                    0 => continue,
                    1 => "1 call".to_owned(),
                    more => format!("{more} calls"),
                };
                sentences.push(format!(
                    "What {calls} of {tool} may have changed{place} was not taken back."
                ));
            }
        }
        sentences
    }
}

impl Extension for LastingCalls {
    const SAVED_AS: Option<&'static str> = Some("toolyard.lasting_calls");

    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    fn save(&self) -> Value {
        let counts = lock(&self.0);
        json!({"version": FORMAT_VERSION, "calls": counts.calls, "watched": counts.watched})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(Counts::deserialize(saved)?)))
    }
}
