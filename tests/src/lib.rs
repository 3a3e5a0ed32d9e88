//! Tests across crates are in `tests/`. This library only compiles the manual's examples.

macro_rules! pages {
    ($($name:ident = $path:literal),* $(,)?) => {
        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*
    };
}

pages! {
    readme = "README.md",
    analyzer = "docs/analyzer.md",
    embedding = "docs/embedding.md",
    files = "docs/files.md",
    guide = "docs/guide.md",
    hooks = "docs/hooks.md",
    instructions = "docs/instructions.md",
    long_jobs = "docs/long-jobs.md",
    mcp = "docs/mcp.md",
    mcp_questions = "docs/mcp-questions.md",
    mcp_sign_in = "docs/mcp-sign-in.md",
    planning = "docs/planning.md",
    providers = "docs/providers.md",
    remote = "docs/remote.md",
    remote_connecting = "docs/remote-connecting.md",
    remote_projects = "docs/remote-projects.md",
    sandbox = "docs/sandbox.md",
    search = "docs/search.md",
    settings = "docs/settings.md",
    shell = "docs/shell.md",
    skills = "docs/skills.md",
    subagents = "docs/subagents.md",
    undo = "docs/undo.md",
    web = "docs/web.md",
    writing_a_tool = "docs/writing-a-tool.md",
}

#[test]
fn every_page_with_rust_in_it_is_compiled() -> std::io::Result<()> {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs"))? {
        let entry = entry?;
        let page = format!("docs/{}", entry.file_name().display());
        if page.ends_with(".md") {
            let text = std::fs::read_to_string(entry.path())?;
            assert!(!text.contains("```rust") || PAGES.contains(&&*page), "list {page} above");
            assert!(!text.contains("```rust,ignore"), "{page} has an example that is not compiled");
        }
    }
    Ok(())
}

#[test]
fn no_example_has_lines_that_only_rustdoc_would_hide() -> std::io::Result<()> {
    for page in PAGES {
        let text = std::fs::read_to_string(format!("{}/../{page}", env!("CARGO_MANIFEST_DIR")))?;
        let mut is_in_rust = false;
        for line in text.lines().map(str::trim) {
            if line.starts_with("```") {
                is_in_rust = line.starts_with("```rust");
            }
            let is_hidden = line == "#" || line.starts_with("# ");
            assert!(!(is_in_rust && is_hidden), "{page} would show: {line}");
        }
    }
    Ok(())
}
