//! Takes the formulas out of a page's tags and text, and gives the writer each as a whole.

use html5ever::tokenizer::{Tag, TagKind};

use super::Piece;
use super::element::{Role, attribute, is_void};
use super::math::{self, Formula};
use super::writer::Writer;

/// Passes everything else on to the writer.
#[derive(Default)]
pub(super) struct Formulas {
    open: Option<Formula>,
    last_was_script: bool,
}

impl Formulas {
    pub(super) fn read(&mut self, piece: Piece<'_>, writer: &mut Writer) {
        if let (Piece::Tag(tag), Some(formula)) = (&piece, &self.open)
            && has_lost_its_end(formula, tag, writer)
        {
            self.end(writer);
        }
        match (piece, &mut self.open) {
            (Piece::Text(text), Some(formula)) => formula.text(text),
            (Piece::Tag(tag), Some(formula)) => {
                let is_start = tag.kind == TagKind::StartTag;
                if is_start {
                    formula.open(&tag.name, &|name| attribute(tag, name));
                }
                let is_end = !is_start || tag.self_closing || is_void(&tag.name);
                if is_end && formula.close(&tag.name) {
                    self.end(writer);
                }
            }
            (_, Some(_)) => {}
            (Piece::Tag(tag), None) if tag.kind == TagKind::EndTag => writer.close(&tag.name),
            (Piece::Tag(tag), None) if starts_formula(tag) => {
                self.open = Some(Formula::new(&tag.name, &|name| attribute(tag, name)));
            }
            (Piece::Tag(tag), None) => writer.open(tag),
            (Piece::Text(text), None) => writer.text(text),
            (Piece::Title(text), None) => writer.title(text),
            (Piece::Tex { source, is_block }, None) => {
                // In a page that was saved from a browser, a script follows the MathML made from it.
                if self.last_was_script || !writer.follows_formula() {
                    writer.formula(&math::delimited(&math::without_comments(source), is_block));
                }
                self.last_was_script = true;
            }
        }
    }

    pub(super) fn end(&mut self, writer: &mut Writer) {
        if let Some(formula) = self.open.take() {
            writer.formula(&formula.finish());
            self.last_was_script = false;
        }
    }
}

fn starts_formula(tag: &Tag) -> bool {
    Formula::starts_with(&tag.name) && !tag.self_closing && attribute(tag, "hidden").is_none()
}

/// Whether a tag shows that the formula's end tag has been forgotten.
fn has_lost_its_end(formula: &Formula, tag: &Tag, writer: &Writer) -> bool {
    let ends_outer_element =
        tag.kind == TagKind::EndTag && !formula.is_open(&tag.name) && writer.is_open(&tag.name);
    ends_outer_element || Role::of(tag).is_block() && !formula.takes_html()
}
