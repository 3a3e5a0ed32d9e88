//! Opens a PDF and takes text or pages from it.

mod code_map;
mod excerpt;
mod fields;
mod font;
mod glyph_names;
mod layout;
mod load;
mod reading_order;
mod select;
mod text;
mod tree;
mod unicode_map;

use std::fmt;

use lopdf::{Document, ObjectId};

use crate::guard::contain;

pub use select::Pages;

const MAX_INPUT_BYTES: usize = 100 << 20;
/// The most that one stream may inflate to.
const MAX_STREAM_BYTES: usize = 16 << 20;

/// Why a PDF, or some of its pages, cannot be shown, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct PdfError(Fault);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error("the PDF is encrypted and needs a password; ask the user for an unprotected copy")]
    Encrypted,
    #[error("the PDF is damaged ({0}); get or export it again")]
    Broken(String),
    #[error("the PDF is too large: {0}")]
    TooLarge(String),
    #[error("its fonts do not say which characters they draw; view it as an image, or use OCR")]
    Illegible,
    /// The choice of pages is missing, malformed or out of range.
    #[error("{0}")]
    Selection(String),
}

fn broken(cause: impl ToString) -> PdfError {
    PdfError(Fault::Broken(cause.to_string()))
}

fn too_large(limit: &str) -> PdfError {
    PdfError(Fault::TooLarge(limit.to_owned()))
}

impl PdfError {
    fn from_parser(error: lopdf::Error) -> Self {
        match error {
            lopdf::Error::Decompress(lopdf::DecompressError::MemoryLimitExceeded { .. }) => {
                too_large("a part of it inflates to over 16 MiB")
            }
            lopdf::Error::InvalidPassword
            | lopdf::Error::Decryption(_)
            | lopdf::Error::UnsupportedSecurityHandler(_) => Self(Fault::Encrypted),
            other => broken(other),
        }
    }
}

/// The text of one page. It displays ready for a model, under a heading.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PageText {
    /// The page's number, from 1.
    pub number: usize,
    /// Its lines; empty if it has no text, as a scan has none.
    pub text: Result<String, PdfError>,
}

impl fmt::Display for PageText {
    /// A heading, then the text or the reason why there is none.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "--- Page {} ---", self.number)?;
        match &self.text {
            Ok(text) if text.is_empty() => f.write_str(
                "(No text can be extracted: the page is blank, or a scan or drawing that needs OCR.)",
            ),
            Ok(text) => f.write_str(text),
            Err(error) => write!(f, "(This page cannot be read: {error}.)"),
        }
    }
}

/// An open PDF.
pub struct Pdf {
    document: Document,
    pages: Vec<ObjectId>,
}

impl Pdf {
    /// Parses a file. One that is protected but opens without a password is fine.
    ///
    /// # Errors
    /// If it is encrypted, damaged, over 100 MiB or without pages.
    pub fn open(file: &[u8]) -> Result<Self, PdfError> {
        if file.len() > MAX_INPUT_BYTES {
            return Err(too_large("it is over 100 MiB; split it first"));
        }
        let (document, pages) = contain(broken, || load::load(file))?;
        Ok(Self { document, pages })
    }

    /// How many pages it has; at least one.
    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// Reads a model's choice of pages: `3`, `1-5`, `18-` or `1,4-6`. `None` means all.
    ///
    /// # Errors
    /// If the choice is malformed, starts past the end or covers over 20 pages, or if there is none
    /// and the document has over 10.
    pub fn select(&self, pages: Option<&str>) -> Result<Pages, PdfError> {
        Pages::parse(pages, self.page_count())
            .map_err(|problem| PdfError(Fault::Selection(problem)))
    }

    /// The text of each page, in the order it is drawn. One bad page does not fail the others.
    pub fn text(&self, pages: &Pages) -> Vec<PageText> {
        let mut extractor = text::Extractor::new(&self.document);
        let page_text = |&number| PageText {
            number,
            text: contain(broken, || extractor.page(self.page(number)?)),
        };
        pages.numbers().iter().map(page_text).collect()
    }

    /// A new, unencrypted PDF of just those pages, for a model that takes documents.
    ///
    /// # Errors
    /// If a page is damaged, or the result would be over 15 MiB.
    pub fn excerpt(&self, pages: &Pages) -> Result<Vec<u8>, PdfError> {
        let ids = pages.numbers().iter().map(|&number| self.page(number));
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        contain(broken, || excerpt::write(&self.document, &ids, &self.pages))
    }

    fn page(&self, number: usize) -> Result<ObjectId, PdfError> {
        let id = self.pages.get(number - 1).copied();
        id.ok_or_else(|| PdfError(Fault::Selection(format!("the PDF has no page {number}"))))
    }
}

impl fmt::Debug for Pdf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pdf").field("page_count", &self.page_count()).finish_non_exhaustive()
    }
}
