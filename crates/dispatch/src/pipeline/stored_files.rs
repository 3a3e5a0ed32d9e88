//! In a remote session, copies the files that one of the host's tools has stored to the workspace,
//! where the model can read them, and puts their paths there into the result.
//!
//! It follows the post-hooks, so that nothing which they remove leaves this machine.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolyard_core::host::Output;
use toolyard_core::support::{clip_bytes, lock, spawn_blocking};
use toolyard_core::{Block, Secrets, ToolError};

use super::execute::Ran;
use crate::call::state::Call;
use crate::workspace::hooks::StoreFile;

const MAX_MIB: u64 = 64;
/// No system has a longer one, and the worker's may be put into the result many times.
const MAX_PATH_BYTES: usize = 4_096;

pub(super) async fn run(ran: &mut Ran) {
    let call = ran.checked.call().clone();
    let files = std::mem::take(&mut *lock(&call.files));
    for file in files {
        let here = file.path.to_string_lossy();
        let copied = call.cancellation.run(copy(&file.path, &call)).await;
        match copied.unwrap_or_else(|| Err(ToolError::cancelled())) {
            Ok(there) => {
                rename(&mut ran.output, &here, &there.to_string_lossy());
                lock(&call.far_traces).get_or_insert_default().files.push(there);
            }
            Err(error) => call.add_notices([format!(
                "You cannot read {here}: it is on the host, and was not copied to the workspace. {}",
                clip_bytes(&call.masked(error.message()), MAX_PATH_BYTES)
            )]),
        }
    }
}

async fn copy(file: &Path, call: &Call) -> Result<PathBuf, ToolError> {
    let session = &call.session().state;
    let workspace = session.elsewhere.as_ref().ok_or_else(ToolError::cancelled)?;
    let (file, secrets) = (file.to_owned(), session.secrets.clone());
    let base64 = spawn_blocking(move || masked_base64(&file, &secrets)).await??;
    let there = workspace.ask(&StoreFile { call_id: call.request.id.clone(), base64 }).await?.0;
    if there.as_os_str().len() > MAX_PATH_BYTES {
        return Err(ToolError::failed("The workspace gave no path for it. Tell the user."));
    }
    Ok(there)
}

/// Blocks on the file system.
fn masked_base64(file: &Path, secrets: &Secrets) -> Result<String, ToolError> {
    let mut bytes = Vec::new();
    File::open(file)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_MIB << 20 {
        return Err(ToolError::failed(format!(
            "It is over {MAX_MIB} MiB. Ask for less at a time."
        )));
    }
    // Its tool should have done this, but the worker must not depend on that.
    let mut filter = secrets.filter();
    let mut masked = filter.push(&bytes);
    masked.extend(filter.finish());
    Ok(BASE64_STANDARD.encode(masked))
}

fn rename(output: &mut Result<Box<Output>, ToolError>, here: &str, there: &str) {
    match output {
        Ok(done) => {
            for block in &mut done.blocks {
                if let Block::Text { text, .. } = block {
                    *text = text.replace(here, there);
                }
            }
            for text in done.follow_ups.iter_mut().chain(&mut done.rendered) {
                *text = text.replace(here, there);
            }
            rename_in(&mut done.data, here, there);
        }
        Err(error) if error.message().contains(here) => {
            let mut attachments = error.attachments().take();
            if let Some(attachments) = &mut attachments {
                rename_in(&mut attachments.data, here, there);
            }
            *error = ToolError::new(error.kind(), error.message().replace(here, there));
            *error.attachments() = attachments;
        }
        Err(_) => {}
    }
}

fn rename_in(value: &mut Value, here: &str, there: &str) {
    match value {
        Value::String(text) if text.contains(here) => *text = text.replace(here, there),
        Value::Array(items) => items.iter_mut().for_each(|item| rename_in(item, here, there)),
        Value::Object(fields) => fields.values_mut().for_each(|it| rename_in(it, here, there)),
        _ => {}
    }
}
