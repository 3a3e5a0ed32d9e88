use serde_json::{Value, json};
use toolyard_core::Dialect;
use toolyard_registry::Entry;

use crate::support::entry;

fn grep() -> Entry {
    entry(json!({"type": "object", "required": ["pattern"], "additionalProperties": false,
        "properties": {
            "pattern": {"type": "string", "description": "What.", "minLength": 1},
            "-A": {"type": "integer", "minimum": 0},
            "mode": {"$ref": "#/$defs/mode"}},
        "$defs": {"mode": {"oneOf": [{"const": "a"}, {"const": "b"}]}}}))
}

fn with_field(schema: Value) -> Entry {
    entry(json!({"type": "object", "properties": {"x": schema}}))
}

#[test]
fn plain_dialects_keep_the_schema_with_its_keys_in_order() {
    let entry = with_field(json!({"type": "array", "description": "d"}));
    assert_eq!(
        entry.definition(Dialect::Anthropic).to_string(),
        r#"{"description":"","input_schema":{"properties":{"x":{"description":"d","type":"array"}},"type":"object"},"name":"T"}"#
    );
    let x = json!({"type": "array", "description": "d", "items": {}});
    assert_eq!(
        entry.definition(Dialect::OpenAi),
        json!({"type": "function", "function": {"name": "T", "description": "",
               "parameters": {"type": "object", "properties": {"x": x}}}})
    );
}

#[test]
fn strict_mode_requires_everything_and_its_nulls_come_back_as_absent() {
    let mode = json!({"anyOf": [
        {"type": "string", "enum": ["a"]}, {"type": "string", "enum": ["b"]}, {"type": "null"}]});
    assert_eq!(
        grep().definition(Dialect::OpenAiStrict)["function"],
        json!({"name": "T", "description": "", "strict": true, "parameters": {
            "type": "object", "additionalProperties": false, "required": ["-A", "mode", "pattern"],
            "properties": {
                "pattern": {"type": "string", "description": "What."},
                "-A": {"type": ["integer", "null"], "minimum": 0},
                "mode": mode}}})
    );
    let input = json!({"pattern": "p", "-A": null, "mode": null});
    assert_eq!(grep().check_input(&input).unwrap(), json!({"pattern": "p"}));
}

#[test]
fn gemini_gets_its_subset_and_a_renamed_parameter_maps_back() {
    let mode =
        json!({"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "string", "enum": ["b"]}]});
    assert_eq!(
        grep().definition(Dialect::Gemini),
        json!({"name": "T", "description": "", "parameters": {
            "type": "object", "required": ["pattern"], "properties": {
                "pattern": {"type": "string", "description": "What."},
                "_A": {"type": "integer", "minimum": 0},
                "mode": mode}}})
    );
    let input = json!({"pattern": "p", "_A": "2"});
    assert_eq!(grep().check_input(&input).unwrap(), json!({"pattern": "p", "-A": 2}));
    assert!(grep().check_input(&json!({"pattern": "p", "_A": 2, "-A": 3})).is_err());
}

#[test]
fn gemini_marks_null_with_a_flag_and_omits_empty_parameters() {
    let nullable = with_field(json!({"type": ["string", "null"]})).definition(Dialect::Gemini);
    assert_eq!(
        nullable["parameters"]["properties"]["x"],
        json!({"type": "string", "nullable": true})
    );
    assert_eq!(
        entry(json!({})).definition(Dialect::Gemini),
        json!({"name": "T", "description": ""})
    );
}

#[test]
fn every_renamed_parameter_is_distinct_and_maps_back() {
    let long = "x".repeat(70);
    let names = ["-a", "_a", ".a", "$a", "9", "", "größe", &long, &format!("{long}y")];
    let properties = names.iter().map(|name| (name.to_string(), json!({"const": name})));
    let entry =
        entry(json!({"properties": Value::Object(properties.collect()), "required": names}));
    let meant = Value::Object(names.iter().map(|name| (name.to_string(), json!(name))).collect());
    for (dialect, key) in [(Dialect::Gemini, "parameters"), (Dialect::Anthropic, "input_schema")] {
        let schema = &entry.definition(dialect)[key];
        let input = schema["required"].as_array().unwrap().iter().map(|name| {
            let name = name.as_str().unwrap();
            assert!(name.is_ascii() && (1..=64).contains(&name.len()) && !name.contains('$'));
            let property = &schema["properties"][name];
            (name.to_owned(), property.get("const").unwrap_or(&property["enum"][0]).clone())
        });
        assert_eq!(entry.check_input(&Value::Object(input.collect())).unwrap(), meant);
    }
}

#[test]
fn what_a_subset_cannot_express_is_sent_outside_it() {
    let deep = (0..11).fold(json!({"type": "string"}), |x, _| json!({"type": "array", "items": x}));
    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let looping = json!({"$ref": "#/properties/x"});
    for schema in [json!({}), json!({"type": "object"}), json!({"$ref": "#"}), looping, map, deep] {
        let entry = with_field(schema.clone());
        let function = &entry.definition(Dialect::OpenAiStrict)["function"];
        assert_eq!(function["strict"], false, "{schema}");
        assert_eq!(function["parameters"]["properties"]["x"], schema);
        let gemini = entry.definition(Dialect::Gemini);
        assert_eq!(gemini["parametersJsonSchema"]["properties"]["x"], schema);
    }
    let many = with_field(json!({"enum": (0..1001).collect::<Vec<_>>()}));
    assert_eq!(many.definition(Dialect::OpenAiStrict)["function"]["strict"], false);
}

#[test]
fn a_union_at_the_root_is_sent_flat_and_checked_in_full() {
    let entry = entry(json!({"oneOf": [
        {"properties": {"op": {"const": "get"}}, "required": ["op"]},
        {"properties": {"op": {"const": "set"}, "to": {"type": "integer"}}, "required": ["op", "to"]},
    ]}));
    assert_eq!(
        entry.definition(Dialect::Anthropic)["input_schema"],
        json!({"type": "object", "required": ["op"], "properties": {
            "op": {"anyOf": [{"const": "get"}, {"const": "set"}]}, "to": {"type": "integer"}}})
    );
    let input = json!({"op": "set", "to": "1"});
    assert_eq!(entry.check_input(&input).unwrap(), json!({"op": "set", "to": 1}));
    let error = entry.check_input(&json!({"op": "set"})).unwrap_err();
    assert!(error.message().contains("- `to` is required."), "{error}");
}

#[test]
fn an_older_draft_is_sent_as_the_current_one_and_checked_as_itself() {
    let pair = json!({"type": "array", "items": [{"type": "integer"}]});
    let entry = entry(json!({"$schema": "http://json-schema.org/draft-07/schema#", "anyOf": [
        {"properties": {"a": pair, "b": {"$ref": "#/anyOf/0/properties/a"}}}]}));
    assert_eq!(
        entry.definition(Dialect::Anthropic)["input_schema"]["properties"],
        json!({"a": {"type": "array", "prefixItems": [{"type": "integer"}]}, "b": {}})
    );
    assert_eq!(entry.check_input(&json!({"b": ["1"]})).unwrap(), json!({"b": [1]}));
    assert!(entry.check_input(&json!({"b": ["x"]})).is_err());
}
