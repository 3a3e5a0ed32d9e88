use toolyard_core::AnyTool;

/// Which of its parent's tools an agent keeps.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// `None` is all of them.
    pub(crate) only: Option<Vec<String>>,
    /// This wins.
    pub(crate) except: Vec<String>,
}

impl Selection {
    /// `servers` are those that the agent's file lists, whose tools `only` need not.
    pub(crate) fn keeps(&self, tool: &AnyTool, servers: &[String]) -> bool {
        let is_in = |list: &[String]| list.iter().any(|entry| names(entry, tool));
        let is_wanted = self.only.as_deref().is_none_or(is_in)
            || tool.mcp_origin().is_some_and(|origin| servers.contains(&origin.server))
            // Without it, a deferred tool could never be loaded.
            || tool.name() == "ToolSearch";
        is_wanted && !is_in(&self.except) && !self.would_get_round_a_ban(tool)
    }

    /// Agent files keep an agent from changing files by naming Edit and Write.
    fn would_get_round_a_ban(&self, tool: &AnyTool) -> bool {
        let is_banned =
            |name: &str| self.except.iter().any(|entry| matches(&entry.to_lowercase(), name));
        tool.original_name() == "ApplyPatch" && (is_banned("edit") || is_banned("write"))
    }
}

/// Whether `entry` is the tool's name or alias, its server's `mcp__name`, or a pattern with `*`.
pub(crate) fn names(entry: &str, tool: &AnyTool) -> bool {
    let server = tool.mcp_origin().map(|origin| format!("mcp__{}", origin.server));
    let split_name = tool.mcp_origin().and(tool.original_name().rsplit_once("__"));
    let prefix = split_name.map(|(prefix, _)| prefix.to_owned());
    let all = tool.aliases().into_iter().chain(server).chain(prefix);
    let entry = entry.to_lowercase();
    all.chain([tool.name().to_owned()]).any(|name| matches(&entry, &name.to_lowercase()))
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let find =
        |left: &'_ str, part| left.find(part).map(|at| left[at + str::len(part)..].to_owned());
    inside
        .and_then(|it| middle.split('*').try_fold(it.to_owned(), |left, part| find(&left, part)))
        .is_some()
}
