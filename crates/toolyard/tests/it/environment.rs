//! The keys `env` and `passEnv`.

use serde_json::json;
use toolyard::prelude::*;

use crate::support::*;

async fn printed(machine: &Machine, trust: Trust, command: &str) -> String {
    let settings = machine.loader(trust).mode(Mode::BypassPermissions).load().unwrap();
    let call = ToolCall::new("a", "Bash", json!({"command": command}));
    machine.session(&settings).turn([call]).await.results()[0].text().trim().to_owned()
}

#[tokio::test]
async fn variables_of_trusted_files_reach_commands_and_the_higher_file_wins() {
    let machine = Machine::with(USER, json!({"env": {"A": "user", "B": 1}}).to_string());
    machine.write(PROJECT, json!({"env": {"A": "project $B"}}).to_string());
    assert_eq!(printed(&machine, Trust::Trusted, "echo \"$A,$B\"").await, "project $B,1");
    assert_eq!(printed(&machine, Trust::RestrictOnly, "echo \"$A,$B\"").await, "user,1");
    assert!(machine.warnings(Trust::RestrictOnly)[0].ends_with("is trusted: `env`"));
}

#[tokio::test]
async fn a_path_may_build_on_the_inherited_one() {
    let path = json!({"env": {"PATH": "${HOME}/bin:/opt/$HOMEBREW:$PATH"}});
    let machine = Machine::with(USER, path.to_string());
    let inherited = std::env::var("PATH").unwrap();
    let expected = format!("{}:/opt/$HOMEBREW:{inherited}", machine.path("home/bin").display());
    assert_eq!(printed(&machine, Trust::Trusted, "echo \"$PATH\"").await, expected);
}

#[tokio::test]
async fn a_models_key_reaches_commands_only_if_it_is_named() {
    let variables = json!({"ANTHROPIC_API_KEY": "made-up"});
    let machine = Machine::with(USER, json!({"env": variables}).to_string());
    let length = "echo ${#ANTHROPIC_API_KEY}";
    assert_eq!(printed(&machine, Trust::Trusted, length).await, "0");
    assert!(machine.warnings(Trust::Trusted)[0].contains("name it in `passEnv`"));
    machine.write(USER, json!({"env": variables, "passEnv": ["ANTHROPIC_API_KEY"]}).to_string());
    assert_eq!(printed(&machine, Trust::Trusted, length).await, "7");
}

#[tokio::test]
async fn a_faulty_variable_costs_only_itself() {
    let text = r#"{"env": {"A=B": "x", "LIST": [], "GOOD": "old", "GOOD": "new"}}"#;
    let machine = Machine::with(USER, text);
    assert_eq!(printed(&machine, Trust::Trusted, "echo $GOOD").await, "new");
    assert_eq!(machine.warnings(Trust::Trusted).len(), 3);
}
