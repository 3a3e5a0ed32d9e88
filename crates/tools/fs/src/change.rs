//! The road that every change takes: preview, lock, check, checkpoint, replace, record.

use std::path::Path;

use serde::Serialize;
use toolyard_core::{Access, Context, Prepared, Preview, Reply, ToolError};
use toolyard_disk::{
    Checkpoints, ErrorKind, FilesRead, Fingerprint, LockedFile, MAX_FILE_BYTES, open_regular,
};

use crate::text::{Diff, Document, Splice, counted};
use crate::{stand_ins, target};

/// A tool's input, as a way to work out a file's new content.
pub(crate) trait Change: Clone + Send + 'static {
    fn path(&self) -> &str;

    /// The text that the call brings.
    fn new_text(&self) -> &str;

    /// `old` is `None` if the file does not exist.
    fn plan(&self, path: &Path, old: Option<&[u8]>, cx: &Context) -> Result<Plan, String>;
}

/// A file's new content.
pub(crate) struct Plan {
    pub(crate) bytes: Vec<u8>,
    pub(crate) text: String,
    pub(crate) old_text: Option<String>,
    /// What the model should know, in whole sentences.
    pub(crate) notes: Vec<String>,
}

impl Plan {
    /// UTF-8, exactly as given.
    pub(crate) fn fresh(text: &str, old_text: Option<String>) -> Self {
        Self { bytes: text.into(), text: text.to_owned(), old_text, notes: Vec::new() }
    }

    pub(crate) fn spliced(document: &Document<'_>, splices: &[Splice]) -> Result<Self, String> {
        let (bytes, text) = document.spliced(splices)?;
        let name = document.encoding.name();
        let is_guess = !name.starts_with("UTF-") && splices.iter().any(|it| !it.text.is_ascii());
        let note = || format!("New text was saved as {name}, the encoding guessed for this file.");
        let notes = Vec::from_iter(is_guess.then(note));
        Ok(Self { bytes, text, old_text: Some(document.text.to_string()), notes })
    }

    /// Refuses what no tool may write.
    pub(crate) fn check(&self, cx: &Context) -> Result<(), String> {
        check_size(&self.bytes)?;
        stand_ins::check(self.old_text.as_deref().unwrap_or_default(), &self.text, cx)
    }
}

/// The plan that a prompt showed or why there is none, and the content that it was made from.
struct Previewed {
    old: Option<Fingerprint>,
    plan: Result<Plan, String>,
}

/// What Edit, Write or NotebookEdit did. As JSON: `file_path`, `created`, `lines_added`,
/// `lines_removed`, `diff` (unified; a long one is cut) and `notes`.
#[derive(Clone, Debug, Serialize)]
pub struct ChangeOutput {
    file_path: String,
    created: bool,
    lines_added: usize,
    lines_removed: usize,
    diff: String,
    notes: Vec<String>,
    #[serde(skip)]
    headline: String,
}

impl ChangeOutput {
    fn new(path: &Path, plan: &Plan, cx: &Context) -> Self {
        let diff = Diff::between(plan.old_text.as_deref().unwrap_or_default(), &plan.text);
        let shown = target::shown(path, cx);
        let headline = match &plan.old_text {
            None => format!("Created {shown} ({}).", counted(diff.added, "line")),
            Some(old) if *old == plan.text => format!("{shown} already has this content."),
            Some(_) => format!("Updated {shown} (+{} -{}).", diff.added, diff.removed),
        };
        Self {
            file_path: path.display().to_string(),
            created: plan.old_text.is_none(),
            lines_added: diff.added,
            lines_removed: diff.removed,
            diff: diff.text,
            notes: plan.notes.clone(),
            headline,
        }
    }

    pub(crate) fn summary(&self) -> String {
        self.notes.iter().fold(self.headline.clone(), |text, note| format!("{text} {note}"))
    }

    pub(crate) fn with_diff(&self) -> String {
        if self.created || self.diff.is_empty() {
            return self.summary();
        }
        format!("{}\n{}", self.summary(), self.diff)
    }
}

/// Declares the write, with a preview if the change would succeed. Why it would not is left for
/// [`apply`] to say, since that would tell about the file before permission is given.
pub(crate) async fn prepare(change: &impl Change, cx: &Context) -> Result<Prepared, ToolError> {
    check_size(change.new_text().as_bytes()).map_err(ToolError::invalid)?;
    let (access, change) = (target::resolve(change.path(), cx).await?, change.clone());
    cx.blocking(move |cx| {
        let path = access.resolved().to_owned();
        let prepared = Prepared::new([Access::Write(access)]);
        let Some(previewed) = preview(&change, &path, cx) else { return Ok(prepared) };
        let Ok(Plan { old_text, text, .. }) = &previewed.plan else {
            return Ok(prepared.with_payload(previewed));
        };
        let preview = Preview::new(path, old_text.clone(), Some(text.clone()));
        Ok(prepared.with_preview(preview).with_payload(previewed))
    })
    .await
}

fn preview(change: &impl Change, path: &Path, cx: &Context) -> Option<Previewed> {
    let content = match open_regular(path) {
        Ok(file) => Some(target::read_whole(&file).ok()??),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(_) => return None,
    };
    let old = known(path, content.as_deref(), cx).ok()?;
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

/// The write itself would refuse too, but only after a prompt, a diff and a checkpoint.
fn check_size(bytes: &[u8]) -> Result<(), &'static str> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(
            "The file would be over the limit of 64 MiB. Write less, or use a streaming program.",
        );
    }
    Ok(())
}

/// The read-first rule.
fn known(
    path: &Path,
    content: Option<&[u8]>,
    cx: &Context,
) -> Result<Option<Fingerprint>, ToolError> {
    let fingerprint = content.map(Fingerprint::of);
    if let Some(fingerprint) = fingerprint {
        cx.extension::<FilesRead>().check(path, fingerprint)?;
    }
    Ok(fingerprint)
}

pub(crate) async fn apply(
    change: impl Change,
    cx: Context,
) -> Result<Reply<ChangeOutput>, ToolError> {
    target::refuse_folder_name(change.path())?;
    cx.blocking(move |cx| {
        let path = cx.approved_path(change.path())?;
        let file = LockedFile::open(path)?;
        let old = known(path, file.content(), cx)?;
        let unpreviewed;
        let plan = match cx.payload::<Previewed>() {
            Ok(previewed) if previewed.old == old => &previewed.plan,
            Ok(Previewed { plan: Ok(_), .. }) => {
                return Err(ToolError::failed(format!(
                    "{} was changed or removed while this call waited. Read it again first.",
                    path.display()
                )));
            }
            _ => {
                unpreviewed = plan(&change, path, file.content(), cx);
                &unpreviewed
            }
        };
        let plan = plan.as_ref().map_err(|problem| ToolError::failed(problem.clone()))?;
        let output = ChangeOutput::new(path, plan, cx);
        if cx.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        if file.content() != Some(&plan.bytes) {
            cx.extension::<Checkpoints>().replace(file, &plan.bytes, cx.session(), cx.call_id())?;
        }
        cx.extension::<FilesRead>().record(path, Fingerprint::of(&plan.bytes));
        Ok(output.into())
    })
    .await
}

/// Implements `Tool` for one whose input is a [`Change`]. `$text` gives what the model reads.
macro_rules! change_tool {
    ($tool:ident, $input:ident, $path_field:literal, $text:ident) => {
        impl $tool {
            /// The tool.
            pub fn new() -> Self {
                Self
            }
        }

        #[toolyard_core::async_trait]
        impl toolyard_core::Tool for $tool {
            type Input = $input;
            type Output = $crate::ChangeOutput;

            fn name(&self) -> &str {
                stringify!($tool)
            }

            fn description(&self) -> String {
                DESCRIPTION.trim_end().to_owned()
            }

            fn stops_when_cancelled(&self) -> bool {
                true
            }

            fn normalize_input(&self, input: &mut serde_json::Value, cx: &Context) {
                cx.make_absolute(input, $path_field);
            }

            async fn prepare(
                &self,
                input: &$input,
                cx: &Context,
            ) -> Result<toolyard_core::Prepared, toolyard_core::ToolError> {
                $crate::change::prepare(input, cx).await
            }

            async fn call(
                &self,
                input: $input,
                cx: Context,
            ) -> Result<toolyard_core::Reply<Self::Output>, toolyard_core::ToolError> {
                $crate::change::apply(input, cx).await
            }

            fn to_blocks(&self, output: &Self::Output) -> Option<Vec<toolyard_core::Block>> {
                Some(vec![toolyard_core::Block::text(output.$text())])
            }

            fn render_call(&self, input: &$input) -> Option<String> {
                Some(format!("{}({})", self.name(), input.path()))
            }

            fn render_result(&self, output: &Self::Output) -> Option<String> {
                Some(output.with_diff())
            }
        }
    };
}
pub(crate) use change_tool;
