//! A file's new content, worked out before anything is written.

use std::path::Path;

use toolyard_core::{Context, Preview};
use toolyard_disk::MAX_FILE_BYTES;

use crate::stand_ins;
use crate::text::{Document, Folded, Rewrite, Splice};

/// A file's new content.
pub(crate) struct Plan {
    pub(crate) bytes: Vec<u8>,
    pub(crate) text: String,
    pub(crate) old_text: Option<String>,
    /// What the model should know, in whole sentences.
    pub(crate) notes: Vec<String>,
}

impl Plan {
    /// UTF-8, exactly as given.
    pub(crate) fn fresh(text: &str, old_text: Option<String>) -> Self {
        Self { bytes: text.into(), text: text.to_owned(), old_text, notes: Vec::new() }
    }

    pub(crate) fn spliced(document: &Document<'_>, splices: &[Splice]) -> Result<Self, String> {
        let (bytes, text) = document.spliced(splices)?;
        let name = document.encoding.name();
        let is_guess = !name.starts_with("UTF-") && splices.iter().any(|it| !it.text.is_ascii());
        let mut notes = Vec::new();
        if is_guess {
            notes
                .push(format!("New text was saved as {name}, the encoding guessed for this file."));
        }
        Ok(Self { bytes, text, old_text: Some(document.text.to_string()), notes })
    }

    /// Replaces the whole text, which `folded` holds with LF endings, by `new`. It is done as an
    /// edit, so that the lines that stay keep their bytes.
    pub(crate) fn rewritten(
        document: &Document<'_>,
        folded: &Folded<'_>,
        new: &str,
    ) -> Result<Self, String> {
        let mut splices = Vec::new();
        let rewrite = Rewrite::new(&document.text, folded, &folded.text, new);
        rewrite.splice(0..folded.text.len(), &mut splices);
        Self::spliced(document, &splices)
    }

    pub(super) fn preview(&self, path: &Path) -> Preview {
        Preview::new(path, self.old_text.clone(), Some(self.text.clone()))
    }

    /// Refuses what no tool may write.
    pub(crate) fn check(&self, cx: &Context) -> Result<(), String> {
        check_size(&self.bytes)?;
        stand_ins::check(self.old_text.as_deref().unwrap_or_default(), &self.text, cx)
    }
}

/// The write itself would refuse too, but only after a prompt, a diff and a checkpoint.
pub(super) fn check_size(bytes: &[u8]) -> Result<(), &'static str> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(
            "The file would be over the limit of 64 MiB. Write less, or use a streaming program.",
        );
    }
    Ok(())
}
