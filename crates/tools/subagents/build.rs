//! Lists the pages of the manual, which the guide agent answers from.
//!
//! `docs` is a link to the repository's folder, so that `cargo package` copies the pages in.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut folder = root.join("docs");
    // Where git cannot make links, it leaves a file that holds the target.
    if folder.is_file() {
        // From `target/package` that would still lead to the pages, and verify a crate without them.
        if root.join("Cargo.toml.orig").exists() {
            return Err("package this crate from a checkout made with `core.symlinks=true`".into());
        }
        folder = root.join(fs::read_to_string(&folder)?.trim());
    }
    let mut pages = Vec::new();
    if folder.is_dir() {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in folder.read_dir()? {
            pages.push(entry?.path());
        }
    } else {
        // As after `cargo vendor` of such a checkout. Nothing else needs the pages.
        println!("cargo::warning=no manual is at {}, so the guide has none", folder.display());
    }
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
