//! Finds things in a document's object graph, which may hold cycles.

use std::collections::HashSet;

use lopdf::{Dictionary, Document, Object, ObjectId};

use super::{PdfError, broken};

const MAX_ANCESTORS: usize = 64;

/// Every page, in order.
pub(super) fn pages(document: &Document) -> Result<Vec<ObjectId>, PdfError> {
    let root = document.catalog().and_then(|catalog| catalog.get(b"Pages")?.as_reference());
    let mut pending = vec![root.map_err(|_| broken("it has no page tree"))?];
    let mut pages = Vec::new();
    let mut branches = HashSet::new();
    while let Some(id) = pending.pop() {
        let node = document.get_dictionary(id).ok();
        match node.and_then(|node| get(document, node, b"Kids")?.as_array().ok()) {
            Some(_) if !branches.insert(id) => return Err(broken("its page tree has a cycle")),
            Some(kids) => pending.extend(kids.iter().rev().flat_map(Object::as_reference)),
            // A missing page keeps its place, so that the others keep their numbers.
            None => pages.push(id),
        }
    }
    if pages.iter().all(|&id| document.get_dictionary(id).is_err()) {
        return Err(broken("it has no pages"));
    }
    Ok(pages)
}

pub(super) fn page(document: &Document, id: ObjectId) -> Result<&Dictionary, PdfError> {
    document.get_dictionary(id).map_err(|_| broken("the page is missing from the file"))
}

/// An entry, with references followed.
pub(super) fn get<'a>(doc: &'a Document, from: &'a Dictionary, key: &[u8]) -> Option<&'a Object> {
    from.get_deref(key, doc).ok()
}

pub(super) fn dictionary<'a>(
    document: &'a Document,
    from: &'a Dictionary,
    key: &[u8],
) -> Option<&'a Dictionary> {
    get(document, from, key)?.as_dict().ok()
}

/// The items of an array entry, with references followed; none if there is no such array.
pub(super) fn items<'a>(doc: &'a Document, from: &'a Dictionary, key: &[u8]) -> Vec<&'a Object> {
    get(doc, from, key).map(|array| elements(doc, array)).unwrap_or_default()
}

pub(super) fn elements<'a>(document: &'a Document, array: &'a Object) -> Vec<&'a Object> {
    let follow = |item| document.dereference(item).map_or(item, |(_, target)| target);
    array.as_array().into_iter().flatten().map(follow).collect()
}

pub(super) fn number(object: &Object) -> Option<f32> {
    object.as_float().ok()
}

/// An entry of a page or a form field, or of its nearest ancestor that has it.
pub(super) fn inherited<'a>(
    document: &'a Document,
    page: &'a Dictionary,
    key: &[u8],
) -> Option<&'a Object> {
    std::iter::successors(Some(page), |node| dictionary(document, node, b"Parent"))
        .take(MAX_ANCESTORS)
        .find_map(|node| get(document, node, key))
}

/// A page's drawing instructions.
pub(super) fn content(document: &Document, page: &Dictionary) -> Result<Vec<u8>, PdfError> {
    let missing = || broken("the page's content is missing from the file");
    let parts = match get(document, page, b"Contents") {
        None if page.has(b"Contents") => return Err(missing()),
        None | Some(Object::Null) => Vec::new(),
        Some(array @ Object::Array(_)) => elements(document, array),
        Some(single) => vec![single],
    };
    let mut content = Vec::new();
    for part in parts {
        let room = super::MAX_STREAM_BYTES.saturating_sub(content.len());
        let part = part.as_stream().map_err(|_| missing())?.get_plain_content_with_limit(room);
        content.append(&mut part.map_err(PdfError::from_parser)?);
        content.push(b'\n');
    }
    Ok(content)
}
