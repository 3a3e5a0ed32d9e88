//! Writable caches for package managers, which belong to one project and never change the user's own.
//!
//! Where it can, the sandbox shows the user's cache in its usual place under an overlay, which keeps all changes in the
//! project's folder. Otherwise a variable sends the program to a cache that starts empty.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::invocation::contains;
use crate::layout::{Layout, Level};
use crate::removal::remove_all;
use crate::{Invocation, SharedRun};

/// Its time says when the project was last used, and a lock on it that it is in use.
const LAST_USED: &str = "last-used";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A variable that names a cache, and where that is in the home folder if the variable is not set.
const KNOWN: [(&str, Option<&str>); 11] = [
    // pip, uv, Go's builds and many more follow this one.
    ("XDG_CACHE_HOME", Some(".cache")),
    ("npm_config_cache", Some(".npm")),
    (PNPM, Some(".local/share/pnpm/store")),
    (CARGO, Some(".cargo")),
    (GO, Some("go")),
    ("YARN_GLOBAL_FOLDER", Some(".yarn/berry")),
    ("GOMODCACHE", None),
    ("GOCACHE", None),
    ("PIP_CACHE_DIR", None),
    ("UV_CACHE_DIR", None),
    ("YARN_CACHE_FOLDER", None),
];
const PNPM: &str = "pnpm_config_store_dir";
const CARGO: &str = "CARGO_HOME";
const GO: &str = "GOPATH";

#[derive(Debug)]
pub(crate) struct Caches {
    /// The project's folder.
    pub(crate) folder: PathBuf,
    pub(crate) all: Vec<Cache>,
    _in_use: File,
}

#[derive(Debug)]
pub(crate) struct Cache {
    pub(crate) variable: &'static str,
    /// The user's own, which need not exist.
    pub(crate) users: PathBuf,
}

/// How one command gets its caches.
#[derive(Debug, Default)]
pub(crate) struct Arrangement {
    /// The user's caches to show under their overlays.
    pub(crate) overlaid: Vec<PathBuf>,
    /// The folder of the caches that start empty, if any is needed.
    pub(crate) writable: Option<PathBuf>,
}

impl Caches {
    pub(crate) fn new(folder: &Path, variables: &BTreeMap<OsString, OsString>) -> io::Result<Self> {
        let mut private = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
        private.recursive(true).create(folder)?;
        let folder = folder.canonicalize()?;
        let in_use = File::create(folder.join(LAST_USED))?;
        in_use.set_modified(SystemTime::now())?;
        // Without the lock, the only risk is that a month-long conversation loses its caches.
        let _ = in_use.try_lock_shared();

        let mut all = Vec::new();
        for (variable, in_home) in KNOWN {
            if let Some(users) = users_cache(variable, in_home, variables) {
                // pnpm notes its store's path in `node_modules`, and refuses to work there with any other. So the store
                // must be overlaid in its usual place, even if the user has yet to make it.
                if variable == PNPM && is_installed("pnpm", variables) {
                    let _ = fs::create_dir_all(&users);
                }
                all.push(Cache { variable, users: users.canonicalize().unwrap_or(users) });
            }
        }
        Ok(Self { folder, all, _in_use: in_use })
    }

    /// Sets the variables. `has_overlay` says whether an overlay is mounted for a cache of the user's.
    pub(crate) fn arrange(
        &self,
        layout: &Layout,
        run: &SharedRun,
        invocation: &mut Invocation,
        has_overlay: impl Fn(&Path) -> bool,
    ) -> Arrangement {
        let is_mentioned = |invocation: &Invocation, text: &OsStr| {
            let text = text.as_encoded_bytes();
            invocation.mentions(text) || contains(&run.script, text)
        };
        let mut arrangement = Arrangement::default();
        for Cache { variable, users } in &self.all {
            let level = layout.level(users);
            // An overlay would swallow what is written to a writable path inside it.
            let is_overlaid = has_overlay(users)
                && level == Level::Read
                && !layout.has_beneath(users, Level::Write);
            if run.only_reads {
                // Each mount takes time, and few readers look into a cache.
                let is_read = users.file_name().is_some_and(|name| is_mentioned(invocation, name));
                if is_overlaid && is_read {
                    arrangement.overlaid.push(users.clone());
                }
                continue;
            }

            let mut place = users.clone();
            if is_overlaid {
                arrangement.overlaid.push(users.clone());
            } else if level != Level::Write {
                let fresh = self.folder.join("fresh");
                place = fresh.join(variable);
                start_afresh(&place, variable, users);
                invocation.env.insert(variable.into(), place.clone().into());
                arrangement.writable = Some(fresh);
            }
            // Left to itself, pnpm puts its store in the project, since it cannot link across mounts.
            if *variable == PNPM {
                invocation.env.insert(PNPM.into(), place.clone().into());
                // Up to version 10 it reads this name, which npm warns about.
                let has_lock_file =
                    invocation.directory.ancestors().any(|it| it.join("pnpm-lock.yaml").exists());
                if has_lock_file || is_mentioned(invocation, "pnpm".as_ref()) {
                    invocation.env.insert("npm_config_store_dir".into(), place.into());
                }
            }
        }
        // For the same reason uv copies files, and it warns unless it has been told to.
        invocation.env.entry("UV_LINK_MODE".into()).or_insert_with(|| "copy".into());
        arrangement
    }

    /// What must stay read-only under an overlay. A program installed there would seem to be the user's, and not be.
    pub(crate) fn installed_programs(&self) -> Option<PathBuf> {
        self.all.iter().find(|cache| cache.variable == CARGO).map(|cache| cache.users.join("bin"))
    }
}

fn users_cache(
    variable: &str,
    in_home: Option<&str>,
    variables: &BTreeMap<OsString, OsString>,
) -> Option<PathBuf> {
    let value = |name: &str| {
        let value = variables.get(OsStr::new(name));
        let value = value.or_else(|| variables.get(OsStr::new(&name.to_ascii_uppercase())))?;
        // `GOPATH` is a list, and Go downloads to the first folder in it.
        std::env::split_paths(value).next().filter(|path| path.is_absolute())
    };
    let mut folder = value(variable);
    if variable == PNPM {
        let pnpm_home = value("PNPM_HOME").or_else(|| Some(value("XDG_DATA_HOME")?.join("pnpm")));
        folder = folder.or(value("npm_config_store_dir")).or(pnpm_home.map(|it| it.join("store")));
    }
    let folder = folder.or_else(|| Some(value("HOME")?.join(in_home?)))?;
    Some(if variable == GO { folder.join("pkg") } else { folder })
}

fn is_installed(program: &str, variables: &BTreeMap<OsString, OsString>) -> bool {
    let search_path = variables.get(OsStr::new("PATH"));
    search_path
        .into_iter()
        .flat_map(std::env::split_paths)
        .any(|folder| folder.join(program).is_file())
}

/// A failure is left for the program to report, if it needs this cache at all.
fn start_afresh(place: &Path, variable: &str, users: &Path) {
    if place.symlink_metadata().is_ok() || fs::create_dir_all(place).is_err() {
        return;
    }
    if variable == CARGO {
        // cargo keeps its settings, such as which registry to use, beside its cache.
        #[cfg(unix)]
        for name in ["config.toml", "config", "credentials.toml"] {
            let _ = std::os::unix::fs::symlink(users.join(name), place.join(name));
        }
        #[cfg(not(unix))]
        let _ = users;
    }
}

pub(crate) fn remove_old(folder: &Path) {
    for project in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(last_used) = File::open(project.path().join(LAST_USED)) else { continue };
        let age =
            last_used.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > KEPT_FOR) && last_used.try_lock().is_ok() {
            let _ = remove_all(&project.path());
        }
    }
}
