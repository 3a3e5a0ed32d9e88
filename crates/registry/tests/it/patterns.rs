//! Patterns in the dialects that MCP servers write.

use serde_json::{Value, json};
use toolyard_core::{Dialect, SessionState};
use toolyard_registry::{Entry, Pool};

use crate::support::*;

const DRAFTS: [&str; 2] =
    ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"];

/// A server's tool with one field, `a`, in each draft.
fn served(field: &Value) -> [Entry; 2] {
    DRAFTS.map(|draft| {
        let schema = json!({
            "$schema": draft,
            "type": "object",
            "properties": {"a": field, "n": {"type": "integer"}},
            "definitions": {"word": {"pattern": r"^\w+\Z"}},
        });
        let (registry, _) = registry([], [Probe { schema, ..mcp("t", "") }]);
        assert_eq!(registry.rejected(), [], "{field}");
        let session = SessionState::default();
        Pool::new(registry.into(), &session, &all).get("t").unwrap()
    })
}

fn accepts(field: &Value, value: &Value) {
    for entry in served(field) {
        let checked = entry.check_input(&json!({"a": value}));
        assert!(checked.is_ok(), "{field} {value}: {checked:?}");
        assert!(entry.check_input(&json!({"a": value, "n": "x"})).is_err(), "{field}");
    }
}

#[test]
fn what_the_servers_dialect_accepts_is_accepted() {
    let many = "a".repeat(5000);
    for (pattern, text) in [
        (r"^[\w-.]+$", "a-b.c"),
        (r"\A[a-z]+\Z", "abc"),
        (r"^(?P<n>a)(?P=n)$", "aa"),
        (r"^(?<n>a)\k<n>$", "aa"),
        (r"^[\p{L} ]+$", "Zoë"),
        (r"^\p{L}$", "p{L}"),
        (r"^\w+ \d$", "Zoë ٣"),
        (r"^[a-z]+$", "abc\n"),
        (r"^.{2}$", "😀"),
        (r"^[^a]$", "é"),
        (r"^\\.$", "\\é"),
        (r"^é+$", "éé"),
        (r"^.$", "\r"),
        (r"(?<=a+)b", "aab"),
        (r"(?i)^abc$", "ABC"),
        (r"^https\:\/\/", "https://a"),
        (r"^\<a\>$", "<a>"),
        (r"^[a[\]]+$", "[a]"),
        (r"^[[:alpha:]]$", ":]"),
        (r"^[a&&b]$", "&"),
        (r"^[^]*$", "x"),
        (r"^a{,2}$", "aa"),
        (r"^a{ 2}$", "a{ 2}"),
        (r"^{a}$", "{a}"),
        (r"^(?:(a+)+\1b|a*)$", &many),
        (r"^(?:(a+)+b|a*)$", &many),
        (r"^(?:.{1,1000}){1,1000}$", &many),
        ("(", "not even a pattern"),
    ] {
        accepts(&json!({"type": "string", "pattern": pattern}), &json!(text));
        let closed = json!({"patternProperties": {pattern: {}}, "additionalProperties": false});
        accepts(&closed, &json!({text: 1}));
        accepts(&json!({"propertyNames": {"pattern": pattern}}), &json!({text: 1}));
    }
    accepts(&json!({"type": "string", "format": "regex"}), &json!(r"a\Z"));
    accepts(&json!({"type": "number", "maximum": null}), &json!(1));
}

#[test]
fn a_pattern_that_is_not_checked_never_counts_against_the_input() {
    let word = json!({"$ref": "#/definitions/word"});
    accepts(&json!({"not": word}), &json!("a b"));
    accepts(&json!({"if": word, "then": {"maxLength": 1}}), &json!("a b"));
    accepts(&json!({"oneOf": [word, {"pattern": " "}]}), &json!("a b"));
    accepts(&json!({"contains": word, "maxContains": 1}), &json!(["a", "a b"]));
    let again = json!({"items": {"$ref": "#/properties/a/oneOf/0"}, "oneOf": [word]});
    accepts(&again, &json!(["a"]));
}

#[test]
fn a_plain_pattern_is_still_checked_and_sent() {
    for pattern in [r"^[a-z][\w.-]{1,63}$", r"^(?:\d{4}-\d\d|latest)$", r"^[^/\s]+\/[^/]+$"] {
        for entry in served(&json!({"type": "string", "pattern": pattern})) {
            let refusal = entry.check_input(&json!({"a": "A B"})).unwrap_err();
            let expected = format!("`a` does not match \"{pattern}\"; it is \"A B\".");
            assert!(refusal.message().contains(&expected), "{refusal}");
            let definition = entry.definition(Dialect::Anthropic);
            assert_eq!(definition["input_schema"]["properties"]["a"]["pattern"], pattern);
        }
    }
    for entry in served(&json!({"patternProperties": {"^x-": {}}, "additionalProperties": false})) {
        assert!(entry.check_input(&json!({"a": {"y": 1}})).is_err());
    }
}

#[test]
fn text_that_every_dialect_refuses_is_refused() {
    for (pattern, text) in
        [(r"^[a-z]+\.md$", "é.md"), ("^[a-z]+$", "a\rb"), (r"^\w+$", "a\nb"), ("^.*$", "a\nb")]
    {
        for entry in served(&json!({"type": "string", "pattern": pattern})) {
            assert!(entry.check_input(&json!({"a": text})).is_err(), "{pattern} {text}");
        }
    }
}

#[test]
fn a_model_reads_any_other_pattern_in_the_description() {
    let field = json!({"type": "string", "description": "A key.", "pattern": "^(?!null$)"});
    let definition = served(&field)[0].definition(Dialect::Anthropic);
    let expected = json!({"type": "string", "description": "A key.\nPattern: ^(?!null$)"});
    assert_eq!(definition["input_schema"]["properties"]["a"], expected);
}

#[test]
fn a_hosts_own_pattern_is_checked_in_full() {
    let own = entry(json!({"properties": {"a": {"pattern": "^(?!-)[a-z-]+$"}}}));
    for refused in ["-a", "é", "a\n"] {
        assert!(own.check_input(&json!({"a": refused})).is_err(), "{refused}");
    }
}
