//! The status line: what the command in the settings prints.

use std::time::Duration;

use serde_json::json;
use toolyard::BoxError;
use toolyard::agent::Agent;
use toolyard::process::Command;

pub(crate) async fn line(command: &str, agent: &Agent) -> Result<String, BoxError> {
    let state = agent.session().state();
    let directories = agent.session().directories();
    let cwd = &directories.cwd;
    let model = &state.model_info.name;
    let input = json!({
        "session_id": state.id,
        "cwd": cwd.to_string_lossy(),
        "workspace": {"current_dir": cwd.to_string_lossy()},
        "model": {"id": model, "display_name": model},
        "permission_mode": agent.session().mode(),
        "total_tokens": agent.usage().total(),
    });
    let output = Command::new("bash")
        .args(["-c", command])
        .envs(state.env_policy.current())
        .current_dir(cwd)
        .stdin(input.to_string())
        .max_output(4096)
        .run(Duration::from_secs(3))
        .await?;
    if output.timed_out() {
        return Err("it took over three seconds".into());
    }
    let shown = if output.success() { &output.stdout } else { &output.stderr };
    let mut text = String::from_utf8_lossy(shown).into_owned();
    state.secrets.mask(&mut text);
    let text = without_colours(text.lines().next().unwrap_or_default());
    if output.success() { Ok(text) } else { Err(text.into()) }
}

/// Removes the terminal's escape sequences, each of which runs from `ESC [` to the next letter.
fn without_colours(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((_sequence, after)) = part.split_once(char::is_alphabetic) {
            plain.push_str(after);
        }
    }
    plain
}
