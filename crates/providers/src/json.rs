//! Reads JSON in which a server may leave out any field.

use serde_json::Value;

/// The elements of an array. Any other value has none.
pub(crate) fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        _ => &[],
    }
}
