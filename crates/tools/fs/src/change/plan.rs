//! A file's new content, worked out before anything is written.

use std::path::Path;

use toolyard_core::{Context, Preview};
use toolyard_disk::MAX_FILE_BYTES;

use super::ChangeOutput;
use crate::notebook::Names;
use crate::stand_ins;
use crate::text::{Document, Folded, Rewrite, Spliced, Splicer};

/// A file's new content.
pub(crate) struct Plan {
    pub(crate) bytes: Vec<u8>,
    pub(crate) text: String,
    pub(crate) old_text: Option<String>,
    /// What the model should know, in whole sentences.
    pub(crate) notes: Vec<String>,
    /// What a notebook's cells are called afterwards.
    pub(crate) cell_names: Option<Names>,
}

/// What is kept of a [`Plan`] while its call waits for permission.
pub(super) struct Ready {
    pub(super) bytes: Vec<u8>,
    pub(super) output: ChangeOutput,
    pub(super) cell_names: Option<Names>,
}

impl Plan {
    /// UTF-8, exactly as given.
    pub(crate) fn fresh(text: &str, old_text: Option<String>) -> Self {
        let text = text.to_owned();
        Self { bytes: text.clone().into(), text, old_text, notes: Vec::new(), cell_names: None }
    }

    pub(crate) fn spliced(document: &Document<'_>, splicer: Splicer<'_>) -> Result<Self, String> {
        let Spliced { bytes, text, note } = splicer.finish()?;
        let old_text = Some(document.text.to_string());
        Ok(Self { bytes, text, old_text, notes: Vec::from_iter(note), cell_names: None })
    }

    /// Replaces the whole text, which `folded` holds with LF endings, by `new`. It is done as an
    /// edit, so that the lines that stay keep their bytes.
    pub(crate) fn rewritten(
        document: &Document<'_>,
        folded: &Folded<'_>,
        new: &str,
    ) -> Result<Self, String> {
        let mut splicer = Splicer::new(document);
        let rewrite = Rewrite::new(&document.text, folded, &folded.text, new);
        rewrite.splice(0..folded.text.len(), &mut splicer)?;
        Self::spliced(document, splicer)
    }

    /// The texts may be large, so the preview gets them and nothing keeps a copy.
    pub(super) fn ready(self, path: &Path, cx: &Context) -> (Ready, Preview) {
        let output = ChangeOutput::written(path, &self, cx);
        let ready = Ready { bytes: self.bytes, output, cell_names: self.cell_names };
        (ready, Preview::new(path, self.old_text, Some(self.text)))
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
