//! A call with one particular input, as its tool, the rules, hooks and people get to look at it.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use serde_json::Value;
use toolyard_core::host::{self, CallHost, Excerpt, ParsedCall};
use toolyard_core::support::{clip_bytes, lock};
use toolyard_core::{
    AnyTool, CallResult, Cancellation, Context, Conversation, Directories, Opinion, Policy,
    Prepared, Progress, SessionState, ToolCall, ToolError, TurnValues, Verdict, async_trait,
};
use toolyard_permissions::{Decision, Permissions, Subject, ToolName};

use super::far;
use super::state::{Call, ResultFile};
use crate::events::EventKind;
use crate::workspace::{Facts, FarCall, FarPayload};

const MAX_RENDERED_BYTES: usize = 2_000;

/// The only way from a running tool back into the pipeline. `crate::nested` implements it, so that
/// nothing here has to import the stages or the scheduler.
#[async_trait]
pub(crate) trait Reentry: Send + Sync {
    /// Runs a call that the tool of `caller` has made.
    async fn run_nested(&self, caller: &Arc<Call>, request: ToolCall) -> CallResult;

    /// Decides on accesses that a tool has asked for while it runs.
    async fn permit_more(&self, more: &CheckedCall) -> Result<(), ToolError>;
}

/// A call whose input is valid, and whose tool has said what it will touch.
pub(crate) struct CheckedCall {
    host: Arc<ContextHost>,
    pub(crate) prepared: Arc<Prepared>,
    tool_opinion: Opinion,
    /// The tool with its typed input. The execute stage takes it.
    pub(crate) parsed: Option<Box<dyn ParsedCall>>,
}

/// A call whose tool has taken its input, and has not yet said what it will touch.
pub(crate) struct UnpreparedCall {
    host: Arc<ContextHost>,
    parsed: Box<dyn ParsedCall>,
    cx: Context,
}

impl UnpreparedCall {
    /// Has the tool parse and normalise an input that has passed its schema.
    pub(crate) fn new(
        call: &Arc<Call>,
        tool: &AnyTool,
        mut input: Value,
        reentry: &'static dyn Reentry,
    ) -> Result<Self, ToolError> {
        let parsed = tool.parse(&input)?;
        let host = ContextHost::new(call, tool, parsed.render(), reentry);
        let cx = host::context(host.clone(), None);
        tool.normalize_input(&mut input, &cx);
        host.normalized_input.get_or_init(|| input);
        Ok(Self { host, parsed, cx })
    }

    /// Has the tool validate and prepare the input, and give its own opinion.
    pub(crate) async fn prepare(self) -> Result<CheckedCall, ToolError> {
        let Self { host, parsed, mut cx } = self;
        let prepared = parsed.prepare(&cx).await?;
        host.prepared.get_or_init(|| prepared.clone());

        cx = host::context(host.clone(), Some(prepared.clone()));
        let tool_opinion = parsed.check_permissions(&cx).await;
        Ok(CheckedCall { host, prepared, tool_opinion, parsed: Some(parsed) })
    }
}

impl CheckedCall {
    pub(crate) fn call(&self) -> &Arc<Call> {
        &self.host.call
    }

    pub(crate) fn tool(&self) -> &AnyTool {
        &self.host.tool
    }

    /// The input as hooks and rules see it.
    pub(crate) fn input(&self) -> &Value {
        match self.far_facts() {
            Some(facts) => &facts.input,
            None => self.host.normalized_input.get().unwrap_or(&Value::Null),
        }
    }

    pub(crate) fn tool_opinion(&self) -> &Opinion {
        &self.tool_opinion
    }

    /// Set if the tool runs in a remote workspace.
    pub(crate) fn far_call(&self) -> Option<&dyn FarCall> {
        self.call().session().far.as_ref()?;
        Some(&*self.prepared.payload::<FarPayload>()?.call)
    }

    /// What the tool has said of its input, if it runs in a remote workspace.
    pub(crate) fn far_facts(&self) -> Option<&Facts> {
        self.call().session().far.as_ref()?;
        self.host.prepared.get()?.payload::<FarPayload>()?.facts.as_ref()
    }

    /// The call as its tool renders it, with no secret masked.
    pub(crate) fn own_rendering(&self) -> Option<&str> {
        match self.far_facts() {
            Some(facts) => facts.rendered.as_deref(),
            None => self.host.rendered.as_deref(),
        }
    }

    pub(crate) fn context(&self) -> Context {
        self.context_with(self.prepared.clone())
    }

    pub(crate) fn context_with(&self, prepared: Arc<Prepared>) -> Context {
        host::context(self.host.clone(), Some(prepared))
    }

    /// The call as plain text, with secrets masked.
    pub(crate) fn rendered(&self) -> String {
        let call = self.call();
        let text = match self.own_rendering() {
            Some(rendered) => call.masked(rendered),
            None => {
                let text = call.masked(format!("{}({})", self.tool().name(), self.input()));
                clip_bytes(&text, MAX_RENDERED_BYTES)
            }
        };
        match &self.prepared.command_line {
            Some(line) => format!("{text}, which runs: {}", call.masked(line)),
            None => text,
        }
    }

    /// Makes the call need a person's approval, unless its tool already denies it.
    pub(crate) fn require_person(&mut self, reason: &str) {
        if self.tool_opinion.verdict != Some(Verdict::Deny) {
            self.tool_opinion = Opinion::ask_person(reason);
        }
    }

    pub(crate) async fn decide(&self, hook_opinion: &Opinion) -> Result<Decision, ToolError> {
        let mut decision = self.consult(hook_opinion, Permissions::decide).await?;
        if decision.verdict == Verdict::Ask && self.is_beyond_workspace() {
            // Whoever has written such a rule would wonder why they are asked.
            let permissions = self.call().session().permissions();
            let by_project = permissions.decide(&self.subject(hook_opinion, None));
            if by_project.verdict == Verdict::Allow {
                decision.reason.push_str(
                    " The workspace's own allow rules do not count for a tool of the host's, so \
                     the rule belongs in the user's settings.",
                );
            }
        }
        Ok(decision)
    }

    /// Puts a question about the call to the session's permissions. If the answer takes a walk
    /// through a folder, that happens off the async threads.
    pub(crate) async fn consult<T: Send + 'static>(
        &self,
        hook_opinion: &Opinion,
        question: fn(&Permissions, &Subject<'_>) -> T,
    ) -> Result<T, ToolError> {
        let session = self.call().session();
        if session.far.is_none() {
            let permissions = session.permissions();
            let subject = self.subject(hook_opinion, None);
            if !permissions.may_block(&subject) {
                return Ok(question(&permissions, &subject));
            }
        }
        Box::pin(self.consult_slowly(hook_opinion, question)).await
    }

    /// The same, where the answer takes a word with the worker or a walk through a folder.
    async fn consult_slowly<T: Send + 'static>(
        &self,
        hook_opinion: &Opinion,
        question: fn(&Permissions, &Subject<'_>) -> T,
    ) -> Result<T, ToolError> {
        let session = self.call().session();
        let (permissions, objection) = match &session.far {
            Some(_) => self.in_remote_session().await?,
            None => (session.permissions(), None),
        };
        let subject = self.subject(hook_opinion, objection);
        if !permissions.may_block(&subject) {
            return Ok(question(&permissions, &subject));
        }
        let Subject { hook_opinion, objection, .. } = subject;
        let ask = move |checked: &Self| {
            question(&permissions, &checked.subject(&hook_opinion, objection))
        };
        self.blocking(ask).await
    }

    /// The permissions that the call is judged by, and what they cannot see.
    async fn in_remote_session(&self) -> Result<(Arc<Permissions>, Option<Decision>), ToolError> {
        let session = self.call().session();
        if let Some(far) = self.far_call() {
            let objection = far.objection().await?;
            return Ok((session.permissions(), objection));
        }
        let (tool, accesses) = (self.tool(), &self.prepared.accesses);
        let permissions = far::host_tools_permissions(session, tool, accesses);
        Ok((permissions, far::refusal_on_host(session, tool, accesses)))
    }

    /// Whether it acts on the host in a remote session, where the project's allow rules do not count.
    pub(crate) fn is_beyond_workspace(&self) -> bool {
        self.call().session().far.is_some()
            && self.far_call().is_none()
            && !far::leads_to_far_files(self.tool(), &self.prepared.accesses)
    }

    /// Looks at the call on a thread that may block.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, ToolError> {
        let copy = self.without_tool();
        self.context().blocking(move |_| Ok(work(&copy))).await
    }

    /// A copy that can be looked at, but not run.
    pub(crate) fn without_tool(&self) -> Self {
        Self {
            host: self.host.clone(),
            prepared: self.prepared.clone(),
            tool_opinion: self.tool_opinion.clone(),
            parsed: None,
        }
    }

    fn subject(&self, hook_opinion: &Opinion, objection: Option<Decision>) -> Subject<'_> {
        let mut subject = Subject::new(&self.host.name, self.input(), &self.prepared);
        subject.tool_opinion = self.tool_opinion.clone();
        subject.hook_opinion = hook_opinion.clone();
        subject.objection = objection;
        subject
    }
}

/// A context for a call whose input has not been looked at yet.
pub(crate) fn early_context(
    call: &Arc<Call>,
    tool: &AnyTool,
    reentry: &'static dyn Reentry,
) -> Context {
    host::context(ContextHost::new(call, tool, None, reentry), None)
}

/// The call that a context belongs to, unless the context is from another runtime than this one.
pub(crate) fn call_of(cx: &Context) -> Option<&Call> {
    Some(&host::host_of::<ContextHost>(cx)?.call)
}

/// What stands behind a tool's [`Context`]. The tool needs a context in order to normalise and
/// prepare its input, so those two results are filled in afterwards.
struct ContextHost {
    call: Arc<Call>,
    tool: AnyTool,
    name: ToolName,
    directories: Arc<Directories>,
    rendered: Option<String>,
    normalized_input: OnceLock<Value>,
    prepared: OnceLock<Arc<Prepared>>,
    reentry: &'static dyn Reentry,
    this: Weak<Self>,
}

impl ContextHost {
    fn new(
        call: &Arc<Call>,
        tool: &AnyTool,
        rendered: Option<String>,
        reentry: &'static dyn Reentry,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            call: call.clone(),
            tool: tool.clone(),
            name: ToolName::from(tool),
            directories: call.session().directories(),
            rendered,
            normalized_input: OnceLock::new(),
            prepared: OnceLock::new(),
            reentry,
            this: this.clone(),
        })
    }
}

#[async_trait]
impl CallHost for ContextHost {
    fn call(&self) -> &ToolCall {
        &self.call.request
    }

    fn is_nested(&self) -> bool {
        self.call.turn.caller.is_some()
            || self.call.from_host.as_ref().is_some_and(|it| it.is_nested)
    }

    fn session(&self) -> &Arc<SessionState> {
        &self.call.session().state
    }

    fn directories(&self) -> &Directories {
        &self.directories
    }

    fn cancellation(&self) -> &Cancellation {
        &self.call.cancellation
    }

    fn turn_values(&self) -> &TurnValues {
        &self.call.turn.options.values
    }

    fn conversation(&self) -> Option<&Conversation> {
        self.call.turn.options.conversation.as_ref()
    }

    fn policy(&self) -> Arc<dyn Policy> {
        let declared = match self.prepared.get() {
            Some(prepared) => prepared.accesses.as_slice(),
            None => &[],
        };
        let session = self.call.session();
        if session.far.is_some() {
            return far::host_tools_permissions(session, &self.tool, declared)
                .policy(self.name.clone(), declared);
        }
        session.permissions().policy(self.name.clone(), declared)
    }

    fn progress(&self, mut progress: Progress) {
        if !self.call.running.load(Relaxed) {
            return;
        }
        let masked = || {
            self.session().secrets.mask(&mut progress.text);
            progress
        };
        match &self.call.from_host {
            Some(from_host) => from_host.upstream.progress(masked()),
            None => self.call.emit(|| EventKind::Progress(masked())),
        }
    }

    fn stored(&self, file: &Path) {
        lock(&self.call.files).push(ResultFile { path: file.to_owned(), excerpt: None });
    }

    fn excerpted(&self, file: &Path, excerpt: Excerpt) {
        let mut files = lock(&self.call.files);
        if let Some(stored) = files.iter_mut().find(|stored| stored.path == file) {
            stored.excerpt = Some(excerpt);
        }
    }

    async fn call_tool(&self, request: ToolCall) -> CallResult {
        self.reentry.run_nested(&self.call, request).await
    }

    async fn ask_permission(&self, more: &Prepared) -> Result<(), ToolError> {
        let tool_opinion = match &more.question {
            Some(question) => Opinion::ask_person(&question.reason),
            None => Opinion::none(),
        };
        let more = CheckedCall {
            host: self.this.upgrade().ok_or_else(ToolError::cancelled)?,
            prepared: Arc::new(more.clone()),
            tool_opinion,
            parsed: None,
        };
        let decided = self.call.cancellation.run(self.reentry.permit_more(&more)).await;
        decided.unwrap_or_else(|| Err(ToolError::cancelled()))
    }

    fn renew_timeout(&self, ceiling: Duration) {
        match &self.call.from_host {
            Some(from_host) => from_host.upstream.renew_timeout(ceiling),
            None => self.call.clock().renew(ceiling),
        }
    }

    fn pause_clock(&self) -> Box<dyn Send> {
        Box::new(self.call.clock().pause())
    }

    async fn begin_prompt(&self) -> Box<dyn Send> {
        let prompting = self.call.begin_prompt().await;
        let message = format!("{} is waiting for your answer", self.call.request.name);
        super::for_hooks::notify(&self.call, "elicitation_dialog", &message);
        Box::new(prompting)
    }
}
