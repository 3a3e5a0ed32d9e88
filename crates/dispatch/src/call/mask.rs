//! Takes the session's secrets out of what a tool has returned.

use toolyard_core::host::Output;
use toolyard_core::{Block, Secrets, ToolError};

pub(crate) fn mask(output: &mut Result<Output, ToolError>, secrets: &Secrets) {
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
    if let Some(meta) = &mut output.meta {
        for value in meta.values_mut() {
            secrets.mask_json(value);
        }
    }
}

fn mask_error(error: &mut ToolError, secrets: &Secrets) {
    let attachments = error.take_attachments();
    let mut message = error.message().to_owned();
    secrets.mask(&mut message);
    // The error's source is likely to hold the same secret, so the new error has none.
    if message != error.message() {
        *error = ToolError::new(error.kind(), message);
    }
    if let Some(mut attachments) = attachments {
        secrets.mask_json(&mut attachments.data);
        *error = error.clone().with_media(attachments.media).with_data(attachments.data);
    }
}
