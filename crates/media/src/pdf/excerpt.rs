//! Writes chosen pages as a document of their own.

use std::collections::{HashMap, HashSet};

use lopdf::{Dictionary, Document, Object, ObjectId, Stream, dictionary};

use super::{PdfError, broken, too_large, tree};

/// Leaves room for a conversation in a 32 MB request, once it is base64.
const MAX_BYTES: usize = 15 << 20;
const INHERITED_KEYS: [&str; 3] = ["MediaBox", "CropBox", "Rotate"];
const OWN_KEYS: [&str; 4] = ["Contents", "Annots", "Group", "UserUnit"];
/// In an annotation these lead to the rest of the document, or to scripts.
const LINK_KEYS: [&[u8]; 4] = [b"Parent", b"Dest", b"A", b"AA"];

pub(super) fn write(
    source: &Document,
    chosen: &[ObjectId],
    all: &[ObjectId],
) -> Result<Vec<u8>, PdfError> {
    let mut copier = Copier {
        target: Document::with_version("1.7"),
        pages: all.iter().copied().collect(),
        copies: HashMap::new(),
        pending: Vec::new(),
    };
    let root = copier.target.new_object_id();
    let mut kids = Vec::new();
    for &id in chosen {
        let mut page = copier.dictionary(&standalone_page(source, tree::page(source, id)?)?);
        page.set("Parent", root);
        kids.push(Object::from(copier.target.add_object(page)));
    }
    while let Some((from, to)) = copier.pending.pop() {
        let copy = source.objects.get(&from).map_or(Object::Null, |object| copier.object(object));
        copier.target.objects.insert(to, copy);
    }

    let mut target = copier.target;
    let tree = dictionary! { "Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids };
    target.objects.insert(root, tree.into());
    let catalog = target.add_object(dictionary! { "Type" => "Catalog", "Pages" => root });
    target.trailer.set("Root", catalog);
    let mut file = Vec::new();
    target.save_to(&mut file).map_err(broken)?;
    if file.len() > MAX_BYTES {
        return Err(too_large("these pages come to over 15 MiB; ask for fewer"));
    }
    Ok(file)
}

/// The page with what it inherits, and without what only other pages need.
fn standalone_page(source: &Document, page: &Dictionary) -> Result<Dictionary, PdfError> {
    let content = tree::content(source, page)?;
    let letter: Vec<Object> = [0, 0, 612, 792].map(Object::from).into();
    let mut alone = dictionary! { "Type" => "Page", "MediaBox" => letter };
    let inherited = INHERITED_KEYS.map(|key| (key, tree::inherited(source, page, key.as_bytes())));
    let own = OWN_KEYS.map(|key| (key, page.get(key.as_bytes()).ok()));
    for (key, value) in inherited.into_iter().chain(own) {
        if let Some(value) = value {
            alone.set(key, value.clone());
        }
    }
    let shared = tree::inherited(source, page, b"Resources").and_then(|found| found.as_dict().ok());
    let mut resources = shared.cloned().unwrap_or_default();
    if let Some(pictures) = shared.and_then(|shared| tree::dictionary(source, shared, b"XObject")) {
        resources.set("XObject", drawn(source, pictures, &content));
    }
    alone.set("Resources", resources);
    Ok(alone)
}

/// Some writers list every page's pictures on each page; keeps those that `content` draws.
fn drawn(source: &Document, pictures: &Dictionary, content: &[u8]) -> Dictionary {
    let mut kept = Dictionary::new();
    for operation in lopdf::content::Content::decode_iter(content).flatten() {
        let ("Do", [Object::Name(name)]) = (&*operation.operator, &*operation.operands) else {
            continue;
        };
        let Some(Object::Stream(Stream { dict, .. })) = tree::get(source, pictures, name) else {
            continue;
        };
        if dict.has(b"BBox") && !dict.has(b"Resources") {
            return pictures.clone(); // This form draws from the page's list too.
        }
        kept.set(name.clone(), pictures.get(name).cloned().unwrap_or(Object::Null));
    }
    kept
}

/// Copies objects and, through `pending`, whatever they refer to.
struct Copier {
    target: Document,
    pages: HashSet<ObjectId>,
    copies: HashMap<ObjectId, ObjectId>,
    pending: Vec<(ObjectId, ObjectId)>,
}

impl Copier {
    fn object(&mut self, object: &Object) -> Object {
        match object {
            Object::Reference(id) if self.pages.contains(id) => Object::Null,
            Object::Reference(id) => {
                Object::Reference(*self.copies.entry(*id).or_insert_with(|| {
                    let copy = self.target.new_object_id();
                    self.pending.push((*id, copy));
                    copy
                }))
            }
            Object::Array(items) => Object::Array(items.iter().map(|i| self.object(i)).collect()),
            Object::Dictionary(entries) => self.dictionary(entries).into(),
            Object::Stream(stream) => {
                Stream::new(self.dictionary(&stream.dict), stream.content.clone()).into()
            }
            plain => plain.clone(),
        }
    }

    fn dictionary(&mut self, entries: &Dictionary) -> Dictionary {
        let is_link = |key: &[u8]| entries.has(b"Rect") && LINK_KEYS.contains(&key);
        let kept = entries.iter().filter(|(key, _)| !is_link(key));
        kept.map(|(key, value)| (key.clone(), self.object(value))).collect()
    }
}
