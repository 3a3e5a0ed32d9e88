//! A policy's paths as they are on disk now, reduced to the places where access changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::resolve::{Kind, Passed, Reached, Resolved, resolve, resolve_with};
use crate::{Error, Gap, Policy};

/// What programs need in order to start, look up users and verify certificates.
const SYSTEM_PATHS: &str = if cfg!(target_os = "macos") {
    "/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple \
     /Library/Developer /opt/homebrew /nix/store /etc/ssl /etc/localtime /var/db/dyld /var/select"
} else {
    "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/passwd /etc/group \
     /etc/nsswitch.conf /etc/hosts /etc/localtime /etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/certs \
     /etc/pki/ca-trust /etc/ca-certificates /etc/gitconfig"
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Hidden,
    Read,
    Write,
}

/// A path whose level differs from that of the region around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub(crate) path: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) level: Level,
    pub(crate) outer: Level,
}

#[derive(Debug)]
pub(crate) struct Layout {
    /// The level of `/`.
    pub(crate) base: Level,
    /// Outer ones first.
    pub(crate) regions: Vec<Region>,
    /// The symbolic links that lead to granted paths, with their text.
    pub(crate) granted_links: BTreeMap<PathBuf, PathBuf>,
    restricted_links: Vec<PathBuf>,
}

/// On one path, later marks apply on top of earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Readable,
    Writable,
    ReadOnly,
    Hidden,
}

impl Layout {
    pub(crate) fn new(policy: &Policy) -> Result<Self, Error> {
        let base = if policy.listed_paths_only { Level::Hidden } else { Level::Read };
        let mut layout = Self {
            base,
            regions: Vec::new(),
            granted_links: BTreeMap::new(),
            restricted_links: Vec::new(),
        };
        let mut passed = Passed::new();
        let mut marks = grants(policy, &mut passed)?;
        layout
            .granted_links
            .extend(marks.iter().flat_map(|(_, found)| found.links.iter().cloned()));
        for (mark, paths) in [(Mark::ReadOnly, &policy.read_only), (Mark::Hidden, &policy.hidden)] {
            for path in paths {
                let found = resolve_with(path, &mut passed)?;
                layout.restricted_links.extend(found.links.iter().map(|(link, _)| link.clone()));
                match (mark, found.reached) {
                    (_, Reached::Loop) | (Mark::Hidden, Reached::DeadEnd) => {}
                    _ => marks.push((mark, found)),
                }
            }
        }
        marks.sort_by(|(a_mark, a), (b_mark, b)| (&a.path, a_mark).cmp(&(&b.path, b_mark)));
        for same_path in marks.chunk_by(|(_, a), (_, b)| a.path == b.path) {
            layout.add(same_path);
        }
        Ok(layout)
    }

    fn add(&mut self, marks: &[(Mark, Resolved)]) {
        let Some((_, found)) = marks.first() else { return };
        let outer = self.level(&found.path);
        let level = marks.iter().fold(outer, |level, (mark, _)| match mark {
            Mark::Readable => level.max(Level::Read),
            Mark::Writable => Level::Write,
            Mark::ReadOnly => level.min(Level::Read),
            Mark::Hidden => Level::Hidden,
        });
        if found.path.parent().is_none() {
            self.base = level;
        } else if level != outer {
            self.regions.push(Region { path: found.path.clone(), kind: found.kind, level, outer });
        }
    }

    /// The level of a resolved path.
    pub(crate) fn level(&self, path: &Path) -> Level {
        self.region_around(path).map_or(self.base, |region| region.level)
    }

    /// The innermost region that holds a resolved path.
    pub(crate) fn region_around(&self, path: &Path) -> Option<&Region> {
        let region_at = |path: &Path| {
            self.regions.binary_search_by(|region| region.path.as_path().cmp(path)).ok()
        };
        self.regions.get(path.ancestors().find_map(region_at)?)
    }

    /// Whether some region of this level lies at or beneath a resolved path.
    pub(crate) fn has_beneath(&self, path: &Path, level: Level) -> bool {
        self.regions.iter().any(|region| region.level == level && region.path.starts_with(path))
    }

    /// Where the paths of allowed sockets lead. One that passes a link which a command could have planted is left out.
    pub(crate) fn sockets(&self, allowed: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
        let mut sockets = Vec::new();
        for path in allowed {
            let found = resolve(path)?;
            if !found.links.iter().any(|(link, _)| self.is_in_writable(link)) {
                let exists = found.reached == Reached::Target;
                sockets.push(if exists { found.path } else { path.clone() });
            }
        }
        Ok(sockets)
    }

    /// The writable folders above each protected region. Renaming one would move that region out of its place.
    pub(crate) fn anchors(&self) -> Vec<&Path> {
        let protected = self.regions.iter().filter(|region| region.outer == Level::Write);
        let mut anchors: Vec<_> = protected
            .flat_map(|region| {
                region.path.ancestors().skip(1).take_while(|folder| self.is_in_writable(folder))
            })
            .collect();
        anchors.sort();
        anchors.dedup();
        anchors
    }

    pub(crate) fn replaceable_links(&self) -> Vec<Gap> {
        let mut links: Vec<_> =
            self.restricted_links.iter().filter(|link| self.is_in_writable(link)).collect();
        links.sort();
        links.dedup();
        links.into_iter().map(|link| Gap::ReplaceableLink { path: link.clone() }).collect()
    }

    fn is_in_writable(&self, path: &Path) -> bool {
        self.level(path) == Level::Write
            && path.parent().is_some_and(|parent| self.level(parent) == Level::Write)
    }
}

fn grants(policy: &Policy, passed: &mut Passed) -> Result<Vec<(Mark, Resolved)>, Error> {
    let system =
        SYSTEM_PATHS.split_whitespace().filter(|_| policy.listed_paths_only).map(Path::new);
    let readable = policy
        .readable
        .iter()
        .map(PathBuf::as_path)
        .chain(system)
        .map(|path| (Mark::Readable, path));
    let writable =
        policy.writable.iter().chain(&policy.temp_dir).map(|path| (Mark::Writable, path.as_path()));
    let mut grants = Vec::new();
    for (mark, path) in readable.chain(writable) {
        grants.extend(
            Some((mark, resolve_with(path, passed)?))
                .filter(|(_, found)| found.reached == Reached::Target),
        );
    }
    let roots: Vec<_> = grants
        .iter()
        .filter(|(mark, _)| *mark == Mark::Writable)
        .map(|(_, found)| found.path.clone())
        .collect();
    // A confined command could have planted such a link, to widen what the next one gets.
    grants.retain(|(_, found)| {
        !found.links.iter().any(|(link, _)| roots.iter().any(|root| link.starts_with(root)))
    });
    Ok(grants)
}
