//! ApplyPatch.

mod files;
mod hooks;
mod hunks;
mod permissions;
mod trees;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;
use toolyard_fs::disk::{Checkpoints, Undone};

use crate::{Answer, Project};

/// Every file and folder by its relative path, with its mode and, if it is a file, its content.
type Listing = BTreeMap<String, (u32, Option<Vec<u8>>)>;

impl Project {
    fn with_files(files: &[(&str, &str)]) -> Self {
        let project = Self::new();
        files.iter().for_each(|(name, content)| project.file(name, content));
        project
    }

    /// Wraps `body` in the first and last lines of a patch.
    async fn patch(&self, body: &str) -> Answer {
        self.call("ApplyPatch", json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch")}))
            .await
    }

    fn text(&self, name: &str) -> String {
        self.0.read(name).unwrap()
    }

    fn undo(&self) -> Undone {
        self.extensions().get_or_default::<Checkpoints>().undo_to(0)
    }

    fn listing(&self) -> Listing {
        let mut listing = Listing::new();
        list(&self.0.dir(), "", &mut listing);
        listing
    }
}

fn list(folder: &Path, prefix: &str, listing: &mut Listing) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        let metadata = entry.metadata().unwrap();
        if metadata.is_dir() {
            list(&entry.path(), &format!("{name}/"), listing);
        }
        listing.insert(name, (metadata.mode(), fs::read(entry.path()).ok()));
    }
}
