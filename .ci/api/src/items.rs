//! Lists a library's public items from rustdoc's JSON.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::{Result, paths, traits};

/// Auto traits that are not promised. `Send` and `Sync` are.
const UNPROMISED: [&str; 5] =
    ["::Freeze ", "Unpin for ", "UnwindSafe ", "::StructuralPartialEq ", "impl !"];

fn is_trait_impl(line: &str) -> bool {
    line.starts_with("impl") && line.contains(" for ")
}

/// A line for each public item, and after them a line for each that implementors must define.
pub fn list(json: &Path) -> Result<Vec<String>> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let public: HashSet<_> = api.items().map(|item| item.id()).collect();
    let trait_impls: HashSet<_> =
        api.items().filter(|item| is_trait_impl(&item.to_string())).map(|item| item.id()).collect();
    let library = serde_json::from_str(&fs::read_to_string(json)?)?;
    let required = traits::required_items(&library, &public);

    let mut lines = Vec::new();
    let mut requirements = Vec::new();
    for item in api.items() {
        let line = paths::without_inner_modules(&item.to_string());
        // The trait fixes an impl's methods, but not its associated types.
        let in_trait_impl = item.parent_id().is_some_and(|id| trait_impls.contains(&id));
        if in_trait_impl && !line.starts_with("pub type") {
            continue;
        }
        let is_inherent_impl = line.starts_with("impl") && !is_trait_impl(&line);
        if is_inherent_impl || UNPROMISED.iter().any(|name| line.contains(name)) {
            continue;
        }
        if required.contains(&item.id())
            && let Some(path) = paths::declared_by(&line)
        {
            requirements.push(traits::requirement(path));
        }
        lines.push(line);
    }
    lines.extend(requirements);

    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    Ok(lines)
}
