//! The worker's side of this stage. The host runs it, and the call's files are here.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;

use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Extension, async_trait};

use super::formatters::{self, Written};
use super::whole;
use crate::call::watch::{self, Window};
use crate::pipeline::execute::Ran;
use crate::pipeline::map::changes;
use crate::state::session::SessionInner;
use crate::workspace::hooks::{AfterRun, ForHooks, Settle, Settled};

/// With more, the link could refuse the call's whole answer. Escapes can make a text much longer.
const MAX_SENT_BYTES: usize = 48 << 20;

/// A call whose hooks are running.
struct HeldCall {
    written: Written,
    /// For what they do to other files.
    window: Option<Window>,
}

impl HeldCall {
    /// `may_show` is `None` if the model will not be told.
    async fn settle(self, may_show: Option<bool>) -> Vec<String> {
        let mut remarks = Vec::new();
        match may_show {
            Some(may_show) => remarks = self.written.settle(may_show).await,
            None => self.written.settle_untold().await,
        }
        if let Some(window) = self.window {
            window.close().await;
        }
        remarks
    }
}

/// By the host's id.
#[derive(Default)]
struct Held(Mutex<HashMap<String, HeldCall>>);

#[async_trait]
impl Extension for Held {
    async fn shutdown(&self) {
        let all = std::mem::take(&mut *lock(&self.0));
        for call in all.into_values() {
            call.settle(None).await;
        }
    }
}

/// Does what the host has asked for with its order to run.
pub(crate) async fn prepare_for_hooks(ran: &Ran, after: AfterRun) -> ForHooks {
    let call = ran.checked.call();
    let mut for_hooks = ForHooks::default();
    if after.wants_stored
        && let Some(stored) = whole::read(call).await
    {
        let fits = move || {
            let json = serde_json::to_vec(&stored);
            json.is_ok_and(|json| json.len() <= MAX_SENT_BYTES).then_some(stored)
        };
        for_hooks.stored = spawn_blocking(fits).await.ok().flatten();
    }
    let Some(id) = after.hold.filter(|_| ran.output.is_ok()) else { return for_hooks };
    // First, because only then does reading the files keep it from recording their changes too.
    let window = Window::open(call.session(), watch::of_call(&ran.checked)).await;
    if let Some(written) = formatters::read_files(ran).await {
        let held = call.session().state.extensions.get_or_default::<Held>();
        let mut held = lock(&held.0);
        // A host that has given the call up may have asked to settle it already.
        if !call.cancellation.is_cancelled() {
            held.insert(id, HeldCall { written, window });
            for_hooks.is_held = true;
        }
    }
    for_hooks
}

pub(crate) async fn settle(session: &SessionInner, question: Settle) -> Settled {
    let Settle { hold, will_be_told, may_show, to_remove } = question;
    let mut settled = Settled::default();
    if !to_remove.is_empty() {
        settled.warning = spawn_blocking(move || remove(&to_remove)).await.ok().flatten();
    }
    let held = session.state.extensions.get_or_default::<Held>();
    let Some(call) = hold.and_then(|id| lock(&held.0).remove(&id)) else { return settled };
    let lineage = call.written.lineage.clone();
    settled.remarks = call.settle(will_be_told.then_some(may_show)).await;
    settled.changes = Some(changes::gather(session, lineage).await);
    settled
}

/// Returns a warning if one stays. Blocks on the file system.
fn remove(files: &[PathBuf]) -> Option<String> {
    let mut warning = None;
    for file in files {
        if let Err(error) = std::fs::remove_file(file)
            && error.kind() != ErrorKind::NotFound
        {
            warning = Some(super::not_removed(file, &error));
        }
    }
    warning
}
