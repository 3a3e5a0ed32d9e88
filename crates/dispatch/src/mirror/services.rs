//! A worker's answers to the questions that are no calls.

use serde_json::Value;
use toolyard_core::far::{Service, StoreResult};
use toolyard_core::support::any_path::AnyPath;
use toolyard_core::support::{OutputFile, spawn_blocking};
use toolyard_core::{Cancellation, Context, NoInput, ToolCall, ToolError, build_tool};

use super::Mirror;
use super::call::ToHost;
use crate::call::checked::early_context;
use crate::pipeline::map::changes;
use crate::workspace::services::{ChangesOf, Diff, Mark, MarkBefore, Undo};
use crate::workspace::{AlwaysShow, ProjectFiles};

impl Mirror {
    /// Answers a [`Service`].
    pub async fn answer(
        &self,
        service: &str,
        question: Value,
        cancellation: Cancellation,
    ) -> Result<Value, ToolError> {
        let session = &self.session;
        match service {
            Mark::NAME => answer(question, async |Mark| Ok(session.mark().await)).await,
            MarkBefore::NAME => {
                let find = async |it: MarkBefore| Ok(session.mark_before(&it.call_id).await);
                answer(question, find).await
            }
            Undo::NAME => {
                let undo =
                    async |it: Undo| Ok(session.undo_here(it.mark, it.force, false).await.into());
                answer(question, undo).await
            }
            Diff::NAME => {
                let compare = async |it: Diff| {
                    Ok(session.diff(it.from, it.to).await.into_iter().map(Into::into).collect())
                };
                answer(question, compare).await
            }
            ChangesOf::NAME => {
                let list =
                    async |it: ChangesOf| Ok(changes::gather(session.inner(), it.lineage).await);
                answer(question, list).await
            }
            AlwaysShow::NAME => {
                answer(question, async |AlwaysShow| session.always_show_files().await).await
            }
            ProjectFiles::NAME => {
                let permissions = session.permissions();
                let read = async |it: ProjectFiles| {
                    let read =
                        move || it.read(&permissions.project_dir, permissions.home.as_deref());
                    Ok(spawn_blocking(read).await?)
                };
                answer(question, read).await
            }
            StoreResult::NAME => {
                let store = async |it: StoreResult| {
                    Ok(AnyPath(OutputFile::store(self.state(), &it.call_id, &it.text).await?))
                };
                answer(question, store).await
            }
            _ if super::hooks::SERVICES.contains(&service) => {
                Box::pin(self.answer_for_hooks(service, question, cancellation)).await
            }
            _ => match session.inner().runtime.services.get(service) {
                Some(handler) => handler(question, self.context(service, cancellation)).await,
                None => Err(ToolError::failed(format!(
                    "The worker in this workspace was built without `{service}`. Tell the user."
                ))),
            },
        }
    }

    /// A service gets a context as a tool does, since it often shares a tool's code.
    fn context(&self, service: &str, cancellation: Cancellation) -> Context {
        let call = self.new_call(ToolCall::new(service, service, Value::Null), cancellation);
        let nameless = build_tool(service, |_: NoInput, _| async { Ok(()) });
        early_context(&call.into(), &nameless.into(), &ToHost)
    }
}

pub(super) async fn answer<Q: Service>(
    question: Value,
    work: impl AsyncFnOnce(Q) -> Result<Q::Answer, ToolError>,
) -> Result<Value, ToolError> {
    let answer = work(serde_json::from_value(question)?).await?;
    Ok(serde_json::to_value(answer)?)
}
