//! What a tool says, as it crosses a link.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::host::Output;
use crate::support::any_path::AnyPath;
use crate::support::clip_bytes;
use crate::{Block, ContextChange, FailureKind, Opinion, ToolError, Verdict};

/// Unlike a result, these reach the model uncut.
const MAX_FOLLOW_UPS: usize = 16;
const MAX_FOLLOW_UP_BYTES: usize = 50_000;

/// For `#[serde(with = "OpinionForm")]`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(remote = "Opinion")]
pub struct OpinionForm {
    verdict: Option<Verdict>,
    reason: String,
    needs_person: bool,
}

/// A [`ToolError`] without its source.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorForm {
    kind: FailureKind,
    message: String,
    has_nothing_to_show: bool,
    attachments: Option<Box<AttachmentsForm>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct AttachmentsForm {
    media: Vec<Block>,
    data: Value,
    meta: Option<Map<String, Value>>,
}

impl From<ToolError> for ErrorForm {
    fn from(mut error: ToolError) -> Self {
        let attachments = error
            .attachments()
            .take()
            .map(|it| Box::new(AttachmentsForm { media: it.media, data: it.data, meta: it.meta }));
        Self {
            kind: error.kind(),
            message: error.message().to_owned(),
            has_nothing_to_show: error.has_nothing_to_show(),
            attachments,
        }
    }
}

impl ErrorForm {
    /// The error again.
    pub fn into_error(self) -> ToolError {
        if self.has_nothing_to_show {
            return ToolError::cancelled();
        }
        let mut error = ToolError::new(self.kind, self.message);
        if let Some(attachments) = self.attachments {
            error = error
                .with_media(attachments.media.into_iter().filter(is_media))
                .with_data(attachments.data);
            error.attachments().get_or_insert_default().meta = attachments.meta;
        }
        error
    }
}

/// An [`Output`]. It has no way to say that rules are granted or that the mode changes.
#[derive(Debug, Serialize, Deserialize)]
pub struct OutputForm {
    data: Value,
    blocks: Vec<BlockForm>,
    rendered: Option<String>,
    follow_ups: Vec<String>,
    moves_to: Option<AnyPath>,
    meta: Option<Map<String, Value>>,
}

/// Plain text has a form of its own, because a [`Block`] is copied while it is parsed.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BlockForm {
    Text(String),
    Other(Block),
}

impl From<Output> for OutputForm {
    fn from(output: Output) -> Self {
        let Output { data, blocks, rendered, mut follow_ups, changes, meta } = output;
        let mut moves_to = None;
        for change in changes {
            match change {
                ContextChange::WorkingDirectory(path) => moves_to = Some(AnyPath(path)),
                other => follow_ups.push(format!(
                    "The change {other:?} was refused: a tool in a remote workspace cannot change \
                     the rules or the mode."
                )),
            }
        }
        let form = |block| match block {
            Block::Text { text, .. } => BlockForm::Text(text),
            other => BlockForm::Other(other),
        };
        let blocks = blocks.into_iter().map(form).collect();
        Self { data, blocks, rendered, follow_ups, moves_to, meta }
    }
}

impl From<OutputForm> for Output {
    fn from(form: OutputForm) -> Self {
        let OutputForm { data, blocks, rendered, follow_ups, moves_to, meta } = form;
        let block = |form| match form {
            BlockForm::Text(text) => Block::text(text),
            BlockForm::Other(media) if is_media(&media) => media,
            BlockForm::Other(other) => Block::text(serde_json::json!(other).to_string()),
        };
        let blocks = blocks.into_iter().map(block).collect();
        let follow_ups = follow_ups.iter().take(MAX_FOLLOW_UPS);
        let follow_ups = follow_ups.map(|text| clip_bytes(text, MAX_FOLLOW_UP_BYTES)).collect();
        let changes = Vec::from_iter(moves_to.map(|path| ContextChange::WorkingDirectory(path.0)));
        Self { data, blocks, rendered, follow_ups, changes, meta }
    }
}

/// A block of any other kind, such as a call or a reference to a tool, would act on the model's API.
fn is_media(block: &Block) -> bool {
    matches!(block.kind(), "image" | "document") && block.as_media().is_some()
}
