//! What makes APIs refuse a whole request, such as one union at a schema's root.

use serde_json::{Map, Value, json};

use crate::schema::{self, COMBINATORS};

/// The schema as one object that offers the properties of all its parts. It accepts more than the
/// original, which is still what input is checked against.
pub(super) fn flattened(original: &Value) -> Value {
    let mut flat = original.as_object().cloned().unwrap_or_default();
    let parts = schema::parts(original, &[original]);
    if parts.len() > 1 {
        let mut properties = Map::new();
        let declared = || parts.iter().filter_map(|part| schema::properties(part));
        for name in declared().flat_map(Map::keys) {
            properties.entry(name).or_insert_with(|| {
                let mut forms: Vec<&Value> = Vec::new();
                for form in declared().filter_map(|each| each.get(name)) {
                    if !forms.contains(&form) {
                        forms.push(form);
                    }
                }
                if let [only] = forms[..] { only.clone() } else { json!({"anyOf": forms}) }
            });
        }
        let is_required = |name: &&String| always_requires(original, original, name, &mut 256);
        let mut required: Vec<_> = properties.keys().filter(is_required).cloned().collect();
        required.sort();
        flat.insert("required".into(), required.into());
        flat.insert("properties".into(), properties.into());
    }
    let refused = ["$schema", "$ref", "not", "enum", "const", "if", "then", "else"];
    flat.retain(|key, _| !COMBINATORS.iter().chain(&refused).any(|keyword| keyword == key));
    flat.entry("properties").or_insert_with(|| json!({}));
    let mut flat = Value::Object(flat);
    let root = flat.clone();
    schema::each_subschema(&mut flat, &mut |fields| modernise(fields, &root));
    flat
}

/// APIs read every schema as draft 2020-12, and refuse a reference that leads nowhere, as one into
/// the root's union now does.
fn modernise(fields: &mut Map<String, Value>, root: &Value) {
    let pointer = fields.get("$ref").and_then(Value::as_str).and_then(|to| to.strip_prefix('#'));
    if pointer
        .is_some_and(|to| to.starts_with('/') && !to.contains('%') && root.pointer(to).is_none())
    {
        fields.remove("$ref");
    }
    if let Some(tuple) = fields.get("items").filter(|items| items.is_array()).cloned() {
        fields.remove("items");
        fields.insert("prefixItems".into(), tuple);
    }
    let is_bound = |keyword: &str| matches!(keyword, "exclusiveMinimum" | "exclusiveMaximum");
    fields.retain(|keyword, value| !(is_bound(keyword) && value.is_boolean()));
}

fn always_requires(root: &Value, schema: &Value, name: &str, visits: &mut usize) -> bool {
    let Some(left) = visits.checked_sub(1) else { return false };
    *visits = left;
    let mut inner = |part| always_requires(root, part, name, visits);
    schema::requires(schema, name)
        || schema::list(schema, "allOf").iter().chain(schema::target(root, schema)).any(&mut inner)
        || ["anyOf", "oneOf"].iter().any(|keyword| {
            let choices = schema::list(schema, keyword);
            !choices.is_empty() && choices.iter().all(&mut inner)
        })
}
