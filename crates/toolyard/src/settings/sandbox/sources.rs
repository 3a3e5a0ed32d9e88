//! Tells the sandbox what depends on which file said it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolyard_permissions::Source;
use toolyard_shell::{HostRules, PathsOfFile, SettingsSources};

use super::keys;
use super::locks::Locks;
use super::part::Part;
use crate::settings::permissions::DIRECTORIES;

pub(super) fn sources(parts: &[Part<'_>], locks: &Locks, project: &Path) -> SettingsSources {
    let mut sources = SettingsSources::default();
    sources.files = parts.iter().map(|part| paths(part, parts, locks, project)).collect();
    sources.host_rules = host_rules(parts, locks);
    sources
}

fn paths(part: &Part<'_>, all: &[Part<'_>], locks: &Locks, project: &Path) -> PathsOfFile {
    let mut paths = PathsOfFile::default();
    for (index, other) in all.iter().enumerate() {
        if locks.yields(part.file, other.file) {
            paths.yields_to.push(index);
        }
    }
    paths.lists.allow_write = part.texts(keys::ALLOW_WRITE);
    paths.lists.allow_read = part.texts(keys::ALLOW_READ);
    paths.lists.deny_write = part.texts(keys::DENY_WRITE);
    paths.lists.deny_read = part.texts(keys::DENY_READ);
    paths.lists.deny_read.extend(part.texts(keys::CREDENTIAL_FILES));

    let own = own_folder(part).unwrap_or_else(|| project.to_owned());
    paths.anchors = vec![own.clone(), project.to_owned()];
    if !part.file.trusted {
        paths.placeholders_within =
            Some(if part.file.is_a_projects() { own } else { project.into() });
    } else if part.file.is_a_projects() {
        let directories = part.document.get(DIRECTORIES).and_then(Value::as_array);
        for directory in directories.into_iter().flatten().filter_map(Value::as_str) {
            let is_in_home = Path::new(directory).starts_with("~");
            paths.directories.push(if is_in_home {
                directory.into()
            } else {
                project.join(directory)
            });
        }
        paths.directories_grant_nothing = locks.objection(part.file, keys::ALLOW_WRITE).is_some();
    }
    paths
}

/// The folder that the file is in. For a project's file, the one that holds its `.claude`.
fn own_folder(part: &Part<'_>) -> Option<PathBuf> {
    let path = std::path::absolute(&part.file.path).ok()?;
    let levels_up = if part.file.is_a_projects() { 2 } else { 1 };
    path.ancestors().nth(levels_up).map(Path::to_owned)
}

/// A file that may not add to `allowedDomains` may not open a host with a rule either.
fn host_rules(parts: &[Part<'_>], locks: &Locks) -> HostRules {
    let mut managed = Vec::new();
    let mut counted = Vec::new();
    let mut barred = Vec::new();
    for part in parts.iter().filter(|part| part.file.trusted) {
        let rules = keys::rules(part.document, "/permissions/allow", "WebFetch");
        for host in rules.iter().filter_map(|rule| rule.strip_prefix("domain:")) {
            if part.file.source == Source::Managed {
                managed.push(host.to_owned());
            }
            match locks.objection(part.file, keys::ALLOWED_DOMAINS) {
                Some(_) => barred.push(host.to_owned()),
                None => counted.push(host),
            }
        }
    }
    if locks.managed_domains_only {
        return HostRules::Only(managed);
    }
    barred.retain(|host| !counted.iter().any(|other| HostRules::is_same_host(host, other)));
    HostRules::AllBut(barred)
}
