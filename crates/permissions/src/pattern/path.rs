use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::glob::{Segment, match_names, name_pieces};
use super::same_but_for_case;
use crate::scope::Scope;

/// A path as text with `/` between its names. On Windows, `C:\x` is `/c/x`.
pub(crate) struct Spelling<'a>(Cow<'a, str>);

impl<'a> Spelling<'a> {
    pub(crate) fn of(path: &'a Path) -> Self {
        let text = path.to_str().map_or_else(|| path.to_string_lossy(), Cow::Borrowed);
        if !cfg!(windows) {
            return Self(text);
        }
        let text = text.replace('\\', "/");
        let text = text.strip_prefix("//?/UNC").or(text.strip_prefix("//?/")).unwrap_or(&text);
        Self(Cow::Owned(match text.split_once(':') {
            Some((drive, rest)) if drive.len() == 1 => format!("/{}{rest}", drive.to_lowercase()),
            _ => text.to_owned(),
        }))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split('/').filter(|name| !name.is_empty())
    }
}

/// An absolute path to match, and what is known of it.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) names: &'a [&'a str],
    /// A pattern that ends in `/` may match it.
    pub(crate) is_folder: bool,
    /// It stands for its contents, so `x/**` matches `x` itself.
    pub(crate) as_contents: bool,
}

impl Place<'_> {
    /// It and the folders above it. A pattern that matches a folder matches all that is in it.
    pub(crate) fn and_above(self) -> impl Iterator<Item = Self> {
        let above = (0..self.names.len()).rev().map(move |depth| Self {
            names: &self.names[..depth],
            is_folder: true,
            as_contents: false,
        });
        std::iter::once(self).chain(above)
    }
}

/// Where a pattern starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Anchor {
    FileSystem,
    Home,
    Cwd,
    Project,
    Folder(PathBuf),
}

/// The `p` of `Read(p)` or `Edit(p)`.
#[derive(Debug, Clone)]
pub(crate) struct PathPattern {
    pub(super) anchor: Anchor,
    /// How many `..` it starts with.
    pub(super) levels_up: usize,
    pub(super) segments: Vec<Segment>,
    pub(super) folders_only: bool,
    /// It is a deny or an ask rule's, so it ignores letter case and binds in more places.
    pub(super) restricts: bool,
    /// It was written as a relative pattern, so `!` can lift it, wherever links have taken it.
    pub(crate) was_relative: bool,
}

impl PathPattern {
    pub(crate) fn is_relative(&self) -> bool {
        self.anchor == Anchor::Cwd
    }

    pub(crate) fn pieces(&self) -> Vec<String> {
        name_pieces(&self.segments, '/')
    }

    /// Whether it matches this very place, leaving aside the folders above.
    pub(crate) fn matches(&self, place: Place<'_>, scope: Scope<'_>) -> bool {
        self.bases(scope).any(|base| {
            self.beneath(base, place.names).is_some_and(|names| self.matches_beneath(names, place))
        })
    }

    /// Whether it matches this place or a folder above it.
    pub(crate) fn covers(&self, place: Place<'_>, scope: Scope<'_>) -> bool {
        self.bases(scope).any(|base| {
            self.beneath(base, place.names).is_some_and(|names| {
                Place { names, ..place }.and_above().any(|up| self.matches_beneath(up.names, up))
            })
        })
    }

    /// The deepest folders, or files, that hold all its matches.
    pub(crate) fn starts(&self, scope: Scope<'_>) -> Vec<PathBuf> {
        let fixed: Vec<String> = self.fixed_names().collect();
        self.bases(scope).map(|base| join(base, &fixed)).collect()
    }

    /// Whether its [`starts`](Self::starts), with their contents, are all that it matches.
    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.segments[self.fixed_names().count()..], [] | [Segment::AnyDepth])
    }

    /// For a fixed name at any depth, where it would be at the top level.
    pub(crate) fn top_level(&self, scope: Scope<'_>) -> Vec<PathBuf> {
        let [Segment::AnyDepth, rest @ ..] = self.segments.as_slice() else { return Vec::new() };
        let anchored = Self { segments: rest.to_vec(), ..self.clone() };
        if self.is_relative() && anchored.is_fixed() { anchored.starts(scope) } else { Vec::new() }
    }

    pub(super) fn fixed_names(&self) -> impl Iterator<Item = String> {
        self.segments.iter().map_while(Segment::as_literal)
    }

    pub(super) fn bases<'a>(&'a self, scope: Scope<'a>) -> impl Iterator<Item = &'a Path> {
        let own = scope.permissions;
        let alone = |base| [base, None, None];
        let bases = match &self.anchor {
            Anchor::FileSystem => alone(Some(Path::new("/"))),
            Anchor::Home => alone(own.home.as_deref()),
            Anchor::Folder(folder) if *folder != own.project_dir => alone(Some(folder)),
            _ => scope.checkouts(),
        };
        let others =
            if self.binds_everywhere() { own.directories.additional.as_slice() } else { &[] };
        let others = others.iter().map(PathBuf::as_path);
        bases.into_iter().flatten().chain(others).map(|base| self.climb(base))
    }

    /// Whether it starts in every working directory, not just the current one.
    pub(super) fn binds_everywhere(&self) -> bool {
        self.restricts && self.is_relative() && self.segments.first() == Some(&Segment::AnyDepth)
    }

    pub(super) fn climb<'a>(&self, base: &'a Path) -> &'a Path {
        (0..self.levels_up).fold(base, |folder, _| folder.parent().unwrap_or(folder))
    }

    fn beneath<'a>(&self, base: &Path, names: &'a [&'a str]) -> Option<&'a [&'a str]> {
        Spelling::of(base).names().try_fold(names, |names, wanted| {
            names
                .split_first()
                .filter(|(name, _)| self.same_name(name, wanted))
                .map(|(_, rest)| rest)
        })
    }

    fn matches_beneath(&self, names: &[&str], place: Place<'_>) -> bool {
        let is_for_contents = self.segments.last() == Some(&Segment::AnyDepth);
        let names = match names.split_last() {
            _ if place.as_contents || !is_for_contents => names,
            Some((_, parent)) => parent,
            None => return false,
        };
        (place.is_folder || !self.folders_only)
            && match_names(&self.segments, names.iter().copied(), self.restricts)
    }

    pub(super) fn same_name(&self, a: &str, b: &str) -> bool {
        a == b || self.restricts && same_but_for_case(a, b)
    }
}

pub(super) fn join(base: &Path, names: &[String]) -> PathBuf {
    let (mut path, rest) = match names {
        [drive, rest @ ..] if cfg!(windows) && base == Path::new("/") && drive.len() == 1 => {
            (PathBuf::from(format!("{drive}:\\")), rest)
        }
        _ => (base.to_owned(), names),
    };
    path.extend(rest);
    path
}
