use std::borrow::Cow;
use std::path::Path;

use toolyard_core::{Cancellation, Context};

use super::encoding::{Assumed, sniff_whole};

/// A text file's bytes beside the text that they show as.
pub(crate) struct Document<'a> {
    pub(super) bytes: &'a [u8],
    /// The bytes that the encoding was judged by.
    pub(super) sample: &'a [u8],
    pub(crate) assumed: Assumed,
    pub(crate) text: Cow<'a, str>,
    /// That of the call which works on the file.
    pub(crate) cancellation: &'a Cancellation,
}

impl<'a> Document<'a> {
    /// `None` if the bytes are not text. Blocks on the file system.
    pub(crate) fn decode(bytes: &'a [u8], path: &Path, cx: &'a Context) -> Option<Self> {
        let (sniffed, sample) = sniff_whole(bytes)?;
        let assumed = Assumed::of(sniffed, sample, path, cx);
        let text = assumed.encoding.decode(bytes);
        Some(Self { bytes, sample, assumed, text, cancellation: cx.cancellation() })
    }

    /// What a diff shows of any file.
    pub(crate) fn text_or_note(bytes: &'a [u8], path: &Path, cx: &'a Context) -> String {
        match Self::decode(bytes, path, cx) {
            Some(document) => document.text.into_owned(),
            None => format!("[{} bytes that are not text]\n", bytes.len()),
        }
    }
}
