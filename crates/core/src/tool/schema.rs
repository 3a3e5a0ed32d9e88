use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The input of a tool that takes no arguments.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct NoInput {}

fn generate<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(drop_rust_details));
    match settings.into_generator().into_root_schema_for::<T>().to_value() {
        Value::Object(schema) => schema,
        _ => Map::new(),
    }
}

pub(crate) fn description_of<T: JsonSchema>() -> String {
    generate::<T>().get("description").and_then(Value::as_str).unwrap_or_default().to_owned()
}

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>();
    schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "description"));
    schema.entry("type").or_insert_with(|| "object".into());
    schema.entry("properties").or_insert_with(|| Map::new().into());
    schema.into()
}

/// Removes what costs tokens and tells a model nothing: number formats such as `uint32`, and the
/// null of an optional field, which the pipeline reads as absent anyway.
fn drop_rust_details(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    let is_rust_number = |format: &str| {
        ["int", "uint", "float", "double"].iter().any(|prefix| format.starts_with(prefix))
    };
    if schema.get("format").and_then(Value::as_str).is_some_and(is_rust_number) {
        schema.remove("format");
    }
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (name, property) in properties {
        let is_optional = !required.iter().any(|required| required == name);
        if is_optional && let Value::Object(property) = property {
            drop_null(property);
        }
    }
}

fn drop_null(property: &mut Map<String, Value>) {
    if property.get("default").is_some_and(Value::is_null) {
        property.remove("default");
    }
    if let Some(Value::Array(values)) = property.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = property.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            property.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(choices)) = property.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = choices.as_slice() {
            let only = only.clone();
            property.remove("anyOf");
            for (key, value) in only {
                property.entry(key).or_insert(value);
            }
        }
    }
}
