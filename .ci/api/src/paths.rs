//! Reads and shortens the paths, such as `core::option::Option`, in an item's line.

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

fn ends_a_path(c: char) -> bool {
    !c.is_alphanumeric() && !"_:".contains(c)
}

/// The path of the item that a `pub` line declares.
pub fn declared_by(line: &str) -> Option<&str> {
    let (_attributes, declaration) = line.split_once("pub ")?;
    let path = declaration.split(ends_a_path).find(|word| word.contains("::"))?;
    // A colon before a type or a bound is not part of the path.
    Some(path.trim_end_matches(':'))
}

/// rustdoc names a type by the private module that defines it, and moving it breaks nobody. Only
/// the path of the item that a line declares is kept whole.
pub fn without_inner_modules(line: &str) -> String {
    let mut shortened = String::new();
    let mut keep_next_path = !line.starts_with("impl");
    for piece in line.split_inclusive(ends_a_path) {
        let Some((root, _)) = piece.split_once("::") else {
            shortened.push_str(piece);
            continue;
        };
        if !keep_next_path
            && let Some(type_name) = piece.find(char::is_uppercase)
            && type_name > root.len()
        {
            shortened.push_str(&format!("{root}::{}", &piece[type_name..]));
        } else {
            shortened.push_str(piece);
        }
        keep_next_path = false;
    }
    shortened
}

pub fn names_foreign_type(line: &str) -> bool {
    line.split(ends_a_path).filter_map(|path| path.split_once("::")).any(|(root, _)| {
        root.starts_with(char::is_lowercase)
            && !root.starts_with("toolyard")
            && !STABLE_CRATES.contains(&root)
    })
}
