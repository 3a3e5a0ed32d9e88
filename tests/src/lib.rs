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
    embedding = "docs/embedding.md",
    writing_a_tool = "docs/writing-a-tool.md",
}
