use std::time::Duration;

use serde_json::json;
use toolyard_lsp::{LanguageServer, Lsp};
use toolyard_test::ToolBench;

use crate::ask;

/// Answers the first request, and from then on only writes down what it hears.
const RECORDER: &str = r#"
read -r first_header
reply='{"jsonrpc":"2.0","id":1,"result":{"capabilities":{}}}'
printf 'Content-Length: %d\r\n\r\n%s' "${#reply}" "$reply"
cat >../heard
"#;

#[tokio::test]
async fn a_server_is_told_the_hosts_options_settings_and_language() {
    let server = LanguageServer::new("bash", ["c"])
        .args(["-c", RECORDER])
        .initialization_options(json!({"fast": true}))
        .settings(json!({"style": "plain"}))
        .language_id("objective-c");
    let bench = ToolBench::new(Lsp::new().server(server)).unwrap();
    bench.write("a.c", "int one;\n").unwrap();

    let heard = || bench.read("../heard").unwrap_or_default();
    let asked_about_the_file = async {
        while !heard().contains(r#""textDocument/documentSymbol""#) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        text = ask(&bench, "documentSymbol", "a.c") => panic!("{text}"),
        () = asked_about_the_file => {}
    }
    for expected in [
        r#""initializationOptions":{"fast":true}"#,
        r#""settings":{"style":"plain"}"#,
        r#""languageId":"objective-c""#,
    ] {
        assert!(heard().contains(expected), "{expected} is not in {}", heard());
    }
}
