//! The two APIs that take only part of JSON Schema: OpenAI in strict mode, and Gemini.
//!
//! A constraint that the subset lacks is left out, since input is checked against the original
//! anyway. A schema whose values the subset cannot express at all (a free-form object, any value,
//! recursion) gives `None`.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{is_identifier, rename_properties};
use crate::schema::{self, Types};

const MAX_LEVELS: usize = 10;
const MAX_PROPERTIES: usize = 5_000;
const MAX_ENUM_VALUES: usize = 1_000;
/// Bounds the work on references that loop or multiply.
const MAX_STEPS: usize = 20_000;
const MAX_HOPS: usize = 64;
/// About what a written schema takes in memory, however small it is.
const BYTES_OF_A_STEP: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Subset {
    Strict,
    Gemini,
}

pub(super) fn strict(schema: &Value, room: Option<usize>) -> Option<Value> {
    let mut writer = Writer::new(schema, Subset::Strict, room);
    let written = writer.write(schema, 1)?;
    (writer.properties <= MAX_PROPERTIES && writer.enum_values <= MAX_ENUM_VALUES)
        .then(|| written.into())
}

pub(super) fn gemini(schema: &Value, room: Option<usize>) -> Option<Value> {
    Writer::new(schema, Subset::Gemini, room).write(schema, 1).map(Value::from)
}

type Schema = Map<String, Value>;

struct Writer<'a> {
    root: &'a Value,
    subset: Subset,
    /// The bytes that may still be written, if they are limited.
    room: Option<usize>,
    steps: usize,
    hops: usize,
    properties: usize,
    enum_values: usize,
}

impl<'a> Writer<'a> {
    fn new(root: &'a Value, subset: Subset, room: Option<usize>) -> Self {
        Self { root, subset, room, steps: 0, hops: 0, properties: 0, enum_values: 0 }
    }

    fn write(&mut self, schema: &Value, level: usize) -> Option<Schema> {
        self.steps += 1;
        self.hops += 1;
        if self.steps > MAX_STEPS || self.hops > MAX_HOPS {
            return None;
        }
        if let Some(room) = &mut self.room {
            *room = room.checked_sub(own_bytes(schema))?;
        }
        let mut written = self.structure(schema, level)?;
        self.hops -= 1;
        if let Some(description) = schema.get("description") {
            written.insert("description".into(), description.clone());
        }
        Some(written)
    }

    fn structure(&mut self, schema: &Value, level: usize) -> Option<Schema> {
        let own_structure = schema.get("properties").or(schema.get("items")).is_some();
        let union = match schema.get("anyOf").or(schema.get("oneOf")) {
            Some(choices) => Some(choices.as_array()?),
            None => None,
        };
        let wrapped = match schema::list(schema, "allOf") {
            [] if schema.get("$ref").is_some() => Some(schema::target(self.root, schema)?),
            [] => None,
            [only] => Some(only),
            _ => return None,
        };
        let mut choices = Vec::new();
        match (wrapped, union) {
            (Some(_), _) | (_, Some(_)) if own_structure => return None,
            (Some(inner), _) => return self.write(inner, level),
            (None, Some(union)) => {
                for choice in union {
                    choices.push(self.write(choice, level)?);
                }
            }
            (None, None) => {
                let types = Some(Types::of(self.root, schema)).filter(|t| *t != Types::ANY)?;
                for name in types.names() {
                    choices.push(self.typed(schema, name, level)?);
                }
            }
        }
        self.one_of(choices)
    }

    fn one_of(&self, mut choices: Vec<Schema>) -> Option<Schema> {
        let count = choices.len();
        if self.subset == Subset::Gemini {
            choices.retain(|choice| choice.get("type").is_none_or(|name| name != "null"));
        }
        let nullable = choices.len() < count;
        let mut written = match choices.len() {
            0 | 1 => choices.pop()?,
            _ => Schema::from_iter([("anyOf".into(), choices.into())]),
        };
        if nullable {
            written.insert("nullable".into(), true.into());
        }
        Some(written)
    }

    fn typed(&mut self, schema: &Value, name: &str, level: usize) -> Option<Schema> {
        let mut written = Schema::from_iter([("type".into(), name.into())]);
        let kept: &[&str] = match name {
            "object" | "array" if level > MAX_LEVELS => return None,
            "object" => return self.object(schema, written, level),
            "array" if schema.get("prefixItems").is_some() => return None,
            "array" => {
                written.insert("items".into(), self.write(schema.get("items")?, level + 1)?.into());
                &["minItems", "maxItems"]
            }
            "integer" | "number" => &["minimum", "maximum"],
            _ => &[],
        };
        for &keyword in kept {
            written.extend(schema.get(keyword).map(|limit| (keyword.into(), limit.clone())));
        }
        let listed = schema::list(schema, "enum").iter().chain(schema.get("const"));
        let types = Types::of(self.root, &json!({"type": name}));
        let values: Vec<_> = listed.filter(|v| types.has(Types::of_value(v))).cloned().collect();
        // Gemini's `enum` holds only strings.
        if !values.is_empty()
            && name != "null"
            && (self.subset == Subset::Strict || name == "string")
        {
            self.enum_values += values.len();
            written.insert("enum".into(), values.into());
        }
        Some(written)
    }

    fn object(&mut self, schema: &Value, mut written: Schema, level: usize) -> Option<Schema> {
        let none = Map::new();
        let declared = schema::properties(schema).unwrap_or(&none);
        let others = schema.get("additionalProperties");
        let is_closed = others.is_some_and(|others| *others == false);
        let is_open = others.is_some() && !is_closed || schema.get("patternProperties").is_some();
        let may_be_empty = level == 1 || is_closed && self.subset == Subset::Strict;
        let needed = schema::list(schema, "required").iter().filter_map(Value::as_str);
        let needed: HashSet<_> = needed.collect();
        let needs_others = needed.iter().any(|name| !declared.contains_key(*name));
        if is_open || needs_others || declared.is_empty() && !may_be_empty {
            return None;
        }
        self.properties += declared.len();
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, property) in declared {
            let mut property = self.write(property, level + 1)?;
            if needed.contains(name.as_str()) {
                required.push(name.clone());
            } else if self.subset == Subset::Strict {
                allow_null(&mut property);
                required.push(name.clone());
            }
            properties.insert(name.clone(), property.into());
        }
        required.sort();
        written.insert("properties".into(), properties.into());
        written.insert("required".into(), required.into());
        match self.subset {
            Subset::Strict => drop(written.insert("additionalProperties".into(), false.into())),
            Subset::Gemini => rename_properties(&mut written, is_identifier),
        }
        Some(written)
    }
}

/// What writing a schema costs, without the schemas that are written within it.
fn own_bytes(schema: &Value) -> usize {
    let mut bytes = BYTES_OF_A_STEP;
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        bytes += match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.keys().map(String::len).sum(),
            ("items" | "anyOf" | "oneOf" | "allOf" | "$defs" | "definitions", _) => 0,
            _ => keyword.len() + value.to_string().len(),
        };
    }
    bytes
}

fn allow_null(schema: &mut Schema) {
    let null = json!({"type": "null"});
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        if !choices.contains(&null) {
            choices.push(null);
        }
    } else if let Some(name) = schema.get_mut("type").filter(|name| **name != "null") {
        *name = json!([name.take(), "null"]);
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.push(Value::Null);
        }
    }
}
