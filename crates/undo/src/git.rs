//! Reads a git repository: which files it tracks, and which of them it has byte for byte.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::bstr::BStr;
use gix::index::entry::stat::Time;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolyard_disk::observer::read_whole;
use toolyard_journal::Stamp;

use crate::references::References;

/// With one of these, git may store other bytes than the file has, and yet as many.
const CONVERTING_ATTRIBUTES: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

pub(crate) struct Repository {
    pub(crate) work_tree: PathBuf,
    git: gix::Repository,
    /// As it was when the repository was opened.
    index: Option<gix::index::File>,
    references: Option<References>,
}

/// A file that git's index takes for unchanged.
#[derive(Clone)]
pub(crate) struct Loan<'a> {
    pub(crate) path: &'a Path,
    pub(crate) blob: ObjectId,
    pub(crate) size: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    Loose,
    Packed,
}

impl Repository {
    /// `None` if this folder is not the top of a repository that can be read.
    pub(crate) fn open(work_tree: &Path) -> Option<Self> {
        work_tree.join(".git").symlink_metadata().ok()?;
        // Each blob is checked against its hash when it is read, so the index need not be.
        let settings = ["index.skipHash=true", "core.useReplaceRefs=false"];
        let mut permissions = gix::open::Permissions::all();
        permissions.env.git_prefix = gix::sec::Permission::Deny;
        let options = gix::open::Options::default().permissions(permissions);
        let mut git = gix::open_opts(work_tree, options.config_overrides(settings)).ok()?;
        // A pack that is open can still be read after a command has removed it.
        git.objects.prevent_pack_unload();
        let index = git.open_index().ok();
        let references = References::of(&git);
        Some(Self { work_tree: work_tree.to_owned(), git, index, references })
    }

    fn name_of<'a>(&self, path: &'a Path) -> Option<Cow<'a, BStr>> {
        let relative = gix::path::into_bstr(path.strip_prefix(&self.work_tree).ok()?).ok()?;
        Some(gix::path::to_unix_separators_on_windows(relative))
    }

    pub(crate) fn tracks_file(&self, path: &Path) -> bool {
        let entry = || self.index.as_ref()?.entry_by_path(&self.name_of(path)?);
        entry().is_some()
    }

    pub(crate) fn tracks_anything_in(&self, folder: &Path) -> bool {
        let entries = || {
            let mut prefix = self.name_of(folder)?.into_owned();
            prefix.push(b'/');
            self.index.as_ref()?.prefixed_entries(prefix.as_ref())
        };
        entries().is_some_and(|entries| !entries.is_empty())
    }

    /// The repository's own list of ignored paths.
    pub(crate) fn exclude_file(&self) -> PathBuf {
        self.git.common_dir().join("info/exclude")
    }

    /// The blob that git made of this file, if the file has not been touched since.
    pub(crate) fn blob_of(&self, path: &Path, stamp: &Stamp) -> Option<ObjectId> {
        let index = self.index.as_ref()?;
        let entry = index.entry_by_path(&self.name_of(path)?)?;
        let nanoseconds = |time: Time| i64::from(time.secs) * 1_000_000_000 + i64::from(time.nsecs);
        let written = index.timestamp();
        let written = written.unix_seconds() * 1_000_000_000 + i64::from(written.nanoseconds());
        let is_untouched = nanoseconds(entry.stat.mtime) == stamp.modified
            && u64::from(entry.stat.size) == stamp.size
            && (!cfg!(unix) || nanoseconds(entry.stat.ctime) == stamp.touched)
            // Within the tick in which git looked, a write would have left the same times.
            && stamp.touched < written;
        is_untouched.then_some(entry.id)
    }

    /// Where each file's blob is, if it exists and is as long as the file. Converting line endings
    /// changes the length, so this finds it whatever settings git had at the time.
    pub(crate) fn storages(&self, loans: &[Loan]) -> Vec<Option<Storage>> {
        let shared = self.git.clone().into_sync();
        let must_hash = self.has_unknown_filter();
        let check = |loans: &[Loan]| -> Vec<Option<Storage>> {
            let git = shared.to_thread_local();
            let storage = |loan: &Loan| {
                let header = git.find_header(loan.blob).ok().filter(|it| it.size() == loan.size)?;
                if must_hash && !is_content_of(loan.blob, &read_whole(loan.path).ok()?) {
                    return None;
                }
                let is_loose = matches!(header, gix::odb::find::Header::Loose { .. });
                Some(if is_loose { Storage::Loose } else { Storage::Packed })
            };
            loans.iter().map(storage).collect()
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        std::thread::scope(|scope| {
            let mut running = Vec::new();
            for part in loans.chunks(loans.len().div_ceil(threads).max(1000)) {
                let thread = std::thread::Builder::new().spawn_scoped(scope, || check(part));
                running.push((part, thread));
            }
            let finished = running.into_iter().map(|(part, thread)| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|_| vec![None; part.len()]),
                Err(_) => check(part),
            });
            finished.flatten().collect()
        })
    }

    /// Such a filter may have kept a file's length, under an attribute that has gone since. Git LFS
    /// is set up on most machines, and its blobs are short pointers.
    fn has_unknown_filter(&self) -> bool {
        let config = self.git.config_snapshot();
        let mut filters = config.plumbing().sections_by_name("filter").into_iter().flatten();
        filters.any(|filter| filter.header().subsection_name().is_none_or(|name| name != "lfs"))
    }

    /// Matchers for the files that have a converting attribute. `in_tree` has the `.gitattributes`
    /// files that were found. It errs towards matching, which only costs a copy.
    pub(crate) fn converted(&self, in_tree: &[PathBuf], home: Option<&Path>) -> Vec<Gitignore> {
        let mut for_whole_tree = vec![self.git.common_dir().join("info/attributes")];
        for_whole_tree.push("/etc/gitattributes".into());
        for_whole_tree.extend(gix::path::env::xdg_config("attributes", &mut gix::path::env::var));
        if let Some(named) = self.git.config_snapshot().string("core.attributesFile") {
            let named = PathBuf::from(named.to_string());
            for_whole_tree.push(match named.strip_prefix("~").ok().zip(home) {
                Some((rest, home)) => home.join(rest),
                None => self.work_tree.join(named),
            });
        }
        let global = for_whole_tree.iter().map(|file| (file, self.work_tree.as_path()));
        let local = in_tree.iter().filter_map(|file| Some((file, file.parent()?)));
        global.chain(local).filter_map(|(file, base)| converting_patterns(file, base)).collect()
    }

    pub(crate) fn read_blob(&self, id: ObjectId) -> Option<Vec<u8>> {
        if id.kind() != self.git.object_hash() {
            return None;
        }
        let content = self.git.find_blob(id).ok()?.take_data();
        is_content_of(id, &content).then_some(content)
    }

    /// Sentences on how `HEAD` and the branches have moved since the last call.
    pub(crate) fn remarks(&mut self) -> Vec<String> {
        let old = std::mem::replace(&mut self.references, References::of(&self.git));
        let both = old.as_ref().zip(self.references.as_ref());
        both.map(|(old, new)| old.remarks(new, &self.work_tree)).unwrap_or_default()
    }
}

fn is_content_of(id: ObjectId, content: &[u8]) -> bool {
    gix::objs::compute_hash(id.kind(), gix::objs::Kind::Blob, content).is_ok_and(|hash| hash == id)
}

fn converting_patterns(file: &Path, base: &Path) -> Option<Gitignore> {
    let content = read_whole(&file.canonicalize().ok()?).ok()?;
    let mut patterns = GitignoreBuilder::new(base);
    patterns.case_insensitive(true).ok()?;
    for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
        let mut words = line.split_whitespace();
        let Some(pattern) = words.next().filter(|first| !first.starts_with('#')) else { continue };
        let converts = |word: &str| CONVERTING_ATTRIBUTES.iter().any(|name| word.starts_with(name));
        if words.any(converts) {
            // A macro can stand for the attribute anywhere, and a quoted pattern is not read here.
            let is_plain = !pattern.starts_with("[attr]") && !pattern.starts_with('"');
            if !is_plain || patterns.add_line(None, pattern).is_err() {
                patterns.add_line(None, "*").ok()?;
            }
        }
    }
    patterns.build().ok().filter(|patterns| !patterns.is_empty())
}
