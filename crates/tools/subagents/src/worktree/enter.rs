use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::host::Need;
use toolyard_core::support::lock;
use toolyard_core::{
    Checkpointing, Context, ContextChange, PathAccess, Prepared, Reply, SessionState, Tool,
    ToolError, async_trait,
};

use super::repository::Repository;
use super::repository::open::Opened;
use super::{Entered, Visit, Worktree, git};
use crate::teams::only_at_root;
use crate::{Subagents, given};

const MAX_NAME_CHARS: usize = 80;

pub(crate) struct EnterWorktree(pub(crate) Arc<Subagents>);

/// Which worktree. With neither field, a new one gets a random name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Destination {
    /// Its name: letters, digits, `-`, `_` and `.`.
    name: Option<String>,
    /// In place of `name`: the path of one that exists under .toolyard/worktrees.
    path: Option<String>,
}

#[async_trait]
impl Tool for EnterWorktree {
    type Input = Destination;
    type Output = Worktree;

    fn name(&self) -> &str {
        "EnterWorktree"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        include_str!("enter.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        // In a remote session it is the worker's tool of this name that runs.
        session.agent.is_none() && session.elsewhere.is_none()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, _: &Destination) -> Option<Duration> {
        Some(2 * git::TIMEOUT)
    }

    async fn prepare(&self, input: &Destination, cx: &Context) -> Result<Prepared, ToolError> {
        only_at_root(cx)?;
        if let Some(Visit { worktree, .. }) = Entered::current(cx) {
            return Err(ToolError::invalid(format!(
                "You are already in the worktree {worktree}. Call ExitWorktree first."
            )));
        }
        let repository = Repository::find(cx, &self.0).await?;
        let name = match (given(input.name.as_ref()), given(input.path.as_ref())) {
            (Some(_), Some(_)) => {
                return Err(ToolError::invalid("Give `name` or `path`, not both."));
            }
            (_, Some(path)) => {
                let path = cx.resolve(PathAccess::file(path)).await?;
                let folder = repository.folder();
                let name = path.resolved().strip_prefix(&folder).map_err(|_| {
                    ToolError::invalid(format!(
                        "`path` must be a worktree in {}. For a new one, give `name`.",
                        folder.display()
                    ))
                })?;
                Some(name.to_string_lossy().into_owned())
            }
            (name, None) => name.map(str::to_owned),
        };
        name.as_deref().map(check_name).transpose()?;
        Ok(Prepared::new([repository.access()])
            .with_checkpointing(Checkpointing::Never)
            .with_payload((repository, name)))
    }

    async fn call(&self, input: Destination, cx: Context) -> Result<Reply<Worktree>, ToolError> {
        let (repository, name) = cx.payload::<(Repository, Option<String>)>()?;
        let stop = cx.cancellation();
        let Opened { worktree, is_new, notes } = match name {
            Some(name) => repository.open(name, given(input.path.as_ref()).is_none(), stop).await?,
            None => {
                let worktree = repository.add_fresh("work", stop).await?;
                Opened { worktree, is_new: true, notes: Vec::new() }
            }
        };
        let visit = Visit { worktree: worktree.clone(), from: cx.cwd().to_owned() };
        *lock(&cx.extension::<Entered>().0) = Some(visit);
        let which = if is_new { "new" } else { "existing" };
        let cwd = worktree.cwd.clone();
        let mut text = format!(
            "You are in the {which} worktree {worktree}. The working directory is now {}; use paths in there.",
            cwd.display()
        );
        for note in notes {
            text += &format!("\n{note}");
        }
        Ok(Reply::new(worktree).with_text(text).with_change(ContextChange::WorkingDirectory(cwd)))
    }
}

/// A name must make one folder and a valid branch.
fn check_name(name: &str) -> Result<(), ToolError> {
    let is_part = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    if name.len() > MAX_NAME_CHARS
        || !name.split('.').all(is_part)
        || name.starts_with('-')
        || name.ends_with(".lock")
    {
        return Err(ToolError::invalid(format!(
            "A worktree's name must be up to {MAX_NAME_CHARS} letters, digits, `-`, `_` and `.`, such as fix-login. Choose another."
        )));
    }
    Ok(())
}
