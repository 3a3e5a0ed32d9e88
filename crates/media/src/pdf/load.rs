//! Parses a file under a limit on what it unpacks to in total.

use std::cell::Cell;

use lopdf::{Document, LoadOptions, Object, ObjectId};

use super::{Fault, MAX_STREAM_BYTES, PdfError, too_large, tree};

/// Roughly the memory that the parsed objects may take, beside the file's own streams.
const MAX_UNPACKED_BYTES: usize = 1 << 30;
/// An inflated byte is charged as this many, for the time that parsing it takes.
const INFLATED_WEIGHT: usize = 8;

thread_local! {
    /// What the load on this thread has unpacked. lopdf's filter is a plain function without state.
    static UNPACKED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The document and its pages.
pub(super) fn load(file: &[u8]) -> Result<(Document, Vec<ObjectId>), PdfError> {
    match attempt(file, false) {
        // Editors and mail systems shift the offsets in the index while the objects stay intact.
        Err(error @ PdfError(Fault::Broken(_))) => attempt(file, true).or(Err(error)),
        outcome => outcome,
    }
}

fn attempt(file: &[u8], force_reconstruct: bool) -> Result<(Document, Vec<ObjectId>), PdfError> {
    let options = LoadOptions {
        filter: Some(charge),
        force_reconstruct,
        ..LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES)
    };
    UNPACKED.set(Some(0));
    let document = Document::load_mem_with_options(file, options);
    if UNPACKED.take() > Some(MAX_UNPACKED_BYTES) {
        return Err(too_large("its objects unpack to more than can be held; split it first"));
    }
    let document = document.map_err(PdfError::from_parser)?;
    if document.trailer.has(b"Encrypt") {
        return Err(PdfError(Fault::Encrypted));
    }
    let pages = tree::pages(&document)?;
    Ok((document, pages))
}

/// Counts an object, and drops everything once the limit is passed.
fn charge(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    if let Some(unpacked) = UNPACKED.get() {
        if unpacked > MAX_UNPACKED_BYTES {
            return None;
        }
        UNPACKED.set(Some(unpacked + weight(object)));
    }
    // Streams are never members of object streams, the one case where the returned copy is used.
    Some((id, if object.as_stream().is_ok() { Object::Null } else { object.clone() }))
}

fn weight(object: &Object) -> usize {
    size_of::<Object>()
        + match object {
            Object::Array(items) => items.iter().map(weight).sum(),
            Object::Dictionary(entries) => entries.iter().map(|(_, value)| weight(value)).sum(),
            Object::String(bytes, _) | Object::Name(bytes) => bytes.len(),
            Object::Stream(stream) if stream.dict.has_type(b"ObjStm") => {
                let inflated = stream.get_plain_content_with_limit(MAX_STREAM_BYTES);
                inflated.map_or(0, |bytes| bytes.len() * INFLATED_WEIGHT)
            }
            _ => 0,
        }
}
