//! Where a pattern's fixed start really is, if there is a link in it.

use std::path::{Path, PathBuf};

use toolyard_core::PathAccess;

use super::glob::Segment;
use super::path::{Anchor, PathPattern, Spelling, join};
use crate::scope::Scope;

impl PathPattern {
    /// The same pattern from where its start really is, if links make that another place. An allow
    /// rule trusts only links that a project cannot plant: its source's folder, or one like `/tmp`.
    pub(crate) fn through_links(&self) -> Option<Self> {
        let (base, trusted_names) = match &self.anchor {
            Anchor::FileSystem => (Path::new("/"), 1),
            Anchor::Folder(folder) => (self.climb(folder), 0),
            _ => return None,
        };
        let most = if self.restricts { usize::MAX } else { trusted_names };
        let fixed: Vec<String> = self.fixed_names().take(most).collect();
        let typed = join(base, &fixed);
        let start = real(&typed);
        if start == typed {
            return None;
        }
        if fixed.is_empty() {
            let anchor = Anchor::Folder(start);
            return Some(Self { anchor, levels_up: 0, ..self.clone() });
        }
        Some(self.moved(Anchor::FileSystem, &start, &self.segments[fixed.len()..]))
    }

    /// Whether it is absolute, and its first name is just this one.
    pub(crate) fn starts_at(&self, name: &str) -> bool {
        self.anchor == Anchor::FileSystem && self.fixed_names().next().as_deref() == Some(name)
    }

    /// As [`through_links`](Self::through_links), for a pattern that starts in a session's folders.
    /// One that matches at any depth is looked up at the top level only.
    pub(crate) fn through_links_in(&self, scope: Scope<'_>) -> Vec<Self> {
        if matches!(self.anchor, Anchor::FileSystem | Anchor::Folder(_)) {
            return Vec::new();
        }
        let segments = self.segments.strip_prefix(&[Segment::AnyDepth]).unwrap_or(&self.segments);
        let fixed: Vec<String> = segments.iter().map_while(Segment::as_literal).collect();
        let rest = &segments[fixed.len()..];
        let from = |base: &Path| {
            let start = real(&join(base, &fixed));
            let cwd = &scope.permissions.directories.cwd;
            // A link inside the project is likely to be in each of its worktrees too.
            match start.strip_prefix(cwd) {
                Ok(inside) => self.moved(Anchor::Cwd, inside, rest),
                Err(_) => self.moved(Anchor::FileSystem, &start, rest),
            }
        };
        self.bases(scope).filter(|base| has_a_link(base, &fixed)).map(from).collect()
    }

    /// This exemption, for use beside rules that links have moved.
    pub(crate) fn exemptions_through_links(&self, scope: Scope<'_>) -> Vec<Self> {
        let mut all = self.through_links_in(scope);
        let floats = self.segments.first() == Some(&Segment::AnyDepth);
        let anchor = if floats { Anchor::FileSystem } else { self.anchor.clone() };
        all.push(Self { anchor, ..self.clone() });
        all
    }

    fn moved(&self, anchor: Anchor, start: &Path, rest: &[Segment]) -> Self {
        let mut segments: Vec<_> = Spelling::of(start).names().map(Segment::literal).collect();
        segments.extend_from_slice(rest);
        Self { anchor, levels_up: 0, segments, ..*self }
    }
}

/// It stops at the first name that is missing, so most rules cost one system call.
fn has_a_link(base: &Path, names: &[String]) -> bool {
    let paths = (1..=names.len()).map(|depth| join(base, &names[..depth]));
    paths.map_while(|path| path.symlink_metadata().ok()).any(|found| found.is_symlink())
}

/// Where an absolute path leads, whether or not anything is there.
pub(crate) fn real(path: &Path) -> PathBuf {
    let mut access = PathAccess::file(path);
    access.resolve(path, None);
    access.resolved().to_owned()
}
