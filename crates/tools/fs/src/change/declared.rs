//! A change that another tool has declared. It is worked out once, in `prepare`, and that very change
//! is made or none is. Everything here blocks on the file system.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use toolyard_core::{
    Access, Checkpointing, Context, Equivalent, PathAccess, Prepared, Preview, Reply, ToolError,
    Verdict,
};
use toolyard_disk::{FilesRead, Fingerprint, LockedFile, Step, Transaction};

use super::{
    ChangeOutput, Plan, Ready, changed_meanwhile, check_known, check_size, stop_if_cancelled,
};
use crate::target::LastLink;
use crate::text::{Document, Folded};
use crate::write::WriteInput;
use crate::{Edit, Write, notebook, target};

/// The payload.
struct Declared {
    /// The real path.
    path: PathBuf,
    /// What the tool was given to declare. It could have dropped some of it.
    accesses: Vec<Access>,
    /// The error waits here until there is permission, since it may tell about the file.
    work: Result<Work, ToolError>,
}

/// In each, `old` is the content that it was worked out from.
enum Work {
    /// New text made from the old, which the model may never have seen.
    Edit { old: Fingerprint, plan: Ready },
    /// A whole text, for a file that is new or that the model has read.
    Write { old: Option<Fingerprint>, plan: Ready },
    /// The file's removal.
    Remove { old: Fingerprint },
}

pub(super) fn edit(
    given: &str,
    change: impl FnOnce(&str) -> Result<String, ToolError>,
    cx: &Context,
) -> Result<Prepared, ToolError> {
    let file = target::locate_file(given, LastLink::Followed, cx)?;
    // It is a read too, because the result shows lines that the model has not given.
    let accesses = vec![Access::Read(file.clone()), Access::Write(file.clone())];
    declare(&file, accesses, cx, |path| {
        let bytes = existing_content(path, cx)?;
        let document = Document::decode(&bytes, path, cx)
            .ok_or("This is not a text file, so it cannot be edited.")?;
        let folded = Folded::line_endings(&document.text);
        let mut new = change(&folded.text)?;
        // A CRLF that is left after folding is a line that ends in two CRs. It must keep both.
        if !folded.text.contains("\r\n") {
            new = folded.with_same_endings(&new).into_owned();
        }
        check_size(new.as_bytes())?;
        let plan = Plan::rewritten(&document, &folded, &new)?;
        notebook::check_still_valid(path, &document.text, &plan.text)?;
        plan.check(cx)?;
        let (plan, preview) = plan.ready(path, cx);
        Ok((Work::Edit { old: Fingerprint::of(&bytes), plan }, preview))
    })
}

pub(super) fn whole_text(given: &str, text: &str, cx: &Context) -> Result<Prepared, ToolError> {
    check_size(text.as_bytes()).map_err(ToolError::invalid)?;
    let file = target::locate_file(given, LastLink::Followed, cx)?;
    declare(&file, vec![Access::Write(file.clone())], cx, |path| {
        let content = target::content(path)?;
        let old = content.as_deref().map(Fingerprint::of);
        check_known::<WriteInput>(path, old, cx)?;
        let plan = crate::write::plan(text, path, content.as_deref(), cx)?;
        plan.check(cx)?;
        let (plan, preview) = plan.ready(path, cx);
        Ok((Work::Write { old, plan }, preview))
    })
}

pub(super) fn removal(given: &str, cx: &Context) -> Result<Prepared, ToolError> {
    let file = target::locate_file(given, LastLink::Itself, cx)?;
    declare(&file, vec![Access::Remove(file.clone())], cx, |path| {
        if path.is_symlink() {
            return Err(ToolError::failed(format!(
                "{} is a symbolic link, which this tool cannot remove. Use the shell.",
                path.display()
            )));
        }
        let bytes = existing_content(path, cx)?;
        let preview = Preview::new(path, Some(Document::text_or_note(&bytes, path, cx)), None);
        Ok((Work::Remove { old: Fingerprint::of(&bytes) }, preview))
    })
}

fn existing_content(path: &Path, cx: &Context) -> Result<Vec<u8>, ToolError> {
    target::content(path)?.ok_or_else(|| ToolError::failed(target::missing(path, cx)))
}

fn declare(
    file: &PathAccess,
    accesses: Vec<Access>,
    cx: &Context,
    work_out: impl FnOnce(&Path) -> Result<(Work, Preview), ToolError>,
) -> Result<Prepared, ToolError> {
    let path = file.resolved().to_owned();
    let policy = cx.policy();
    // A denied file is never opened, so neither the tool's code nor a hook sees its content.
    let work = if accesses.iter().any(|access| policy.check_vouched(access) == Verdict::Deny) {
        Err(ToolError::denied(format!("Changing {} is denied.", path.display())))
    } else {
        work_out(&path)
    };

    stop_if_cancelled(cx)?;

    let mut prepared = Prepared::new(accesses.clone()).with_checkpointing(Checkpointing::ByTool);
    let work = work.map(|(work, preview)| {
        prepared.previews.push(preview);
        work
    });
    let removes = matches!(accesses[..], [Access::Remove(_)]);
    prepared.equivalents.push(for_hooks(file, removes, prepared.previews.first(), cx));
    Ok(prepared.with_payload(Declared { path, accesses, work }))
}

/// The call of Edit or Write that hooks for those tools see, as they do for a patch. A change that
/// will fail has one too, with no content, or a hook's refusal would tell that it would succeed.
fn for_hooks(
    file: &PathAccess,
    removes: bool,
    preview: Option<&Preview>,
    cx: &Context,
) -> Equivalent {
    let file_path = cx.absolute(file.given()).to_string_lossy().into_owned();
    if removes {
        let input = json!({"file_path": file_path, "old_string": "", "new_string": ""});
        return Equivalent {
            tool: Edit::new().into(),
            input,
            accesses: vec![Access::Remove(file.clone())],
        };
    }
    let content = preview.and_then(|preview| preview.new.as_deref()).unwrap_or_default();
    let input = json!({"file_path": file_path, "content": content});
    Equivalent { tool: Write::new().into(), input, accesses: vec![Access::Write(file.clone())] }
}

pub(super) fn apply(cx: &Context) -> Result<Reply<ChangeOutput>, ToolError> {
    let Declared { path, accesses, work } = cx.payload().map_err(|_| undeclared())?;
    if !accesses.iter().all(|access| cx.accesses().contains(access)) {
        return Err(undeclared());
    }
    let files_read = cx.extension::<FilesRead>();
    match work {
        Ok(Work::Edit { old, plan }) => {
            let new = write_if_unchanged(path, Some(*old), plan, cx)?;
            // A diff tells the new content only to a model that knew the old.
            if files_read.check(path, *old).is_ok() {
                files_read.record(path, new);
            }
            Ok(Reply::new(plan.output.clone()).with_text(plan.output.with_diff()))
        }
        Ok(Work::Write { old, plan }) => {
            let new = write_if_unchanged(path, *old, plan, cx)?;
            files_read.record_whole(path, new, cx.call_id());
            Ok(Reply::new(plan.output.clone()).with_text(plan.output.summary()))
        }
        Ok(Work::Remove { old }) => {
            let output = remove_if_unchanged(path, *old, cx)?;
            let text = output.summary();
            Ok(Reply::new(output).with_text(text))
        }
        Err(held_back) => Err(held_back.clone()),
    }
}

fn write_if_unchanged(
    path: &Path,
    old: Option<Fingerprint>,
    plan: &Ready,
    cx: &Context,
) -> Result<Fingerprint, ToolError> {
    let file = LockedFile::open(path)?;
    if file.fingerprint() != old {
        return Err(changed_meanwhile(path));
    }
    super::write(file, plan, cx)
}

fn remove_if_unchanged(
    path: &Path,
    old: Fingerprint,
    cx: &Context,
) -> Result<ChangeOutput, ToolError> {
    let transaction = Transaction::lock(&BTreeSet::from([path.to_owned()]))?;
    stop_if_cancelled(cx)?;
    transaction.commit(&[Step::remove(path, old)], cx.session(), cx.call_id())?;
    Ok(ChangeOutput::removed(path, cx))
}

fn undeclared() -> ToolError {
    ToolError::denied(
        "Changing the file is denied because the tool did not declare it: `prepare` must return \
         what Edit or Write declared for that change. This is a fault in the tool; tell the user.",
    )
}
