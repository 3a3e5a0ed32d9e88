use toolyard_lsp::{LanguageServer, Lsp};
use toolyard_test::ToolBench;

use crate::{ask, search};

const HEADER: &str = "struct Shape { virtual int area() = 0; };\nint twice(int n);\n";
const MAIN: &str = "#include \"shape.hpp\"\n\
    /* 🙂é */ struct Square : Shape { int area() override { return twice(2); } };\n";

fn project(args: &[&str]) -> ToolBench {
    let clangd = LanguageServer::new("clangd", ["cpp", "hpp"]).args(args.iter().copied());
    let bench = ToolBench::new(Lsp::new().server(clangd)).unwrap();
    bench.write("shape.hpp", HEADER).unwrap();
    bench.write("main.cpp", MAIN).unwrap();
    bench
}

#[tokio::test]
#[ignore = "needs clangd"]
async fn positions_are_the_same_in_every_encoding() {
    for encoding in ["utf-8", "utf-16", "utf-32"] {
        let bench = project(&[&format!("--offset-encoding={encoding}")]);
        let definition = ask(&bench, "goToDefinition", "main.cpp:2:63").await;
        assert_eq!(definition, "shape.hpp:2:5: int twice(int n);", "{encoding}");
        assert_eq!(search(&bench, "main.cpp", "Square").await, "main.cpp:2:17: struct Square");
        let implementation = ask(&bench, "goToImplementation", "shape.hpp:1:28").await;
        assert_eq!(implementation, format!("main.cpp:2:38: {}", MAIN.lines().nth(1).unwrap()));
    }
}

#[tokio::test]
#[ignore = "needs clangd"]
async fn an_edit_to_a_header_changes_the_diagnostics_of_its_includer() {
    let bench = project(&[]);
    assert_eq!(ask(&bench, "diagnostics", "main.cpp").await, "No problems were found.");
    bench.write("shape.hpp", HEADER.replace("twice", "multiply")).unwrap();
    assert_eq!(
        ask(&bench, "diagnostics", "main.cpp").await,
        "main.cpp:2:63: error [undeclared_var_use]: Use of undeclared identifier 'twice'"
    );
    bench.write("shape.hpp", HEADER).unwrap();
    assert_eq!(ask(&bench, "diagnostics", "main.cpp").await, "No problems were found.");
}
