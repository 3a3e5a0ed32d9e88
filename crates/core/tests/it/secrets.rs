use serde_json::json;
use toolyard_core::{EnvPolicy, Secrets};

fn secrets(values: &[&str]) -> Secrets {
    let secrets = Secrets::default();
    values.iter().for_each(|value| secrets.add(value));
    secrets
}

#[test]
fn overlapping_and_escaped_secrets_are_masked_whole() {
    let mut text = r#"abcdef, "p\"w", p"w"#.to_owned();
    secrets(&["abcd", "cdef", "p\"w\n", " "]).mask(&mut text);
    assert_eq!(text, r#"[secret], "[secret]", [secret]"#);
}

#[test]
fn a_secret_of_several_lines_is_masked_in_numbered_output() {
    let mut text = "1\tfirst-line-of-the-key\n2\tsecond-line-of-the-key".to_owned();
    secrets(&["first-line-of-the-key\nsecond-line-of-the-key"]).mask(&mut text);
    assert_eq!(text, "1\t[secret]\n2\t[secret]");
}

#[test]
fn json_is_masked_in_keys_and_values() {
    let mut value = json!({"hunter2": ["a hunter2", 2]});
    secrets(&["hunter2"]).mask_json(&mut value);
    assert_eq!(value, json!({"[secret]": ["a [secret]", 2]}));
}

#[test]
fn a_message_keeps_its_structure_and_encoded_data() {
    let message = |said: &str| {
        json!({"role": "user", "content": [
            {"type": "text", "text": said},
            {"type": "thinking", "thinking": said, "signature": "e"},
            {"type": "redacted_thinking", "data": "e"},
            {"type": "tool_use", "id": "e", "name": "Read", "input": {said: 1, "id": said}},
            {"type": "tool_result", "tool_use_id": "e", "is_error": false, "content": [
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "e"}},
                {"type": "document", "source": {"type": "text", "data": said}},
            ]},
        ]})
    };
    let plain = serde_json::from_value(message("e")).unwrap();
    assert_eq!(secrets(&["e"]).masked_message(&plain), message("[secret]"));
}

#[test]
fn what_a_server_attaches_loses_real_secrets_and_survives_short_ones() {
    let message = |short: &str, long: &str| {
        json!({"role": "assistant", "content": [
            {"type": "openai_reasoning", "reasoning": format!("It is {short}."), "seal": "e+e=", "echo": long},
            {"type": "text", "text": short, "openai_responses": {"item": {"phase": "final_answer"}}},
            {"type": "tool_use", "id": "a", "name": "T", "input": {"x": short},
             "gemini": {"thoughtSignature": "eeee"}},
        ]})
    };
    let plain = serde_json::from_value(message("e", "LONG-TOKEN")).unwrap();
    assert_eq!(
        secrets(&["e", "LONG-TOKEN"]).masked_message(&plain),
        message("[secret]", "[secret]")
    );
}

#[test]
fn a_stream_is_masked_however_it_is_split() {
    let stream = "é hunter2 hunhunter2 abcdef hunt".as_bytes();
    for size in 1..=stream.len() {
        let mut filter = secrets(&["hunter2", "abcd", "cdef"]).filter();
        let mut out: Vec<u8> = stream.chunks(size).flat_map(|piece| filter.push(piece)).collect();
        out.extend(filter.finish());
        assert_eq!(String::from_utf8(out).unwrap(), "é [secret] hun[secret] [secret] hunt");
    }
}

#[test]
fn names_that_look_secret_are_not_inherited() {
    let policy = EnvPolicy::default();
    let secret = "SHOP_API_KEY GH_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY npm_config__authToken \
                  MYSQL_PWD DB_PASS GITHUB_PAT API_KEY2";
    let plain =
        "PATH PWD OLDPWD HOME KEYBOARD TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME GIT_CONFIG_KEY_0";
    let passed = |names: &'static str| -> Vec<_> {
        names.split_whitespace().filter(|name| policy.passes(name)).collect()
    };
    assert_eq!(passed(secret), [""; 0]);
    assert_eq!(passed(plain).join(" "), plain);
}

#[test]
fn the_host_can_pass_more_or_less() {
    assert!(EnvPolicy::default().pass("GH_TOKEN").passes("GH_TOKEN"));
    assert!(EnvPolicy::everything().passes("GH_TOKEN"));
    let policy = EnvPolicy::only(["NO_SUCH_VARIABLE"]).set("A", "1").set("A", "2");
    assert_eq!(policy.current(), [("A".into(), "2".into())]);
}

#[test]
fn an_overlay_reaches_sub_agents_and_spares_what_is_pinned() {
    let mut state = toolyard_core::SessionState::default();
    state.env_policy = EnvPolicy::only(["PATH"]).set("A", "host").set("B", "host").pin("C", "host");
    let child = state.child("helper", toolyard_core::ChildKind::Fork);
    state.overlay_env(&EnvPolicy::default().set("A", "first").set("C", "first").unset("PATH"));
    state.overlay_env(&EnvPolicy::default().set("A", "second").unset("B").unset("C"));
    let expected = [("C".into(), "host".into()), ("A".into(), "second".into())];
    assert_eq!(child.child_env_policy().current(), expected);
}

#[test]
fn an_overlay_masks_its_secrets_but_not_words_numbers_or_paths() {
    let state = toolyard_core::SessionState::default();
    let overlay = EnvPolicy::default()
        .set("API_TOKEN", "made-up-value")
        .set("AWS_SECRET", "/made+up/Value")
        .set("POSTGRES_PASSWORD", "postgres")
        .set("MAX_THINKING_TOKENS", "31999")
        .set("APP_CREDENTIALS", "/etc/app.json")
        .set("TOKEN_FILE", "/run/token")
        .set("APP_MODE", "test-mode");
    state.overlay_env(&overlay);
    let kept = "postgres 31999 /etc/app.json /run/token test-mode";
    let mut text = format!("made-up-value /made+up/Value {kept}");
    state.secrets.mask(&mut text);
    assert_eq!(text, format!("[secret] [secret] {kept}"));
}
