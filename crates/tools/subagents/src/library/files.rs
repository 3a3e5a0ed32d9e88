//! Finding and decoding the files of one directory, within limits.

use std::collections::{HashSet, VecDeque};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use toolyard_media::{Kind, sniff};

pub(super) const MAX_FILE_BYTES: u64 = 256 * 1024;
pub(crate) const MAX_FILES: usize = 2_000;
const MAX_ENTRIES: usize = 50_000;
/// Folders of packages that have been installed.
pub(super) const INSTALLED: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

pub(crate) struct Folder {
    pub(super) path: PathBuf,
    pub(super) is_trusted: bool,
    /// Where an untrusted folder's links must stay.
    project: PathBuf,
}

impl Folder {
    pub(super) fn open(path: &Path, is_trusted: bool) -> Option<Self> {
        let path = std::path::absolute(path).ok()?;
        let project = path.parent().unwrap_or(&path).canonicalize().ok()?;
        Some(Self { path, is_trusted, project })
    }

    /// The same for a folder somewhere in a project, whose links may lead anywhere in that project.
    pub(crate) fn open_in(project: &Path, path: &Path, is_trusted: bool) -> Option<Self> {
        Some(Self { project: project.canonicalize().ok()?, ..Self::open(path, is_trusted)? })
    }

    /// The wanted files up to `depth` levels beneath `top`, the nearest first, or `top` itself if it
    /// is a file.
    pub(crate) fn list(
        &self,
        top: &Path,
        depth: usize,
        wanted: &dyn Fn(&Path) -> bool,
        warnings: &mut Vec<String>,
    ) -> Vec<PathBuf> {
        if top.is_file() && top.extension().is_some() {
            return vec![top.to_owned()];
        }
        let mut files = Vec::new();
        let mut visited = HashSet::new();
        let mut seen = 0;
        // Level by level, so that what one skill keeps in its folder cannot crowd out another.
        let mut pending = VecDeque::from([(top.to_owned(), 1)]);
        while let Some((folder, level)) = pending.pop_front() {
            let entries = match self.follow(&folder) {
                Ok(real) if !visited.insert(real.clone()) => continue,
                opened => opened.and_then(|real| real.read_dir()),
            };
            let entries = match entries {
                Ok(entries) => entries.flatten().take(MAX_ENTRIES),
                Err(error)
                    if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) =>
                {
                    continue;
                }
                Err(error) => {
                    warnings.push(format!("{} is skipped: {error}", folder.display()));
                    continue;
                }
            };
            // Hidden names include editors' lock files and macOS's `._` companions.
            let names = entries.map(|entry| entry.file_name()).inspect(|_| seen += 1);
            for name in names.filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
                let path = folder.join(name);
                if path.is_dir() {
                    if INSTALLED.iter().any(|name| path.ends_with(name)) {
                        continue;
                    }
                    if level < depth {
                        pending.push_back((path, level + 1));
                    } else if depth > 1 {
                        warnings.push(format!("{} is skipped: it lies too deep", path.display()));
                    }
                } else if wanted(&path) {
                    files.push(path);
                }
            }
            if seen >= MAX_ENTRIES || files.len() > MAX_FILES {
                warnings.push(format!(
                    "{} is read only in part: the limits are {MAX_FILES} definitions and \
                     {MAX_ENTRIES} entries",
                    top.display()
                ));
                break;
            }
        }
        files.sort_by_cached_key(|path| (path.components().count(), path.clone()));
        files.truncate(MAX_FILES);
        files
    }

    /// A file's text, whatever its encoding, with plain line ends.
    pub(super) fn read(&self, path: &Path) -> Result<String, String> {
        let real = self.follow(path).map_err(|error| error.to_string())?;
        // Or a link could show the model a file such as `.env`, past every rule.
        if !self.is_trusted && real.extension() != path.extension() {
            return Err(
                "it is a link to another kind of file, and the folder is not trusted".into()
            );
        }
        let file = toolyard_disk::open_regular(&real).map_err(|error| error.to_string())?;
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(format!("it is larger than {} KiB", MAX_FILE_BYTES / 1024));
        }
        let Kind::Text { encoding, .. } = sniff(&bytes) else {
            return Err("it is not text".into());
        };
        let text = encoding.decode(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
        Ok(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub(crate) fn follow(&self, path: &Path) -> std::io::Result<PathBuf> {
        let real = path.canonicalize()?;
        if !self.is_trusted && !real.starts_with(&self.project) {
            let why = "it is a link that leaves the project, and the folder is not trusted";
            return Err(std::io::Error::other(why));
        }
        Ok(real)
    }
}
