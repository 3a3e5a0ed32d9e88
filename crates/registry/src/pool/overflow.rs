//! Chooses the tools to defer when there are more than Chat Completions takes.

use std::cmp::Reverse;

use super::members::Members;
use super::told::Told;
use crate::search;

/// Chat Completions refuses a request with more tools than this.
const MAX_TOOLS: usize = 128;

/// Why a tool deserves its place, from the weakest claim to the strongest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// It has left the pool, and only its definition is still sent.
    Gone,
    /// It can be deferred, and the model has never seen it.
    Unseen,
    /// It can be deferred, but the model has seen it. The oldest goes first.
    Seen,
    /// It is not normally deferred. The last in the pool makes way first. That spares the built-in
    /// tools, whose capitalised names sort before most of a host's.
    Standing(Reverse<usize>),
    /// The model has just asked for it.
    JustLoaded,
}

/// Those of the `offered` tools that must make way so that the rest fit. `offered` is in the order
/// of the definitions.
pub(super) fn excess(offered: &[String], members: &Members, told: &Told) -> Vec<String> {
    if offered.len() <= MAX_TOOLS {
        return Vec::new();
    }
    let mut ranked: Vec<_> = offered.iter().filter(|name| *name != search::NAME).collect();
    ranked.sort_by_cached_key(|name| claim(name, members, told));
    // `ToolSearch` needs a place too.
    let count = ranked.len() - (MAX_TOOLS - 1);
    ranked.into_iter().take(count).cloned().collect()
}

fn claim(name: &str, members: &Members, told: &Told) -> Claim {
    let Some(place) = members.tools.iter().position(|entry| entry.name() == name) else {
        return Claim::Gone;
    };
    let was_sent = told.has_sent(name);
    if told.loaded.contains(name) && !was_sent {
        Claim::JustLoaded
    } else if !told.may_defer(&members.tools[place]) {
        Claim::Standing(Reverse(place))
    } else if was_sent {
        Claim::Seen
    } else {
        Claim::Unseen
    }
}
