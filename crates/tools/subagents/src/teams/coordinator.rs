use toolyard_core::{ChildKind, Extension, Inherit};
use toolyard_dispatch::SessionBuilder;
use toolyard_registry::Gate;

pub(crate) const INSTRUCTIONS: &str = include_str!("coordinator.md");

const DELEGATING_TOOLS: &str = "Agent AskUserQuestion CtxInspect EnterPlanMode ExitPlanMode \
    ListPeers SendMessage Sleep Snip TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate \
    TeamCreate TeamDelete TodoWrite";

struct Coordinating;

impl Extension for Coordinating {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// Puts a session in coordinator mode: its model keeps only the tools with which it delegates, plans
/// and asks. Its agents have all the others. Nobody in the conversation can fork.
pub fn coordinator(session: SessionBuilder) -> SessionBuilder {
    session.extension(Coordinating).filter_own_tools(|tool| {
        DELEGATING_TOOLS.split(' ').any(|name| name == tool.original_name())
    })
}

pub(crate) fn gate() -> Gate {
    Gate::predicate(|session| session.extensions.get::<Coordinating>().is_some())
}
