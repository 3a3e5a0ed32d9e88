//! A small project with a bug, and a script that fixes it through the real tools.

use serde_json::json;
use tempfile::TempDir;
use toolyard_test::{ScriptedModel, ScriptedReply};

pub(crate) const PROMPT: &str = "The tests fail. Find the bug and fix it.";
pub(crate) const RULES: [&str; 2] = ["Bash(sh test.sh)", "Edit(price.sh)"];

pub(crate) fn project() -> std::io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("toolyard-demo-").tempdir()?;
    std::fs::write(folder.path().join("price.sh"), include_str!("sample/price.sh"))?;
    std::fs::write(folder.path().join("test.sh"), include_str!("sample/test.sh"))?;
    Ok(folder)
}

pub(crate) fn model() -> ScriptedModel {
    let say = |text| ScriptedReply::new().text(text);
    let run_tests = || json!({"command": "sh test.sh"});
    let fix = json!({"file_path": "price.sh", "old_string": "-gt 10", "new_string": "-ge 10"});
    ScriptedModel::new([
        say("I'll look round first.")
            .call("Glob", json!({"pattern": "*.sh"}))
            .call("Grep", json!({"pattern": "total", "output_mode": "content"}))
            .call("Read", json!({"file_path": "price.sh"}))
            .call("Read", json!({"file_path": "test.sh"})),
        say("Now the failure itself.").call("Bash", run_tests()),
        say("Exactly ten should get the discount, but the test is `-gt`.")
            .call("Edit", fix)
            .call("Bash", run_tests()),
        say("Fixed: `total` now gives the discount from ten items on."),
    ])
}
