//! The `Skill` tool.

mod body;
mod commands;
pub(crate) mod definition;
pub(crate) mod folders;
pub(crate) mod fork;
mod load;
mod loaded;
pub(crate) mod person;
mod template;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::clip_to_line;
use toolyard_core::{
    Context, Opinion, Prepared, Reply, ResultLimit, SessionState, Tool, ToolError, async_trait,
};
use toolyard_dispatch::RuntimeBuilder;

use self::definition::Skill;
pub(crate) use self::load::preload;
use self::loaded::LoadedSkills;
use self::person::ForPerson;
use crate::library::far::own_library;
use crate::library::{Found, Library, listing, unknown_among};
use crate::{Subagents, WHILE_OTHERS_RUN, given};

const NAME: &str = "Skill";
/// Instructions are of no use in part.
const MAX_RESULT_CHARS: usize = 150_000;

pub(crate) fn add_to(builder: RuntimeBuilder, family: &Arc<Subagents>) -> RuntimeBuilder {
    let for_person = family.clone();
    let for_hooks = family.clone();
    builder
        .tool(SkillTool(family.clone()))
        .extension_from(move || ForPerson::new(for_person.clone()))
        .restore_hooks(move |session| load::hooks_of_loaded(&for_hooks, session))
}

struct SkillTool(Arc<Subagents>);

/// A skill to load.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    /// Its name.
    skill: String,
    /// Its arguments, as the user gave them.
    args: Option<String>,
}

/// The names and descriptions that the model sees.
fn offered(library: &Library) -> impl Iterator<Item = (&str, &str)> {
    let offered = library.skills.iter().filter(|it| it.definition.model_may_load);
    offered.map(|it| (it.name.as_str(), it.definition.for_the_model.as_str()))
}

fn describe(library: &Library) -> String {
    include_str!("description.md").to_owned() + &listing(offered(library))
}

fn find<'a>(
    library: &'a Library,
    request: &Request,
    cx: &Context,
) -> Result<&'a Found<Skill>, ToolError> {
    let name = request.skill.trim().trim_start_matches('/');
    match (library.skills.get(name), ForPerson::made(cx)) {
        (Some(found), false) if found.definition.model_may_load => Ok(found),
        (Some(found), true) if found.definition.person_may_run => Ok(found),
        (Some(found), true) => Err(ToolError::invalid(format!(
            "The skill {} has `user-invocable: false`, so only the model loads it. Say in words \
             what you want.",
            found.name
        ))),
        _ => Err(unknown_among("skill", name, offered(library))),
    }
}

#[async_trait]
impl Tool for SkillTool {
    type Input = Request;
    type Output = String;

    fn name(&self) -> &str {
        NAME
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        describe(&self.0.library)
    }

    fn description_in(&self, session: &SessionState) -> Option<String> {
        own_library(session).map(|library| describe(&library))
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        // A restored conversation still needs reminding of a skill whose file has gone.
        !self.0.library_in(session).skills.is_empty() || self.reminder(session).is_some()
    }

    fn reminder(&self, session: &SessionState) -> Option<String> {
        session.extensions.get::<LoadedSkills>()?.reminder()
    }

    fn result_limit(&self) -> ResultLimit {
        ResultLimit::Chars(MAX_RESULT_CHARS)
    }

    /// A forked skill's agent says what it has left behind.
    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, _: &Request) -> Option<Duration> {
        Some(WHILE_OTHERS_RUN)
    }

    async fn prepare(&self, request: &Request, cx: &Context) -> Result<Prepared, ToolError> {
        let library = self.0.library_in(cx.session());
        let found = find(&library, request, cx)?;
        let skill = &found.definition;
        let arguments = given(request.args.as_ref()).unwrap_or_default();
        let mut prepared = Prepared::new(found.accesses(NAME, arguments));
        // Its commands and its agent are calls of their own, which plan mode judges.
        prepared.read_only = true;
        let binds_later_calls =
            !skill.grants.is_empty() || !skill.denials.is_empty() || !skill.hooks.is_empty();
        let makes_calls = skill.body.runs_commands() || skill.fork.is_some();
        prepared.concurrency_safe = !binds_later_calls && !makes_calls;
        Ok(prepared)
    }

    async fn check_permissions(&self, _: &Request, _: &Context) -> Opinion {
        Opinion::allow("A skill is only text, unless it comes from a trusted folder.")
    }

    async fn call(&self, request: Request, cx: Context) -> Result<Reply<String>, ToolError> {
        let library = self.0.library_in(cx.session());
        let found = find(&library, &request, &cx)?;
        ForPerson::use_up(&cx);
        let arguments = given(request.args.as_ref()).unwrap_or_default();
        Ok(Reply::new(load::load(&library, found, arguments, &cx).await?))
    }

    fn render_call(&self, request: &Request) -> Option<String> {
        let words = format!("{} {}", request.skill, request.args.as_deref().unwrap_or_default());
        Some(format!("Skill({})", clip_to_line(&words, 200)))
    }

    fn render_result(&self, _: &String) -> Option<String> {
        Some("Loaded".to_owned())
    }
}
