use std::path::{Component, Path, PathBuf};

use crate::{Context, PrivateFiles};

/// As many links as Linux follows before it reports a loop.
const MAX_LINKS: u32 = 40;

/// How much a path stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// That one entry.
    File,
    /// That entry and everything beneath it.
    Tree,
    /// The tool cannot tell which path it is.
    Unknown,
}

/// A path that a call reads, writes or removes.
///
/// Give the path as the model did: absolute, relative or starting with `~`. The pipeline resolves
/// it after `prepare`; a tool that needs the real path earlier calls
/// [`Context::resolve`](crate::Context::resolve). Until it is resolved, [`typed`](Self::typed) and
/// [`resolved`](Self::resolved) return the path as it was given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathAccess {
    given: PathBuf,
    /// `None` until `resolve` has been called.
    located: Option<Located>,
    extent: Extent,
    filtered: bool,
    names_only: bool,
    follows_last_link: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Located {
    typed: PathBuf,
    resolved: PathBuf,
}

impl PathAccess {
    fn new(given: PathBuf, extent: Extent) -> Self {
        Self {
            given,
            located: None,
            extent,
            filtered: false,
            names_only: false,
            follows_last_link: true,
        }
    }

    /// A path that another machine has resolved.
    pub(crate) fn located(
        given: PathBuf,
        extent: Extent,
        typed: PathBuf,
        resolved: PathBuf,
    ) -> Self {
        Self { located: Some(Located { typed, resolved }), ..Self::new(given, extent) }
    }

    /// One file, or a folder's own entry or listing.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(path.into(), Extent::File)
    }

    /// A path and everything beneath it.
    pub fn tree(path: impl Into<PathBuf>) -> Self {
        Self::new(path.into(), Extent::Tree)
    }

    /// A path that is not known before the call runs. `shown` stands for it in prompts.
    pub fn unknown(shown: impl Into<PathBuf>) -> Self {
        Self::new(shown.into(), Extent::Unknown)
    }

    /// Promises that the tool asks [`Policy::hides`](crate::Policy::hides) about each file in the
    /// tree, and skips the hidden ones. The call can then go ahead even if a rule denies some file
    /// in the tree.
    #[must_use]
    pub fn filtered(mut self) -> Self {
        self.filtered = true;
        self
    }

    /// Promises that the call opens no file for the names that it finds here, as with `du`.
    #[doc(hidden)] // For toolyard-shell.
    #[must_use]
    pub fn names_only(mut self) -> Self {
        self.names_only = true;
        self
    }

    /// If the path is a symbolic link, the call acts on the link and not its target, as `rm` does.
    #[must_use]
    pub fn link_itself(mut self) -> Self {
        self.follows_last_link = false;
        self
    }

    /// The path exactly as it was given.
    pub fn given(&self) -> &Path {
        &self.given
    }

    /// The absolute path without `.` and `..`, with links left as they were typed.
    pub fn typed(&self) -> &Path {
        match &self.located {
            Some(located) => &located.typed,
            None => &self.given,
        }
    }

    /// Where the path really leads, whether or not anything is there yet.
    pub fn resolved(&self) -> &Path {
        match &self.located {
            Some(located) => &located.resolved,
            None => &self.given,
        }
    }

    /// How much the path stands for.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Whether the tool checks the tree file by file.
    pub fn is_filtered(&self) -> bool {
        self.filtered
    }

    /// See [`names_only`](Self::names_only).
    #[doc(hidden)] // For toolyard-permissions.
    pub fn is_names_only(&self) -> bool {
        self.names_only
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.located.is_none() && self.extent != Extent::Unknown
    }

    /// Works out the typed and the resolved path, unless that has been done. Blocks on the file
    /// system.
    pub fn resolve(&mut self, cwd: &Path, home: Option<&Path>) {
        if self.is_pending() {
            let absolute = absolute(&self.given, cwd, home);
            let resolved = follow_links(&absolute, self.follows_last_link);
            self.located = Some(Located { typed: normalize(&absolute), resolved });
        }
    }

    /// Resolves a path that the caller knows to have no link in it. It touches no file.
    #[doc(hidden)] // For `toolyard-fs`.
    pub fn resolve_without_links(&mut self, cx: &Context) {
        let typed = normalize(&absolute(&self.given, cx.cwd(), cx.home()));
        self.located = Some(Located { resolved: typed.clone(), typed });
    }

    /// Like [`resolve`](Self::resolve), and also finds what the session's confined commands have
    /// made privately, such as in `/tmp`, under the name that they used.
    #[doc(hidden)] // For the tools that resolve a path on a blocking thread of their own.
    pub fn resolve_in(&mut self, cx: &Context) {
        if !self.is_pending() {
            return;
        }
        self.resolve(cx.cwd(), cx.home());
        let Some(Located { resolved, .. }) = &mut self.located else { return };
        // A private link may lead to another private name.
        for _ in 0..MAX_LINKS {
            if cx.directories().contains(resolved) {
                break;
            }
            let Some(stored) = cx.extension::<PrivateFiles>().stored(resolved, cx.session()) else {
                break;
            };
            *resolved = follow_links(&stored, self.follows_last_link);
        }
    }
}

pub(crate) fn absolute(path: &Path, cwd: &Path, home: Option<&Path>) -> PathBuf {
    if let Some(home) = home
        && let Ok(rest) = path.strip_prefix("~")
    {
        return home.join(rest);
    }
    cwd.join(path)
}

/// Removes `.` and `..` without looking at the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}

/// Like `canonicalize`, but it goes on past what does not exist and through dangling links.
fn follow_links(path: &Path, follow_last: bool) -> PathBuf {
    // With a trailing slash the system follows the last link whatever the program wants.
    let text = path.as_os_str().as_encoded_bytes();
    let follow_last = follow_last || text.ends_with(b"/") || text.ends_with(b"/.");
    if !follow_last
        && let Some(parent) = path.parent()
        && let Some(name) = path.file_name()
    {
        return follow_links(parent, true).join(name);
    }
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut real = PathBuf::new();
    let mut links_left = MAX_LINKS;
    walk(&mut real, path, &mut links_left);
    with_real_case(real)
}

/// Appends `rest` to `real` one component at a time, replacing each link by its target.
fn walk(real: &mut PathBuf, rest: &Path, links_left: &mut u32) {
    for part in rest.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            Component::Prefix(_) | Component::RootDir => real.push(part),
            Component::Normal(name) => {
                real.push(name);
                if *links_left > 0
                    && let Ok(target) = real.read_link()
                {
                    *links_left -= 1;
                    real.pop();
                    walk(real, &target, links_left);
                }
            }
        }
    }
}

/// Gives the part of the path that exists the upper and lower case that it has on disk. On a file
/// system that ignores case, the path may have been typed in another.
fn with_real_case(path: PathBuf) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(mut real) = ancestor.canonicalize()
            && let Ok(missing_part) = path.strip_prefix(ancestor)
        {
            real.extend(missing_part);
            return real;
        }
    }
    path
}
