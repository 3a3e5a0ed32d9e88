//! Compares each published library's API with its record, a text file with a line for each public
//! item, each thing that a trait requires of its implementors, and each promise of a cargo feature.

mod features;
mod items;
mod paths;
mod traits;

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::Path;

use features::Metadata;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The one crate whose signatures may name another project's types.
const ADAPTER: &str = "toolyard_rig";

/// The differences that would break a program written against the record.
fn breaking_changes(recorded: &[String], now: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    for line in recorded {
        // A requirement may go: the item has gained a default.
        if !now.contains(line) && traits::required_of(line).is_none() {
            faults.push(format!("removed or changed, which breaks users: {line}"));
        }
    }
    for line in now {
        if let Some(trait_path) = traits::required_of(line)
            && !recorded.contains(line)
            && recorded.iter().any(|old| paths::declared_by(old) == Some(trait_path))
        {
            faults.push(format!("needs a default, or it breaks implementors: {line}"));
        }
    }
    faults
}

/// Returns the faults of one library. With `record`, harmless differences are written to `file`.
fn compare(now: &[String], file: &Path, record: bool) -> Result<Vec<String>> {
    let mut recorded = Vec::new();
    if file.exists() {
        recorded.extend(fs::read_to_string(file)?.lines().map(str::to_owned));
    }
    let mut faults = breaking_changes(&recorded, now);
    if !faults.is_empty() {
        return Ok(faults);
    }
    if record {
        fs::write(file, now.join("\n") + "\n")?;
        return Ok(faults);
    }
    for line in now.iter().filter(|line| !recorded.contains(line)) {
        faults.push(format!("new; run .ci/api/check --record: {line}"));
    }
    for line in recorded.iter().filter(|line| !now.contains(line)) {
        faults.push(format!("no longer so; run .ci/api/check --record: {line}"));
    }
    Ok(faults)
}

fn recorded_libraries(records: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(records)? {
        if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".txt") {
            names.insert(name.to_owned());
        }
    }
    Ok(names)
}

fn main() -> Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let record = arguments.pop_if(|last| last == "--record").is_some();
    let [metadata, docs, records] = arguments.as_slice() else {
        return Err("usage: .ci/api/check [--record]".into());
    };
    let metadata: Metadata = serde_json::from_str(&fs::read_to_string(metadata)?)?;

    let mut faults = Vec::new();
    let mut missing = recorded_libraries(Path::new(records))?;
    for package in &metadata.packages {
        let Some(name) = package.published_library() else {
            continue;
        };
        missing.remove(name);
        let mut now = items::list(&Path::new(docs).join(format!("{name}.json")))
            .map_err(|error| format!("cannot list {name}: {error}"))?;
        if name != ADAPTER {
            for line in now.iter().filter(|line| paths::names_foreign_type(line)) {
                faults.push(format!("{name}: names another crate's type: {line}"));
            }
        }
        now.extend(features::list(package, &metadata));
        for fault in compare(&now, &Path::new(records).join(format!("{name}.txt")), record)? {
            faults.push(format!("{name}: {fault}"));
        }
    }
    for name in missing {
        faults.push(format!("{name}: no longer published, which breaks users"));
    }

    for fault in &faults {
        eprintln!("{fault}");
    }
    if faults.is_empty() { Ok(()) } else { Err("the public API does not match api/".into()) }
}
