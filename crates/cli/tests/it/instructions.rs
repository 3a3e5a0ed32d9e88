//! What `toolyard run` reads before it starts, and keeps beside a transcript.

use serde_json::json;

use crate::model_server::{PROTOCOLS, Step};
use crate::run::run;
use crate::support::{BYPASS, Place};

#[test]
fn instructions_reach_the_model_over_every_protocol_unless_the_project_is_ignored() {
    let place = Place::new();
    place.write("../home/.claude/CLAUDE.md", "USER-RULE");
    place.write("AGENTS.md", "ROOT-RULE");
    place.write("api/CLAUDE.md", "API-RULE");
    place.write("api/a.txt", "text");
    let counts = |protocol, options: &[&str]| {
        let script = [Step::Call("Read", json!({"file_path": "api/a.txt"})), Step::Say("Done.")];
        let (ran, server) = run(&place, protocol, &script, options);
        assert_eq!(ran.code, Some(0), "{ran:?}");
        let body = server.bodies()[1].to_string();
        ["USER-RULE", "ROOT-RULE", "API-RULE"].map(|rule| body.matches(rule).count())
    };
    for protocol in PROTOCOLS {
        assert_eq!(counts(protocol, &[]), [1, 1, 1], "{protocol}");
    }
    assert_eq!(counts("anthropic", &["--no-project-config"]), [1, 0, 0]);
}

#[test]
fn a_later_run_of_a_transcript_can_read_a_stored_result() {
    let place = Place::new();
    let transcript = "--transcript=../talk.jsonl";
    let script = [Step::Call("Bash", json!({"command": "seq 100000"})), Step::Say("Done.")];
    run(&place, "openai", &script, &[transcript, BYPASS]);
    let mut stored = place.path("../talk.state/tool-results").read_dir().unwrap();
    let file = stored.next().unwrap().unwrap().path().canonicalize().unwrap();

    let read = json!({"file_path": file, "offset": 54_321, "limit": 1});
    let script = [Step::Call("Read", read), Step::Say("Done.")];
    let (_, server) = run(&place, "openai", &script, &[transcript]);
    assert!(server.bodies()[1].to_string().contains("\\t54321"));

    place.write("../talk.1.state", "mine");
    let (ran, _) = run(&place, "openai", &[], &["--transcript=../talk.1"]);
    assert!(ran.code == Some(2) && ran.stderr.contains("--state-dir"), "{ran:?}");
}
