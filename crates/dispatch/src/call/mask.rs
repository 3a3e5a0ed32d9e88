//! Takes the session's secrets out of what a tool has returned.

use serde_json::{Map, Value};
use toolyard_core::host::Output;
use toolyard_core::{Block, Secrets, ToolError};

pub(crate) fn mask(output: &mut Result<Box<Output>, ToolError>, secrets: &Secrets) {
    if secrets.is_empty() {
        return;
    }
    match output {
        Ok(output) => mask_output(output, secrets),
        Err(error) => mask_error(error, secrets),
    }
}

fn mask_output(output: &mut Output, secrets: &Secrets) {
    for block in &mut output.blocks {
        let is_media = block.as_media().is_some();
        match block {
            Block::Text { text, .. } => secrets.mask(text),
            Block::Other(value) if !is_media => secrets.mask_json(value),
            _ => {}
        }
    }
    secrets.mask_json(&mut output.data);
    if let Some(text) = &mut output.rendered {
        secrets.mask(text);
    }
    mask_meta(&mut output.meta, secrets);
}

fn mask_meta(meta: &mut Option<Map<String, Value>>, secrets: &Secrets) {
    for value in meta.iter_mut().flat_map(Map::values_mut) {
        secrets.mask_json(value);
    }
}

fn mask_error(error: &mut ToolError, secrets: &Secrets) {
    let attachments = error.attachments().take();
    let mut message = error.message().to_owned();
    secrets.mask(&mut message);
    // The error's source is likely to hold the same secret, so the new error has none.
    if message != error.message() {
        *error = ToolError::new(error.kind(), message);
    }
    if let Some(mut attachments) = attachments {
        secrets.mask_json(&mut attachments.data);
        mask_meta(&mut attachments.meta, secrets);
        *error.attachments() = Some(attachments);
    }
}
