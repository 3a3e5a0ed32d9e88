//! Shows a notebook's cells, with their outputs trimmed and their images as images.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolyard_core::support::{clip_with_mark, first_chars, last_chars};
use toolyard_core::{Block, ToolError};

use super::load::{Paging, Request, Shown};
use super::media::picture;
use crate::notebook::{Cell, Names, Notebook, joined};
use crate::stand_ins::{CELL_CUT, MAX_CELL_CHARS};
use crate::text::counted;

/// How much of its start and of its end a long run of output keeps.
const KEPT_CHARS: usize = 1000;
const MAX_IMAGES: usize = 8;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const TEXT_TYPES: [&str; 3] = ["text/plain", "text/markdown", "text/html"];

enum Part {
    Text(String),
    /// Base64, as stored.
    Image(String),
}

pub(super) fn show(notebook: &Notebook<'_>, request: &Request<'_>) -> Result<Shown, ToolError> {
    let span = request.span();
    let total = notebook.cells.len();
    if total == 0 {
        return Ok(Shown::remark("notebook", "The notebook has no cells."));
    }
    if span.first > total {
        let cells = counted(total, "cell");
        return Err(ToolError::failed(format!(
            "The offset is past the end: the notebook has {cells}. Use one from 1 to {total}."
        )));
    }
    let names = Names::give(notebook, request.path, request.cx);
    let mut parts = Vec::new();
    let numbers = span.first..=span.last.min(total);
    let count = numbers.clone().count();
    for number in numbers {
        let cell = &notebook.cells[number - 1];
        let gap = if number == span.first { "" } else { "\n" };
        let id = names.label(notebook, number - 1).unwrap_or_default();
        let heading = format!("{gap}--- Cell {number} of {total}, {}, id: {id} ---", cell.kind());
        parts.push(Part::Text(format!("{heading}\n{}", source(cell, number, span.column))));
        parts.extend(outputs(cell));
    }
    let paging = Paging { unit: "cell", first: span.first, count, overflowed: false };
    Ok(Shown::new("notebook", counted(count, "cell"), blocks(parts, request)?, Some(paging)))
}

/// A source may hold a whole image as text, so it is cut as a long line is.
fn source(cell: &Cell<'_>, number: usize, column: usize) -> String {
    let source = cell.source();
    let rest = &source[first_chars(&source, column - 1).len()..];
    let next_column = column.saturating_add(MAX_CELL_CHARS);
    let how_to_go_on = format_args!(" {CELL_CUT}{number}, limit=1, column={next_column}]");
    clip_with_mark(rest, MAX_CELL_CHARS, how_to_go_on)
}

/// The images share the budget for one.
fn blocks(parts: Vec<Part>, request: &Request<'_>) -> Result<Vec<Block>, ToolError> {
    let images = parts.iter().filter(|part| matches!(part, Part::Image(_))).count();
    let tokens_each = request.limits.image_tokens / images.clamp(1, MAX_IMAGES);
    let mut blocks = Vec::new();
    let mut lines = Vec::new();
    let mut seen = 0;
    for part in parts {
        if request.cx.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let encoded = match part {
            Part::Text(text) => {
                lines.push(text);
                continue;
            }
            Part::Image(encoded) => encoded.replace(char::is_whitespace, ""),
        };
        seen += 1;
        let shown = match BASE64_STANDARD.decode(encoded) {
            _ if seen > MAX_IMAGES => {
                Err(format!("a result holds {MAX_IMAGES} at most; read fewer cells"))
            }
            Ok(bytes) => picture(&bytes, tokens_each, request),
            Err(_) => Err("its data is damaged".to_owned()),
        };
        match shown {
            Ok((image, sizes)) => {
                lines.push(format!("[Image of {sizes}]"));
                blocks.extend([Block::text(std::mem::take(&mut lines).join("\n")), image]);
            }
            Err(cause) => lines.push(format!("[An image is not shown: {cause}.]")),
        }
    }
    blocks.extend((!lines.is_empty()).then(|| Block::text(lines.join("\n"))));
    Ok(blocks)
}

fn outputs(cell: &Cell<'_>) -> Vec<Part> {
    let outputs = cell.field("outputs");
    let attachments = cell.field("attachments");
    let mut parts = Vec::new();
    for part in outputs.as_array().into_iter().flatten().map(output) {
        match (part, parts.last_mut()) {
            (Part::Text(more), Some(Part::Text(text))) => text.push_str(&more),
            (part, _) => parts.push(part),
        }
    }
    for part in &mut parts {
        if let Part::Text(text) = part {
            *text = trimmed(&without_colours(text));
        }
    }
    if !parts.is_empty() {
        parts.insert(0, Part::Text("--- Output ---".to_owned()));
    }
    parts.extend(attachments.as_object().into_iter().flatten().map(|(_, data)| best_form(data)));
    parts
}

fn output(output: &Value) -> Part {
    match output["output_type"].as_str() {
        Some("stream") => Part::Text(joined(&output["text"])),
        Some("error") => {
            let frames = output["traceback"].as_array().into_iter().flatten();
            let traceback: String = frames.map(|frame| joined(frame) + "\n").collect();
            Part::Text(format!(
                "{}: {}\n{traceback}",
                joined(&output["ename"]),
                joined(&output["evalue"])
            ))
        }
        _ => best_form(&output["data"]),
    }
}

/// One value comes in several media types.
fn best_form(data: &Value) -> Part {
    let first_of = |types: &[&str]| types.iter().find_map(|name| data.get(name)).map(joined);
    if let Some(image) = first_of(&IMAGE_TYPES) {
        return Part::Image(image);
    }
    let text = first_of(&TEXT_TYPES).unwrap_or_else(|| {
        let types: Vec<_> =
            data.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        format!("[Output that cannot be shown: {}]", types.join(", "))
    });
    Part::Text(text + "\n")
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        text + piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or(piece, |(_, rest)| rest)
    })
}

fn trimmed(text: &str) -> String {
    let text = text.trim_end();
    let left_out = text.chars().count().saturating_sub(2 * KEPT_CHARS);
    if left_out == 0 {
        return text.to_owned();
    }
    let head = first_chars(text, KEPT_CHARS);
    let tail = last_chars(text, KEPT_CHARS);
    format!("{head}\n[{} of output left out]\n{tail}", counted(left_out, "character"))
}
