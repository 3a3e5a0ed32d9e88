//! The slips that have only one possible meaning. Validation afterwards finds the rest.

use serde_json::{Map, Value};

use crate::definition::renames;
use crate::schema::{self, Types};

/// Above this, a float no longer names one integer.
const MAX_EXACT: f64 = 9_007_199_254_740_991.0;

/// The types of a schema's own fields, which tell at a glance that most input needs no adjusting.
pub(super) struct FieldTypes(Vec<(String, Types)>);

impl FieldTypes {
    pub(super) fn of(root: &Value) -> Self {
        let parts = schema::parts(root, &[root]);
        let mut fields = Vec::new();
        for (name, _) in parts.iter().filter_map(|part| schema::properties(part)).flatten() {
            fields.push((name.clone(), Types::of_any(root, &field_schemas(&parts, name))));
        }
        fields.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        Self(fields)
    }

    /// Whether the input has only known fields, each with a plain value of a type that it allows.
    pub(super) fn fit_already(&self, input: &Value) -> bool {
        let Some(fields) = input.as_object() else { return false };
        fields.iter().all(|(name, value)| {
            let is_plain = value.is_string() || value.is_number() || value.is_boolean();
            let found = self.0.binary_search_by(|field| field.0.cmp(name));
            is_plain && found.is_ok_and(|index| self.0[index].1.has(Types::of_value(value)))
        })
    }
}

/// Adjusts `value`, which is meant to fit at least one of `schemas`.
pub(super) fn fit(value: &mut Value, root: &Value, schemas: &[&Value]) {
    if schemas.is_empty() {
        return;
    }
    if value.is_string() || value.is_f64() {
        let types = Types::of_any(root, schemas);
        if !types.has(Types::of_value(value))
            && let Some(meant) = converted(value, types)
        {
            *value = meant;
        }
    }
    match value {
        Value::Object(fields) => fit_fields(fields, root, &schema::parts(root, schemas)),
        Value::Array(items) => {
            let parts = schema::parts(root, schemas);
            for (index, item) in items.iter_mut().enumerate() {
                fit(item, root, &item_schemas(&parts, index));
            }
        }
        _ => {}
    }
}

fn converted(value: &Value, types: Types) -> Option<Value> {
    let mut meant = match value {
        Value::String(text) => serde_json::from_str(text).ok()?,
        other => other.clone(),
    };
    // JSON Schema counts 3.0 as an integer, and serde does not.
    if meant.is_f64() && !types.has(Types::FRACTION) {
        let whole = meant.as_f64().filter(|n| n.fract() == 0.0 && n.abs() <= MAX_EXACT)?;
        meant = (whole as i64).into();
    }
    (!meant.is_null() && types.has(Types::of_value(&meant))).then_some(meant)
}

fn fit_fields(fields: &mut Map<String, Value>, root: &Value, parts: &[&Value]) {
    let declared = || parts.iter().filter_map(|part| schema::properties(part));
    let is_declared = |name: &str| declared().any(|properties| properties.contains_key(name));
    if !fields.keys().all(|name| is_declared(name)) {
        for (own, renamed) in declared().flat_map(renames) {
            if !fields.contains_key(own)
                && !is_declared(&renamed)
                && let Some(value) = fields.remove(&renamed)
            {
                fields.insert(own.to_owned(), value);
            }
        }
    }
    fields.retain(|name, value| {
        if value.is_boolean() || value.is_i64() {
            return true;
        }
        let schemas = field_schemas(parts, name);
        fit(value, root, &schemas);
        !value.is_null() || !is_declared(name) || {
            let types = Types::of_any(root, &schemas);
            let null_is_listed = types != Types::ANY && types.has(Types::NULL);
            null_is_listed || parts.iter().any(|part| schema::requires(part, name))
        }
    });
}

pub(super) fn field_schemas<'a>(parts: &[&'a Value], name: &str) -> Vec<&'a Value> {
    let named: Vec<_> =
        parts.iter().filter_map(|part| schema::properties(part)?.get(name)).collect();
    if !named.is_empty() || parts.iter().any(|part| part.get("patternProperties").is_some()) {
        return named;
    }
    let others = parts.iter().filter_map(|part| part.get("additionalProperties"));
    others.filter(|schema| schema.is_object()).collect()
}

pub(super) fn item_schemas<'a>(parts: &[&'a Value], index: usize) -> Vec<&'a Value> {
    let of_item = |part: &&'a Value| {
        schema::list(part, "prefixItems").get(index).or_else(|| match part.get("items")? {
            Value::Array(tuple) => tuple.get(index),
            each => Some(each),
        })
    };
    parts.iter().filter_map(of_item).collect()
}
