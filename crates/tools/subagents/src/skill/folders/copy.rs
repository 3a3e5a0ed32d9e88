//! Copying a folder of the host's into a remote workspace, among the session's stored results.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use toolyard_core::far::Service;
use toolyard_core::support::any_path::{self, AnyPath};
use toolyard_core::support::{clip_to_line, random_id, spawn_blocking};
use toolyard_core::{Access, Context, PathAccess, StateDir, ToolError, Verdict};
use toolyard_dispatch::Session;
use toolyard_permissions::ToolName;

use crate::library::{Folder, MAX_FILES};

const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 20;
const MAX_PATH_BYTES: usize = 1_024;

#[derive(Hash, Serialize, Deserialize)]
pub(super) struct CopyFolder {
    /// Where it is on the host.
    #[serde(with = "any_path")]
    original: PathBuf,
    files: Vec<FileCopy>,
}

#[derive(Hash, Serialize, Deserialize)]
struct FileCopy {
    /// Within the folder.
    #[serde(with = "any_path")]
    path: PathBuf,
    /// In Base64.
    content: String,
    is_program: bool,
}

impl Service for CopyFolder {
    const NAME: &'static str = "copy_skill_folder";
    /// Where the copy is, or the original's path if none is needed.
    type Answer = AnyPath;
}

impl CopyFolder {
    fn name(&self) -> &OsStr {
        self.original.file_name().unwrap_or("skill".as_ref())
    }

    /// Whether this machine has the same files at the same path, as with a shared home. It blocks.
    fn is_here_already(&self) -> bool {
        let is_same = |copy: &FileCopy| {
            let Ok(file) = toolyard_disk::open_regular(&self.original.join(&copy.path)) else {
                return false;
            };
            let mut content = Vec::new();
            file.take(MAX_BYTES + 1).read_to_end(&mut content).is_ok()
                && BASE64_STANDARD.encode(content) == copy.content
        };
        let is_real = self.original.canonicalize().is_ok_and(|real| real == self.original);
        is_real && !self.files.is_empty() && self.files.iter().all(is_same)
    }
}

pub(super) async fn has_one_file(folder: &Path) -> bool {
    let folder = folder.to_owned();
    let count = move || folder.read_dir().is_ok_and(|entries| entries.take(2).count() == 1);
    spawn_blocking(count).await.unwrap_or(false)
}

/// Returns where the copy of this real folder is. The error is a clause for the model.
pub(super) async fn send(folder: &Path, session: &Session) -> Result<PathBuf, String> {
    let workspace = session.state().elsewhere.as_ref().ok_or("there is no workspace")?;
    let folder = folder.to_owned();
    let handle = session.handle();
    let reading = spawn_blocking(move || read(&folder, &handle)).await;
    let question = reading.map_err(|crash| crash.to_string())??;
    match workspace.ask(&question).await {
        Ok(AnyPath(same)) if same == question.original => {
            let allowed = session.root().allow_to_workspace(&[super::rule_to_read(&same)]);
            allowed.map(|()| same).map_err(|error| error.to_string())
        }
        Ok(AnyPath(copy)) if copy.as_os_str().len() <= MAX_PATH_BYTES => Ok(copy),
        Ok(_) => Err("the path of its copy is too long".to_owned()),
        Err(error) => Err(format!("copying it failed ({})", clip_to_line(error.message(), 300))),
    }
}

/// The worker is not trusted, so it gets only what the model could have read and sent there: no
/// file that a rule restricts or a link leads out to, and no secret. Hidden files stay too.
fn read(top: &Path, session: &Session) -> Result<CopyFolder, String> {
    let mut permissions = session.permissions().for_host_tool();
    if permissions.confined_to.is_some() {
        return Err("this session is confined to other folders".to_owned());
    }
    permissions.home = session.users_home().map(Path::to_owned);
    let policy = permissions.policy(ToolName::new("Read"), &[]);
    let folder = Folder::open_in(top, top, false).ok_or("it has gone")?;

    let mut files = Vec::new();
    let mut bytes_left = MAX_BYTES;
    let listed = folder.list(top, MAX_DEPTH, &|_| true, &mut Vec::new());
    if listed.len() >= MAX_FILES {
        return Err("it has too many files to copy".to_owned());
    }
    for path in listed {
        let mut access = PathAccess::file(&path);
        access.resolve(top, None);
        let (Ok(real), Ok(within)) = (folder.follow(&path), path.strip_prefix(top)) else {
            continue;
        };
        if policy.check_vouched(&Access::Read(access)) != Verdict::Allow {
            continue;
        }
        let Ok(file) = toolyard_disk::open_regular(&real) else { continue };
        let mut content = Vec::new();
        let reading = (&file).take(bytes_left + 1).read_to_end(&mut content);
        reading.map_err(|error| format!("{} cannot be read ({error})", within.display()))?;
        bytes_left = bytes_left
            .checked_sub(content.len() as u64)
            .ok_or_else(|| format!("it has over {} MiB, too much to copy", MAX_BYTES >> 20))?;

        let mut filter = session.state().secrets.filter();
        let mut masked = filter.push(&content);
        masked.extend(filter.finish());
        let content = BASE64_STANDARD.encode(masked);
        files.push(FileCopy { path: within.to_owned(), content, is_program: is_program(&file) });
    }
    Ok(CopyFolder { original: top.to_owned(), files })
}

/// The worker's side.
pub(super) async fn receive(question: CopyFolder, cx: Context) -> Result<AnyPath, ToolError> {
    cx.blocking(move |cx| {
        if question.is_here_already() {
            return Ok(AnyPath(question.original));
        }
        let results = cx.session().state_dir.create_folder(StateDir::RESULTS)?;
        // Named after its content, so that loading a skill again takes no more room.
        let mut hasher = DefaultHasher::new();
        question.hash(&mut hasher);
        let place = results.join(format!("skill-{:016x}", hasher.finish()));
        if !place.is_dir() {
            let unfinished = results.join(format!(".skill-{}", random_id()));
            let written =
                write(&question, &unfinished).and_then(|()| fs::rename(&unfinished, &place));
            if let Err(error) = written {
                let _ = fs::remove_dir_all(&unfinished);
                // Another call may have been quicker.
                if !place.is_dir() {
                    return Err(error.into());
                }
            }
        }
        Ok(AnyPath(place.join(question.name())))
    })
    .await
}

fn write(copy: &CopyFolder, place: &Path) -> io::Result<()> {
    let top = place.join(copy.name());
    fs::create_dir_all(&top)?;
    for FileCopy { path, content, is_program } in &copy.files {
        let path = top.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&top))?;
        let content = BASE64_STANDARD.decode(content).map_err(io::Error::other)?;
        create(&path, *is_program)?.write_all(&content)?;
    }
    Ok(())
}

#[cfg(unix)]
fn is_program(file: &File) -> bool {
    use std::os::unix::fs::PermissionsExt;
    file.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
}

/// Windows does not say, and a script must be able to run in the workspace.
#[cfg(not(unix))]
fn is_program(_: &File) -> bool {
    true
}

#[cfg(unix)]
fn create(path: &Path, is_program: bool) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let mode = if is_program { 0o777 } else { 0o666 };
    File::options().write(true).create_new(true).mode(mode).open(path)
}

#[cfg(not(unix))]
fn create(path: &Path, _: bool) -> io::Result<File> {
    File::create_new(path)
}
