//! `ListMcpResourcesTool` and `ReadMcpResourceTool`.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::support::clip_bytes;
use toolyard_core::{
    Access, AnyTool, Context, NamedAccess, Prepared, Reply, Tool, ToolError, ToolHints, Verdict,
    async_trait,
};

use super::{MAX_DESCRIPTION_BYTES, content, name};
use crate::client::offers;
use crate::client::server::Server;

const LIST_TIME: Duration = Duration::from_secs(30);

pub(crate) fn both(servers: &Arc<[Arc<Server>]>) -> [AnyTool; 2] {
    [List(Servers(servers.clone())).into(), Read(Servers(servers.clone())).into()]
}

struct Servers(Arc<[Arc<Server>]>);

impl Servers {
    /// Those with resources that no rule denies: all, or the one that is named.
    fn choose(&self, wanted: Option<&str>, cx: &Context) -> Result<Vec<Arc<Server>>, ToolError> {
        let is_denied = |server: &Arc<Server>| {
            let access = |rule| Access::Named(NamedAccess::new(rule, "resources"));
            let mut accesses = name::of_server(&server.name).into_iter().map(access);
            accesses.any(|access| cx.policy().check(&access) == Verdict::Deny)
        };
        let offering = self.0.iter().filter(|server| server.offers.has_resources()).cloned();
        let (denied, open): (Vec<_>, Vec<_>) = offering.partition(is_denied);
        let Some(wanted) = wanted else { return Ok(open) };
        if let Some(server) = open.iter().find(|server| server.name == wanted) {
            return Ok(vec![server.clone()]);
        }
        if denied.iter().any(|server| server.name == wanted) {
            return Err(ToolError::denied(format!(
                "Use of the MCP server {wanted:?} is denied. If you need it, tell the user."
            )));
        }
        let names: Vec<_> = open.iter().map(|server| &server.name).collect();
        Err(ToolError::invalid(format!(
            "No MCP server called {:?} has resources. Use one of {names:?}.",
            clip_bytes(wanted, 100)
        )))
    }
}

struct List(Servers);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListInput {
    /// List only this server's resources.
    server: Option<String>,
}

#[async_trait]
impl Tool for List {
    type Input = ListInput;
    type Output = Vec<Value>;

    fn name(&self) -> &str {
        "ListMcpResourcesTool"
    }

    fn description(&self) -> String {
        include_str!("list_resources.md").trim_end().to_owned()
    }

    fn is_concurrency_safe(&self, _: &ListInput) -> bool {
        true
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads()
    }

    fn is_deferrable(&self) -> bool {
        true
    }

    async fn prepare(&self, _: &ListInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: ListInput, cx: Context) -> Result<Reply<Vec<Value>>, ToolError> {
        let wanted = input.server.as_deref().filter(|name| !name.is_empty());
        let mut listings = tokio::task::JoinSet::new();
        for server in self.0.choose(wanted, &cx)? {
            listings.spawn(async move { (server.name.clone(), list(&server).await) });
        }
        let mut listings = listings.join_all().await;
        listings.sort_by(|(a, _), (b, _)| a.cmp(b));

        let mut resources = Vec::new();
        let mut remarks = Vec::new();
        for (_, listing) in listings {
            match listing {
                Ok(listed) => {
                    resources.extend(listed.resources);
                    remarks.extend(listed.remarks);
                }
                Err(error) if wanted.is_some() => return Err(error),
                Err(error) => remarks.push(error.to_string()),
            }
        }
        let mut lines: Vec<_> = resources.iter().map(Value::to_string).chain(remarks).collect();
        if lines.is_empty() {
            lines.push("There are no resources.".to_owned());
        }
        Ok(Reply::new(resources).with_text(lines.join("\n")))
    }
}

/// One server's resources, and what else the model should know of it.
struct Listed {
    resources: Vec<Value>,
    remarks: Vec<String>,
}

async fn list(server: &Server) -> Result<Listed, ToolError> {
    let late =
        |_| format!("The MCP server {:?} did not answer in time. Try it later.", server.name);
    let listed = tokio::time::timeout(LIST_TIME, server.resources()).await.map_err(late)??;
    let summary = |resource: &Value| {
        let mut summary = json!({"server": server.name, "uri": resource["uri"]});
        for key in ["name", "description", "mimeType"] {
            if let Some(text) = resource[key].as_str() {
                summary[key] = clip_bytes(text, MAX_DESCRIPTION_BYTES).into();
            }
        }
        summary
    };
    let mut remarks = Vec::new();
    if let Some(cut) = &listed.cut {
        remarks.push(format!("The MCP server {:?} may have more: {cut}.", server.name));
    }
    if let Some(instructions) = server.offers.instructions_without_tools() {
        remarks.push(instructions.to_string());
    }
    offers::set_warning(server, "resources", listed.cut);
    Ok(Listed { resources: listed.items.iter().map(summary).collect(), remarks })
}

struct Read(Servers);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadInput {
    /// The server's name.
    server: String,
    /// The resource's URI.
    uri: String,
}

#[async_trait]
impl Tool for Read {
    type Input = ReadInput;
    type Output = Value;

    fn name(&self) -> &str {
        "ReadMcpResourceTool"
    }

    fn description(&self) -> String {
        include_str!("read_resource.md").trim_end().to_owned()
    }

    fn is_concurrency_safe(&self, _: &ReadInput) -> bool {
        true
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads()
    }

    fn is_deferrable(&self) -> bool {
        true
    }

    /// A URI can name any file or page that the server can reach, so it needs a rule or approval.
    async fn prepare(&self, input: &ReadInput, cx: &Context) -> Result<Prepared, ToolError> {
        self.0.choose(Some(&input.server), cx)?;
        Ok(Prepared::unknown())
    }

    async fn call(&self, input: ReadInput, cx: Context) -> Result<Reply<Value>, ToolError> {
        let server =
            self.0.choose(Some(&input.server), &cx)?.pop().ok_or("There is no such server.")?;
        let result = server.request("resources/read", json!({"uri": input.uri}), Some(&cx)).await?;
        cx.blocking(|cx| Ok(content::resource_reply(result, cx))).await
    }
}
