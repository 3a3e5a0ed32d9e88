//! The analyzer's paths, as they are on the disk now.

use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use toolyard_bash_analyzer::{Action, Command, Extent, Glob, Location, PathUse};
use toolyard_core::{Access, Directories, PathAccess};

use crate::sandbox::real;

/// Past these, a glob stands for its whole directory.
const MOST_MATCHES: usize = 2_000;
const MOST_NAMES_LISTED: usize = 100_000;

/// These lead elsewhere for the shell than they do for us.
const PER_PROCESS: &[&str] = &["/proc/self", "/proc/thread-self", "/dev/fd"];

const FIND_FILTERS: &[&str] =
    &["-name", "-iname", "-path", "-ipath", "-regex", "-iregex", "-empty"];

/// The paths of one line. Its methods block on the file system.
pub(super) struct Paths<'a> {
    line: &'a str,
    commands: &'a [Command],
    start: &'a Path,
    home: Option<&'a Path>,
    working: &'a Directories,
    names_left: Cell<usize>,
    written: OnceCell<Vec<(PathBuf, Extent)>>,
}

impl<'a> Paths<'a> {
    pub(super) fn new(
        line: &'a str,
        commands: &'a [Command],
        start: &'a Path,
        home: Option<&'a Path>,
        working: &'a Directories,
    ) -> Self {
        let names_left = MOST_NAMES_LISTED.into();
        Self { line, commands, start, home, working, names_left, written: OnceCell::new() }
    }

    /// Where a location is, if that is certain.
    pub(super) fn locate(&self, location: &Location) -> Option<PathBuf> {
        location.resolve(self.start, self.home).filter(|path| !is_ambiguous(path))
    }

    pub(super) fn accesses(&self, uses: &[PathUse]) -> Vec<Access> {
        let mut accesses = Vec::new();
        for each in uses {
            accesses.extend(self.touched(each).into_iter().map(|path| match each.action() {
                Action::Read => Access::Read(path),
                Action::Remove => Access::Remove(path.link_itself()),
                _ => Access::Write(path),
            }));
        }
        accesses.dedup();
        accesses
    }

    fn touched(&self, used: &PathUse) -> Vec<PathAccess> {
        let word = self.line.get(used.span().range()).unwrap_or("?");
        let Some(path) = used.location().resolve(self.start, self.home) else {
            return vec![PathAccess::unknown(word)];
        };
        // `rm -r dir/*` is as grave as `rm -r dir`.
        let is_everything = |(glob, extent): (&Glob, Extent)| {
            extent != Extent::File && glob.pattern().chars().all(|c| matches!(c, '*' | '/'))
        };
        let empties = used.action() == Action::Remove && used.glob().is_some_and(is_everything);
        let is_working =
            || path.canonicalize().is_ok_and(|real| self.working.iter().any(|each| each == real));
        let mut touched = if empties {
            vec![PathAccess::tree(&path)]
        } else if let Some(matches) = self.matches(used) {
            matches
        } else if self.changes_only_some(used) && is_working() {
            vec![PathAccess::unknown(format!("some files in {}", path.display()))]
        } else {
            vec![access(path.clone(), used.extent())]
        };
        // The likely path stays declared, so that a deny rule for it still denies.
        touched.extend(is_ambiguous(&path).then(|| PathAccess::unknown(word)));
        touched
    }

    /// `find . -delete` removes a working directory, but `find . -name '*.o' -delete` does not.
    fn changes_only_some(&self, used: &PathUse) -> bool {
        let picks = || self.line.split_whitespace().any(|word| FIND_FILTERS.contains(&word));
        used.extent() == Extent::Inside
            && match used.action() {
                Action::Read => false,
                Action::Remove => used.glob().is_some() || picks(),
                _ => true,
            }
    }

    /// What a glob matches, or what a removal such as that of `out-$$` could meet, if that can be told.
    fn matches(&self, used: &PathUse) -> Option<Vec<PathAccess>> {
        let list = |folder: &Path| self.list(folder);
        let (found, extent) = if let Some((glob, extent)) = used.glob() {
            (glob.expand(&glob.directory().resolve(self.start, self.home)?, list)?, extent)
        } else {
            // A write can make a name that no listing shows, so it stands for its whole folder.
            let numbered = used.numbered().filter(|_| used.action() == Action::Remove)?;
            let directory = used.location().resolve(self.start, self.home)?;
            (numbered.expand(&directory, list)?, numbered.extent())
        };
        (found.len() <= MOST_MATCHES)
            .then(|| found.into_iter().map(|path| access(path, extent)).collect())
    }

    pub(super) fn may_expand_to_flag(&self, glob: &Glob) -> bool {
        let Some(directory) = self.locate(glob.directory()) else { return true };
        self.list(&directory).is_none_or(|names| names.iter().any(|name| glob.matches_flag(name)))
            || self.may_create(&directory, |name| glob.matches_flag(&name.to_string_lossy()))
    }

    /// Whether the line itself is known to write where it could put such a name into `folder`, or
    /// into a folder above it. Then a look at the disk now proves nothing.
    pub(super) fn may_create(&self, folder: &Path, is_such: impl Fn(&OsStr) -> bool) -> bool {
        let uses =
            self.commands.iter().flat_map(|each| each.operands().iter().chain(each.redirects()));
        uses.filter(|used| used.action() == Action::Write).any(|used| {
            self.locate(used.location()).is_none_or(|path| {
                path.file_name().is_some_and(&is_such)
                    || used.extent() == Extent::Tree && folder.starts_with(&path)
            })
        })
    }

    /// Whether the line itself is known to write where it could put a program called `name` into
    /// `folder`.
    pub(super) fn may_plant(&self, folder: &Path, name: &str) -> bool {
        self.written.get_or_init(|| self.find_written()).iter().any(|(path, extent)| {
            let is_above = || folder.starts_with(path) || real(folder).starts_with(path);
            path.ends_with(name) || *extent != Extent::File && is_above()
        })
    }

    /// A write to an unknown place is left out, since no rule allows the line that has one.
    fn find_written(&self) -> Vec<(PathBuf, Extent)> {
        let mut written = Vec::new();
        for command in self.commands {
            for used in command.operands().iter().chain(command.redirects()) {
                if used.action() != Action::Write {
                    continue;
                }
                // A pattern such as `*.txt` makes no new name, and reaches into no folder.
                let is_flat = |(glob, extent): (&Glob, Extent)| {
                    extent == Extent::File && !glob.pattern().contains('/')
                };
                if used.glob().is_some_and(is_flat)
                    && let Some(matches) = self.matches(used)
                {
                    for file in matches {
                        written.push((real(file.typed()), Extent::File));
                        written.push((file.typed().to_owned(), Extent::File));
                    }
                } else if let Some(path) = used.location().resolve(self.start, self.home) {
                    written.push((real(&path), used.extent()));
                    written.push((path, used.extent()));
                }
            }
        }
        written
    }

    /// The names in a folder; none if it is not one. `None` if they cannot all be known.
    fn list(&self, folder: &Path) -> Option<Vec<String>> {
        let entries = match std::fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) => {
                let absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
                return absent.then(Vec::new);
            }
        };
        let name = |entry: std::io::Result<std::fs::DirEntry>| {
            self.names_left.set(self.names_left.get().checked_sub(1)?);
            entry.ok()?.file_name().into_string().ok()
        };
        entries.map(name).collect()
    }
}

fn access(path: PathBuf, extent: Extent) -> PathAccess {
    if extent == Extent::File { PathAccess::file(path) } else { PathAccess::tree(path) }
}

/// After a link, `..` leads to one place for `cd` and to another for every other program.
fn is_ambiguous(path: &Path) -> bool {
    let climbs_out_of_link = |upto: &Path| {
        upto.components().next_back() == Some(Component::ParentDir)
            && upto.parent().is_some_and(Path::is_symlink)
    };
    PER_PROCESS.iter().any(|special| path.starts_with(special))
        || path.ancestors().any(climbs_out_of_link)
}
