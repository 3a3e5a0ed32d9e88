//! Entering plan mode, and leaving it with a person's approval.

mod approved;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::host::Need;
use toolyard_core::{
    Context, ContextChange, Mode, NoInput, Opinion, Prepared, Reply, SessionState, Tool, ToolError,
    ToolHints, async_trait,
};

use self::approved::ApprovedPlan;

const EXIT: &str = "ExitPlanMode";

/// Only the main agent has a mode of its own to change, and only a person can change it back.
fn can_plan(session: &SessionState) -> bool {
    session.interactive && session.agent.is_none()
}

/// A fork is offered its parent's tools, so the pool alone does not keep it out.
fn require_main_agent(cx: &Context) -> Result<(), ToolError> {
    if !can_plan(cx.session()) {
        return Err(ToolError::invalid(
            "Only the main agent can enter or leave plan mode. Put your plan in your report.",
        ));
    }
    Ok(())
}

/// Switches to plan mode. It is offered to the main agent of a session with a prompter, if
/// [`ExitPlanMode`] is there to end it.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct EnterPlanMode;

impl EnterPlanMode {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for EnterPlanMode {
    type Input = NoInput;
    type Output = String;

    fn name(&self) -> &str {
        "EnterPlanMode"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_adds().closed_world()
    }

    fn description(&self) -> String {
        include_str!("enter.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        can_plan(session)
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Tool(EXIT))
    }

    async fn validate_input(&self, _: &NoInput, cx: &Context) -> Result<(), ToolError> {
        require_main_agent(cx)
    }

    async fn prepare(&self, _: &NoInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, _: NoInput, cx: Context) -> Result<Reply<String>, ToolError> {
        match cx.policy().mode() {
            Mode::Plan => return Ok("Plan mode is on already.".to_owned().into()),
            // The host may have changed the mode since the turn began.
            Mode::DontAsk => {
                return Err(ToolError::failed(
                    "Plan mode was not entered, because the user has turned prompts off and so it \
                     could never end. Describe your plan in your reply instead.",
                ));
            }
            _ => {}
        }
        let text = "Plan mode is on. Read and search as you need, change nothing, and then give \
                    your plan to ExitPlanMode.";
        Ok(Reply::new(text.to_owned()).with_change(ContextChange::EnterPlanMode))
    }

    fn render_call(&self, _: &NoInput) -> Option<String> {
        Some("EnterPlanMode".to_owned())
    }
}

/// Puts a plan to a person, and on approval returns to the mode that plan mode replaced. No rule,
/// hook or mode can approve in their place. The request's `input["plan"]` holds the plan, which
/// the approver may edit.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct ExitPlanMode;

impl ExitPlanMode {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`ExitPlanMode`], and its output: the plan as it was approved.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    /// The whole plan, in Markdown.
    #[schemars(length(max = 40_000))]
    plan: String,
    /// Ignored: approval of a plan grants no permission.
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed_prompts: Option<Vec<AllowedPrompt>>,
    /// Ignored: the file is not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    plan_file_path: Option<String>,
}

// Models that were trained on another program's tool send these.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct AllowedPrompt {
    tool: Option<String>,
    prompt: Option<String>,
}

#[async_trait]
impl Tool for ExitPlanMode {
    type Input = Plan;
    type Output = Plan;

    fn name(&self) -> &str {
        EXIT
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().closed_world()
    }

    fn description(&self) -> String {
        include_str!("exit.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        can_plan(session)
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Prompts)
    }

    fn reminder(&self, session: &SessionState) -> Option<String> {
        let plan = session.extensions.get::<ApprovedPlan>()?.text()?;
        Some(format!("The latest plan that the user approved:\n\n{plan}"))
    }

    async fn validate_input(&self, input: &Plan, cx: &Context) -> Result<(), ToolError> {
        require_main_agent(cx)?;
        if input.plan.trim().is_empty() {
            return Err(ToolError::invalid("`plan` is empty. Write out what you intend to do."));
        }
        if cx.policy().mode() != Mode::Plan {
            return Err(ToolError::invalid("Plan mode is not on. Go on with the work."));
        }
        Ok(())
    }

    async fn prepare(&self, _: &Plan, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn check_permissions(&self, _: &Plan, _: &Context) -> Opinion {
        Opinion::ask_person("Approving the plan ends plan mode.")
    }

    async fn call(&self, input: Plan, cx: Context) -> Result<Reply<Plan>, ToolError> {
        let mut masked = input.plan.clone();
        cx.session().secrets.mask(&mut masked);
        cx.extension::<ApprovedPlan>().set(masked);
        let mut text = "The user approved this plan, and plan mode is off. Begin.".to_owned();
        if input.allowed_prompts.is_some_and(|prompts| !prompts.is_empty()) {
            text.push_str(" `allowedPrompts` granted nothing, so calls need approval as before.");
        }
        // Repeated, because the approver may have edited it.
        let text = format!("{text}\n\n{}", input.plan);
        let approved = Plan { plan: input.plan, allowed_prompts: None, plan_file_path: None };
        Ok(Reply::new(approved).with_text(text).with_change(ContextChange::LeavePlanMode))
    }

    fn render_call(&self, input: &Plan) -> Option<String> {
        Some(format!("{EXIT}\n{}", input.plan.trim()))
    }

    fn render_result(&self, _: &Plan) -> Option<String> {
        Some("The plan is approved".to_owned())
    }
}
