//! Opens a file, and chooses by its first block how to show it.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use toolyard_core::{Block, Context, ToolError};
use toolyard_disk::{ErrorKind, FilesRead, Fingerprint, open_regular};
use toolyard_media::{Encoding, Kind, sniff};

use super::lines::{Pager, Span};
use super::stream::Stream;
use super::{ReadInput, media, notebook};
use crate::notebook::Notebook;
use crate::target;
use crate::text::{Assumed, Document, counted};

/// No tokeniser averages more than this, so text beyond it need not be collected.
const MAX_BYTES_PER_TOKEN: usize = 16;
const EMPTY: &str = "The file exists and is empty.";

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) tokens: usize,
    pub(super) image_tokens: usize,
    pub(super) whole_file_bytes: u64,
}

pub(super) struct Request<'a> {
    pub(super) path: &'a Path,
    pub(super) input: &'a ReadInput,
    pub(super) limits: Limits,
    pub(super) cx: &'a Context,
}

impl Request<'_> {
    /// An offset or a column of 0 can only mean the start.
    pub(super) fn span(&self) -> Span {
        let ReadInput { offset, limit, column, .. } = *self.input;
        let first = offset.unwrap_or(1).max(1);
        let last = limit.map_or(usize::MAX, |count| first.saturating_add(count.max(1) - 1));
        Span { first, last, column: column.unwrap_or(1).max(1) }
    }

    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> ToolError {
        ToolError::failed(format!("Cannot show {}: {cause}.", target::shown(self.path, self.cx)))
    }

    /// No other call would show more, so it counts as read, as a binary file does. Otherwise Write
    /// would ask for a Read that cannot succeed.
    pub(super) fn unshowable(&self, content: &[u8], cause: impl std::fmt::Display) -> ToolError {
        self.cx.extension::<FilesRead>().record(self.path, Fingerprint::of(content));
        self.failed(cause)
    }
}

pub(super) struct Shown {
    pub(super) kind: &'static str,
    pub(super) summary: String,
    pub(super) blocks: Vec<Block>,
    /// The whole file's, unless it is too large to change.
    pub(super) content: Option<Fingerprint>,
    /// Set if the file's own text is shown.
    pub(super) paging: Option<Paging>,
    /// It is one line about the file, so a note would save nothing.
    pub(super) is_remark: bool,
}

impl Shown {
    pub(super) fn new(
        kind: &'static str,
        summary: String,
        blocks: Vec<Block>,
        paging: Option<Paging>,
    ) -> Self {
        Self { kind, summary, blocks, content: None, paging, is_remark: false }
    }

    pub(super) fn remark(kind: &'static str, text: &str) -> Self {
        Self { is_remark: true, ..Self::new(kind, text.to_owned(), vec![Block::text(text)], None) }
    }
}

/// How a result could be made smaller.
pub(super) struct Paging {
    pub(super) unit: &'static str,
    pub(super) first: usize,
    pub(super) count: usize,
    /// The range holds more than `count`, which is too much already.
    pub(super) overflowed: bool,
}

impl Paging {
    pub(super) fn too_long(&self, tokens: usize, limit: usize) -> String {
        let Self { unit, first, count, overflowed } = *self;
        let fits =
            (count.saturating_mul(limit) / tokens.max(1) * 9 / 10).clamp(1, count.max(2) - 1);
        let advice = match unit {
            _ if count == 1 => {
                "Search it with Grep, or take a part with a shell command".to_owned()
            }
            "page" => format!("Ask for fewer, such as pages=\"{first}-{}\"", first + fits - 1),
            _ => format!(
                "Read it in parts, such as offset={first}, limit={fits}, or search it with Grep"
            ),
        };
        let size = format!("{} {tokens} tokens", if overflowed { "over" } else { "about" });
        let count =
            if overflowed { format!("more than {count} {unit}s") } else { counted(count, unit) };
        format!("The result would be {size} ({count}), and the limit is {limit}. {advice}.")
    }
}

pub(super) fn show(request: &Request<'_>) -> Result<Shown, ToolError> {
    let Request { path, cx, .. } = *request;
    if path == Path::new("/dev/null") {
        return Ok(Shown::remark("text", EMPTY));
    }
    let file = open_regular(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => ToolError::failed(target::missing(path, cx)),
        ErrorKind::Directory => ToolError::failed(format!("{error} Glob lists them.")),
        _ => error.into(),
    })?;
    let size = file.metadata()?.len();
    let mut stream = Stream::start(&file, size, request)?;
    match sniff(stream.block()) {
        Kind::Image => whole(&file, request, media::image),
        Kind::Pdf => whole(&file, request, media::pdf),
        Kind::Text { encoding, .. } if size > 0 && target::is_notebook(path) => {
            whole(&file, request, |bytes, request| notebook_or_text(bytes, encoding, request))
        }
        Kind::Text { encoding, .. } => text(stream, encoding, request),
        _ => {
            let remark = format!(
                "This is a binary file of {size} bytes, not shown; inspect it with a program for its format."
            );
            while stream.is_hashing() && stream.advance()? {}
            Ok(Shown { content: stream.fingerprint(), ..Shown::remark("binary", &remark) })
        }
    }
}

fn whole(
    mut file: &File,
    request: &Request<'_>,
    show: impl FnOnce(&[u8], &Request<'_>) -> Result<Shown, ToolError>,
) -> Result<Shown, ToolError> {
    let bytes = file
        .rewind()
        .and_then(|()| toolyard_disk::read_within_limit(file))
        .map_err(|error| request.failed(error))?;
    let bytes = bytes.ok_or_else(|| {
        request.failed("it is over the limit of 64 MiB; make a smaller copy first")
    })?;
    Ok(Shown { content: Some(Fingerprint::of(&bytes)), ..show(&bytes, request)? })
}

/// A broken notebook is shown as text, so that it can be mended.
fn notebook_or_text(
    bytes: &[u8],
    encoding: Encoding,
    request: &Request<'_>,
) -> Result<Shown, ToolError> {
    let document = Document::decode(bytes, request.path, request.cx);
    let decoded = document.as_ref().map_or("", |document| &document.text);
    let error = match Notebook::parse(decoded) {
        Ok(notebook) => {
            let mut shown = notebook::show(&notebook, request)?;
            let note = document.as_ref().and_then(|document| encoding_note(document.assumed));
            shown.blocks.extend(note.map(Block::text));
            return Ok(shown);
        }
        Err(error) => {
            format!("This is not a valid notebook of format 4 ({error}), so it is read as text.")
        }
    };
    let mut shown = text(Stream::start(bytes, bytes.len() as u64, request)?, encoding, request)
        .map_err(|failure| ToolError::new(failure.kind(), format!("{error} {failure}")))?;
    shown.blocks.insert(0, Block::text(error));
    Ok(shown)
}

fn encoding_note(assumed: Assumed) -> Option<String> {
    assumed.describe().map(|encoding| format!("[The file was read as {encoding}.]"))
}

fn text(
    mut stream: Stream<'_, impl io::Read>,
    encoding: Encoding,
    request: &Request<'_>,
) -> Result<Shown, ToolError> {
    let Request { input, limits, .. } = *request;
    if stream.size > limits.whole_file_bytes && input.offset.is_none() && input.limit.is_none() {
        return Err(ToolError::failed(format!(
            "The file has {} bytes, and at most {} are read at once. Read it in parts, such as \
             offset=1, limit=500, or search it with Grep.",
            stream.size, limits.whole_file_bytes
        )));
    }
    let span = request.span();
    let mut pager = Pager::new(span, limits.tokens.saturating_mul(MAX_BYTES_PER_TOKEN));
    let reached_end = stream.feed(encoding, &mut pager)?;
    let mut page = pager.finish();
    if page.seen == 0 {
        return Ok(Shown { content: stream.fingerprint(), ..Shown::remark("text", EMPTY) });
    }
    if page.lines == 0 {
        let lines = counted(page.seen, "line");
        let last = page.seen;
        return Err(ToolError::failed(format!(
            "The offset is past the end: the file has {lines}. Use one from 1 to {last}."
        )));
    }
    if span.column > 1 && !page.reached_column && !page.overflowed {
        return Err(ToolError::failed(format!(
            "No line in this range reaches column {}. Use a smaller one.",
            span.column
        )));
    }

    let next = span.first + page.lines;
    if !reached_end {
        page.text +=
            &format!("\n[The file has {} bytes. To go on, use offset={next}.]", stream.size);
    } else if next <= page.seen {
        page.text += &format!("\n[The file has {} lines. To go on, use offset={next}.]", page.seen);
    }
    if let Some(note) = encoding_note(stream.assumed) {
        page.text += &format!("\n{note}");
    }
    let paging =
        Paging { unit: "line", first: span.first, count: page.lines, overflowed: page.overflowed };
    let shown =
        Shown::new("text", counted(page.lines, "line"), vec![Block::text(page.text)], Some(paging));
    Ok(Shown { content: stream.fingerprint(), ..shown })
}
