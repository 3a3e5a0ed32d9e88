//! A session's terminals, by name.

use std::collections::BTreeMap;
use std::sync::Mutex;

use toolyard_core::support::lock;
use toolyard_core::{Context, Extension, ToolError};

use super::live::Live;

const MAX_TERMINALS: usize = 16;

/// Each is a job, and so ends with the session.
#[derive(Default)]
struct Terminals(Mutex<BTreeMap<String, Live>>);

impl Extension for Terminals {}

pub(super) fn find(name: &str, cx: &Context) -> Result<Live, ToolError> {
    let terminals = cx.extension::<Terminals>();
    let terminals = lock(&terminals.0);
    terminals.get(name).cloned().ok_or_else(|| {
        let names: Vec<_> = terminals.keys().map(String::as_str).collect();
        ToolError::invalid(match names.join(", ").as_str() {
            "" => format!("There is no terminal {name:?}. Start one with Terminal."),
            names => format!("There is no terminal {name:?}. Use one of these: {names}."),
        })
    })
}

pub(super) fn find_running(name: &str, cx: &Context) -> Result<Live, ToolError> {
    let live = find(name, cx)?;
    match live.job.end() {
        None => Ok(live),
        Some(end) => Err(ToolError::failed(format!(
            "The terminal {name:?} has ended ({}). TerminalCapture shows its last screen; start it \
             again to go on.",
            end.summary
        ))),
    }
}

/// Checks that a terminal of this name may be started. Those that have ended give way.
pub(super) fn make_room(name: &str, cx: &Context) -> Result<(), ToolError> {
    let terminals = cx.extension::<Terminals>();
    let mut terminals = lock(&terminals.0);
    let is_full = terminals.len() >= MAX_TERMINALS;
    terminals.retain(|other, live| live.job.end().is_none() || !(is_full || other == name));
    if terminals.contains_key(name) {
        Err(ToolError::invalid(format!(
            "The terminal {name:?} is already running. Send to it, close it, or use another name."
        )))
    } else if terminals.len() >= MAX_TERMINALS {
        Err(ToolError::failed(format!(
            "{MAX_TERMINALS} terminals are running, which is the limit. Close one first."
        )))
    } else {
        Ok(())
    }
}

pub(super) fn insert(name: &str, live: Live, cx: &Context) {
    lock(&cx.extension::<Terminals>().0).insert(name.to_owned(), live);
}

pub(super) fn remove(name: &str, cx: &Context) {
    lock(&cx.extension::<Terminals>().0).remove(name);
}
