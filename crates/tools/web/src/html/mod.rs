//! HTML to Markdown in one pass over html5ever's tokens.
//!
//! No tree is built: a tree builder takes quadratic time over deep nesting, and walking its result needs a deep stack.
//! The reader is a model, so text is escaped only where it would pass for structure.

mod element;
mod formulas;
mod math;
mod render;
mod tex;
mod writer;

use std::cell::RefCell;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use toolyard_core::Cancellation;
use url::Url;

use self::element::attribute;
use self::formulas::Formulas;
#[cfg(feature = "browser")]
pub(crate) use self::math::Formula;
use self::writer::Writer;

const CHUNK_BYTES: usize = 16 * 1024;

/// The main content if the page marks it, and otherwise all but its navigation. `None` if it was stopped.
pub(crate) fn to_markdown(html: &str, url: &Url, stop: &Cancellation) -> Option<String> {
    let mut writer = Writer::new(url.clone());
    let mut formulas = Formulas::default();
    tokenize(html, stop, |piece| formulas.read(piece, &mut writer));
    formulas.end(&mut writer);
    (!stop.is_cancelled()).then(|| writer.finish())
}

/// A search engine's snippet as plain text: entities decoded, `<strong>` removed, any other `<` kept.
pub(crate) fn without_highlights(snippet: &str) -> String {
    let mut plain = String::new();
    let escaped = snippet.replace("<strong>", "").replace("</strong>", "").replace('<', "&lt;");
    tokenize(&escaped, &Cancellation::new(), |piece| {
        if let Piece::Text(text) = piece {
            plain.push_str(text);
        }
    });
    plain
}

/// The charset that a `<meta>` tag near the start declares.
pub(crate) fn meta_charset(bytes: &[u8]) -> Option<String> {
    let mut found = None;
    tokenize(
        &String::from_utf8_lossy(&bytes[..bytes.len().min(CHUNK_BYTES)]),
        &Cancellation::new(),
        |piece| {
            if let (Piece::Tag(tag), None) = (piece, &found)
                && &*tag.name == "meta"
            {
                let is_header = attribute(tag, "http-equiv")
                    .is_some_and(|name| name.eq_ignore_ascii_case("content-type"));
                let in_content =
                    attribute(tag, "content").filter(|_| is_header).and_then(charset_parameter);
                found = attribute(tag, "charset").map(str::to_owned).or(in_content);
            }
        },
    );
    found
}

pub(crate) fn charset_parameter(content_type: &str) -> Option<String> {
    let lower = content_type.to_ascii_lowercase();
    let value = lower.split_once("charset")?.1.trim_start().strip_prefix('=')?.split(';').next()?;
    Some(value.trim().to_owned()).filter(|label| !label.is_empty())
}

enum Piece<'a> {
    Tag(&'a Tag),
    Text(&'a str),
    Title(&'a str),
    /// A `<script type="math/tex">`, which MathJax 2 shows as a formula.
    Tex {
        source: &'a str,
        is_block: bool,
    },
}

/// What is being read, after a tag whose content is not markup.
enum Reading {
    Markup,
    Title,
    Tex { source: String, is_block: bool },
    Dropped,
}

struct Sink<F>(RefCell<(F, Reading)>);

fn tokenize(html: &str, stop: &Cancellation, visit: impl FnMut(Piece<'_>)) {
    let tokenizer =
        Tokenizer::new(Sink(RefCell::new((visit, Reading::Markup))), TokenizerOpts::default());
    let input = BufferQueue::default();
    let mut rest = html;
    while !rest.is_empty() && !stop.is_cancelled() {
        let chunk;
        (chunk, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        input.push_back(chunk.into());
        let _ = tokenizer.feed(&input);
    }
    tokenizer.end();
}

impl<F: FnMut(Piece<'_>)> TokenSink for Sink<F> {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let (visit, reading) = &mut *self.0.borrow_mut();
        match (token, &mut *reading) {
            (Token::CharacterTokens(text), Reading::Markup) => visit(Piece::Text(&text)),
            (Token::CharacterTokens(text), Reading::Title) => visit(Piece::Title(&text)),
            (Token::CharacterTokens(text), Reading::Tex { source, .. }) => source.push_str(&text),
            (Token::TagToken(_), Reading::Tex { source, is_block }) => {
                visit(Piece::Tex { source, is_block: *is_block });
                *reading = Reading::Markup;
            }
            (Token::TagToken(tag), Reading::Markup) => {
                let (next, kind) = match &*tag.name {
                    "title" => (Reading::Title, RawKind::Rcdata),
                    "script" => (script(&tag), RawKind::ScriptData),
                    "style" | "textarea" | "iframe" | "noembed" | "noframes" => {
                        (Reading::Dropped, RawKind::Rawtext)
                    }
                    _ => {
                        visit(Piece::Tag(&tag));
                        return TokenSinkResult::Continue;
                    }
                };
                if tag.kind == TagKind::StartTag && !tag.self_closing {
                    *reading = next;
                    return TokenSinkResult::RawData(kind);
                }
            }
            (Token::TagToken(_), _) => *reading = Reading::Markup,
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

fn script(tag: &Tag) -> Reading {
    match attribute(tag, "type").and_then(|kind| kind.strip_prefix("math/tex")) {
        Some(mode) => Reading::Tex { source: String::new(), is_block: mode.contains("display") },
        None => Reading::Dropped,
    }
}

#[cfg(test)]
mod tests;
