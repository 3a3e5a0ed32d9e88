//! SendUserFile in a remote workspace: the worker reads the file, and the host delivers it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::support::clip_bytes;
use toolyard_core::{
    AnyTool, Context, Prepared, Reply, Tool, ToolError, ToolExt, WrappedCall, async_trait,
};

use super::{SendFileInput, SendUserFile, UserFile, load, masked};

/// In base64 it must fit into one message.
const MAX_MIB: u64 = 32;
const MAX_NAME_BYTES: usize = 255;

/// The worker's half, which has the name and the rules of [`SendUserFile`].
#[derive(Debug, Default)]
struct FileForHost(SendUserFile);

#[derive(Serialize, Deserialize)]
struct Fetched {
    name: String,
    base64: String,
    was_masked: bool,
}

#[async_trait]
impl Tool for FileForHost {
    type Input = SendFileInput;
    type Output = Fetched;

    fn name(&self) -> &str {
        self.0.name()
    }

    fn description(&self) -> String {
        self.0.description()
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        self.0.normalize_input(input, cx);
    }

    async fn prepare(&self, input: &SendFileInput, cx: &Context) -> Result<Prepared, ToolError> {
        self.0.prepare(input, cx).await
    }

    async fn call(&self, input: SendFileInput, cx: Context) -> Result<Reply<Fetched>, ToolError> {
        cx.blocking(move |cx| {
            let (UserFile { name, bytes }, was_masked) = load(&input.file_path, MAX_MIB, cx)?;
            let fetched = Fetched { name, base64: BASE64_STANDARD.encode(bytes), was_masked };
            Ok(Reply::new(fetched).with_text("The file was read, but not sent."))
        })
        .await
    }

    fn render_call(&self, input: &SendFileInput) -> Option<String> {
        self.0.render_call(input)
    }
}

#[doc(hidden)] // For the facade.
impl SendUserFile {
    /// The tool for a worker whose host [delivers](Self::delivering) what it reads.
    pub fn for_worker() -> AnyTool {
        FileForHost::default().into()
    }

    /// Wraps the tool of this name, so that a file from a workspace gets to this one's delivery.
    pub fn delivering(&self, tool: AnyTool) -> AnyTool {
        let this = self.clone();
        tool.around_call(move |call, cx| this.clone().deliver_fetched(call, cx))
    }
}

impl SendUserFile {
    async fn deliver_fetched(
        self,
        call: WrappedCall,
        cx: Context,
    ) -> Result<Reply<Value>, ToolError> {
        let reply = call.run().await?;
        if cx.session().elsewhere.is_none() {
            return Ok(reply);
        }
        let decode = move |cx: &Context| {
            let fetched = Fetched::deserialize(reply.data)?;
            let (bytes, has_a_hosts_secret) = masked(&BASE64_STANDARD.decode(fetched.base64)?, cx);
            let name = fetched.name.replace(|c: char| c.is_control() || "/\\".contains(c), "_");
            let file = UserFile { name: clip_bytes(&name, MAX_NAME_BYTES), bytes };
            Ok((file, fetched.was_masked || has_a_hosts_secret))
        };
        let (file, was_masked) = cx.blocking(decode).await?;
        let text = self.deliver(file, was_masked, &cx).await?;
        Ok(Reply::new(Value::from(text.as_str())).with_text(text))
    }
}
