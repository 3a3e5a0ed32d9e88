//! The road that every change takes: preview, lock, check, checkpoint, replace, record.

mod declared;
mod for_tools;
mod output;
mod plan;
mod tool;

use std::path::Path;

use toolyard_core::{Access, Context, Prepared, Reply, ToolError};
use toolyard_disk::{Checkpoints, FilesRead, Fingerprint, LockedFile};

pub use self::output::ChangeOutput;
pub(crate) use self::output::headline;
pub(crate) use self::plan::Plan;
use self::plan::check_size;
pub(crate) use self::tool::change_tool;
use crate::target;

/// A tool's input, as a way to work out a file's new content.
pub(crate) trait Change: Clone + Send + 'static {
    /// Whether the call brings the whole new content, and not a change to a part.
    const REPLACES_ALL: bool = false;

    fn path(&self) -> &str;

    /// The text that the call brings.
    fn new_text(&self) -> &str;

    /// `old` is `None` if the file does not exist.
    fn plan(&self, path: &Path, old: Option<&[u8]>, cx: &Context) -> Result<Plan, String>;
}

/// The plan that a prompt showed or why there is none, and the content that it was made from.
struct Previewed {
    old: Option<Fingerprint>,
    plan: Result<Plan, String>,
}

/// Declares the write, with a preview if the change would succeed. Why it would not is left for
/// [`apply`] to say, since that would tell about the file before permission is given.
pub(crate) async fn prepare(change: &impl Change, cx: &Context) -> Result<Prepared, ToolError> {
    check_size(change.new_text().as_bytes()).map_err(ToolError::invalid)?;
    let access = target::resolve(change.path(), cx).await?;
    let change = change.clone();
    cx.blocking(move |cx| {
        let path = access.resolved().to_owned();
        let mut prepared = Prepared::new([Access::Write(access)]);
        let Some(previewed) = preview(&change, &path, cx) else { return Ok(prepared) };
        if let Ok(plan) = &previewed.plan {
            prepared.previews.push(plan.preview(&path));
        }
        Ok(prepared.with_payload(previewed))
    })
    .await
}

fn preview<C: Change>(change: &C, path: &Path, cx: &Context) -> Option<Previewed> {
    let content = target::content(path).ok()?;
    let old = known::<C>(path, content.as_deref(), cx).ok()?;
    Some(Previewed { old, plan: plan(change, path, content.as_deref(), cx) })
}

fn plan(
    change: &impl Change,
    path: &Path,
    old: Option<&[u8]>,
    cx: &Context,
) -> Result<Plan, String> {
    let plan = change.plan(path, old, cx)?;
    plan.check(cx)?;
    Ok(plan)
}

/// The read-first rule.
fn known<C: Change>(
    path: &Path,
    content: Option<&[u8]>,
    cx: &Context,
) -> Result<Option<Fingerprint>, ToolError> {
    let fingerprint = content.map(Fingerprint::of);
    if let Some(fingerprint) = fingerprint {
        let files_read = cx.extension::<FilesRead>();
        files_read.check(path, fingerprint)?;
        if C::REPLACES_ALL {
            files_read.check_in_sight(path)?;
        }
    }
    Ok(fingerprint)
}

pub(crate) async fn apply<C: Change>(
    change: C,
    cx: Context,
) -> Result<Reply<ChangeOutput>, ToolError> {
    target::refuse_folder_name(change.path())?;
    cx.blocking(move |cx| {
        let path = cx.approved_path(change.path())?;
        let file = LockedFile::open(path)?;
        let old = known::<C>(path, file.content(), cx)?;
        let unpreviewed;
        let plan = match cx.payload::<Previewed>() {
            Ok(previewed) if previewed.old == old => &previewed.plan,
            Ok(Previewed { plan: Ok(_), .. }) => return Err(changed_meanwhile(path)),
            _ => {
                unpreviewed = plan(&change, path, file.content(), cx);
                &unpreviewed
            }
        };
        let plan = plan.as_ref().map_err(|problem| ToolError::failed(problem.clone()))?;
        let output = write(file, path, plan, cx)?;
        let content = Fingerprint::of(&plan.bytes);
        if C::REPLACES_ALL {
            cx.extension::<FilesRead>().record_whole(path, content, cx.call_id());
        } else {
            cx.extension::<FilesRead>().record(path, content);
        }
        Ok(output.into())
    })
    .await
}

fn changed_meanwhile(path: &Path) -> ToolError {
    ToolError::failed(format!(
        "{} was changed or removed while this call waited. Read it again first.",
        path.display()
    ))
}

/// Gives the file at `path` its planned content, with a checkpoint. Blocks on the file system.
fn write(
    file: LockedFile,
    path: &Path,
    plan: &Plan,
    cx: &Context,
) -> Result<ChangeOutput, ToolError> {
    // The diff can take seconds, so it is made while the call can still be cancelled.
    let output = ChangeOutput::written(path, plan, cx);
    if cx.cancellation().is_cancelled() {
        return Err(ToolError::cancelled());
    }
    if file.content() != Some(&plan.bytes) {
        cx.extension::<Checkpoints>().replace(file, &plan.bytes, cx.session(), cx.call_id())?;
    }
    Ok(output)
}
