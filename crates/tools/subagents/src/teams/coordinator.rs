use toolyard_core::Extension;
use toolyard_dispatch::SessionBuilder;
use toolyard_registry::Gate;

pub(crate) const INSTRUCTIONS: &str = include_str!("coordinator.md");

const DELEGATING_TOOLS: &str = "Agent AskUserQuestion CtxInspect EnterPlanMode ExitPlanMode \
    ListPeers SendMessage Sleep Snip TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate \
    TeamCreate TeamDelete TodoWrite";

struct Coordinating;

impl Extension for Coordinating {}

/// Puts a session in coordinator mode: its model keeps only the tools with which it delegates, plans
/// and asks, and it cannot fork. Its agents have all the others.
pub fn coordinator(session: SessionBuilder) -> SessionBuilder {
    session
        .extension(Coordinating)
        .filter_own_tools(|tool| DELEGATING_TOOLS.split(' ').any(|name| name == tool.name()))
}

pub(crate) fn gate() -> Gate {
    Gate::predicate(|session| session.extensions.get::<Coordinating>().is_some())
}
