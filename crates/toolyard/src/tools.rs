//! The tool families, each behind the cargo feature of its name.

#[cfg(feature = "fs")]
pub use toolyard_fs as fs;
#[cfg(feature = "lsp")]
pub use toolyard_lsp as lsp;
#[cfg(feature = "planning")]
pub use toolyard_planning as planning;
#[cfg(feature = "search")]
pub use toolyard_search as search;
#[cfg(feature = "shell")]
pub use toolyard_shell as shell;
#[cfg(feature = "subagents")]
pub use toolyard_subagents as subagents;
#[cfg(feature = "triggers")]
pub use toolyard_triggers as triggers;
#[cfg(feature = "web")]
pub use toolyard_web as web;

pub use crate::config::{Config, Preference};
use crate::{RuntimeBuilder, Settings};

/// The tools that work on a machine's files and programs, and so run in a remote workspace.
#[allow(unused_variables, reason = "what is used depends on the features")]
pub(crate) fn add_workspace_tools(builder: RuntimeBuilder, settings: &Settings) -> RuntimeBuilder {
    #[cfg(feature = "fs")]
    let builder = builder
        .tools(fs::tools())
        .gated_tool(fs::ApplyPatch::new(), crate::registry::Gate::flag("apply-patch"));

    #[cfg(feature = "search")]
    let builder = builder.tools(search::tools());

    #[cfg(feature = "shell")]
    let builder = builder
        .tool(shell::Bash::new().sandbox(settings.sandbox()))
        .tool(shell::PowerShell::new().sandbox(settings.sandbox()))
        .tool(shell::TaskOutput::new())
        .tool(shell::TaskStop::new());

    #[cfg(all(unix, feature = "terminal"))]
    let builder = {
        let gate = crate::registry::Gate::flag("terminal");
        builder
            .gated_tool(shell::Terminal::new().sandbox(settings.sandbox()), gate.clone())
            .gated_tool(shell::TerminalCapture::new(), gate)
    };

    #[cfg(all(unix, feature = "repl"))]
    let builder = builder.gated_tool(
        shell::Repl::new().sandbox(settings.sandbox()),
        crate::registry::Gate::all(["repl", "experimental"].map(crate::registry::Gate::flag)),
    );

    #[cfg(feature = "monitor")]
    let builder = builder.gated_tool(
        shell::Monitor::new().sandbox(settings.sandbox()),
        crate::registry::Gate::flag("monitor"),
    );

    #[cfg(feature = "lsp")]
    let builder = {
        use crate::registry::Gate;

        // The well-known servers are used only in a trusted project.
        let is_trusted = builder.trusts_project();
        let configured = settings.lsp();
        let may_find_server = Gate::predicate(move |session| {
            #[cfg(feature = "remote")]
            if let Some(project) = session.extensions.get::<crate::remote::Project>() {
                return project.may_have_language_server();
            }
            is_trusted || crate::Tool::is_enabled(&configured, session)
        });
        let gate = Gate::all([Gate::flag("lsp"), may_find_server]);
        builder.gated_tool(settings.lsp().well_known_servers(), gate)
    };

    #[cfg(all(feature = "agent", feature = "remote"))]
    let builder = toolyard_agent::serve_workspace(builder);

    #[cfg(all(feature = "subagents", feature = "remote"))]
    let builder = settings.serve_definitions(builder);

    builder
}

/// A new family is a re-export above, and a block here or in [`add_workspace_tools`]. A gated tool
/// goes through [`RuntimeBuilder::gated_tool`].
pub(crate) fn add_all(builder: RuntimeBuilder, settings: &Settings) -> RuntimeBuilder {
    let builder = add_workspace_tools(builder, settings);

    #[cfg(feature = "planning")]
    let builder = {
        let tasks = || crate::registry::Gate::flag("tasks");
        builder
            .tool(planning::TodoWrite::new())
            .tool(planning::EnterPlanMode::new())
            .tool(planning::ExitPlanMode::new())
            .tool(planning::AskUserQuestion::new())
            .gated_tool(planning::TaskCreate::new(), tasks())
            .gated_tool(planning::TaskGet::new(), tasks())
            .gated_tool(planning::TaskUpdate::new(), tasks())
            .gated_tool(planning::TaskList::new(), tasks())
    };

    #[cfg(feature = "triggers")]
    let builder = settings.triggers.add_tools(builder);

    let builder =
        builder.gated_tool(settings.config().clone(), crate::registry::Gate::flag("config"));

    #[cfg(feature = "subagents")]
    let builder = {
        let own = builder.defaults_config::<subagents::Subagents>().cloned();
        settings.add_definitions(own.unwrap_or_default()).add_to(builder)
    };

    #[cfg(feature = "web")]
    let builder = builder.tool(web::WebFetch::new()).tool(web::WebSearch::new());

    #[cfg(feature = "browser")]
    let builder =
        builder.gated_tool(web::WebBrowser::new(), crate::registry::Gate::flag("browser"));

    builder
}
