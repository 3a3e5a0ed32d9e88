//! Builds a file's new bytes and text. Only new text is encoded; all other bytes are copied, valid
//! or not. The errors are for the model.

use std::borrow::Cow;
use std::ops::Range;

use toolyard_media::EncodeError;

use super::Document;
use super::encoding::HOW_TO_NAME;

/// What invalid bytes show as.
const STAND_IN: char = char::REPLACEMENT_CHARACTER;

/// New text for a range of a [`Document`]'s text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Splice {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

/// Takes ascending, disjoint splices one at a time, so that a million need not be held.
pub(crate) struct Splicer<'a> {
    document: &'a Document<'a>,
    done: Spliced,
    /// How much of the document's bytes and of its text has been used.
    byte_at: usize,
    text_at: usize,
    /// The new text that goes beyond ASCII, if the encoding is a guess.
    at_risk: String,
    adds_stand_in: bool,
    removes_invalid_bytes: bool,
}

pub(crate) struct Spliced {
    pub(crate) bytes: Vec<u8>,
    pub(crate) text: String,
    /// What the model should know about the encoding.
    pub(crate) note: Option<String>,
}

impl<'a> Splicer<'a> {
    pub(crate) fn new(document: &'a Document<'a>) -> Self {
        let bom = document.assumed.encoding.bom();
        let mut bytes = Vec::with_capacity(document.bytes.len());
        bytes.extend_from_slice(bom);
        Self {
            document,
            done: Spliced { bytes, text: String::with_capacity(document.text.len()), note: None },
            byte_at: bom.len(),
            text_at: 0,
            at_risk: String::new(),
            adds_stand_in: false,
            removes_invalid_bytes: false,
        }
    }

    /// Long work that pushes nothing must ask too.
    pub(crate) fn check_cancellation(&self) -> Result<(), String> {
        if self.document.cancellation.is_cancelled() {
            return Err("The call was cancelled.".to_owned());
        }
        Ok(())
    }

    pub(crate) fn push(&mut self, range: Range<usize>, new: &str) -> Result<(), String> {
        self.check_cancellation()?;
        let Document { bytes, text, assumed, .. } = self.document;
        let encoding = assumed.encoding;
        let old = self.bytes_of(&range).ok_or_else(|| self.unsafe_here())?;
        let removed = &text[range.clone()];
        self.adds_stand_in |= new.contains(STAND_IN);
        self.removes_invalid_bytes |= removed.contains(STAND_IN)
            && encoding.encode(removed).ok().as_deref() != Some(&bytes[old.clone()]);
        let encoded = encoding.encode(new).map_err(|error| self.cannot_hold(&error))?;
        if !new.is_ascii() {
            if assumed.is_guess() {
                self.at_risk.extend([new, "\n"]);
            }
            if self.done.note.is_none() {
                self.done.note =
                    assumed.describe().map(|it| format!("New text was saved as {it}."));
            }
        }

        self.done.bytes.extend_from_slice(&bytes[self.byte_at..old.start]);
        self.done.bytes.extend_from_slice(&encoded);
        self.done.text.extend([&text[self.text_at..range.start], new]);
        self.byte_at = old.end;
        self.text_at = range.end;
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Spliced, String> {
        let Document { bytes, sample, text, assumed, .. } = self.document;
        let encoding = assumed.encoding;
        if let Some(rival) = encoding.rival(sample, &self.at_risk) {
            return Err(format!(
                "This file's encoding is not certain: it was read as {}, but could as well be {}, \
                 where the new text has other bytes. Nothing was changed. Keep the new text to \
                 ASCII, or find out the encoding and {HOW_TO_NAME}.",
                encoding.name(),
                rival.name()
            ));
        }
        if self.adds_stand_in && self.removes_invalid_bytes {
            return Err(format!(
                "In this file {STAND_IN} stands for bytes that are not valid {}, and moving it \
                 would lose them, so nothing was changed. Change the text around it in smaller \
                 steps, or write the character that was meant.",
                encoding.name()
            ));
        }
        self.done.bytes.extend_from_slice(&bytes[self.byte_at..]);
        self.done.text.push_str(&text[self.text_at..]);

        // A stray lead byte could swallow the first new byte.
        if encoding.decode(&self.done.bytes) != self.done.text {
            return Err(self.unsafe_here());
        }
        Ok(self.done)
    }

    fn bytes_of(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let ahead = [range.start.checked_sub(self.text_at)?, range.end.checked_sub(self.text_at)?];
        let offsets = match self.document.text {
            // The text is the file's own bytes.
            Cow::Borrowed(_) => ahead,
            Cow::Owned(_) => {
                let encoding = self.document.assumed.encoding.unmarked();
                let rest = &self.document.bytes[self.byte_at..];
                encoding.source_offsets(rest, &ahead)?.try_into().ok()?
            }
        };
        Some(self.byte_at + offsets[0]..self.byte_at + offsets[1])
    }

    fn unsafe_here(&self) -> String {
        format!(
            "The text next to this change is not valid {}, and would be altered by it, so nothing \
             was changed. Include the neighbouring characters in the change.",
            self.document.assumed.encoding.name()
        )
    }

    fn cannot_hold(&self, error: &EncodeError) -> String {
        let mut problem = format!(
            "The file keeps its encoding, and {error}, so nothing was changed. Write that \
             character as an escape, or ask the user about converting the file to UTF-8."
        );
        if self.document.assumed.is_guess() {
            problem +=
                &format!(" The encoding is a guess. If the file has another, {HOW_TO_NAME}.");
        }
        problem
    }
}
