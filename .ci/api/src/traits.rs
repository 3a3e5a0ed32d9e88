//! Finds what a trait requires of its implementors. A signature does not show that.

use std::collections::HashSet;

use rustdoc_types::{Crate, GenericBound, Id, ItemEnum, Trait};

const PREFIX: &str = "required ";

/// The record's line for a trait's item that has no default.
pub fn requirement(item_path: &str) -> String {
    format!("{PREFIX}{item_path}")
}

/// If the line is a [`requirement`], the path of its trait.
pub fn required_of(line: &str) -> Option<&str> {
    let (trait_path, _item) = line.strip_prefix(PREFIX)?.rsplit_once("::")?;
    Some(trait_path)
}

/// The methods, types and constants without a default, in the traits that users can implement.
pub fn required_items(library: &Crate, public: &HashSet<Id>) -> HashSet<Id> {
    let mut required = HashSet::new();
    for item in library.index.values() {
        if let ItemEnum::Trait(definition) = &item.inner
            && !is_sealed(definition, library, public)
        {
            required.extend(definition.items.iter().filter(|id| lacks_default(id, library)));
        }
    }
    required
}

fn lacks_default(id: &Id, library: &Crate) -> bool {
    match library.index.get(id).map(|item| &item.inner) {
        Some(ItemEnum::Function(function)) => !function.has_body,
        Some(ItemEnum::AssocType { type_, .. }) => type_.is_none(),
        Some(ItemEnum::AssocConst { value, .. }) => value.is_none(),
        _ => false,
    }
}

/// A trait is sealed if it has a supertrait, from the same library, that users cannot name.
fn is_sealed(definition: &Trait, library: &Crate, public: &HashSet<Id>) -> bool {
    definition.bounds.iter().any(|bound| {
        let GenericBound::TraitBound { trait_: supertrait, .. } = bound else {
            return false;
        };
        let is_local = library.paths.get(&supertrait.id).is_some_and(|path| path.crate_id == 0);
        is_local && !public.contains(&supertrait.id)
    })
}
