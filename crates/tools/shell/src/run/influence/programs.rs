//! Which file a program's name leads to.

use std::path::{Path, PathBuf};

use crate::run::writable::{Writable, real};

const MOST_LINKS: usize = 16;

/// Whoever allows one of these expects it to run the project's code, or to come from the project.
const PROJECT_TOOLS: &str = "bash black bun bundle bunx cargo cmake composer corepack coverage ctest \
    deno dotnet eslint flake gdb go gradle isort java jest just lldb make mix mocha mvn mypy ninja \
    node nox npm npx perl php phpunit pip pnpm poetry pre-commit prettier py.test pylint pyright \
    pytest python rails rake rspec rubocop ruby ruff sh tox tsc tsx uv uvx valgrind vite vitest \
    wheel yarn zsh";

/// Known programs, and those that they look up on `PATH` in their turn.
const HELPERS: &[(&str, &str)] = &[
    ("git", "git git-lfs gpg ssh true"),
    ("tar", "bzip2 gzip lzip lzma lzop xz zstd"),
    ("egrep fgrep", "grep"),
    ("gunzip zcat", "gzip"),
    ("zgrep", "cat expr grep gzip sed"),
    ("xargs", "echo"),
    ("rsync scp sftp", "ssh"),
    ("gh glab", "git ssh"),
];

pub(super) fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|each| each == name)
}

/// `python3.12` is `python`.
pub(super) fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

pub(super) fn runs_project_code(name: &str) -> bool {
    is_listed(PROJECT_TOOLS, without_version(name))
}

pub(super) fn helpers(name: &str) -> impl Iterator<Item = &'static str> {
    let found = HELPERS.iter().find(|(programs, _)| is_listed(programs, name));
    found.into_iter().flat_map(|(_, helpers)| helpers.split(' '))
}

/// The `PATH` of a line that starts in `directory`.
pub(super) struct SearchPath<'a> {
    pub(super) folders: Vec<PathBuf>,
    pub(super) directory: &'a Path,
    pub(super) writable: &'a Writable,
    pub(super) may_plant: &'a dyn Fn(&Path, &str) -> bool,
}

impl SearchPath<'_> {
    /// Whether the program, given by its name or its path, is one that the model can write.
    pub(super) fn is_the_projects(&self, program: &str) -> bool {
        if program.contains('/') {
            return self.writable.holds(Path::new(program));
        }
        self.candidates(program).next().is_some_and(|file| self.writable.holds(&file))
    }

    /// The file that would run in place of the usual program, if the model could have written it.
    /// A name that is not `known` has a usual program only if one is installed.
    pub(super) fn stand_in(&self, name: &str, known: bool) -> Option<PathBuf> {
        if name.contains('/') {
            return None;
        }
        let mut candidates = self.candidates(name);
        let file = candidates.next().filter(|file| self.writable.holds(file))?;
        if self.links_to_the_usual(&file, name) && !self.may_replace_a_link(&file) {
            return None;
        }
        (known || candidates.any(|other| !self.writable.holds(&other))).then_some(file)
    }

    /// As a virtual environment's `python` does.
    fn links_to_the_usual(&self, file: &Path, name: &str) -> bool {
        let target = real(file);
        let target_name = target.file_name().unwrap_or_default().to_string_lossy();
        without_version(&target_name) == without_version(name)
            && target_name.starts_with(name)
            && !self.writable.holds(&target)
    }

    /// Whether the line could replace the file, or one that it leads through.
    fn may_replace_a_link(&self, file: &Path) -> bool {
        let mut file = file.to_owned();
        for _ in 0..MOST_LINKS {
            let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { break };
            if (self.may_plant)(folder, &name.to_string_lossy()) {
                break;
            }
            let Ok(target) = file.read_link() else { return false };
            file = folder.join(target);
        }
        true
    }

    /// What the name may lead to by the time that it runs, in the order of the search.
    fn candidates(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().filter_map(move |folder| {
            let folder = self.directory.join(folder);
            let file: PathBuf = folder.join(name).components().collect();
            // A link that leads nowhere yet counts, since the line could make its target.
            let is_loose = file.is_symlink() && !file.exists();
            let may_appear = is_loose || (self.may_plant)(&folder, name);
            if may_appear && self.writable.holds(&file) {
                return Some(file);
            }
            toolyard_process::find_program(name, &folder).map(|_| file)
        })
    }
}
