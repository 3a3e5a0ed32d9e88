//! From what a model sent to input that fits a schema.

mod coerce;
mod problems;
mod shape;

use serde_json::{Map, Value};
use toolyard_core::ToolError;

use crate::validator::Validator;

/// What is worked out once for a schema.
pub(crate) struct Compiled {
    validator: Validator,
    field_types: coerce::FieldTypes,
}

impl Compiled {
    pub(crate) fn new(schema: &Value, validator: Validator) -> Self {
        Self { validator, field_types: coerce::FieldTypes::of(schema) }
    }
}

pub(crate) fn check(
    tool: &str,
    schema: &Value,
    compiled: &Compiled,
    sent: &Value,
) -> Result<Value, ToolError> {
    let refuse = |problems: Vec<String>| {
        ToolError::invalid(format!(
            "Invalid input for {tool}, so it was not run:\n- {}\nCall it again with: {}",
            problems.join("\n- "),
            shape::of(schema, schema)
        ))
    };
    let text = sent.as_str().unwrap_or_default();
    let mut input = parse(sent).map_err(|error| refuse(vec![problems::of_text(text, &error)]))?;
    let Compiled { validator, field_types } = compiled;
    if !field_types.fit_already(&input) {
        coerce::fit(&mut input, schema, &[schema]);
    }
    if validator.is_valid(&input) {
        return Ok(input);
    }
    Err(refuse(problems::of_input(schema, validator, &input)))
}

pub(crate) fn parse(sent: &Value) -> serde_json::Result<Value> {
    let parsed = match sent {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => serde_json::from_str(text)?,
        other => other.clone(),
    };
    Ok(if parsed.is_null() { Map::new().into() } else { parsed })
}
