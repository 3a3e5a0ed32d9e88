//! Gives post-hooks all of an output that its tool has cut, and has stored in a file.
//!
//! A hook that redacts would otherwise see only the excerpt, and leave the rest for the model to
//! read in the file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;
use toolyard_core::host::Output;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Block, ToolError};

use crate::call::state::{Call, ResultFile};
use crate::workspace::hooks::StoredOutput;

/// A longer file is left out. A command hook is sent the text twice, and may print it back.
const MAX_BYTES: u64 = 16 << 20;
/// Each field that has the excerpt gets a copy of the whole, and a worker may send any number.
const MAX_FIELDS: usize = 4;
/// If a tool has not marked its excerpt, this much of the file's end must be in the result.
const END_BYTES: usize = 200;

/// What the tool has stored on this machine, if that is one text.
pub(super) async fn read(call: &Call) -> Option<StoredOutput> {
    let [ResultFile { path, excerpt }] = lock(&call.files).clone().try_into().ok()?;
    let read = move || {
        let text = read_text(&path)?;
        let rendered = excerpt.as_ref().map(|excerpt| (excerpt.render)(&text));
        Some(StoredOutput {
            path,
            rendered: rendered.filter(|rendered| *rendered != text),
            text,
            is_partial: excerpt.as_ref().is_some_and(|excerpt| excerpt.is_file_partial),
            excerpts: excerpt.map(|excerpt| (excerpt.in_text, excerpt.in_data)),
        })
    };
    spawn_blocking(read).await.ok()?
}

/// The output with the stored text in place of its excerpt, or `None` if it has no excerpt.
pub(super) fn output(
    call: &Call,
    shown: &Result<Box<Output>, ToolError>,
    stored: StoredOutput,
) -> Option<Result<Box<Output>, ToolError>> {
    let StoredOutput { path, text, rendered, excerpts, is_partial } = stored;
    let restorer = |stored: String, excerpt: Option<&String>| {
        let excerpt = excerpt.map(|excerpt| call.masked(excerpt));
        let mut stored = call.masked(stored);
        if is_partial && let Some(excerpt) = &excerpt {
            stored = format!("{}\n{excerpt}", stored.trim_end());
        }
        move |text: &str| restore(text, excerpt.as_deref(), stored.trim_end())
    };
    let rendered = rendered.unwrap_or_else(|| text.clone());
    let restored = restorer(rendered, excerpts.as_ref().map(|(in_text, _)| in_text));
    let restored_data = restorer(text, excerpts.as_ref().map(|(_, in_data)| in_data));

    let mut whole = match shown {
        Ok(done) => done.clone(),
        Err(error) => return Some(Err(ToolError::new(error.kind(), restored(error.message())?))),
    };
    whole.blocks = vec![Block::text(restored(&Block::join_text(&whole.blocks))?)];
    if let Value::Object(fields) = &mut whole.data {
        let mut fields_left = MAX_FIELDS;
        for field in fields.values_mut() {
            if let Value::String(text) = field
                && fields_left > 0
                && path != Path::new(text)
                && let Some(whole_text) = restored_data(text)
            {
                *text = whole_text;
                fields_left -= 1;
            }
        }
    }
    Some(Ok(whole))
}

/// `text` with `stored` in place of its excerpt, or `None` if that is not in it.
fn restore(text: &str, excerpt: Option<&str>, stored: &str) -> Option<String> {
    if let Some(excerpt) = excerpt {
        let (before, after) = text.split_once(excerpt.trim_end())?;
        return Some(format!("{before}{stored}{after}"));
    }
    // A host's own tool marks nothing. If its text shows how the file ends, all of the text up to
    // there is taken to be the excerpt.
    let end = &stored[stored.floor_char_boundary(stored.len().saturating_sub(END_BYTES))..];
    if end.is_empty() {
        return None;
    }
    let (_, after) = text.rsplit_once(end)?;
    Some(format!("{stored}{after}"))
}

fn read_text(path: &Path) -> Option<String> {
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_BYTES + 1).read_to_string(&mut text).ok()?;
    (text.len() as u64 <= MAX_BYTES).then_some(text)
}
