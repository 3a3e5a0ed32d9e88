//! The `Skill` tool.

mod body;
pub(crate) mod definition;
mod loaded;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::{clip, clip_to_line};
use toolyard_core::{
    Access, Context, ContextChange, NamedAccess, Opinion, Prepared, Reply, ResultLimit,
    SessionState, Tool, ToolError, async_trait,
};

use self::definition::Skill;
use self::loaded::LoadedSkills;
use crate::child::parent_of;
use crate::library::{listing, unknown};
use crate::{Subagents, WHILE_OTHERS_RUN, given};

/// Instructions are of no use in part.
const MAX_RESULT_CHARS: usize = 150_000;

pub(crate) struct SkillTool(pub(crate) Arc<Subagents>);

/// A skill to load.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    /// Its name.
    skill: String,
    /// Its arguments, as the user gave them.
    args: Option<String>,
}

impl SkillTool {
    fn offered(&self) -> impl Iterator<Item = &Skill> {
        self.0.library.skills.values().map(|found| &found.definition).filter(|it| !it.is_hidden)
    }

    fn find(&self, request: &Request) -> Result<&Skill, ToolError> {
        let name = request.skill.trim().trim_start_matches('/');
        let found = self.offered().find(|skill| skill.name == name);
        found.ok_or_else(|| unknown("skill", name, self.offered().map(|it| it.name.as_str())))
    }
}

#[async_trait]
impl Tool for SkillTool {
    type Input = Request;
    type Output = String;

    fn name(&self) -> &str {
        "Skill"
    }

    fn description(&self) -> String {
        let skills = self.offered().map(|it| (it.name.as_str(), it.description.as_str()));
        include_str!("description.md").to_owned() + &listing(skills)
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        // A restored conversation still needs reminding of a skill whose file has gone.
        self.offered().next().is_some() || self.reminder(session).is_some()
    }

    fn reminder(&self, session: &SessionState) -> Option<String> {
        session.extensions.get::<LoadedSkills>()?.reminder()
    }

    fn result_limit(&self) -> ResultLimit {
        ResultLimit::Chars(MAX_RESULT_CHARS)
    }

    fn timeout(&self, _: &Request) -> Option<Duration> {
        Some(WHILE_OTHERS_RUN)
    }

    async fn prepare(&self, request: &Request, _: &Context) -> Result<Prepared, ToolError> {
        let skill = self.find(request)?;
        let arguments = given(request.args.as_ref()).unwrap_or_default();
        let named = NamedAccess::new("Skill", format!("{} {arguments}", skill.name).trim_end());
        let mut prepared = Prepared::new([Access::Named(named)]);
        // Its commands are calls of their own, which plan mode judges.
        prepared.read_only = true;
        prepared.concurrency_safe = skill.grants.is_empty() && !skill.body.runs_commands();
        Ok(prepared)
    }

    async fn check_permissions(&self, _: &Request, _: &Context) -> Opinion {
        Opinion::allow("A skill is only text, unless it comes from a trusted folder.")
    }

    async fn call(&self, request: Request, cx: Context) -> Result<Reply<String>, ToolError> {
        let skill = self.find(&request)?;
        let grants = (!skill.grants.is_empty()).then(|| ContextChange::Grant(skill.grants.clone()));
        if grants.is_some() && skill.body.runs_commands() {
            // A change comes after the call, which is too late for the skill's own commands.
            parent_of(&cx)?.grant(&skill.grants)?;
        }
        let arguments = given(request.args.as_ref()).unwrap_or_default();
        let text = skill.heading() + &skill.body.expand(arguments, &skill.folder, &cx).await;
        let mut masked = text.clone();
        cx.session().secrets.mask(&mut masked);
        cx.extension::<LoadedSkills>().add(&skill.name, clip(&masked, MAX_RESULT_CHARS));
        Ok(grants.into_iter().fold(Reply::new(text), Reply::with_change))
    }

    fn render_call(&self, request: &Request) -> Option<String> {
        let words = format!("{} {}", request.skill, request.args.as_deref().unwrap_or_default());
        Some(format!("Skill({})", clip_to_line(&words, 200)))
    }

    fn render_result(&self, _: &String) -> Option<String> {
        Some("Loaded".to_owned())
    }
}
