//! What the binary makes of a server's instructions, prompts, hints and questions.

use serde_json::json;

use crate::model_server::{ModelServer, Step};
use crate::support::{BYPASS, Place, turn};

const CONFIG: &str = "--mcp-config=mcp.json";

fn with_server() -> Place {
    let place = Place::new();
    place.write("server.py", include_str!("offering_server.py"));
    place.write("mcp.json", json!({"shop": {"command": "mcp-python", "args": ["server.py"]}}));
    place
}

#[test]
#[ignore = "needs mcp-python"]
fn run_takes_a_prompt_as_a_command_and_gives_the_model_the_instructions() {
    let place = with_server();
    let model = ModelServer::start("anthropic", [Step::Say("ANSWER")]);
    let run =
        |line| place.run(&["run", "--model=anthropic/m", "--base-url", &model.url, CONFIG, line]);

    let refused = run("/mcp__shop__restock");
    assert!(refused.stderr.contains("write /mcp__shop__restock <item> [why]"), "{refused:?}");
    assert_eq!((refused.code, model.bodies().len()), (Some(2), 0));

    assert_eq!(run("/mcp__shop__restock tea it's cold").stdout, "ANSWER\n");
    let sent = model.bodies().remove(0);
    assert!(sent["messages"].to_string().contains("Order more tea, because it's cold."), "{sent}");
    assert!(sent["system"].to_string().contains("> Look up the stock before you order."), "{sent}");
}

#[test]
#[ignore = "needs mcp-python"]
fn a_host_of_exec_can_get_the_instructions_and_doctor_lists_the_prompts() {
    let place = with_server();
    let prompt = place.run(&["tools", "--system-prompt", CONFIG]).stdout;
    assert!(prompt.contains("> Look up the stock before you order."), "{prompt}");
    let report = place.run(&["doctor", CONFIG]).stdout;
    assert!(report.contains("prompt   /mcp__shop__restock Orders more."), "{report}");
}

#[test]
#[ignore = "needs mcp-python"]
fn only_trusted_settings_let_plan_mode_use_a_servers_hints() {
    let place = with_server();
    place.write(".toolyard/settings.json", json!({"trustMcpReadOnlyHints": ["shop"]}));
    let calls = [turn("mcp__shop__stock", json!({})), turn("mcp__shop__order", json!({}))];
    let options = [CONFIG, "--permission-mode=plan", "--allow=mcp__shop"];

    let untrusted = place.exec(&options, &calls).texts();
    assert!(untrusted.iter().all(|text| text.contains("Plan mode is on")), "{untrusted:?}");
    let trusted = place.exec(&[&options[..], &["--trust"]].concat(), &calls).texts();
    assert!(trusted[0] == "Three are left." && trusted[1].contains("Plan mode"), "{trusted:?}");
}

#[test]
#[ignore = "needs mcp-python"]
fn a_call_that_needs_an_answer_fails_at_once_with_nobody_to_ask() {
    let ran = with_server().exec(&[CONFIG, BYPASS], &[turn("mcp__shop__order", json!({}))]);
    assert!(ran.texts()[0].contains("has a question for the user, and there is nobody"), "{ran:?}");
}
