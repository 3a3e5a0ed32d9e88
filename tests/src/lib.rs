//! Tests across crates are in `tests/`. This library only compiles the manual's examples.

macro_rules! pages {
    ($($name:ident = $path:literal),* $(,)?) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme = "README.md",
    analyzer = "docs/analyzer.md",
    embedding = "docs/embedding.md",
    files = "docs/files.md",
    hooks = "docs/hooks.md",
    mcp = "docs/mcp.md",
    planning = "docs/planning.md",
    providers = "docs/providers.md",
    sandbox = "docs/sandbox.md",
    search = "docs/search.md",
    settings = "docs/settings.md",
    shell = "docs/shell.md",
    subagents = "docs/subagents.md",
    web = "docs/web.md",
    writing_a_tool = "docs/writing-a-tool.md",
}
