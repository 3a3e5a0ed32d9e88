//! Lists each crate's public items, and fails if a recorded one is gone or a new one is unrecorded.

use std::collections::{BTreeSet, HashSet};
use std::error::Error;
use std::fs;
use std::path::Path;

/// Crates whose types a public signature may name, beside toolyard's own.
const STABLE_CRATES: [&str; 9] = [
    "alloc",
    "core",
    "futures_core",
    "schemars",
    "serde",
    "serde_core",
    "serde_json",
    "std",
    "tokio",
];
/// Auto traits that are not promised. `Send` and `Sync` are.
const UNPROMISED: [&str; 5] =
    ["::Freeze ", "Unpin for ", "UnwindSafe ", "::StructuralPartialEq ", "impl !"];

fn public_items(json: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let is_trait_impl = |line: &str| line.starts_with("impl") && line.contains(" for ");
    let trait_impls: HashSet<_> =
        api.items().filter(|item| is_trait_impl(&item.to_string())).map(|item| item.id()).collect();
    let mut seen = HashSet::new();
    let items = api.items().map(|item| (item.parent_id(), item.to_string()));
    Ok(items
        // The trait fixes an impl's methods, but not its associated types.
        .filter(|(parent, line)| {
            line.starts_with("pub type") || !parent.is_some_and(|id| trait_impls.contains(&id))
        })
        .map(|(_, line)| without_inner_modules(&line))
        .filter(|line| !line.starts_with("impl") || is_trait_impl(line))
        .filter(|line| !UNPROMISED.iter().any(|name| line.contains(name)))
        .filter(|line| seen.insert(line.clone()))
        .collect())
}

fn ends_a_path(c: char) -> bool {
    !c.is_alphanumeric() && !"_:".contains(c)
}

/// rustdoc names a type by the private module that defines it, and moving it breaks nobody. Only
/// the path of the item that a line declares is kept whole.
fn without_inner_modules(line: &str) -> String {
    let mut declares = !line.starts_with("impl");
    let shorten = |piece: &str| match (piece.split_once("::"), piece.find(char::is_uppercase)) {
        (None, _) => piece.to_owned(),
        (Some((root, _)), name) => match (std::mem::take(&mut declares), name) {
            (false, Some(name)) if name > root.len() => format!("{root}::{}", &piece[name..]),
            _ => piece.to_owned(),
        },
    };
    line.split_inclusive(ends_a_path).map(shorten).collect()
}

fn names_foreign_type(line: &str) -> bool {
    line.split(ends_a_path).filter_map(|path| path.split_once("::")).any(|(root, _)| {
        root.starts_with(char::is_lowercase)
            && !root.starts_with("toolyard")
            && !STABLE_CRATES.contains(&root)
    })
}

fn crate_names(folder: &Path, extension: &str) -> Result<BTreeSet<String>, Box<dyn Error>> {
    let files =
        fs::read_dir(folder)?.flatten().filter_map(|file| file.file_name().into_string().ok());
    Ok(files.filter_map(|file| file.strip_suffix(extension).map(str::to_owned)).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (docs, snapshots, record) = match arguments.as_slice() {
        [docs, snapshots] => (Path::new(docs), Path::new(snapshots), false),
        [docs, snapshots, flag] if flag == "--record" => {
            (Path::new(docs), Path::new(snapshots), true)
        }
        _ => return Err("usage: .ci/api/check [--record]".into()),
    };
    let mut faults = Vec::new();
    for name in &crate_names(docs, ".json")? | &crate_names(snapshots, ".txt")? {
        let now = public_items(&docs.join(format!("{name}.json")))
            .map_err(|error| format!("cannot list {name}: {error}"))?;
        let file = snapshots.join(format!("{name}.txt"));
        let recorded = if file.exists() { fs::read_to_string(&file)? } else { String::new() };
        let before = faults.len();
        for line in recorded.lines().filter(|line| !now.iter().any(|item| item == line)) {
            faults.push(format!("removed or changed, which breaks users: {line}"));
        }
        if record && faults.len() == before {
            fs::write(&file, now.join("\n") + "\n")?;
        } else if !record {
            let added = now.iter().filter(|item| !recorded.lines().any(|line| line == *item));
            faults.extend(added.map(|line| format!("new; run .ci/api/check --record: {line}")));
        }
        let foreign = now.iter().filter(|line| name != "toolyard_rig" && names_foreign_type(line));
        faults.extend(foreign.map(|line| format!("names another crate's type: {line}")));
    }
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    if faults.is_empty() { Ok(()) } else { Err("the public API does not match api/".into()) }
}
