//! The runtime that the options make.

use std::env::{self, VarError};
use std::num::NonZeroUsize;
use std::sync::Arc;

use toolyard::mcp::McpClient;
use toolyard::registry::Gate;
use toolyard::tools::fs::ApplyPatch;
use toolyard::tools::subagents::Subagents;
use toolyard::{BoxError, Dialect, Mode, Runtime, RuntimeBuilder, RuntimeBuilderExt, Settings};

use super::{Options, Setup, with_flag};
use crate::mcp;
use crate::output::warn;

const CONCURRENCY: &str = "TOOLYARD_MAX_TOOL_CONCURRENCY";

impl Options {
    /// Builds the runtime, starts its MCP servers, and prints the warnings about its configuration.
    pub(crate) fn runtime(&self, setup: &Setup) -> Result<(Runtime, McpClient), BoxError> {
        let settings = self.load_settings()?;
        self.warnings(&settings).iter().for_each(warn);
        self.loaded.get_or_init(|| settings.clone());
        let builder = self.runtime_builder(&settings, setup)?;

        let servers = self.mcp_servers(&settings)?;
        servers.warnings().iter().map(with_flag).for_each(warn);
        let client = mcp::connect(servers, &settings, self.local_cwd());

        let runtime = builder.source(Arc::new(client.clone())).build()?;
        crate::output::warn_briefly(runtime.warnings());
        self.warn_of_unknown_gates(&runtime);
        Ok((runtime, client))
    }

    /// All of the runtime but its MCP servers.
    pub(crate) fn runtime_builder(
        &self,
        settings: &Settings,
        setup: &Setup,
    ) -> Result<RuntimeBuilder, BoxError> {
        let mut builder = Runtime::builder().default_tools().settings(settings);
        builder = builder.extension(toolyard::tools::search::Index::new());
        builder = self.allow.iter().fold(builder, |builder, rule| builder.allow(rule));
        builder = self.ask.iter().fold(builder, |builder, rule| builder.ask(rule));
        builder = self.deny.iter().fold(builder, |builder, rule| builder.deny(rule));
        builder = self.enable.iter().fold(builder, RuntimeBuilder::enable);
        builder = builder.subagents(self.models.add_agent_models(Subagents::new())?);
        if let Some(calls) = max_concurrency()? {
            builder = builder.max_concurrency(calls.get());
        }
        if let Some(file) = &self.audit_log {
            builder = builder.audit_log(file);
        }
        for key in self.models.keys() {
            builder = builder.secret(&key);
        }
        let model = self.models.main_model()?;
        let dialect = setup.dialect.or(model.as_ref().map(|model| model.info().dialect));
        // The models behind Responses are trained to change files with patches. A conversation
        // that leaves that API keeps the tool, since a definition that was sent stays.
        let has_had_patches =
            setup.snapshot.as_ref().is_some_and(|it| it.has_offered("ApplyPatch"));
        if dialect == Some(Dialect::OpenAiResponses) || has_had_patches {
            builder = builder.enable("apply-patch");
        }
        // A sub-agent may speak another API than its parent.
        let is_responses_agent = Gate::predicate(|session| {
            session.agent.is_some() && session.model_info.dialect == Dialect::OpenAiResponses
        });
        let gate = Gate::any([Gate::flag("apply-patch"), is_responses_agent]);
        builder = builder.gated_tool(ApplyPatch::new(), gate);
        match model {
            Some(model) => builder = builder.model(model),
            None if settings.mode() == Some(Mode::Auto) => {
                warn("auto mode has no --model to ask, so it allows no more than the default mode");
            }
            None => {}
        }
        Ok(builder)
    }

    fn warn_of_unknown_gates(&self, runtime: &Runtime) {
        let mut known = runtime.registry().known_flags();
        known.push("all");
        known.sort_unstable();
        for gate in self.enable.iter().filter(|gate| !known.contains(&gate.as_str())) {
            warn(format!(
                "no tool is behind the gate `{gate}`; the gates are: {}",
                known.join(", ")
            ));
        }
    }
}

fn max_concurrency() -> Result<Option<NonZeroUsize>, String> {
    let invalid = |value: &dyn std::fmt::Debug| {
        format!("{CONCURRENCY} must be a whole number of at least 1, not {value:?}")
    };
    match env::var(CONCURRENCY) {
        Ok(value) if value.trim().is_empty() => Ok(None),
        Ok(value) => value.trim().parse().map(Some).map_err(|_| invalid(&value)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(value)) => Err(invalid(&value)),
    }
}
