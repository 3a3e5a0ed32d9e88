use toolyard_lsp::{LanguageServer, Lsp};
use toolyard_test::ToolBench;

use crate::{ask, search};

const SHAPES: &str = "export function area(side: number) { return side * side; }\n";
const MAIN: &str =
    "import { area } from './shapes';\nexport function show() { return ['🙂é', area(2)]; }\n";

fn typescript() -> Lsp {
    Lsp::new().server(LanguageServer::new("tsc", ["ts"]).args(["--lsp", "--stdio"]))
}

fn project(lsp: Lsp) -> ToolBench {
    let builder = ToolBench::builder().tool(lsp);
    let bench = builder.runtime(|it| it.trust_project(true).allow("LSP")).build().unwrap();
    bench.write("tsconfig.json", "{}").unwrap();
    bench.write("shapes.ts", SHAPES).unwrap();
    bench.write("main.ts", MAIN).unwrap();
    bench
}

#[tokio::test]
#[ignore = "needs TypeScript 7"]
async fn it_is_found_on_the_path_and_answers_each_operation() {
    let bench = project(Lsp::new().well_known_servers());
    let definition = format!("shapes.ts:1:17: {}", SHAPES.trim());
    for (operation, place, expected) in [
        ("goToDefinition", "main.ts:2:40", definition.as_str()),
        ("documentSymbol", "shapes.ts", "shapes.ts:1:17: function area"),
        ("incomingCalls", "shapes.ts:1:17", "main.ts:2:40: function show"),
        ("outgoingCalls", "main.ts:2:17", "shapes.ts:1:17: function area"),
    ] {
        assert_eq!(ask(&bench, operation, place).await, expected, "{operation}");
    }
    assert_eq!(ask(&bench, "findReferences", "shapes.ts:1:17").await.lines().count(), 3);
    assert_eq!(search(&bench, "shapes.ts", "show").await, "main.ts:2:17: function show");
}

#[tokio::test]
#[ignore = "needs TypeScript 7"]
async fn pulled_diagnostics_follow_edits_to_other_files() {
    let bench = project(typescript());
    assert_eq!(ask(&bench, "diagnostics", "main.ts").await, "No problems were found.");
    bench.write("shapes.ts", "export function area() {}\n").unwrap();
    assert_eq!(
        ask(&bench, "diagnostics", "main.ts").await,
        "main.ts:2:45: error [2554]: Expected 0 arguments, but got 1."
    );
    bench.write("shapes.ts", SHAPES).unwrap();
    assert_eq!(ask(&bench, "diagnostics", "main.ts").await, "No problems were found.");
}

#[tokio::test]
#[ignore = "needs TypeScript 7"]
async fn a_hover_keeps_the_type_apart_from_the_documentation() {
    let bench = project(typescript());
    bench.write("shapes.ts", format!("/** Squares it. */\n{SHAPES}")).unwrap();
    let hover = ask(&bench, "hover", "shapes.ts:2:17").await;
    assert!(hover.contains("function area(side: number): number\n"), "{hover}");
    assert!(hover.ends_with("\nSquares it."), "{hover}");
}
