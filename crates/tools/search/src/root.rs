//! Where a search starts, and how paths beneath it are shown and checked.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{Access, Context, PathAccess, Policy, Prepared, ToolError, Verdict};
use toolyard_disk::names;

const MAX_NAMED: usize = 5;

/// The approved file or folder.
pub(crate) struct Root {
    /// The real path, which is the one walked.
    pub(crate) path: PathBuf,
    pub(crate) cwd: PathBuf,
    /// The model's spelling, if a link makes it differ.
    typed: Option<PathBuf>,
    /// With `..` after a link, the typed spelling would name another file.
    show_typed: bool,
    policy: Arc<dyn Policy>,
    /// The paths that were left out only because a rule asks first.
    unasked: Mutex<BTreeSet<PathBuf>>,
}

impl Root {
    /// Declares a search of `given`.
    pub(crate) fn declare(given: impl Into<PathBuf>) -> Prepared {
        Prepared::new([Access::Read(PathAccess::tree(given).filtered())])
    }

    /// The root that [`declare`](Self::declare) got permission for.
    pub(crate) fn approved(cx: &Context, given: &Path) -> Result<Self, ToolError> {
        let path = cx.approved_path(given)?.to_owned();
        let typed = cx.accesses().iter().filter_map(Access::path).map(PathAccess::typed).next();
        let climbs = given.components().any(|part| part == Component::ParentDir);
        Ok(Self {
            typed: typed.filter(|typed| *typed != path).map(Path::to_owned),
            show_typed: !climbs && !path.starts_with(cx.cwd()),
            cwd: cx.cwd().to_owned(),
            policy: cx.policy(),
            unasked: Mutex::default(),
            path,
        })
    }

    /// Whether it is a folder, or else a regular file; `None` if nothing is there.
    pub(crate) fn is_folder(&self) -> Result<Option<bool>, ToolError> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match self.path.metadata() {
            Ok(found) if found.is_dir() || found.is_file() => Ok(Some(found.is_dir())),
            Ok(_) => Err(ToolError::failed(format!(
                "{self} is a device, pipe or socket. Search a regular file or a folder."
            ))),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
            Err(error) => Err(ToolError::failed(format!(
                "{self} cannot be searched: {error}. Choose another `path`."
            ))),
        }
    }

    pub(crate) fn missing(&self) -> String {
        if self.show(&self.path).contains('*') {
            return format!("{self} does not exist. `path` takes no wildcards; give it a folder.");
        }
        format!(
            "{self} does not exist. Relative paths start at {}; search a folder higher up to find \
             the right name.",
            self.cwd.display()
        )
    }

    /// The part of a walked path beneath the root.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        beneath(path, &self.path).unwrap_or(path)
    }

    /// Whether the policy hides a path. One that the model could ask for is noted.
    pub(crate) fn hides(&self, path: &Path, is_dir: bool) -> bool {
        let hidden = self.hides_a_spelling(path, is_dir);
        if hidden && self.asks_first(path) {
            lock(&self.unasked).insert(path.to_owned());
        }
        hidden
    }

    /// Whether a walk from here could get to a file and read it.
    pub(crate) fn may_read(&self, file: &Path) -> bool {
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != self.path);
        !self.hides_a_spelling(file, false) && !folders.any(|it| self.hides_a_spelling(it, true))
    }

    fn hides_a_spelling(&self, path: &Path, is_dir: bool) -> bool {
        self.policy.hides(path, is_dir)
            || self.as_typed(path).is_some_and(|typed| self.policy.hides(&typed, is_dir))
    }

    pub(crate) fn retain_unasked(&self, matters: impl Fn(&Path) -> bool) {
        lock(&self.unasked).retain(|path| matters(path));
    }

    fn asks_first(&self, path: &Path) -> bool {
        let mut access = PathAccess::file(self.as_typed(path).unwrap_or(path.to_owned()));
        access.resolve(&self.cwd, None);
        self.policy.check(&Access::Read(access)) == Verdict::Ask
    }

    /// Tells of what was left out that the model could ask for. Denied files go unmentioned.
    pub(crate) fn unasked_note(&self) -> Option<String> {
        let unasked = lock(&self.unasked);
        let named: Vec<_> = unasked.iter().take(MAX_NAMED).map(|path| self.show(path)).collect();
        let others = if unasked.len() > MAX_NAMED { " and others" } else { "" };
        (!named.is_empty()).then(|| {
            format!(
                "Left out, because a rule asks first: {}{others}. To ask, give one as `path`.",
                named.join(", ")
            )
        })
    }

    /// A walked path as the model sees it.
    pub(crate) fn show(&self, path: &Path) -> String {
        let typed = self.as_typed(path).filter(|_| self.show_typed);
        let path = typed.as_deref().unwrap_or(path);
        let shown = names::escaped(path.strip_prefix(&self.cwd).unwrap_or(path));
        if shown.is_empty() { ".".into() } else { shown }
    }

    fn as_typed(&self, path: &Path) -> Option<PathBuf> {
        let mut typed = self.typed.clone()?;
        typed.extend(path.strip_prefix(&self.path).ok()?);
        Some(typed)
    }
}

/// The part of a real path that is beneath a real folder.
pub(crate) fn beneath<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    // This is asked for every file, and comparing bytes is many times quicker than comparing parts.
    #[cfg(unix)]
    {
        use std::os::unix::ffi::OsStrExt;
        let rest = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes());
        if let Some([b'/', rest @ ..]) = rest {
            return Some(Path::new(std::ffi::OsStr::from_bytes(rest)));
        }
    }
    path.strip_prefix(folder).ok()
}

impl std::fmt::Display for Root {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path == self.cwd {
            return f.write_str("the working directory");
        }
        write!(f, "`{}`", self.show(&self.path))
    }
}
