//! A tool as each API wants to be told about it.

mod root;
mod subset;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolyard_core::wire::{Protocol, gemini, responses};
use toolyard_core::{AnyTool, Dialect};

use crate::{patterns, schema};

const MAX_PARAMETER_NAME: usize = 64;
/// A worker's schema may grow to this many times its length, and this many bytes more.
const FAR_GROWTH: usize = 32;
const FAR_ROOM: usize = 256 << 10;

/// What all dialects are written from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
    /// It is the tool that OpenAI's models were trained to give a patch to, as bare text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    takes_patch: bool,
    /// The most memory that writing out its references may take, if it is a remote worker's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    room: Option<usize>,
}

impl Definition {
    pub(crate) fn new(tool: &AnyTool, schema: &Value) -> Self {
        let mut flat = root::flattened(schema);
        if tool.mcp_origin().is_some() {
            patterns::for_model(&mut flat);
        }
        Self {
            name: tool.name().to_owned(),
            description: tool.description(),
            schema: flat,
            takes_patch: takes_patch(tool, schema),
            room: None,
        }
    }

    /// The worker has flattened `schema` already.
    pub(crate) fn from_workspace(tool: &AnyTool, schema: &Value) -> Self {
        Self {
            name: tool.name().to_owned(),
            description: tool.description(),
            schema: schema.clone(),
            takes_patch: takes_patch(tool, schema),
            room: Some(FAR_ROOM + FAR_GROWTH * schema.to_string().len()),
        }
    }

    pub(crate) fn render(&self, dialect: Dialect) -> Value {
        let mut definition = match dialect.protocol() {
            Protocol::Anthropic => self.for_anthropic(),
            Protocol::Chat => self.for_chat(dialect == Dialect::OpenAiStrict),
            Protocol::Responses => self.for_responses(),
            Protocol::Gemini => self.for_gemini(),
        };
        // Another crate may have made serde_json keep the order of insertion.
        definition.sort_all_objects();
        definition
    }

    fn for_anthropic(&self) -> Value {
        let mut schema = self.schema.clone();
        if let Value::Object(root) = &mut schema {
            rename_properties(root, is_anthropic_parameter);
        }
        json!({"name": self.name, "description": self.description, "input_schema": schema})
    }

    fn for_chat(&self, wants_strict: bool) -> Value {
        let mut function = json!({"name": self.name, "description": self.description});
        let mut strict = None;
        if wants_strict {
            strict = subset::strict(&self.schema, self.room);
            function["strict"] = strict.is_some().into();
        }
        function["parameters"] = strict.unwrap_or_else(|| with_items(self.schema.clone()));
        json!({"type": "function", "function": function})
    }

    fn for_responses(&self) -> Value {
        if self.takes_patch {
            let grammar = include_str!("patch.lark");
            return json!({
                "type": "custom",
                "name": responses::PATCH_TOOL,
                "description": self.description,
                "format": {"type": "grammar", "syntax": "lark", "definition": grammar},
            });
        }
        json!({
            "type": "function",
            "name": self.name,
            "description": self.description,
            "parameters": with_items(self.schema.clone()),
            // Left out, it would make the server require every optional field.
            "strict": false,
        })
    }

    fn for_gemini(&self) -> Value {
        let name = gemini::function_name(&self.name);
        let mut function = json!({"name": name, "description": self.description});
        match subset::gemini(&self.schema, self.room) {
            // It refuses an object without properties.
            Some(parameters) if parameters["properties"] == json!({}) => {}
            Some(parameters) => function["parameters"] = parameters,
            None => function["parametersJsonSchema"] = self.schema.clone(),
        }
        function
    }
}

/// Whether the tool takes OpenAI's patch format: it has the alias `apply_patch`, and its only input
/// is the string `patch`. A host's tool that is merely named so may take a format of its own.
fn takes_patch(tool: &AnyTool, schema: &Value) -> bool {
    let field = responses::free_form_field(responses::PATCH_TOOL);
    // A host that renamed the tool wants it offered under that name.
    tool.name() == tool.original_name()
        && tool.aliases().iter().any(|alias| alias == responses::PATCH_TOOL)
        && schema::properties(schema).is_some_and(|properties| properties.len() == 1)
        && schema["properties"][field]["type"] == "string"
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
    // Counting goes on from a stem's last number, or many like names would take quadratic time.
    let mut counts = HashMap::new();
    let rename = |name: &String| {
        let mut stem = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !stem.starts_with(|c: char| !c.is_ascii_digit()) {
            stem.insert(0, '_');
        }
        stem.truncate(MAX_PARAMETER_NAME - 6);
        let mut renamed = stem.clone();
        let count = counts.entry(stem.clone()).or_insert(1);
        while properties.contains_key(&renamed) || !given.insert(renamed.clone()) {
            *count += 1;
            renamed = format!("{stem}_{count}");
        }
        renamed
    };
    odd.iter().map(|name| name.as_str()).zip(odd.iter().copied().map(rename)).collect()
}

fn rename_properties(schema: &mut Map<String, Value>, is_allowed: fn(&str) -> bool) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let needed = renames(properties).into_iter().filter(|(own, _)| !is_allowed(own));
    let needed: BTreeMap<_, _> = needed.map(|(own, renamed)| (own.to_owned(), renamed)).collect();
    for (own, renamed) in &needed {
        if let Some(property) = properties.remove(own) {
            properties.insert(renamed.clone(), property);
        }
    }
    let Some(Value::Array(required)) = schema.get_mut("required") else { return };
    for name in required {
        if let Some(renamed) = name.as_str().and_then(|name| needed.get(name)) {
            *name = renamed.as_str().into();
        }
    }
}
