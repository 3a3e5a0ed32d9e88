use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use toolyard_core::{Model, SessionState};
use toolyard_dispatch::RuntimeBuilder;
use toolyard_registry::Gate;

use crate::library::{Library, Loaded, Origin, PluginParts};
use crate::{
    McpConnector, agent, context, pull_request, skill, teams, tool_lists, workflow, worktree,
};

/// The family's configuration: agent types, skills, workflows, models and limits.
#[derive(Clone)]
#[must_use]
pub struct Subagents {
    pub(crate) library: Arc<Library>,
    pub(crate) models: BTreeMap<String, Arc<dyn Model>>,
    pub(crate) connector: Option<Arc<dyn McpConnector>>,
    pub(crate) max_depth: u32,
    pub(crate) max_running: usize,
    pub(crate) is_beside_sandbox: bool,
}

impl Default for Subagents {
    fn default() -> Self {
        Self {
            library: Arc::default(),
            models: BTreeMap::new(),
            connector: None,
            max_depth: 3,
            max_running: 20,
            is_beside_sandbox: false,
        }
    }
}

impl Subagents {
    /// The built-in agent types, and no skills or workflows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `agents/**/*.md`, `skills/**/SKILL.md`, `commands/**/*.md` and `workflows/*.yaml` from
    /// a folder such as `.toolyard`. It blocks. A missing folder adds nothing, and a bad file only a
    /// [warning](Self::warnings).
    ///
    /// Of two definitions with one name, a trusted one wins, and otherwise the one read first.
    pub fn directory(mut self, path: impl AsRef<Path>, origin: Origin) -> Self {
        Arc::make_mut(&mut self.library).read(path.as_ref(), origin);
        self
    }

    /// Reads the skills that the project's subfolders keep in folders of these `names`. It blocks.
    #[doc(hidden)] // For the facade.
    pub fn subfolders(mut self, project: &Path, names: &[&str], origin: Origin) -> Self {
        // The sandbox guards only the project's own folders, so a command may have written these.
        let origin = if self.is_beside_sandbox { Origin::Untrusted } else { origin };
        Arc::make_mut(&mut self.library).read_subfolders(project, names, origin);
        self
    }

    /// Reads a plugin's definitions, which are trusted and answer to `plugin:name`. It blocks.
    #[doc(hidden)] // For the facade.
    pub fn plugin(mut self, parts: PluginParts) -> Self {
        Arc::make_mut(&mut self.library).read_plugin(parts);
        self
    }

    /// Says that a remote workspace's definitions rank after those that have been read so far, and
    /// before the later ones.
    #[doc(hidden)] // For the facade.
    pub fn workspace_comes_next(mut self) -> Self {
        Arc::make_mut(&mut self.library).leave_room_for_workspace();
        self
    }

    /// Replaces the commands in every skill's text by a note, so that none is run. It also applies
    /// to the directories that have been read already.
    pub fn disable_skill_commands(mut self) -> Self {
        Arc::make_mut(&mut self.library).switch(|switches| switches.no_commands = true);
        self
    }

    /// Leaves out the hooks of all skills and agent types, each with a warning.
    #[doc(hidden)] // For the facade.
    pub fn without_hooks(mut self) -> Self {
        Arc::make_mut(&mut self.library).switch(|switches| switches.no_hooks = true);
        self
    }

    /// Makes every skill's `allowed-tools` grant nothing.
    #[doc(hidden)] // For the facade.
    pub fn without_grants(mut self) -> Self {
        Arc::make_mut(&mut self.library).switch(|switches| switches.no_grants = true);
        self
    }

    /// Limits the URLs of skills' and agent types' `http` hooks, and the variables in their headers.
    #[doc(hidden)] // For the facade.
    pub fn limit_http_hooks(
        mut self,
        allowed_urls: Option<Vec<String>>,
        allowed_variables: Option<Vec<String>>,
    ) -> Self {
        if allowed_urls.is_some() || allowed_variables.is_some() {
            Arc::make_mut(&mut self.library).switch(|switches| {
                switches.hook_urls = allowed_urls;
                switches.hook_variables = allowed_variables;
            });
        }
        self
    }

    /// The definitions that are in use.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn loaded(&self) -> Vec<Loaded> {
        self.library.loaded()
    }

    /// Offers a model under a name that calls and agent files can use, such as `haiku`. An agent
    /// that names any other runs on its parent's.
    pub fn model(mut self, name: impl Into<String>, model: Arc<dyn Model>) -> Self {
        self.models.insert(name.into(), model);
        self
    }

    /// Sets what starts the MCP servers that agent files define inline. Without it, such an agent
    /// cannot start.
    pub fn mcp(mut self, connector: impl McpConnector + 'static) -> Self {
        self.connector = Some(Arc::new(connector));
        self
    }

    /// Whether a [connector](Self::mcp) has been set. Only the facade asks, before it sets its own.
    #[doc(hidden)]
    pub fn has_mcp(&self) -> bool {
        self.connector.is_some()
    }

    /// Sets how deep agents may nest: 3 by default.
    pub fn max_depth(mut self, depth: u32) -> Self {
        self.max_depth = depth;
        self
    }

    /// Sets how many agents one conversation may have at once, at all depths: 20 by default.
    pub fn max_running(mut self, agents: usize) -> Self {
        self.max_running = agents;
        self
    }

    /// Says that commands run in a sandbox. The git that makes worktrees runs outside it, so it
    /// then runs none of the repository's programs, which a command may have put there.
    pub fn beside_sandbox(mut self) -> Self {
        self.is_beside_sandbox = true;
        self
    }

    /// The files that were skipped in whole or in part, and why.
    pub fn warnings(&self) -> &[String] {
        &self.library.warnings
    }

    /// Whether the session has a model, and the limits would ever let it start an agent.
    pub(crate) fn can_start_agent(&self, session: &SessionState) -> bool {
        let depth = session.agent.as_ref().map_or(0, |agent| agent.depth);
        session.model.is_some() && depth < self.max_depth && self.max_running > 0
    }

    /// Adds the tools, each behind its gate, and passes the warnings on to the runtime's.
    pub fn add_to(self, builder: RuntimeBuilder) -> RuntimeBuilder {
        let builder = self.warnings().iter().fold(builder, RuntimeBuilder::warning);
        let family = Arc::new(self);
        let checked = family.clone();
        // This runs when the runtime is built, and all of its tools are known.
        let builder = builder.add_defaults(move |builder| {
            let warnings = tool_lists::warnings(&checked.library, builder.registry());
            warnings.into_iter().fold(builder, RuntimeBuilder::warning)
        });
        let builder = agent::add_to(builder, &family);
        let builder = skill::add_to(builder, &family)
            .gated_tool(teams::create::TeamCreate, teams::gate())
            .gated_tool(teams::delete::TeamDelete, teams::gate())
            .gated_tool(teams::send::SendMessage, teams::gate())
            .gated_tool(teams::peers::ListPeers, teams::gate());
        add_workspace_parts(builder, &family)
            .gated_tool(context::inspect::CtxInspect, Gate::flag("context"))
            .gated_tool(context::snip::Snip, Gate::flag("context"))
            .gated_tool(workflow::WorkflowTool(family.clone()), Gate::flag("workflow"))
            .gated_tool(pull_request::SuggestBackgroundPr(family), Gate::flag("pull-requests"))
    }

    /// Adds only what works on a machine's files: the worktree tools, and what a host's agents and
    /// skills ask of their remote workspace.
    #[doc(hidden)] // For the facade's default worker.
    pub fn add_to_worker(mut self, builder: RuntimeBuilder) -> RuntimeBuilder {
        // The host has the definitions.
        self.library = Arc::default();
        add_workspace_parts(builder, &Arc::new(self))
    }
}

fn add_workspace_parts(builder: RuntimeBuilder, family: &Arc<Subagents>) -> RuntimeBuilder {
    let builder = skill::folders::serve(worktree::far::serve(builder, family));
    builder
        .gated_tool(worktree::enter::EnterWorktree(family.clone()), Gate::flag("worktrees"))
        .gated_tool(worktree::exit::ExitWorktree(family.clone()), Gate::flag("worktrees"))
}

impl std::fmt::Debug for Subagents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subagents")
            .field("agents", &self.library.agents.names())
            .field("skills", &self.library.skills.names())
            .field("workflows", &self.library.workflows.names())
            .finish_non_exhaustive()
    }
}
