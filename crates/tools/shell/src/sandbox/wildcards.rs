//! Finds the files and folders that sandbox paths with wildcards stand for.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::enclosure::real;

/// The walk from one folder gives up after this many entries, as the one for deny rules does.
const MOST_ENTRIES: usize = if cfg!(test) { 10 } else { 200_000 };

pub(super) fn has_wildcard(path: &str) -> bool {
    path.contains(['*', '?', '[', '{'])
}

/// A path from its first name with a wildcard on.
#[derive(Debug, Clone)]
pub(super) struct Wildcards(Vec<Step>);

#[derive(Debug, Clone)]
enum Step {
    /// `**`: any number of names, or none.
    AnyDepth,
    /// It also matches its own text, since folders such as `[id]` exist.
    Name { text: String, glob: Option<GlobMatcher> },
}

impl Wildcards {
    /// Splits a path into its fixed beginning and the rest. The error says what is wrong with it.
    pub(super) fn split(path: &str) -> Result<(PathBuf, Self), String> {
        let mut fixed = PathBuf::new();
        let mut steps = Vec::new();
        for part in Path::new(path).components() {
            let text = part.as_os_str().to_string_lossy().into_owned();
            if steps.is_empty() && !has_wildcard(&text) {
                fixed.push(part);
            } else if part == Component::ParentDir {
                return Err("`..` cannot follow a wildcard".to_owned());
            } else if text == "**" {
                steps.push(Step::AnyDepth);
            } else {
                let glob = GlobBuilder::new(&text)
                    .case_insensitive(cfg!(target_os = "macos"))
                    .allow_unclosed_class(true)
                    .build();
                let glob = match glob {
                    Ok(glob) => Some(glob.compile_matcher()),
                    Err(error) if text.contains(['*', '?']) => {
                        return Err(error.kind().to_string());
                    }
                    Err(_) => None,
                };
                steps.push(Step::Name { text, glob });
            }
        }
        Ok((fixed, Self(steps)))
    }
}

/// One walk for many patterns. What each finds is marked with its `T`.
pub(super) struct Search<T> {
    patterns: Vec<Pattern<T>>,
}

struct Pattern<T> {
    mark: T,
    folder: PathBuf,
    steps: Vec<Step>,
    follows_links: bool,
}

/// A pattern, and how many of its steps the path so far has matched.
type Progress = (usize, usize);

impl<T: Copy> Search<T> {
    pub(super) fn new() -> Self {
        Self { patterns: Vec::new() }
    }

    /// A grant must not follow links, since a command could plant one that matches.
    pub(super) fn add(&mut self, mark: T, folder: &Path, rest: Wildcards, follows_links: bool) {
        let folder = if follows_links { real(folder) } else { folder.to_owned() };
        self.patterns.push(Pattern { mark, folder, steps: rest.0, follows_links });
    }

    /// Adds paths to `found`, and says whether those are all. Each pattern's folder has a walk of its
    /// own, and so has each of `apart`, so that a large tree cannot use up theirs. Blocks on the file system.
    pub(super) fn run(&self, apart: &[&Path], found: &mut Vec<(T, PathBuf)>) -> bool {
        let mut starts: BTreeSet<&Path> = apart.iter().copied().collect();
        starts.extend(self.patterns.iter().map(|pattern| pattern.folder.as_path()));
        let mut is_complete = true;
        for start in &starts {
            is_complete &= self.walk(start, &starts, found);
        }
        is_complete
    }

    /// Shallow entries come first. It does not enter the other `starts`.
    fn walk(&self, start: &Path, starts: &BTreeSet<&Path>, found: &mut Vec<(T, PathBuf)>) -> bool {
        let mut progress = self.progress_at(start);
        self.take_matches(&mut progress, || start.to_owned(), found);
        if progress.is_empty() {
            return true;
        }
        let mut entries_left = MOST_ENTRIES;
        let mut folders = VecDeque::from([(start.to_owned(), progress)]);
        while let Some((folder, progress)) = folders.pop_front() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                if entries_left == 0 {
                    return false;
                }
                entries_left -= 1;
                let Ok(kind) = entry.file_type() else { continue };
                let mut next = self.advance(&progress, &entry.file_name(), kind.is_symlink());
                self.take_matches(&mut next, || entry.path(), found);
                if !next.is_empty() && !kind.is_file() && !starts.contains(entry.path().as_path()) {
                    folders.push_back((entry.path(), next));
                }
            }
        }
        true
    }

    fn progress_at(&self, folder: &Path) -> BTreeSet<Progress> {
        let mut all = BTreeSet::new();
        for (index, pattern) in self.patterns.iter().enumerate() {
            let Ok(names) = folder.strip_prefix(&pattern.folder) else { continue };
            let mut progress = BTreeSet::new();
            self.reach((index, 0), &mut progress);
            for name in names {
                progress = self.advance(&progress, name, false);
            }
            all.extend(progress);
        }
        all
    }

    fn advance(
        &self,
        from: &BTreeSet<Progress>,
        name: &OsStr,
        is_link: bool,
    ) -> BTreeSet<Progress> {
        let mut next = BTreeSet::new();
        for &(index, done) in from {
            let pattern = &self.patterns[index];
            match pattern.steps.get(done) {
                _ if is_link && !pattern.follows_links => {}
                // Links could lead it round in a circle.
                Some(Step::AnyDepth) if !is_link => self.reach((index, done), &mut next),
                Some(Step::Name { text, glob })
                    if name == text.as_str()
                        || glob.as_ref().is_some_and(|it| it.is_match(name)) =>
                {
                    self.reach((index, done + 1), &mut next);
                }
                _ => {}
            }
        }
        next
    }

    /// Adds this progress, and what follows from it if `**` matches nothing.
    fn reach(&self, (index, mut done): Progress, progress: &mut BTreeSet<Progress>) {
        progress.insert((index, done));
        while let Some(Step::AnyDepth) = self.patterns[index].steps.get(done) {
            done += 1;
            progress.insert((index, done));
        }
    }

    /// A folder stands for all that is in it, so a pattern that has matched looks no deeper.
    fn take_matches(
        &self,
        progress: &mut BTreeSet<Progress>,
        path: impl Fn() -> PathBuf,
        found: &mut Vec<(T, PathBuf)>,
    ) {
        let mut matched = Vec::new();
        for &(index, done) in progress.iter() {
            let pattern = &self.patterns[index];
            if done == pattern.steps.len() {
                matched.push(index);
                found.push((
                    pattern.mark,
                    if pattern.follows_links { real(&path()) } else { path() },
                ));
            }
        }
        progress.retain(|(index, _)| !matched.contains(index));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(root: &Path, pattern: &str, first: &[&Path]) -> (Vec<String>, bool) {
        let (fixed, rest) = Wildcards::split(pattern).unwrap();
        let mut search = Search::new();
        search.add((), &root.join(fixed), rest, true);
        let mut found = Vec::new();
        let is_complete = search.run(first, &mut found);
        let name = |path: &Path| path.strip_prefix(root).unwrap().display().to_string();
        let mut names: Vec<_> = found.iter().map(|((), path)| name(path)).collect();
        names.sort();
        (names, is_complete)
    }

    fn tree(files: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in files {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), "").unwrap();
        }
        (folder, root)
    }

    #[test]
    fn each_kind_of_wildcard_finds_what_it_names() {
        let (_folder, root) = tree(&[".env", "a.pem", "[id]/b.key", "x/y/.env", "x/c.pem"]);
        for (pattern, expected) in [
            ("*.pem", vec!["a.pem"]),
            ("./**/.env", vec![".env", "x/y/.env"]),
            ("*/?.{pem,key}", vec!["[id]/b.key", "x/c.pem"]),
            ("[id]/b.key", vec!["[id]/b.key"]),
            ("[a-x]/", vec!["x"]),
            ("**/y/**", vec!["x/y"]),
            ("missing/*.pem", vec![]),
        ] {
            let (found, is_complete) = search(&root, pattern, &[]);
            assert_eq!(found, expected, "{pattern}");
            assert!(is_complete, "{pattern}");
        }
        assert!(Wildcards::split("*/../a").is_err());
        assert!(Wildcards::split("*.{pem").is_err());
    }

    #[test]
    fn a_large_working_directory_leaves_other_patterns_their_search() {
        let (_folder, root) = tree(&["keys/id_a", "work/a"]);
        let work = root.join("work");
        for number in 0..MOST_ENTRIES {
            std::fs::write(work.join(number.to_string()), "").unwrap();
        }
        let mut search = Search::new();
        for pattern in ["work/**/.env", "keys/id_*"] {
            let (fixed, rest) = Wildcards::split(pattern).unwrap();
            search.add((), &root.join(fixed), rest, true);
        }
        let mut found = Vec::new();
        assert!(!search.run(&[&work], &mut found));
        assert_eq!(found, [((), root.join("keys/id_a"))]);
    }

    #[test]
    fn a_large_tree_leaves_the_working_directory_its_search() {
        let (_folder, root) = tree(&["deep/work/.env"]);
        for number in 0..MOST_ENTRIES {
            std::fs::write(root.join(number.to_string()), "").unwrap();
        }
        let work = root.join("deep/work");
        assert_eq!(search(&root, "**/.env", &[&work]), (vec!["deep/work/.env".into()], false));
        assert_eq!(search(&root, "deep/*/.env", &[&work]), (vec!["deep/work/.env".into()], true));
    }
}
