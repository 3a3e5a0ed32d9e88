//! A tool as each API wants to be told about it.

mod root;
mod subset;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolyard_core::Dialect;

use crate::schema;

const MAX_PARAMETER_NAME: usize = 64;

/// What all dialects are written from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
}

impl Definition {
    pub(crate) fn new(name: &str, description: String, schema: &Value) -> Self {
        Self { name: name.to_owned(), description, schema: root::flattened(schema) }
    }

    pub(crate) fn render(&self, dialect: Dialect) -> Value {
        let Self { name, description, schema } = self;
        let mut definition = match dialect {
            Dialect::OpenAi | Dialect::OpenAiStrict => {
                let mut function = json!({"name": name, "description": description});
                let mut strict = None;
                if dialect == Dialect::OpenAiStrict {
                    strict = subset::strict(schema);
                    function["strict"] = strict.is_some().into();
                }
                function["parameters"] = strict.unwrap_or_else(|| with_items(schema.clone()));
                json!({"type": "function", "function": function})
            }
            Dialect::Gemini => {
                let mut function = json!({"name": gemini_name(name), "description": description});
                match subset::gemini(schema) {
                    // It refuses an object without properties.
                    Some(parameters) if parameters["properties"] == json!({}) => {}
                    Some(parameters) => function["parameters"] = parameters,
                    None => function["parametersJsonSchema"] = schema.clone(),
                }
                function
            }
            _ => {
                let mut schema = schema.clone();
                if let Value::Object(root) = &mut schema {
                    rename_properties(root, is_anthropic_parameter);
                }
                json!({"name": name, "description": description, "input_schema": schema})
            }
        };
        // Another crate may have made serde_json keep the order of insertion.
        definition.sort_all_objects();
        definition
    }
}

/// Gemini wants a letter or `_` first.
pub(crate) fn gemini_name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well { name.to_owned() } else { format!("_{name}") }
}

/// OpenAI refuses an array schema without `items`.
fn with_items(mut schema: Value) -> Value {
    schema::each_subschema(&mut schema, &mut |fields| {
        if fields.get("type").is_some_and(|name| name == "array") {
            fields.entry("items").or_insert_with(|| json!({}));
        }
    });
    schema
}

fn is_anthropic_parameter(name: &str) -> bool {
    (1..=MAX_PARAMETER_NAME).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn is_identifier(name: &str) -> bool {
    name.len() <= MAX_PARAMETER_NAME
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// For each property whose name is no identifier, the identifier that stands for it. Every dialect
/// uses the same one, so input can be mapped back without knowing which dialect was sent.
pub(crate) fn renames(properties: &Map<String, Value>) -> Vec<(&str, String)> {
    let mut odd: Vec<_> = properties.keys().filter(|name| !is_identifier(name)).collect();
    odd.sort();
    let mut given = HashSet::new();
    let rename = |name: &String| {
        let mut stem = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !stem.starts_with(|c: char| !c.is_ascii_digit()) {
            stem.insert(0, '_');
        }
        stem.truncate(MAX_PARAMETER_NAME - 6);
        let (mut renamed, mut count) = (stem.clone(), 1);
        while properties.contains_key(&renamed) || !given.insert(renamed.clone()) {
            count += 1;
            renamed = format!("{stem}_{count}");
        }
        renamed
    };
    odd.iter().map(|name| name.as_str()).zip(odd.iter().copied().map(rename)).collect()
}

fn rename_properties(schema: &mut Map<String, Value>, is_allowed: fn(&str) -> bool) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let needed = renames(properties).into_iter().filter(|(own, _)| !is_allowed(own));
    let needed: Vec<_> = needed.map(|(own, renamed)| (own.to_owned(), renamed)).collect();
    for (own, renamed) in &needed {
        if let Some(property) = properties.remove(own) {
            properties.insert(renamed.clone(), property);
        }
    }
    let Some(Value::Array(required)) = schema.get_mut("required") else { return };
    for name in required {
        if let Some((_, renamed)) = needed.iter().find(|(own, _)| name == own) {
            *name = renamed.as_str().into();
        }
    }
}
