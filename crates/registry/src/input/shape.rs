//! A schema in one line, such as `{file_path: string, limit?: integer}`.

use serde_json::Value;
use toolyard_core::support::clip_bytes;

use crate::schema::{self, Types};

const MAX_BYTES: usize = 1500;
const MAX_DEPTH: usize = 6;

pub(super) fn of(root: &Value, schema: &Value) -> String {
    clip_bytes(&Writer { root, visits_left: 500 }.shape(schema, 0), MAX_BYTES)
}

struct Writer<'a> {
    root: &'a Value,
    visits_left: usize,
}

impl Writer<'_> {
    fn shape(&mut self, schema: &Value, depth: usize) -> String {
        if depth > MAX_DEPTH || self.visits_left == 0 {
            return "…".into();
        }
        self.visits_left -= 1;
        if let Some(only) = schema.get("const") {
            return only.to_string();
        }
        if let Some(Value::Array(values)) = schema.get("enum") {
            return values.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
        }
        if let Some(properties) = schema::properties(schema).filter(|all| !all.is_empty()) {
            let mut fields: Vec<_> = properties.iter().collect();
            fields.sort_by_key(|(name, _)| !schema::requires(schema, name));
            let fields = fields.into_iter().map(|(name, field)| {
                let mark = if schema::requires(schema, name) { "" } else { "?" };
                format!("{name}{mark}: {}", self.shape(field, depth + 1))
            });
            return format!("{{{}}}", fields.collect::<Vec<_>>().join(", "));
        }
        if let Some(target) = schema::target(self.root, schema) {
            return self.shape(target, depth + 1);
        }
        for (keyword, joint) in [("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")] {
            if let choices @ [_, ..] = schema::list(schema, keyword) {
                let shapes = choices.iter().map(|choice| self.shape(choice, depth + 1));
                return shapes.collect::<Vec<_>>().join(joint);
            }
        }
        if let Some(items) = schema.get("items").filter(|items| items.is_object()) {
            return format!("[{}]", self.shape(items, depth + 1));
        }
        match Types::of(self.root, schema) {
            Types::ANY => "any".into(),
            Types::OBJECT if schema["additionalProperties"] == false => "{}".into(),
            types => types.names().join(" | "),
        }
    }
}
