use toolyard_core::FailureKind;
use toolyard_test::ToolBench;

use crate::{ask, call, failure, pyright, search};

const SHAPES: &str =
    "def area(side: int) -> int:\n    \"\"\"Of a square.\"\"\"\n    return side * side\n";
const MAIN: &str =
    "from shapes import area\n\nclass Plot:\n    def show(self):\n        print('🙂é', area(2))\n";

fn project(rules: &[&str]) -> ToolBench {
    let bench = ToolBench::builder()
        .tool(pyright())
        .runtime(|runtime| rules.iter().fold(runtime, |runtime, rule| runtime.deny(rule)))
        .runtime(|runtime| runtime.allow("Bash(pyright-langserver --stdio)"))
        .build()
        .unwrap();
    bench.write("shapes.py", SHAPES).unwrap();
    bench.write("my main.py", format!("\u{feff}{}", MAIN.replace('\n', "\r\n"))).unwrap();
    bench
}

#[tokio::test]
#[ignore = "needs pyright"]
async fn each_operation_answers_in_characters_from_one() {
    let bench = project(&[]);
    let cases = [
        ("goToDefinition", "my main.py:5:21", "shapes.py:1:5: def area(side: int) -> int:"),
        (
            "findReferences",
            "shapes.py:1:5",
            "my main.py:1:20: from shapes import area\nmy main.py:5:21: print('🙂é', area(2))\n\
             shapes.py:1:5: def area(side: int) -> int:",
        ),
        ("hover", "my main.py:5:21", "(function) def area(side: int) -> int\n\nOf a square."),
        (
            "documentSymbol",
            "my main.py",
            "my main.py:3:7: class Plot\nmy main.py:4:9: method show (in Plot)",
        ),
        ("prepareCallHierarchy", "shapes.py:1:5", "shapes.py:1:5: function area"),
        ("incomingCalls", "shapes.py:1:5", "my main.py:5:21: function show"),
        ("diagnostics", "my main.py", "No problems were found."),
        ("hover", "shapes.py:9:1", "`line` is 9, but the file ends at line 3."),
    ];
    for (operation, place, expected) in cases {
        assert_eq!(ask(&bench, operation, place).await, expected, "{operation}");
    }
    let callees = ask(&bench, "outgoingCalls", "my main.py:4:9").await;
    assert!(callees.lines().any(|line| line == "shapes.py:1:5: function area"), "{callees}");
    assert_eq!(search(&bench, "shapes.py", "Plot").await, "my main.py:3:7: class Plot");
    bench.session().shutdown().await;
}

#[tokio::test]
#[ignore = "needs pyright"]
async fn edits_are_seen_in_files_that_were_never_asked_about() {
    let bench = project(&[]);
    assert_eq!(ask(&bench, "diagnostics", "my main.py").await, "No problems were found.");
    bench.write("shapes.py", "def area(side, unit): ...\n").unwrap();
    assert_eq!(
        ask(&bench, "diagnostics", "my main.py").await,
        "my main.py:5:21: error [reportCallIssue]: Argument missing for parameter \"unit\""
    );
    bench.write("new.py", "import shapes\nshapes.area(1, 2)\n").unwrap();
    std::fs::remove_file(bench.dir().join("my main.py")).unwrap();
    assert_eq!(
        ask(&bench, "findReferences", "shapes.py:1:5").await,
        "new.py:2:8: shapes.area(1, 2)\nshapes.py:1:5: def area(side, unit): ..."
    );
}

#[tokio::test]
#[ignore = "needs pyright"]
async fn a_denied_file_shows_in_no_result() {
    let bench = project(&["Read(shapes.py)"]);
    assert_eq!(
        ask(&bench, "findReferences", "my main.py:5:21").await,
        "my main.py:1:20: from shapes import area\nmy main.py:5:21: print('🙂é', area(2))"
    );
    assert_eq!(search(&bench, "my main.py", "area").await, "No symbols were found.");
    let hover = call(&bench, "hover", "my main.py:5:21").await;
    assert_eq!(failure(&hover), Some(FailureKind::Denied), "{}", hover.text());
}

#[tokio::test]
#[ignore = "needs pyright"]
async fn the_first_call_finds_references_in_unopened_files_up_to_the_limit() {
    let bench = project(&[]);
    bench.write("many.py", format!("import shapes\n{}", "shapes.area(1)\n".repeat(250))).unwrap();
    let data = call(&bench, "findReferences", "shapes.py:1:5").await.data;
    assert_eq!((data["results"].as_array().unwrap().len(), &data["omitted"]), (200, &53.into()));
}
