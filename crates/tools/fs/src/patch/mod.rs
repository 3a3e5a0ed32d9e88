//! The ApplyPatch tool: parse, declare, preview, lock, check, and commit.

mod lines;
mod output;
mod parse;
mod paths;
mod place;
mod plan;
mod section;
mod tree;
mod update;

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::host::Need;
use toolyard_core::support::clip;
use toolyard_core::{
    Block, Checkpointing, Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait,
};
use toolyard_disk::{FilesRead, MAX_FILE_BYTES, Transaction};

pub use self::output::ApplyPatchOutput;
use self::plan::PatchPlan;
use self::section::Section;
use crate::change::stop_if_cancelled;

const DESCRIPTION: &str = include_str!("description.md");
const MAX_FILES: usize = 1_000;

/// Adds, changes, moves and deletes several files with one patch, all or nothing.
///
/// OpenAI's models are trained on the format. Over the Responses API they get it as the free-form
/// tool `apply_patch`, and any other model sends `{"patch": TEXT}`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ApplyPatch;

impl ApplyPatch {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`ApplyPatch`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatchInput {
    /// The whole patch, from *** Begin Patch to *** End Patch
    patch: String,
}

/// The patch with the real paths that permission is asked for.
struct Approved {
    sections: Vec<Section<PathBuf>>,
    /// What the prompt's diffs show; `None` if there were none.
    previewed: Option<PatchPlan>,
}

#[async_trait]
impl Tool for ApplyPatch {
    type Input = ApplyPatchInput;
    type Output = ApplyPatchOutput;

    fn name(&self) -> &str {
        "ApplyPatch"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().closed_world()
    }

    fn aliases(&self) -> Vec<String> {
        vec!["apply_patch".to_owned()]
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        DESCRIPTION.trim_end().to_owned()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, input: &ApplyPatchInput, cx: &Context) -> Result<Prepared, ToolError> {
        if input.patch.len() as u64 > MAX_FILE_BYTES {
            return Err(ToolError::invalid("The patch is over the limit of 64 MiB. Send less."));
        }
        let patch = input.patch.clone();
        cx.blocking(move |cx| prepare(patch, cx)).await
    }

    async fn call(
        &self,
        _: ApplyPatchInput,
        cx: Context,
    ) -> Result<Reply<ApplyPatchOutput>, ToolError> {
        cx.blocking(|cx| apply(cx.payload()?, cx).map(Reply::new)).await
    }

    fn to_blocks(&self, output: &ApplyPatchOutput) -> Option<Vec<Block>> {
        Some(vec![Block::text(output.for_model())])
    }

    fn render_call(&self, input: &ApplyPatchInput) -> Option<String> {
        Some(format!("ApplyPatch({})", clip(&parse::named_files(&input.patch).join(", "), 500)))
    }

    fn render_result(&self, output: &ApplyPatchOutput) -> Option<String> {
        Some(output.for_person())
    }
}

/// Why the patch would not fit is left for [`apply`] to say, since that would tell about the files
/// before permission is given.
fn prepare(patch: String, cx: &Context) -> Result<Prepared, ToolError> {
    let sections = parse::parse(&patch).map_err(ToolError::invalid)?;
    drop(patch); // It may be large.
    if sections.len() > MAX_FILES {
        return Err(ToolError::invalid(format!(
            "The patch names {} files, and the limit is {MAX_FILES}. Send several patches.",
            sections.len()
        )));
    }
    let (sections, mut prepared) = paths::resolve(sections, cx)?;
    let mut previewed = None;
    if let Ok((plan, previews)) = plan::plan(&sections, None, cx) {
        prepared.previews = previews;
        previewed = Some(plan);
    }
    stop_if_cancelled(cx)?;
    Ok(prepared
        .with_checkpointing(Checkpointing::ByTool)
        .with_payload(Approved { sections, previewed }))
}

fn apply(approved: &Approved, cx: &Context) -> Result<ApplyPatchOutput, ToolError> {
    let existing = approved.sections.iter().filter_map(|section| match section {
        Section::Delete { path } | Section::Update { path, .. } => Some(path.clone()),
        Section::Add { .. } => None,
    });
    let transaction = Transaction::lock(&BTreeSet::from_iter(existing))
        .map_err(|error| ToolError::failed(format!("No file was changed. {error}")))?;
    let planned_again;
    let plan = match &approved.previewed {
        Some(previewed) if previewed.still_fits(&transaction) => Ok(previewed),
        _ => {
            planned_again = plan::plan(&approved.sections, Some(&transaction), cx).map(|it| it.0);
            planned_again.as_ref()
        }
    };
    stop_if_cancelled(cx)?;
    let plan = plan.map_err(|problem| ToolError::failed(problem.clone()))?;
    if let Some(previewed) = &approved.previewed
        && let Some((path, _)) = plan.seen.iter().find(|seen| !previewed.seen.contains(seen))
    {
        return Err(ToolError::failed(format!(
            "No file was changed, because someone else changed {} while this call waited. Read it \
             again first.",
            path.display()
        )));
    }
    transaction
        .commit(&plan.steps, cx.session(), cx.call_id())
        .map_err(|error| ToolError::failed(error.to_string()))?;
    let files_read = cx.extension::<FilesRead>();
    for (path, content) in &plan.known {
        files_read.record(path, *content);
    }
    Ok(plan.output.clone())
}
