use serde_json::{Value, json};
use toolyard_core::FailureKind;
use toolyard_registry::Entry;

use crate::support::entry;

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required,
           "additionalProperties": false})
}

fn read() -> Entry {
    let limit = json!({"type": "integer", "minimum": 1});
    let fields =
        json!({"file_path": {"type": "string"}, "limit": limit, "mode": {"enum": ["text", "hex"]}});
    entry(object(fields, &["file_path"]))
}

/// What becomes of `value` in an optional field with this schema.
fn field(schema: Value, value: Value) -> Option<Value> {
    entry(object(json!({"x": schema}), &[])).check_input(&json!({"x": value})).ok()
}

fn problems(entry: &Entry, input: Value) -> Vec<String> {
    let error = entry.check_input(&input).unwrap_err();
    assert_eq!(error.kind(), FailureKind::Invalid);
    error.message().lines().filter_map(|line| line.strip_prefix("- ")).map(Into::into).collect()
}

#[test]
fn strings_are_converted_where_the_schema_rules_them_out() {
    for (schema, sent, meant) in [
        (json!({"type": "integer"}), json!(" -3 "), json!(-3)),
        (json!({"type": "integer"}), json!(3.0), json!(3)),
        (json!({"type": "number"}), json!("0.5"), json!(0.5)),
        (json!({"type": ["boolean", "null"]}), json!("true"), json!(true)),
        (json!({"enum": [1, 2]}), json!("2"), json!(2)),
        (
            json!({"type": "array", "items": {"type": "integer"}}),
            json!(r#"["1",2]"#),
            json!([1, 2]),
        ),
        (json!({"anyOf": [{"type": "object"}, {"type": "null"}]}), json!("{}"), json!({})),
        (json!({"additionalProperties": {"type": "integer"}}), json!({"a": "1"}), json!({"a": 1})),
        (json!({"prefixItems": [{}, {"type": "integer"}]}), json!(["1", "1"]), json!(["1", 1])),
    ] {
        assert_eq!(field(schema, sent), Some(json!({"x": meant})));
    }
}

#[test]
fn strings_stay_where_the_schema_allows_them() {
    for schema in [
        json!({"type": "string"}),
        json!({}),
        json!({"type": ["integer", "string"]}),
        json!({"anyOf": [{"type": "integer"}, {"minLength": 1}]}),
    ] {
        assert_eq!(field(schema, json!("3")), Some(json!({"x": "3"})));
    }
}

#[test]
fn nothing_is_guessed() {
    for (kind, sent) in [
        ("integer", json!("3.5")),
        ("integer", json!("3 lines")),
        ("integer", json!("")),
        ("integer", json!("null")),
        ("integer", json!("123456789012345678901234567890")),
        ("boolean", json!("yes")),
        ("boolean", json!(1)),
        ("string", json!(3)),
        ("array", json!("a")),
        ("array", json!("[1, 2")),
    ] {
        assert_eq!(field(json!({"type": kind}), sent.clone()), None, "{sent} as {kind}");
    }
}

#[test]
fn null_means_absent_unless_the_schema_lists_it() {
    assert_eq!(field(json!({"type": "string"}), Value::Null), Some(json!({})));
    assert_eq!(field(json!({}), Value::Null), Some(json!({})));
    assert_eq!(field(json!({"type": ["string", "null"]}), Value::Null), Some(json!({"x": null})));
    let nested = json!({"items": object(json!({"y": {"type": "string"}}), &[])});
    assert_eq!(field(nested, json!([{"y": null}])), Some(json!({"x": [{}]})));
    assert_eq!(
        problems(&read(), json!({"file_path": null})),
        ["`file_path` must be string, not null."]
    );
}

#[test]
fn argument_text_is_parsed_and_none_means_an_empty_object() {
    assert_eq!(
        read().check_input(&json!(r#"{"file_path":"a"}"#)).unwrap(),
        json!({"file_path": "a"})
    );
    for none in [json!(""), json!(" \n"), json!("null"), Value::Null] {
        assert_eq!(entry(object(json!({}), &[])).check_input(&none).unwrap(), json!({}));
    }
}

#[test]
fn no_prefix_of_the_arguments_is_accepted() {
    let (entry, whole) = (read(), r#"{"file_path":"a}","limit":12}"#);
    for end in 1..whole.len() {
        assert!(problems(&entry, json!(whole[..end]))[0].contains("cut off"), "{end}");
    }
}

#[test]
fn one_error_lists_every_problem_and_the_expected_shape() {
    let input = json!({"filepath": "a", "limit": "many", "mode": "Hex", "zzz": 1});
    assert_eq!(
        read().check_input(&input).unwrap_err().message(),
        r#"Invalid input for T, so it was not run:
- `file_path` is required.
- `filepath` is not a known field. Did you mean `file_path`?
- `limit` must be integer, not "many".
- `mode` must be "text" | "hex", not "Hex". Did you mean `hex`?
- `zzz` is not a known field.
Call it again with: {file_path: string, limit?: integer, mode?: "text" | "hex"}"#
    );
}

#[test]
fn other_faults_name_their_place() {
    assert_eq!(problems(&read(), json!([1])), ["The input must be a JSON object, not [1]."]);
    assert_eq!(
        problems(&read(), json!({"file_path": "a", "limit": 0})),
        ["`limit` is less than the minimum of 1; it is 0."]
    );
    assert_eq!(
        problems(&entry(object(json!({}), &[])), json!({"a": 1})),
        ["`a` is not a known field."]
    );
    let edit = object(json!({"old": {"type": "string"}}), &["old"]);
    let edits = json!({"anyOf": [{"type": "array", "items": edit}, {"type": "null"}]});
    assert_eq!(
        problems(&entry(object(json!({"edits": edits}), &[])), json!({"edits": [{"old": ""}, {}]})),
        ["`edits[1].old` is required."]
    );
}

#[test]
fn each_kind_of_rule_says_what_it_wants() {
    for (schema, sent, problem) in [
        (json!({"exclusiveMinimum": 0}), json!(0), "`x` must be greater than 0; it is 0."),
        (json!({"multipleOf": 0.1}), json!(0.25), "`x` is not a multiple of 0.1; it is 0.25."),
        (json!({"maxLength": 1}), json!("éé"), r#"`x` is longer than 1 character; it is "éé"."#),
        (json!({"minItems": 2}), json!([1]), "`x` has less than 2 items; it is [1]."),
        (json!({"uniqueItems": true}), json!([1, 1]), "`x` has the same item twice; it is [1,1]."),
        (json!({"items": false}), json!([1]), "`x[0]` is not allowed; it is 1."),
        (json!({"not": {"const": 1}}), json!(1), r#"`x` must not fit {"const":1}; it is 1."#),
        (json!({"dependentRequired": {"a": ["b"]}}), json!({"a": 1}), "`x.b` is required."),
        (json!({"unevaluatedProperties": false}), json!({"a": 1}), "`x.a` is not a known field."),
        (
            json!({"contains": {"const": 1}}),
            json!([2]),
            r#"`x` must have at least 1 item fitting {"const":1}; it is [2]."#,
        ),
        (
            json!({"propertyNames": {"pattern": "^b"}}),
            json!({"a": 1}),
            r#"`x` has the name "a", which does not match "^b"; it is {"a":1}."#,
        ),
    ] {
        let entry = entry(object(json!({"x": schema}), &[]));
        assert_eq!(problems(&entry, json!({"x": sent})), [problem]);
    }
}

/// A tool whose field `x` is a tree. Each node has one of twenty forms, told apart by `kind`.
fn tree() -> Entry {
    let node = json!({"$ref": "#/$defs/node"});
    let form = |kind| {
        let kind = json!({"const": format!("kind{kind}")});
        let children = json!({"type": "array", "items": node});
        object(json!({"kind": kind, "size": {"type": "integer"}, "children": children}), &["kind"])
    };
    let forms: Vec<_> = (0..20).map(form).collect();
    entry(json!({"properties": {"x": node}, "$defs": {"node": {"oneOf": forms}}}))
}

#[test]
fn a_fault_deep_within_unions_is_named() {
    let mut sent = json!({"kind": "kind3", "size": "big"});
    for _ in 0..12 {
        sent = json!({"kind": "kind19", "children": [sent]});
    }
    let place = format!("x{}.size", ".children[0]".repeat(12));
    let problem = format!(r#"`{place}` must be integer, not "big"."#);
    assert_eq!(problems(&tree(), json!({"x": sent})), [problem]);
}

#[test]
fn unions_that_fit_at_no_depth_are_not_explained_every_way() {
    let mut sent = json!({"kind": "other"});
    for _ in 0..20 {
        sent = json!({"kind": "other", "children": [sent]});
    }
    let found = problems(&tree(), json!({"x": sent}));
    assert!(found[0].starts_with("`x` fits none of its forms: ("), "{found:?}");
}

#[test]
fn many_faults_against_one_choice_do_not_hide_which_was_meant() {
    let list = json!({"type": "array", "items": {"type": "string"}});
    let entry = entry(object(json!({"x": {"anyOf": [list, {"type": "null"}]}}), &[]));
    let found = problems(&entry, json!({"x": vec![1; 20_000]}));
    assert_eq!(found[0], "`x[0]` must be string, not 1.");
}

#[test]
fn a_union_at_the_root_says_what_each_form_needs() {
    let either = entry(json!({"properties": {"a": {}, "b": {}},
                              "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}));
    assert_eq!(
        problems(&either, json!({})),
        ["The input fits none of its forms: (`a` is required.) or (`b` is required.)"]
    );
}

#[test]
fn an_error_stays_short_whatever_was_sent() {
    let fields = (0..5_000).map(|n| (format!("{n}{}", "é".repeat(500)), json!(1)));
    let mut input = Value::Object(fields.collect());
    input["limit"] = "x".repeat(100_000).into();
    assert!(read().check_input(&input).unwrap_err().message().len() < 5_000);
}

#[test]
fn references_are_followed_even_in_a_loop() {
    let tree = entry(json!({"type": "object", "properties": {
        "n": {"$ref": "#/$defs/n"}, "next": {"$ref": "#"}}, "$defs": {"n": {"type": "integer"}}}));
    let input = json!({"next": {"n": "1", "next": null}});
    assert_eq!(tree.check_input(&input).unwrap(), json!({"next": {"n": 1}}));
    let endless = json!({"anyOf": [{"$ref": "#/properties/x"}, {"$ref": "#/properties/x"}]});
    assert_eq!(field(endless, json!("1")), Some(json!({"x": "1"})));
}

#[test]
fn a_remote_reference_is_never_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema", listener.local_addr().unwrap());
    let error =
        entry(object(json!({"x": {"$ref": url}}), &[])).check_input(&json!({})).unwrap_err();
    assert!(error.message().contains("schema is faulty"), "{error}");
    assert!(entry(json!({"$schema": url})).check_input(&json!({})).is_ok());
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
