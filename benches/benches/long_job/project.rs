//! A folder of source files, and the calls that a model at work on them might make.

use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};
use toolyard_core::BoxError;

const FOLDERS: usize = 20;
const FILES: usize = 400;

type Call = (&'static str, Value);

/// Each kind includes those before it.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Reading,
    Editing,
    Adding,
}

pub(crate) struct Project {
    random: Rng,
    work: Work,
    /// The revision that each file's first line names.
    revisions: Vec<u32>,
    read_last: Option<usize>,
    new_files: usize,
}

impl Project {
    /// The files have 1 to 10 KB each.
    pub(crate) fn create(folder: &Path, work: Work) -> Result<Self, BoxError> {
        let mut random = Rng::with_seed(1);
        for number in 0..FOLDERS {
            std::fs::create_dir_all(folder.join(format!("src/part_{number}")))?;
        }
        for file in 0..FILES {
            let functions = random.usize(10..100);
            std::fs::write(folder.join(path_of(file)), source(&mut random, functions))?;
        }
        Ok(Self { random, work, revisions: vec![0; FILES], read_last: None, new_files: 0 })
    }

    /// The calls of one turn.
    pub(crate) fn next_calls(&mut self) -> Vec<Call> {
        let choices = match self.work {
            Work::Reading => 70,
            Work::Editing => 95,
            Work::Adding => 100,
        };
        match (self.random.u32(..choices), self.read_last) {
            (0..40, _) | (_, None) => vec![self.read()],
            (40..50, _) => vec![self.grep(), self.read(), self.read()],
            (50..70, _) => vec![self.grep()],
            (70..95, Some(file)) => vec![self.edit(file)],
            _ => vec![self.write()],
        }
    }

    fn read(&mut self) -> Call {
        let file = self.random.usize(..FILES);
        self.read_last = Some(file);
        ("Read", json!({"file_path": path_of(file)}))
    }

    fn grep(&mut self) -> Call {
        let pattern = format!("fn step_{}", self.random.u32(10..100));
        let path = format!("src/part_{}", self.random.usize(..FOLDERS));
        ("Grep", json!({"pattern": pattern, "path": path, "output_mode": "content"}))
    }

    fn edit(&mut self, file: usize) -> Call {
        let old = first_line(self.revisions[file]);
        self.revisions[file] += 1;
        let new = first_line(self.revisions[file]);
        ("Edit", json!({"file_path": path_of(file), "old_string": old, "new_string": new}))
    }

    /// New files go outside `src`, so that a search does not take longer as the job goes on.
    fn write(&mut self) -> Call {
        self.new_files += 1;
        let path = format!("tests/case_{}.rs", self.new_files);
        let functions = self.random.usize(5..25);
        ("Write", json!({"file_path": path, "content": source(&mut self.random, functions)}))
    }
}

fn path_of(file: usize) -> String {
    format!("src/part_{}/module_{file}.rs", file % FOLDERS)
}

fn first_line(revision: u32) -> String {
    format!("const REVISION: u32 = {revision};")
}

fn source(random: &mut Rng, functions: usize) -> String {
    let mut text = first_line(0) + "\n";
    for _ in 0..functions {
        let name = random.u32(1_000..10_000);
        let factor = random.u64(..);
        text += &format!(
            "\npub fn step_{name}(state: u64) -> u64 {{\n    state.wrapping_mul({factor}) ^ REVISION as u64\n}}\n"
        );
    }
    text
}
