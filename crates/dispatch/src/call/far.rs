//! What differs for a call in a remote workspace: on the host, and in the worker.

use std::sync::{Arc, OnceLock};

use toolyard_core::{Access, AnyTool};
use toolyard_disk::Lineage;
use toolyard_permissions::{Decision, Permissions, ToolName};

use crate::state::session::SessionInner;
use crate::workspace::Upstream;

/// In a worker, what a call has from the host's call that it stands for.
#[derive(Debug)]
pub(crate) struct FromHost {
    pub(crate) upstream: Arc<dyn Upstream>,
    pub(crate) is_nested: bool,
    /// Set when it is run.
    pub(crate) lineage: OnceLock<Lineage>,
}

/// The permissions for a tool that runs on the host, in a session that is elsewhere.
pub(super) fn host_tools_permissions(
    session: &SessionInner,
    tool: &AnyTool,
    accesses: &[Access],
) -> Arc<Permissions> {
    if leads_to_far_files(tool, accesses) {
        return session.permissions();
    }
    let mut permissions = session.permissions().for_host_tool();
    // What such a tool declares is on this machine, so its trees are searched here.
    permissions.is_elsewhere = !is_vouched_for(session, &ToolName::from(tool));
    Arc::new(permissions)
}

/// Such as Agent with a worktree. The files are the workspace's, so its allow rules count.
pub(super) fn leads_to_far_files(tool: &AnyTool, accesses: &[Access]) -> bool {
    tool.leads_from_host() && accesses.iter().any(|access| access.path().is_some())
}

/// A tool of the host's would be judged by the workspace's directories, and then open the host's
/// disk.
pub(super) fn refusal_on_host(
    session: &SessionInner,
    tool: &AnyTool,
    accesses: &[Access],
) -> Option<Decision> {
    let needs_a_machine =
        |access: &Access| matches!(access, Access::Run(_)) || access.path().is_some();
    if !accesses.iter().any(needs_a_machine)
        || tool.leads_from_host()
        || is_vouched_for(session, &ToolName::from(tool))
    {
        return None;
    }
    Some(Decision::refusal(format!(
        "This session works in a remote workspace, and {} would use the files or the programs of \
         the host. Use the workspace's tools.",
        tool.name()
    )))
}

fn is_vouched_for(session: &SessionInner, tool: &ToolName) -> bool {
    tool.names().any(|name| session.stay_on_host.iter().any(|vouched| vouched == name))
}
