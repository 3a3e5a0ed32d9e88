//! The road that every change takes: preview, lock, check, checkpoint, replace, record.

mod declared;
mod for_tools;
mod output;
mod plan;
mod tool;

use std::path::Path;

use toolyard_core::{Access, Checkpointing, Context, Prepared, Preview, Reply, ToolError};
use toolyard_disk::{Checkpoints, FilesRead, Fingerprint, LockedFile};

pub use self::output::ChangeOutput;
pub(crate) use self::output::headline;
pub(crate) use self::plan::Plan;
use self::plan::{Ready, check_size};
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
    plan: Result<Ready, String>,
}

/// Declares the write, with a preview if the change would succeed. Why it would not is left for
/// [`apply`] to say, since that would tell about the file before permission is given.
pub(crate) async fn prepare<C: Change>(change: &C, cx: &Context) -> Result<Prepared, ToolError> {
    check_size(change.new_text().as_bytes()).map_err(ToolError::invalid)?;
    let access = target::resolve(change.path(), cx).await?;
    let change = change.clone();
    cx.blocking(move |cx| {
        let path = access.resolved().to_owned();
        let mut prepared =
            Prepared::new([Access::Write(access)]).with_checkpointing(Checkpointing::ByTool);
        let Ok(content) = target::content(&path) else { return Ok(prepared) };
        let old = content.as_deref().map(Fingerprint::of);
        if check_known::<C>(&path, old, cx).is_err() {
            return Ok(prepared);
        }
        let plan = plan(&change, &path, content.as_deref(), cx).map(|(ready, preview)| {
            prepared.previews.push(preview);
            ready
        });
        stop_if_cancelled(cx)?;
        Ok(prepared.with_payload(Previewed { old, plan }))
    })
    .await
}

fn plan(
    change: &impl Change,
    path: &Path,
    old: Option<&[u8]>,
    cx: &Context,
) -> Result<(Ready, Preview), String> {
    let plan = change.plan(path, old, cx)?;
    plan.check(cx)?;
    Ok(plan.ready(path, cx))
}

/// Planning gives up when its call is cancelled, so what it returns then must not be used.
pub(crate) fn stop_if_cancelled(cx: &Context) -> Result<(), ToolError> {
    if cx.cancellation().is_cancelled() { Err(ToolError::cancelled()) } else { Ok(()) }
}

/// The read-first rule.
fn check_known<C: Change>(
    path: &Path,
    content: Option<Fingerprint>,
    cx: &Context,
) -> Result<(), ToolError> {
    if let Some(fingerprint) = content {
        let files_read = cx.extension::<FilesRead>();
        files_read.check(path, fingerprint)?;
        if C::REPLACES_ALL {
            files_read.check_in_sight(path)?;
        }
    }
    Ok(())
}

pub(crate) async fn apply<C: Change>(
    change: C,
    cx: Context,
) -> Result<Reply<ChangeOutput>, ToolError> {
    target::refuse_folder_name(change.path())?;
    cx.blocking(move |cx| {
        let path = target::approved(change.path(), cx)?;
        let file = LockedFile::open(path)?;
        let old = file.fingerprint();
        check_known::<C>(path, old, cx)?;
        let unpreviewed;
        let plan = match cx.payload::<Previewed>() {
            Ok(previewed) if previewed.old == old => &previewed.plan,
            Ok(Previewed { plan: Ok(_), .. }) => return Err(changed_meanwhile(path)),
            _ => {
                unpreviewed = plan(&change, path, file.content(), cx).map(|(ready, _)| ready);
                &unpreviewed
            }
        };
        stop_if_cancelled(cx)?;
        let plan = plan.as_ref().map_err(|problem| ToolError::failed(problem.clone()))?;
        let content = write(file, plan, cx)?;
        if let Some(names) = &plan.cell_names {
            names.record(path, cx);
        }
        if C::REPLACES_ALL {
            cx.extension::<FilesRead>().record_whole(path, content, cx.call_id());
        } else {
            cx.extension::<FilesRead>().record(path, content);
        }
        Ok(plan.output.clone().into())
    })
    .await
}

fn changed_meanwhile(path: &Path) -> ToolError {
    ToolError::failed(format!(
        "{} was changed or removed while this call waited. Read it again first.",
        path.display()
    ))
}

/// Gives the file its planned content, with a checkpoint, and returns that content's fingerprint.
/// Blocks on the file system.
fn write(file: LockedFile, plan: &Ready, cx: &Context) -> Result<Fingerprint, ToolError> {
    let new = Fingerprint::of(&plan.bytes);
    // This is the last chance to stop, so nothing slow but the writing comes after it.
    stop_if_cancelled(cx)?;
    if file.fingerprint() != Some(new) {
        let checkpoints = cx.extension::<Checkpoints>();
        checkpoints.replace_hashed(file, &plan.bytes, new, cx.session(), cx.call_id())?;
    }
    Ok(new)
}
