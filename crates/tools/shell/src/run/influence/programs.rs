//! Which file a program's name leads to.

use std::path::{Path, PathBuf};

use crate::run::writable::Writable;
use crate::sandbox::real;
use crate::words::is_listed;

const MOST_LINKS: usize = 16;

/// Whoever allows one of these expects it to run the project's code, or to come from the project.
const PROJECT_TOOLS: &str = "Rscript alembic ansible ansible-playbook astro bash bazel biome black bun \
    bundle bunx cargo celery cmake composer corepack coverage ctest cypress deno django-admin dotnet \
    eslint fastapi flake flask gdb go gradle gunicorn hatch ipython isort java jest julia jupyter just \
    lldb make meson mix mkdocs mocha mvn mypy next ng ninja node nox npm npx nx pdm perl php phpunit \
    pip pipenv playwright pnpm poetry pre-commit prettier prisma py.test pylint pyright pytest python \
    rails rake rspec rubocop ruby ruff sh sphinx-build streamlit swift tox ts-node tsc tsx turbo uv \
    uvicorn uvx valgrind vite vitest webpack wheel yarn zsh";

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
    /// Those of `folders` that settings or hooks have put there.
    pub(super) added: Vec<PathBuf>,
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
        self.candidates(program).next().is_some_and(|(_, file)| self.writable.holds(&file))
    }

    /// The file that would run in place of the usual program, if the model could have written it.
    /// A name that is not `known` has a usual program only if one is installed.
    pub(super) fn stand_in(&self, name: &str, known: bool) -> Option<PathBuf> {
        if name.contains('/') || self.added.is_empty() {
            return None;
        }
        let mut candidates = self.candidates(name);
        let (folder, file) = candidates.next()?;
        if !self.added.contains(folder)
            || !self.writable.holds(&file)
            || self.links_to_the_usual(&file, name)
        {
            return None;
        }
        (known || candidates.any(|(_, other)| !self.writable.holds(&other))).then_some(file)
    }

    /// Whether the file leads out of the writable folders to a program of its own name, as a virtual
    /// environment's `python` does, by links that the line cannot replace. That program may be a
    /// link in its turn, as `ls` is to `coreutils` or `busybox`.
    fn links_to_the_usual(&self, file: &Path, name: &str) -> bool {
        let mut file = file.to_owned();
        for _ in 0..MOST_LINKS {
            let (Some(folder), Some(own_name)) = (file.parent(), file.file_name()) else { break };
            let own_name = own_name.to_string_lossy();
            if (self.may_plant)(folder, &own_name) {
                break;
            }
            let folder = real(folder);
            if !self.writable.holds(&folder.join(&*own_name)) {
                return own_name.starts_with(name)
                    && without_version(&own_name) == without_version(name);
            }
            let Ok(target) = file.read_link() else { break };
            file = folder.join(target);
        }
        false
    }

    /// The entries in which the name may be found by the time that it runs, each with that file, in
    /// the order of the search.
    fn candidates(&self, name: &str) -> impl Iterator<Item = (&PathBuf, PathBuf)> {
        self.folders.iter().filter_map(move |entry| {
            let folder = self.directory.join(entry);
            let file: PathBuf = folder.join(name).components().collect();
            // A link that leads nowhere yet counts, since the line could make its target.
            let is_loose = || file.is_symlink() && !file.exists();
            let may_appear = self.added.contains(entry)
                && (is_loose() || (self.may_plant)(&folder, name))
                && self.writable.holds(&file);
            let is_found = may_appear || toolyard_process::find_program(name, &folder).is_some();
            is_found.then_some((entry, file))
        })
    }
}
