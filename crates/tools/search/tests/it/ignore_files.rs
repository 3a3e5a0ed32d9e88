//! Ignore files leave out what they leave out for ripgrep's own walker.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use ignore::WalkBuilder;
use serde_json::json;
use toolyard_dispatch::Runtime;
use toolyard_search::Glob;

use crate::project::{Project, block_on, found};
use crate::random_files::{add_file, change_rules};

fn ripgreps_files(root: &Path) -> BTreeSet<String> {
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).git_global(false).add_custom_ignore_filename(".rgignore");
    walker.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".jj");
    let files = walker.build().flatten().filter(|entry| entry.path().is_file());
    files.map(|file| file.path().strip_prefix(root).unwrap().display().to_string()).collect()
}

#[test]
fn random_ignore_files_and_repositories_leave_out_the_same_files() {
    let runtime = Runtime::builder().tool(Glob::new().max_results(10_000)).build().unwrap();
    let mut listings = BTreeSet::new();
    for seed in 0..10 {
        let random = &mut Rng::with_seed(seed);
        let project = Project::of(&[]);
        let root = project.path("root");
        fs::create_dir(&root).unwrap();
        for _ in 0..60 {
            let _ = add_file(&root, random);
        }
        let session = runtime.session(&root).unwrap();
        for round in 0..30 {
            for _ in 0..3 {
                let _ = change_rules(&root, random);
            }
            let call = toolyard_core::ToolCall::new("call", "Glob", json!({"pattern": "**/*"}));
            let result = block_on(async { session.turn([call]).await.into_results().remove(0) });
            let ours: BTreeSet<_> = found(result).hits.into_iter().map(|hit| hit.path).collect();
            assert_eq!(ours, ripgreps_files(&root), "seed {seed}, round {round}");
            listings.insert(ours);
        }
    }
    assert!(listings.len() > 150, "{}", listings.len());
}
