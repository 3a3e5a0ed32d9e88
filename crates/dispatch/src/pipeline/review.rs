//! A prepared call, as rules, hooks and people get to look at it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolyard_core::host::{self, ParsedCall};
use toolyard_core::{AnyTool, Context, Equivalent, Opinion, Prepared, ToolError};
use toolyard_hooks::HookCall;
use toolyard_permissions::{Decision, Explanation, Permissions, Rule, Subject, ToolName};

use super::call::{Call, View};
use crate::session::SessionInner;

const MAX_RENDERED_BYTES: usize = 2_000;

#[derive(Debug, Clone)]
pub(crate) struct Review {
    pub(crate) view: Arc<View>,
    pub(crate) prepared: Arc<Prepared>,
    /// The tool's own.
    pub(crate) opinion: Opinion,
}

impl Review {
    /// Has the tool parse, validate and prepare an input that has passed its schema.
    pub(crate) async fn of(
        call: &Arc<Call>,
        tool: &AnyTool,
        mut input: Value,
    ) -> Result<(Self, Box<dyn ParsedCall>), ToolError> {
        let parsed = tool.parse(&input)?;
        let rendered = parsed.render();
        let view = Arc::new_cyclic(|this| View {
            call: call.clone(),
            tool: tool.clone(),
            name: ToolName::from(tool),
            directories: call.turn.session.directories(),
            normalized: OnceLock::new(),
            prepared: OnceLock::new(),
            rendered,
            this: this.clone(),
        });
        let cx = host::context(view.clone(), None);
        tool.normalize_input(&mut input, &cx);
        view.normalized.get_or_init(|| input);
        let prepared = Arc::new(parsed.prepare(&cx).await?);
        view.prepared.get_or_init(|| prepared.clone());
        let mut review = Self { view, prepared, opinion: Opinion::none() };
        review.opinion = parsed.check_permissions(&review.context()).await;
        Ok((review, parsed))
    }

    pub(crate) fn call(&self) -> &Arc<Call> {
        &self.view.call
    }

    pub(crate) fn input(&self) -> &Value {
        self.view.normalized.get().unwrap_or(&Value::Null)
    }

    pub(crate) fn context(&self) -> Context {
        host::context(self.view.clone(), Some(self.prepared.clone()))
    }

    /// The call as plain text, with secrets masked.
    pub(crate) fn rendered(&self) -> String {
        if let Some(rendered) = &self.view.rendered {
            return self.call().masked(rendered);
        }
        let mut text = self.call().masked(format!("{}({})", self.view.tool.name(), self.input()));
        if text.len() > MAX_RENDERED_BYTES {
            text.truncate(text.floor_char_boundary(MAX_RENDERED_BYTES));
            text.push('…');
        }
        text
    }

    pub(crate) fn subject(&self, hooks: &Opinion) -> Subject<'_> {
        let mut subject = Subject::new(&self.view.name, self.input(), &self.prepared);
        subject.tool_opinion = self.opinion.clone();
        subject.hook_opinion = hooks.clone();
        subject
    }

    pub(crate) async fn decide(&self, hooks: &Opinion) -> Result<Decision, ToolError> {
        self.consult(hooks, Permissions::decide).await
    }

    /// Puts a question to the session's permissions, off the async threads if it walks a tree.
    pub(crate) async fn consult<T: Send + 'static>(
        &self,
        hooks: &Opinion,
        question: fn(&Permissions, &Subject<'_>) -> T,
    ) -> Result<T, ToolError> {
        let permissions = self.call().turn.session.permissions();
        let subject = self.subject(hooks);
        if !permissions.may_block(&subject) {
            return Ok(question(&permissions, &subject));
        }
        let (review, hooks) = (self.clone(), hooks.clone());
        self.context().blocking(move |_| Ok(question(&permissions, &review.subject(&hooks)))).await
    }

    pub(crate) fn for_hooks(&self) -> HookCall {
        let mut call = self.hook_call(&self.view.tool, self.input(), self.prepared.clone());
        for Equivalent { tool, input, access } in &self.prepared.equivalents {
            let prepared = Arc::new(Prepared::new([access.clone()]));
            call.equivalents.push(self.hook_call(tool, input, prepared));
        }
        call
    }

    fn hook_call(&self, tool: &AnyTool, input: &Value, prepared: Arc<Prepared>) -> HookCall {
        let cx = host::context(self.view.clone(), Some(prepared.clone()));
        let permissions = self.call().turn.session.permissions();
        let mut call = HookCall::new(cx, tool.clone(), input.clone());
        call.project_dir.clone_from(&permissions.project_dir);
        let name = ToolName::from(tool);
        let input = input.clone();
        // A guard whose condition cannot be read still runs.
        call.matches_rule = Some(Arc::new(move |rule| match rule.parse::<Rule>() {
            Ok(rule) => permissions.matches(&rule, &Subject::new(&name, &input, &prepared)),
            Err(_) => true,
        }));
        call
    }
}

/// The decision on any call of a tool, if a deny rule is what took it out of the pool.
pub(crate) fn removal(session: &SessionInner, tool: &str) -> Option<Explanation> {
    let registry = session.pool.registry();
    let mut known = registry.catalogue().map(|(each, _)| each);
    let found = known.find(|each| each.name() == tool || each.aliases().iter().any(|a| a == tool));
    let name = found.map_or_else(|| ToolName::new(tool), ToolName::from);
    let (permissions, prepared) = (session.permissions(), Prepared::unknown());
    let subject = Subject::new(&name, &Value::Null, &prepared);
    permissions.removes_tool(&name).then(|| permissions.explain(&subject))
}
