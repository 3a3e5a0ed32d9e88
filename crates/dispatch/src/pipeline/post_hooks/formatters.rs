//! What a hook does to the files of its call, as a formatter does, is part of that call's change.

use std::sync::Arc;

use toolyard_core::support::diff::Bounded;
use toolyard_core::support::spawn_blocking;
use toolyard_core::{Cancellation, Checkpointing, Policy, Secrets, SessionState};
use toolyard_disk::{BeforeHooks, Lineage, Rewritten};

use crate::call::checked::CheckedCall;
use crate::call::watch::changed_paths;
use crate::pipeline::execute::Ran;

/// After so many bytes of diffs, further files are only named.
const MAX_DIFF_BYTES: usize = 12_000;
pub(super) const MAX_FILES_NAMED: usize = 20;

/// A call's files as its tool has left them.
pub(super) struct Written {
    /// `None` once it has been settled.
    files: Option<BeforeHooks>,
    pub(super) lineage: Lineage,
    session: Arc<SessionState>,
    policy: Arc<dyn Policy>,
}

impl Written {
    /// Gives the hooks' changes checkpoints, and returns what the model is told of them.
    pub(super) async fn settle(mut self, may_show: bool) -> Vec<String> {
        let settle = move || {
            let rewritten = self.make_checkpoints(true);
            self.remarks(&rewritten, may_show)
        };
        spawn_blocking(settle).await.unwrap_or_default()
    }

    /// The same for a call whose result nobody waits for.
    pub(super) async fn settle_untold(mut self) {
        let _ = spawn_blocking(move || self.make_checkpoints(false)).await;
    }

    /// Blocks on the file system.
    fn make_checkpoints(&mut self, will_be_told: bool) -> Vec<Rewritten> {
        let Some(files) = self.files.take() else { return Vec::new() };
        files.settle(&self.lineage, &self.session, will_be_told)
    }

    fn remarks(&self, rewritten: &[Rewritten], may_show: bool) -> Vec<String> {
        let mut remarks = Vec::new();
        let mut bytes = 0;
        for file in rewritten.iter().take(MAX_FILES_NAMED) {
            let may_show =
                may_show && bytes < MAX_DIFF_BYTES && !self.policy.hides(&file.path, false);
            let remark = describe(file, may_show, &self.session.secrets);
            bytes += remark.len();
            remarks.push(remark);
        }
        if rewritten.len() > MAX_FILES_NAMED {
            remarks.push(format!("It changed {} more files.", rewritten.len() - MAX_FILES_NAMED));
        }
        remarks
    }
}

/// If the call is dropped, what its hooks have changed until then still needs its checkpoints.
impl Drop for Written {
    fn drop(&mut self) {
        if let Some(files) = self.files.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (lineage, session) = (self.lineage.clone(), self.session.clone());
            runtime.spawn_blocking(move || files.settle(&lineage, &session, false));
        }
    }
}

/// `None` unless a file tool has succeeded on this machine.
pub(super) async fn read_files(ran: &Ran) -> Option<Written> {
    let checked = &ran.checked;
    if ran.output.is_err()
        || checked.call().session().far.is_some()
        || checked.prepared.checkpointing() != Checkpointing::ByTool
    {
        return None;
    }
    let read = |checked: &CheckedCall| {
        let paths = changed_paths(&checked.prepared).map(|(_, path)| path.resolved().to_owned());
        let session = checked.call().session().state.clone();
        let files = Some(BeforeHooks::read(paths.collect(), &session));
        let policy = checked.context().policy();
        Written { files, lineage: checked.call().lineage(), session, policy }
    };
    checked.blocking(read).await.ok()
}

fn describe(file: &Rewritten, may_show: bool, secrets: &Secrets) -> String {
    let path = file.path.display();
    let Some(new) = &file.new else { return format!("A hook then removed {path}.") };
    // Masked first, since the diff cuts long lines, and half of a secret would not be found. Only
    // Read knows how to show a file that is not plain UTF-8.
    let text = |bytes: &[u8]| {
        let text = str::from_utf8(bytes).ok().filter(|text| may_show && !text.contains('\0'))?;
        let mut text = text.to_owned();
        secrets.mask(&mut text);
        Some(text)
    };
    let Some((old, new)) = text(&file.old).zip(text(new)) else {
        return format!("A hook then changed {path}. Read it to see how.");
    };
    let diff = Bounded::between(&old, &new, &Cancellation::new());
    if diff.text.is_empty() {
        return format!("A hook then changed the line endings of {path}.");
    }
    format!("A hook then changed {path}:\n{}", diff.text)
}
