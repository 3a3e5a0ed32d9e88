use toolyard_core::{NoInput, Tool, build_tool};

#[test]
fn a_closure_tool_is_destructive_only_if_it_says_so() {
    let tool = build_tool("Drop", |_: NoInput, _| async { Ok(()) });
    assert!(!tool.is_destructive(&NoInput::default()));
    assert!(tool.destructive().is_destructive(&NoInput::default()));
}
