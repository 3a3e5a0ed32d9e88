//! Mends the messages on a pipe that hold half a surrogate pair.
//!
//! rmcp skips a line that serde_json refuses, so whoever waits for that message would wait for ever.

use std::io::{self, Cursor};

use futures_util::stream;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;
use toolyard_core::support::json::first_half;

/// Writes each such line again as `parse` reads it. All else passes as it is, including a line that
/// is longer than `max_line`.
pub(crate) fn mended(
    input: impl AsyncRead + Send + Unpin + 'static,
    max_line: usize,
    parse: fn(&str) -> serde_json::Result<Value>,
) -> impl AsyncRead + Send + Unpin + 'static {
    let lines = stream::try_unfold(BufReader::new(input), move |mut input| async move {
        let mut line = Vec::new();
        (&mut input).take(max_line as u64).read_until(b'\n', &mut line).await?;
        if let Ok(text) = str::from_utf8(&line)
            && first_half(text).is_some()
            && let Ok(message) = parse(text)
        {
            line = format!("{message}\n").into_bytes();
        }
        io::Result::Ok((!line.is_empty()).then(|| (Cursor::new(line), input)))
    });
    StreamReader::new(Box::pin(lines))
}
