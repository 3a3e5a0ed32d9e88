//! Gives post-hooks all of an output that its tool has cut, and has stored in a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toolyard_core::host::Output;
use toolyard_core::support::lock;
use toolyard_core::{Block, ToolError};

use super::execute::Ran;

/// A command hook is told it twice, and may print it once.
const MAX_BYTES: u64 = 16 << 20;
/// So much of the file's end must be in the result for that to count as its excerpt.
const END_BYTES: usize = 200;

/// The call's output with the stored text in place of its excerpt, if there is such a text. A
/// redactor that saw only the excerpt would leave the middle for the model to read.
pub(super) async fn output(ran: &Ran) -> Option<Result<Output, ToolError>> {
    let [file] = <[_; 1]>::try_from(lock(&ran.review.call().files).clone()).ok()?;
    let path = file.to_string_lossy().into_owned();
    let mut stored = tokio::task::spawn_blocking(move || read(&file)).await.ok()??;
    ran.review.call().turn.session.state.secrets.mask(&mut stored);
    let restored = |shown: &str| {
        let stored = stored.trim_end();
        let end = &stored[stored.floor_char_boundary(stored.len().saturating_sub(END_BYTES))..];
        let (_, notes) = shown.rsplit_once(end).filter(|_| !end.is_empty())?;
        Some(format!("{stored}{notes}"))
    };
    Some(match &ran.output {
        Err(error) => Err(ToolError::new(error.kind(), restored(error.message())?)),
        Ok(done) => {
            let mut whole = done.clone();
            whole.blocks = vec![Block::text(restored(&Block::join_text(&done.blocks))?)];
            for field in whole.data.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
                if let Some(text) = field.as_str().filter(|text| **text != path).and_then(restored)
                {
                    *field = text.into();
                }
            }
            Ok(whole)
        }
    })
}

fn read(path: &Path) -> Option<String> {
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_BYTES + 1).read_to_string(&mut text).ok()?;
    (text.len() as u64 <= MAX_BYTES).then_some(text)
}
