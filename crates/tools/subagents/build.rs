//! Lists the pages of the manual, which the guide agent answers from.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut folder = root.join("docs");
    // Where git cannot make links, it leaves a file that holds the target.
    if folder.is_file() {
        folder = root.join(fs::read_to_string(&folder)?.trim());
    }
    println!("cargo::rerun-if-changed={}", folder.display());
    let entries = folder.read_dir()?.map(|entry| entry.map(|entry| entry.path()));
    let mut pages = entries.collect::<Result<Vec<_>, _>>()?;
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    let mut list = String::new();
    for page in pages {
        let name = page.file_stem().unwrap_or_default();
        writeln!(list, "({name:?}, include_str!({page:?})),")?;
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("pages.rs"), format!("&[{list}]"))?;
    Ok(())
}
