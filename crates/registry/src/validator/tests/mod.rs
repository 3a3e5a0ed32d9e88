//! The validator beside the `jsonschema` crate, and on schemas that would never let it finish.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod random;

use serde_json::{Value, json};

use super::{Fault, Validator};
use random::{DRAFTS, Random};

/// Compares the two on one schema, and returns how many of the values fit it.
fn compare(schema: &Value, values: &[Value]) -> Option<usize> {
    let theirs = jsonschema::options().offline().should_validate_formats(false).build(schema);
    let ours = Validator::new(schema);
    let refusals = (ours.as_ref().err(), theirs.as_ref().err());
    assert_eq!(ours.is_ok(), theirs.is_ok(), "{schema}\n{refusals:?}");
    let (ours, theirs) = ours.ok().zip(theirs.ok())?;
    let mut fitting = 0;
    for value in values {
        let fits = theirs.is_valid(value);
        assert_eq!(ours.is_valid(value), fits, "{schema}\n{value}");
        let faults = ours.faults(value);
        assert_eq!(faults.is_empty(), fits, "{schema}\n{value}");
        fitting += usize::from(fits);

        // Wherever they find a fault, we name that place or one within it.
        let places: Vec<_> = faults.iter().map(Fault::pointer).collect();
        for error in theirs.iter_errors(value) {
            let place = error.instance_path().as_str();
            // They also call a member unevaluated if it failed the keyword that evaluates it.
            let follows_another = error.schema_path().as_str().contains("/unevaluated");
            let is_named = places.iter().any(|ours| ours.starts_with(place));
            assert!(is_named || follows_another, "{schema}\n{value}\n{error} at {place}");
        }
    }
    Some(fitting)
}

#[test]
fn random_schemas_and_values_get_the_verdicts_of_jsonschema() {
    let mut checked = 0;
    let mut fitting = 0;
    for seed in 0..4000 {
        let mut random = Random::new(seed, u32::MAX);
        let schema = random.document();
        let values: Vec<_> = (0..30).map(|_| random.value(3)).collect();
        if let Some(count) = compare(&schema, &values) {
            checked += values.len();
            fitting += count;
        }
    }
    assert!(fitting > 15_000 && checked - fitting > 15_000, "{fitting} of {checked} fit");
}

#[test]
fn a_malformed_schema_is_refused_exactly_when_jsonschema_refuses_it() {
    let mut refused = 0;
    for seed in 0..4000 {
        let mut random = Random::new(seed, 20);
        let schema = random.document();
        refused += usize::from(compare(&schema, &[random.value(3)]).is_none());
    }
    assert!((1000..3000).contains(&refused), "{refused}");
}

#[test]
fn a_part_that_names_another_draft_is_read_by_that_draft() {
    let old = json!({"$schema": DRAFTS[0], "maximum": 3, "exclusiveMaximum": true});
    assert_eq!(compare(&json!({"items": old}), &[json!([2]), json!([3])]), Some(1));
    let mixed = json!({"$schema": DRAFTS[0], "maximum": 3, "exclusiveMaximum": 3});
    assert_eq!(compare(&json!({"items": mixed}), &[]), None);
}

#[test]
fn a_faulty_schema_says_where_and_why() {
    let reason = |schema| Validator::new(&schema).err().unwrap();
    assert_eq!(
        reason(json!({"properties": {"a": {"minLength": -1}}})),
        "at /properties/a/minLength, -1 is less than the minimum of 0"
    );
    assert_eq!(
        reason(json!({"$ref": "#/parts/a", "parts": {"a": {"required": true}}})),
        "`required` must be an array of strings, not true"
    );
    assert_eq!(
        reason(json!({"$schema": DRAFTS[2], "items": {"items": [{"minLength": -1}]}})),
        "at /items/items/0/minLength, -1 is less than the minimum of 0"
    );
    assert_eq!(
        reason(json!({"$ref": "urn:other"})),
        "it refers to urn:other, and no other document is fetched"
    );
    assert_eq!(reason(json!({"pattern": "("})), r#""(" is not a regular expression"#);
}

/// Each definition is `link` of a reference to the next, and the last one wants a string.
fn chain(length: usize, link: fn(Value) -> Value) -> Validator {
    let to = |index| json!({"$ref": format!("#/$defs/{index}")});
    let mut schema = to(0);
    for index in 0..length {
        schema["$defs"][index.to_string()] = link(to(index + 1));
    }
    schema["$defs"][length.to_string()] = json!({"type": "string"});
    Validator::new(&schema).unwrap()
}

#[test]
fn references_that_fork_and_meet_again_are_not_followed_every_way() {
    for link in [
        |next| json!({"allOf": [next, next]}),
        |next| json!({"anyOf": [next, next], "unevaluatedProperties": false}),
    ] {
        let validator = chain(100, link);
        assert!(validator.is_valid(&json!("a")));
        assert!(!validator.is_valid(&json!({})));
        assert!(!validator.faults(&json!({})).is_empty());
    }
}

#[test]
fn dynamic_anchors_are_not_entered_in_every_order() {
    let both = |level| ["a", "b"].map(|side| json!({"$ref": format!("urn:{side}{level}")}));
    let mut schema = json!({"allOf": both(0)});
    for level in 0..=40 {
        for side in ["a", "b"] {
            let id = format!("urn:{side}{level}");
            schema["$defs"][&id] = json!({"$id": id, "$dynamicAnchor": "node"});
            if level < 40 {
                schema["$defs"][&id]["allOf"] = json!(both(level + 1));
            }
        }
    }
    let validator = Validator::new(&schema).unwrap();
    assert!(!validator.is_valid(&json!(1)));
    assert!(validator.faults(&json!(1))[0].kind.rule().contains("too many dynamic anchors"));
}

#[test]
fn what_cannot_be_decided_is_refused_even_under_a_not() {
    let deep = chain(3001, |next| json!({"not": next}));
    let slow = Validator::new(&json!({"not": {"pattern": r"^(?:(a+)+\1b)$"}})).unwrap();
    for (validator, reason) in [(deep, "nested too deeply"), (slow, "too many steps")] {
        let value = json!("a".repeat(100));
        assert!(!validator.is_valid(&value));
        assert!(validator.faults(&value)[0].kind.rule().contains(reason));
    }
}

#[test]
fn the_deepest_json_that_parses_can_be_checked() {
    let text = format!("{}{{}}{}", r#"{"not":"#.repeat(126), "}".repeat(126));
    let deep: Value = text.parse().unwrap();
    assert!(Validator::new(&deep).unwrap().is_valid(&json!(1)));
}
