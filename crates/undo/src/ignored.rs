//! What `.gitignore` files leave out. They count outside a repository too.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolyard_disk::observer::read_whole;
use toolyard_journal::Stamp;

/// The lists that have been read, by their paths.
#[derive(Default)]
pub(crate) struct IgnoreLists(HashMap<PathBuf, (Stamp, Gitignore)>);

impl IgnoreLists {
    /// Whether a list names this path itself. The lists are those from its folder up to `top`, and
    /// then `last_resort`.
    pub(crate) fn name(
        &mut self,
        path: &Path,
        is_folder: bool,
        top: &Path,
        last_resort: Option<PathBuf>,
    ) -> bool {
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let lists = folders.map(|folder| (folder.join(".gitignore"), folder));
        for (file, base) in lists.chain(last_resort.map(|file| (file, top))) {
            let Some(list) = self.list(file, base) else { continue };
            let found = list.matched(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }

    fn list(&mut self, file: PathBuf, base: &Path) -> Option<&Gitignore> {
        let stamp = Stamp::at(&file)?;
        let is_current =
            |(known, _): &(Stamp, _)| (known.touched, known.size) == (stamp.touched, stamp.size);
        if !self.0.get(&file).is_some_and(is_current) {
            let content = read_whole(&file).ok()?;
            let mut list = GitignoreBuilder::new(base);
            for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
                // Git passes over a pattern that makes no sense, too.
                let _ = list.add_line(None, line);
            }
            self.0.insert(file.clone(), (stamp, list.build().ok()?));
        }
        self.0.get(&file).map(|(_, list)| list)
    }
}
