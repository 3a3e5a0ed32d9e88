//! Gives post-hooks all of an output that its tool has cut, and has stored in a file.
//!
//! A hook that redacts would otherwise see only the excerpt, and leave the rest for the model to
//! read in the file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;
use toolyard_core::host::Output;
use toolyard_core::support::lock;
use toolyard_core::{Block, ToolError};

use crate::call::state::{Call, ResultFile};

/// A longer file is left out. A command hook is sent the text twice, and may print it back.
const MAX_BYTES: u64 = 16 << 20;

/// The output with the stored text put back into it, or `None` if the call stored none.
pub(super) async fn output(
    call: &Call,
    shown: &Result<Output, ToolError>,
) -> Option<Result<Output, ToolError>> {
    let files = lock(&call.files).clone();
    let mut whole = None;
    for ResultFile { path, excerpt } in files {
        let Ok(Some(stored)) = tokio::task::spawn_blocking(move || read_text(&path)).await else {
            continue;
        };
        let stored = call.masked(stored);
        let excerpt = call.masked(excerpt.unwrap_or_default());
        put_back(whole.get_or_insert_with(|| shown.clone()), excerpt.trim_end(), stored.trim_end());
    }
    whole
}

/// Puts `stored` where its excerpt stands, or at the end if there is no excerpt in the output.
fn put_back(output: &mut Result<Output, ToolError>, excerpt: &str, stored: &str) {
    let in_place = |text: &str| {
        let has_excerpt = !excerpt.is_empty() && text.contains(excerpt);
        has_excerpt.then(|| text.replacen(excerpt, stored, 1))
    };
    match output {
        Err(error) => {
            let message = in_place(error.message()).unwrap_or_else(|| format!("{error}\n{stored}"));
            *error = ToolError::new(error.kind(), message);
        }
        Ok(done) => {
            match in_place(&Block::join_text(&done.blocks)) {
                Some(text) => done.blocks = vec![Block::text(text)],
                None => done.blocks.push(Block::text(stored)),
            }
            let fields = match &mut done.data {
                Value::Object(fields) => fields.values_mut().collect(),
                other => vec![other],
            };
            for field in fields {
                if let Some(text) = field.as_str().and_then(in_place) {
                    *field = text.into();
                }
            }
        }
    }
}

fn read_text(path: &Path) -> Option<String> {
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_BYTES + 1).read_to_string(&mut text).ok()?;
    (text.len() as u64 <= MAX_BYTES).then_some(text)
}
