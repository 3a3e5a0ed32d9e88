use std::sync::Arc;

use serde_json::Value;
use toolyard_core::{Access, AnyTool, Confinement, McpOrigin, Opinion, Prepared, RunAccess};

use crate::Decision;

/// Every name by which a rule can refer to one tool. It is cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolName(Arc<Names>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Names {
    name: String,
    others: Vec<String>,
    /// Set if the tool has been renamed. It is among `others`.
    original: Option<String>,
    /// `mcp__server`, in each spelling.
    servers: Vec<String>,
}

impl ToolName {
    /// A tool with just this name. One like `mcp__server__tool` is taken to be that server's.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        let server = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let servers = server.iter().map(|(server, _)| format!("mcp__{server}")).collect();
        Self(Arc::new(Names { name, others: Vec::new(), original: None, servers }))
    }

    /// Adds other names for it.
    #[must_use]
    pub fn with_aliases(mut self, aliases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).others.extend(aliases.into_iter().map(Into::into));
        self
    }

    /// Says which server it is from, so that rules find it even if its name had to be changed.
    #[must_use]
    pub fn with_mcp_origin(mut self, origin: &McpOrigin) -> Self {
        let legal =
            |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let names = Arc::make_mut(&mut self.0);
        names.servers =
            vec![format!("mcp__{}", origin.server), format!("mcp__{}", legal(&origin.server))];
        names.servers.dedup();
        for server in &names.servers {
            for tool in [&origin.tool, &legal(&origin.tool)] {
                let full = format!("{server}__{tool}");
                if full != names.name && !names.others.contains(&full) {
                    names.others.push(full);
                }
            }
        }
        self
    }

    /// The name that the model calls it by.
    pub fn as_str(&self) -> &str {
        &self.0.name
    }

    /// The name that the tool's author gave it.
    pub(crate) fn original(&self) -> &str {
        self.0.original.as_deref().unwrap_or(&self.0.name)
    }

    /// Its name and its other ones.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.0.name).chain(&self.0.others).map(String::as_str)
    }

    /// `mcp__` and the name of its server, in each spelling that a rule may use.
    #[doc(hidden)] // For `toolyard-dispatch`, whose builder names a server as rules do.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.0.servers.iter().map(String::as_str)
    }
}

impl From<&AnyTool> for ToolName {
    fn from(tool: &AnyTool) -> Self {
        // The original name comes first, since it may say which server the tool is from.
        let mut name = Self::new(tool.original_name());
        let aliases = tool.aliases();
        if !aliases.is_empty() {
            name = name.with_aliases(aliases);
        }
        if tool.name() != tool.original_name() {
            let names = Arc::make_mut(&mut name.0);
            names.original = Some(std::mem::replace(&mut names.name, tool.name().to_owned()));
        }
        match tool.mcp_origin() {
            Some(origin) => name.with_mcp_origin(origin),
            None => name,
        }
    }
}

/// A call to decide on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Subject<'a> {
    /// The tool.
    pub tool: &'a ToolName,
    /// Its input.
    pub input: &'a Value,
    /// What it will touch, with the paths resolved.
    pub accesses: &'a [Access],
    /// The tool says that the call changes nothing.
    pub read_only: bool,
    /// The tool's own check.
    pub tool_opinion: Opinion,
    /// The strictest answer of the hooks.
    pub hook_opinion: Opinion,
    /// An ask or a denial from outside these rules. It can only make the decision stricter.
    #[doc(hidden)] // For toolyard-dispatch.
    pub objection: Option<Decision>,
}

impl<'a> Subject<'a> {
    /// A call on which neither the tool nor a hook has an opinion yet.
    pub fn new(tool: &'a ToolName, input: &'a Value, prepared: &'a Prepared) -> Self {
        Self::touching(tool, input, &prepared.accesses, prepared.read_only)
    }

    pub(crate) fn touching(
        tool: &'a ToolName,
        input: &'a Value,
        accesses: &'a [Access],
        read_only: bool,
    ) -> Self {
        let tool_opinion = Opinion::none();
        let hook_opinion = Opinion::none();
        Self { tool, input, accesses, read_only, tool_opinion, hook_opinion, objection: None }
    }

    /// The first thing that `test` finds among the accesses and their operands.
    pub(crate) fn find<T>(&self, mut test: impl FnMut(&'a Access) -> Option<T>) -> Option<T> {
        fn search<'a, T>(
            accesses: &'a [Access],
            test: &mut impl FnMut(&'a Access) -> Option<T>,
        ) -> Option<T> {
            accesses.iter().find_map(|access| {
                test(access).or_else(|| match access {
                    Access::Run(run) => search(&run.operands, test),
                    _ => None,
                })
            })
        }
        search(self.accesses, &mut test)
    }

    pub(crate) fn each(&self, mut visit: impl FnMut(&'a Access)) {
        self.find(|access| {
            visit(access);
            None::<()>
        });
    }

    /// Whether the call is commands, all of which a sandbox holds at least in part.
    pub(crate) fn is_sandboxed(&self) -> bool {
        self.all_commands(|run| run.confinement != Confinement::None)
    }

    /// Whether the call is commands, all of which the sandbox's auto-allow covers.
    pub(crate) fn is_auto_allowed(&self) -> bool {
        self.all_commands(|run| {
            run.confinement == Confinement::Full && run.auto_allow_when_confined
        })
    }

    pub(crate) fn all_commands(&self, test: impl Fn(&RunAccess) -> bool) -> bool {
        let mut runs = self.accesses.iter().filter_map(|access| match access {
            Access::Run(run) => Some(run),
            _ => None,
        });
        runs.next().is_some_and(&test) && runs.all(test)
    }
}
