//! Reading JSON Schemas, which may be a stranger's: references can dangle or loop.

use referencing::Draft;
use serde_json::{Map, Value, json};

use crate::patterns;
use crate::validator::{self, Validator};

pub(crate) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// How many subschemas one question about a schema may visit.
const MAX_VISITS: usize = 256;

/// The schema with `"type": "object"` at its root and its keys in order.
pub(crate) fn with_object_root(mut schema: Value) -> Result<Value, String> {
    let is_object = schema.is_object() && Types::of(&schema, &schema).has(Types::OBJECT);
    let Some(root) = schema.as_object_mut().filter(|_| is_object) else {
        return Err("its root must be an object; use a struct, or `NoInput` for none".into());
    };
    root.insert("type".into(), "object".into());
    // Any other meta-schema would have to be fetched.
    let draft = root.get("$schema").and_then(Value::as_str).unwrap_or_default();
    if Draft::from_schema_uri(draft) == Draft::Unknown {
        root.remove("$schema");
    }
    schema.sort_all_objects();
    Ok(schema)
}

/// Compiles an MCP server's schema, whose patterns may be in any dialect.
pub(crate) fn compile_served(schema: &Value) -> Result<Validator, String> {
    Validator::with_patterns(&patterns::for_checking(schema), patterns::lenient)
}

/// Finds faults in a schema, compiling it only if it has an unusual reference.
pub(crate) fn check(schema: &Value) -> Result<(), String> {
    validator::check_schema(schema)?;
    if has_unresolved_reference(schema, schema) { Validator::new(schema).map(drop) } else { Ok(()) }
}

/// Only the names and the types of a schema's own fields, and which are required. Whatever the
/// schema holds, this is quick to check.
pub(crate) fn outline(schema: &Value) -> Value {
    let mut fields = Map::new();
    let mut required = Vec::new();
    for (name, field) in properties(schema).into_iter().flatten().take(MAX_VISITS) {
        let mut outlined = json!({});
        if let Some(types) = field.get("type") {
            outlined["type"] = Types::of(&Value::Null, &json!({"type": types})).names().into();
        }
        fields.insert(name.clone(), outlined);
        if requires(schema, name) {
            required.push(name);
        }
    }
    json!({"type": "object", "properties": fields, "required": required})
}

/// JSON has no infinity, so a bound that is infinite arrives as null.
pub(crate) fn remove_null_bounds(schema: &mut Value) {
    let is_bound =
        |keyword: &str| ["min", "max", "exclusiveM"].iter().any(|start| keyword.starts_with(start));
    each_subschema(schema, &mut |fields| {
        fields.retain(|keyword, value| !(value.is_null() && is_bound(keyword)));
    });
}

fn has_unresolved_reference(root: &Value, schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            (schema["$ref"].is_string() && target(root, schema).is_none())
                || fields.values().any(|value| has_unresolved_reference(root, value))
        }
        Value::Array(items) => items.iter().any(|item| has_unresolved_reference(root, item)),
        _ => false,
    }
}

/// What a schema's `$ref` points to within `root`.
pub(crate) fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

/// The items of an array keyword.
pub(crate) fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(crate) fn properties(schema: &Value) -> Option<&Map<String, Value>> {
    schema.get("properties")?.as_object()
}

pub(crate) fn requires(schema: &Value, name: &str) -> bool {
    list(schema, "required").iter().any(|required| required == name)
}

/// The given schemas, and all that they refer to or combine.
pub(crate) fn parts<'a>(root: &'a Value, schemas: &[&'a Value]) -> Vec<&'a Value> {
    let mut found = schemas.to_vec();
    let mut next = 0;
    while let Some(&schema) = found.get(next).filter(|_| next < MAX_VISITS) {
        let combined = COMBINATORS.iter().flat_map(|keyword| list(schema, keyword));
        for part in target(root, schema).into_iter().chain(combined) {
            if !found.iter().any(|seen| std::ptr::eq(*seen, part)) {
                found.push(part);
            }
        }
        next += 1;
    }
    found
}

/// Calls `visit` on a schema and on every schema within it, innermost first.
pub(crate) fn each_subschema(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(fields) = schema else { return };
    for (keyword, value) in fields.iter_mut() {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas"
                | "dependencies",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(|inner| each_subschema(inner, visit));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|inner| each_subschema(inner, visit));
            }
            (
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else"
                | "contentSchema",
                inner,
            ) => each_subschema(inner, visit),
            _ => {}
        }
    }
    visit(fields);
}

/// A set of JSON types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const INTEGER: Self = Self(2);
    pub(crate) const FRACTION: Self = Self(4);
    pub(crate) const STRING: Self = Self(8);
    pub(crate) const OBJECT: Self = Self(16);
    const ARRAY: Self = Self(32);
    const BOOLEAN: Self = Self(64);
    pub(crate) const ANY: Self = Self(127);

    /// The types that a schema does not rule out.
    pub(crate) fn of(root: &Value, schema: &Value) -> Self {
        Self::within(root, schema, &mut { MAX_VISITS })
    }

    /// The types that at least one of the schemas does not rule out.
    pub(crate) fn of_any(root: &Value, schemas: &[&Value]) -> Self {
        Self::union(schemas.iter().map(|schema| Self::of(root, schema)))
    }

    /// The types that the value of a `type` keyword names, if it names nothing else.
    pub(crate) fn listed(value: &Value) -> Option<Self> {
        let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut all = 0;
        for name in names {
            let types = Self::named(name.as_str()?);
            if types == Self::NONE {
                return None;
            }
            all |= types.0;
        }
        Some(Self(all))
    }

    pub(crate) fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.is_f64() => Self::FRACTION,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub(crate) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Their names in JSON Schema.
    pub(crate) fn names(self) -> Vec<&'static str> {
        let number = if self.has(Self::FRACTION) { "number" } else { "integer" };
        let names = ["string", number, "boolean", "array", "object", "null"];
        names.into_iter().filter(|name| self.has(Self::named(name))).collect()
    }

    fn named(name: &str) -> Self {
        match name {
            "null" => Self::NULL,
            "boolean" => Self::BOOLEAN,
            "integer" => Self::INTEGER,
            "number" => Self(Self::INTEGER.0 | Self::FRACTION.0),
            "string" => Self::STRING,
            "array" => Self::ARRAY,
            "object" => Self::OBJECT,
            _ => Self::NONE,
        }
    }

    fn union(each: impl Iterator<Item = Self>) -> Self {
        Self(each.fold(0, |all, types| all | types.0))
    }

    fn within(root: &Value, schema: &Value, visits: &mut usize) -> Self {
        let Some(fields) = schema.as_object().filter(|_| *visits > 0) else { return Self::ANY };
        *visits -= 1;
        let mut inner = |schema| Self::within(root, schema, visits);
        let allowed = fields.iter().map(|(keyword, value)| match (keyword.as_str(), value) {
            ("type", Value::String(name)) => Self::named(name),
            ("type", Value::Array(names)) => {
                Self::union(names.iter().filter_map(Value::as_str).map(Self::named))
            }
            ("const", value) => Self::of_value(value),
            ("enum", Value::Array(values)) => Self::union(values.iter().map(Self::of_value)),
            ("anyOf" | "oneOf", Value::Array(choices)) => {
                Self::union(choices.iter().map(&mut inner))
            }
            ("allOf", Value::Array(all)) => Self::intersection(all.iter().map(&mut inner)),
            ("$ref", _) => target(root, schema).map_or(Self::ANY, &mut inner),
            _ => Self::ANY,
        });
        Self::intersection(allowed)
    }

    fn intersection(each: impl Iterator<Item = Self>) -> Self {
        Self(each.fold(Self::ANY.0, |all, types| all & types.0))
    }
}
