//! How the source of the most-read crates is laid out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn source_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates").join(name).join("src")
}

/// The text of each module beneath `folder`, by its path from the crate's root.
fn read_modules(folder: &Path, path: &[String], modules: &mut BTreeMap<Vec<String>, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        let mut path = path.to_vec();
        if !matches!(name, "mod" | "lib") {
            path.push(name.to_owned());
        }
        if file.is_dir() {
            read_modules(&file, &path, modules);
        } else {
            modules.insert(path, fs::read_to_string(file).unwrap());
        }
    }
}

/// The path that a `use` line names within its own crate, as far as its first brace.
fn used_path(line: &str, module: &[String]) -> Option<Vec<String>> {
    let used = line.trim_start_matches("pub ").strip_prefix("use ")?;
    let mut segments = used.trim_end_matches(';').split("::");
    let start = match segments.next()? {
        "crate" => &[],
        "self" => module,
        "super" => module.split_last()?.1,
        _ => return None,
    };
    Some(start.iter().cloned().chain(segments.map(str::to_owned)).collect())
}

#[test]
fn the_modules_of_dispatch_import_each_other_one_way() {
    let mut modules = BTreeMap::new();
    read_modules(&source_of("dispatch"), &[], &mut modules);
    let mut imports = BTreeMap::new();
    for (module, text) in &modules {
        let mut imported = BTreeSet::new();
        for mut path in text.lines().filter_map(|line| used_path(line, module)) {
            while !modules.contains_key(&path) {
                path.pop();
            }
            assert!(!path.is_empty(), "{module:?} must name the module that it imports from");
            imported.insert(path);
        }
        imports.insert(module.clone(), imported);
    }
    assert!(imports[&vec!["scheduler".to_owned()]].len() > 3, "the imports were not found");

    // Take away the modules that import nothing that is left. A circle would stay.
    while let Some((leaf, _)) =
        imports.iter().find(|(_, imported)| !imported.iter().any(|it| imports.contains_key(it)))
    {
        let leaf = leaf.clone();
        imports.remove(&leaf);
    }
    assert!(imports.is_empty(), "these import in a circle, or import one: {:#?}", imports.keys());
}

#[test]
fn the_front_page_of_core_gives_every_item_a_topic() {
    let page = fs::read_to_string(source_of("core").join("lib.rs")).unwrap();
    let topics = page.split_once("# What is here, by topic").unwrap().1;
    let api = fs::read_to_string(source_of("core").join("../../../api/toolyard_core.txt")).unwrap();
    let mut items = BTreeSet::new();
    for line in api.lines() {
        for kind in ["pub struct", "pub enum", "pub trait", "pub type", "pub fn"] {
            if let Some((_, rest)) = line.split_once(&format!("{kind} toolyard_core::")) {
                items.extend(rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
            }
        }
    }
    assert!(items.len() > 70, "{items:?}");
    items.retain(|item| !topics.contains(&format!("[`{item}`]")));
    assert!(items.is_empty(), "give these a topic in crates/core/src/lib.rs: {items:?}");
}
