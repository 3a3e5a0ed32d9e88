use serde_json::Value;

use crate::BoxError;

const MAX_TEXT_CHARS: usize = 500;
const RESERVED: &[&str] = &["permission", "hook", "sandbox"];

/// A harmless setting that [`Config`](super::Config) may read and change.
#[derive(Debug, Clone)]
pub struct Preference {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) default: Value,
    pub(super) options: Vec<Value>,
}

impl Preference {
    /// A preference whose values have the type of its default: text, a number, or true and false.
    ///
    /// # Errors
    ///
    /// For a default of any other type, or a name that speaks of permissions, hooks or the sandbox.
    pub fn new(name: &str, description: &str, default: impl Into<Value>) -> Result<Self, BoxError> {
        let default = default.into();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            return Err(
                format!("the name {name:?} must be letters, digits, `.`, `_` and `-`").into()
            );
        }
        if RESERVED.iter().any(|word| name.to_lowercase().contains(word)) {
            return Err(
                format!("`{name}`: a model may not set permissions, hooks or the sandbox").into()
            );
        }
        if !(default.is_string() || default.is_number() || default.is_boolean()) {
            return Err(format!("`{name}` needs a `default`: text, a number, true or false").into());
        }
        let (name, description) = (name.to_owned(), description.to_owned());
        Ok(Self { name, description, default, options: Vec::new() })
    }

    /// Admits only these values, and the default.
    #[must_use]
    pub fn options<V: Into<Value>>(mut self, options: impl IntoIterator<Item = V>) -> Self {
        self.options = options.into_iter().map(Into::into).collect();
        if !self.options.contains(&self.default) {
            self.options.insert(0, self.default.clone());
        }
        self
    }

    /// The value as it is stored, or what it should have been.
    pub(super) fn admit(&self, value: &Value) -> Result<Value, String> {
        // Models often quote a number or a flag.
        let unquoted = value.as_str().filter(|_| !self.default.is_string());
        let value = unquoted.and_then(|text| text.parse().ok()).unwrap_or_else(|| value.clone());
        let is_line =
            |text: &str| text.chars().count() <= MAX_TEXT_CHARS && !text.contains(char::is_control);
        let (fits, expected) = match &self.default {
            _ if !self.options.is_empty() => {
                (self.options.contains(&value), format!("one of {}", Value::from(&*self.options)))
            }
            Value::Bool(_) => (value.is_boolean(), "true or false".to_owned()),
            Value::Number(_) => (value.is_number(), "a number".to_owned()),
            _ => (
                value.as_str().is_some_and(is_line),
                format!("a line of up to {MAX_TEXT_CHARS} characters"),
            ),
        };
        if fits { Ok(value) } else { Err(expected) }
    }
}
