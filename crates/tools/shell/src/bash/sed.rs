//! A simple `sed -i`, worked out beforehand so that what is approved is what is written.

use std::io::Read;
use std::path::{Path, PathBuf};

use toolyard_bash_analyzer::Analysis;
use toolyard_core::{Access, Context, PathAccess, Preview, Reply, ToolError, Verdict};
use toolyard_disk::{Checkpoints, FilesRead, Fingerprint, LockedFile};

use crate::ShellOutput;
use crate::run::{Plan, ShellInput, silent_success};

/// A larger file is left to sed, and has no preview.
const LARGEST_FILE: u64 = 4 << 20;

pub(super) struct Edit {
    path: PathBuf,
    /// `None` if sed would put UTF-8 into a file that has another encoding.
    texts: Option<Texts>,
}

struct Texts {
    old: String,
    new: String,
}

impl Edit {
    /// The line's edit, unless it has to be left to sed. Blocks on the file system.
    pub(super) fn work_out(
        analysis: &Analysis,
        input: &ShellInput,
        plan: &Plan,
        cx: &Context,
    ) -> Option<Self> {
        let edit =
            analysis.sed_edit().filter(|_| !input.in_background() && !plan.leaves_sandbox)?;
        // sed replaces a link rather than following it, so that case fails to open below.
        let typed = edit.file().resolve(&plan.site.directory, plan.site.home())?;
        let mut file = PathAccess::file(typed).link_itself();
        file.resolve(&plan.site.directory, None);
        let path = file.resolved().to_owned();
        // We write from outside the sandbox, so only where it would have let sed write.
        let confined_out = plan.site.enclosure.as_ref().is_some_and(|each| !each.lets_write(&path));
        if confined_out || cx.policy().check(&Access::Read(file)) == Verdict::Deny {
            return None;
        }
        let texts = match String::from_utf8(read_plain_file(&path)?) {
            Ok(old) => Some(Texts { new: edit.apply(&old)?, old }),
            Err(_) if edit.adds_non_ascii() => None,
            Err(_) => return None,
        };
        Some(Self { path, texts })
    }

    pub(super) fn preview(&self) -> Option<Preview> {
        let Texts { old, new } = self.texts.as_ref()?;
        Some(Preview::new(&self.path, Some(old.clone()), Some(new.clone())))
    }

    /// Blocks on the file system.
    pub(super) fn write(&self, cx: &Context) -> Result<Reply<ShellOutput>, ToolError> {
        let Some(Texts { old, new }) = &self.texts else {
            return Err(ToolError::failed(format!(
                "{} is not UTF-8, and sed would write the new text as UTF-8, so it was not run. \
                 Use Edit, which keeps the file's encoding.",
                self.path.display()
            )));
        };
        let old = old.as_bytes();
        let new = new.as_bytes();
        let file = LockedFile::open(&self.path)?;
        if file.content() != Some(old) {
            return Err(ToolError::failed(format!(
                "{} changed after this edit was worked out, so nothing was written. Read it, and \
                 send the command again if it is still right.",
                self.path.display()
            )));
        }
        if cx.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        if new != old {
            cx.extension::<Checkpoints>().replace(file, new, cx.session(), cx.call_id())?;
            // A model that knew the file knows its own change to it.
            let files_read = cx.extension::<FilesRead>();
            if files_read.check(&self.path, Fingerprint::of(old)).is_ok() {
                files_read.record(&self.path, Fingerprint::of(new));
            }
        }
        Ok(silent_success())
    }
}

/// The bytes of a file that we would replace just as sed does. sed splits a hard link, and gets past
/// a file's lack of write permission.
fn read_plain_file(path: &Path) -> Option<Vec<u8>> {
    let file = toolyard_disk::open_regular(path).ok()?;
    let metadata = file.metadata().ok()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&metadata) != 1 {
        return None;
    }
    if metadata.len() > LARGEST_FILE || metadata.permissions().readonly() {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
