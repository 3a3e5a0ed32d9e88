//! Handing a file to the user.

mod far;
mod outbox;

use std::io::Read;
use std::sync::Arc;

pub use outbox::Outbox;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolyard_core::{
    Access, BoxError, Context, PathAccess, Prepared, Reply, SessionState, Tool, ToolError,
    async_trait,
};

const MAX_MIB: u64 = 64;

/// A file for the user.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct UserFile {
    /// Its name, without folders or control characters.
    pub name: String,
    /// Its content, with the session's secrets masked.
    pub bytes: Vec<u8>,
}

/// A way to hand the user a file.
#[async_trait]
pub trait FileDelivery: Send + Sync {
    /// Delivers the file, and says where the user will find it. The model sees that, or an error's
    /// message.
    async fn deliver(&self, file: UserFile) -> Result<String, BoxError>;
}

/// Hands a file to the host's [`FileDelivery`], under the rules for reading it. Without one it is
/// not offered.
#[derive(Clone, Default)]
pub struct SendUserFile {
    delivery: Option<Arc<dyn FileDelivery>>,
}

impl SendUserFile {
    /// The tool, with nowhere to send yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets where files go.
    #[must_use]
    pub fn delivery(mut self, delivery: impl FileDelivery + 'static) -> Self {
        self.delivery = Some(Arc::new(delivery));
        self
    }

    /// Returns what the model is told.
    async fn deliver(
        &self,
        file: UserFile,
        was_masked: bool,
        cx: &Context,
    ) -> Result<String, ToolError> {
        let unsent = |why: BoxError| {
            ToolError::failed(format!("The file was not sent: {why}. Tell the user its path."))
        };
        let delivery =
            self.delivery.as_ref().ok_or_else(|| unsent("nothing delivers it".into()))?;
        cx.cancellation().check()?;
        let sent = format!("Sent {} ({} bytes)", file.name, file.bytes.len());
        let place = delivery.deliver(file).await.map_err(unsent)?;
        let note = if was_masked { "\nIt held a secret, which is masked in the copy." } else { "" };
        Ok(format!("{sent}: {place}{note}"))
    }
}

impl std::fmt::Debug for SendUserFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SendUserFile").finish_non_exhaustive()
    }
}

/// The arguments of [`SendUserFile`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendFileInput {
    /// The file: absolute, relative or starting with `~`.
    #[schemars(length(min = 1))]
    file_path: String,
}

/// The file, and whether a secret in it was masked.
fn load(given: &str, max_mib: u64, cx: &Context) -> Result<(UserFile, bool), ToolError> {
    let opened = toolyard_disk::open_regular(cx.approved_path(given)?)?;
    let mut bytes = Vec::new();
    let is_small = opened.metadata()?.len() <= max_mib << 20;
    if !is_small || opened.take((max_mib << 20) + 1).read_to_end(&mut bytes)? as u64 > max_mib << 20
    {
        return Err(ToolError::failed(format!(
            "{given} is over {max_mib} MiB, which is the limit. Tell the user its path instead."
        )));
    }
    let (bytes, was_masked) = masked(&bytes, cx);
    let path = cx.absolute(given);
    let name =
        path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
    Ok((UserFile { name, bytes }, was_masked))
}

/// The bytes with the session's secrets masked, and whether there was one.
fn masked(bytes: &[u8], cx: &Context) -> (Vec<u8>, bool) {
    let mut filter = cx.session().secrets.filter();
    let mut masked = filter.push(bytes);
    masked.extend(filter.finish());
    let was_masked = masked != bytes;
    (masked, was_masked)
}

#[async_trait]
impl Tool for SendUserFile {
    type Input = SendFileInput;
    type Output = String;

    fn name(&self) -> &str {
        "SendUserFile"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    /// In a remote workspace, a worker's tool takes its place.
    fn is_enabled(&self, session: &SessionState) -> bool {
        self.delivery.is_some() && session.elsewhere.is_none()
    }

    /// A delivery that has begun is finished, so that the result says whether the user has the file.
    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        cx.make_absolute(input, "file_path");
    }

    async fn prepare(&self, input: &SendFileInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::new([Access::Read(PathAccess::file(&input.file_path))]))
    }

    async fn call(&self, input: SendFileInput, cx: Context) -> Result<Reply<String>, ToolError> {
        let (file, was_masked) = cx.blocking(move |cx| load(&input.file_path, MAX_MIB, cx)).await?;
        Ok(self.deliver(file, was_masked, &cx).await?.into())
    }

    fn render_call(&self, input: &SendFileInput) -> Option<String> {
        Some(format!("SendUserFile({})", input.file_path))
    }
}
