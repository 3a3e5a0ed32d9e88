//! Walking through JSON so that each fault can say where it is.

use serde_json::{Map, Value};

use super::ConfigProblem;

/// A value that knows where it is. A missing one is null.
pub(super) struct Node<'a> {
    pub(super) value: &'a Value,
    pub(super) pointer: String,
}

impl<'a> Node<'a> {
    pub(super) fn child(&self, key: &str) -> Self {
        let escaped = key.replace('~', "~0").replace('/', "~1");
        Self { value: &self.value[key], pointer: format!("{}/{escaped}", self.pointer) }
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> ConfigProblem {
        ConfigProblem::new(&self.pointer, message)
    }

    pub(super) fn get<T>(
        &self,
        read: impl Fn(&'a Value) -> Option<T>,
        otherwise: &str,
    ) -> Result<Option<T>, ConfigProblem> {
        let given = (!self.value.is_null()).then_some(self.value);
        given.map(|value| read(value).ok_or_else(|| self.problem(otherwise))).transpose()
    }

    pub(super) fn text(&self, otherwise: &str) -> Result<&'a str, ConfigProblem> {
        let text = self.value.as_str().filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| self.problem(otherwise))
    }

    /// A key that holds a list of strings.
    pub(super) fn strings(&self, key: &str) -> Result<Option<Vec<String>>, ConfigProblem> {
        let strings = |value: &Value| {
            value.as_array()?.iter().map(|item| item.as_str().map(str::to_owned)).collect()
        };
        self.child(key).get(strings, &format!("`{key}` must be a list of strings"))
    }

    pub(super) fn object(&self, otherwise: &str) -> Result<&'a Map<String, Value>, ConfigProblem> {
        self.value.as_object().ok_or_else(|| self.problem(otherwise))
    }

    pub(super) fn items(&self, otherwise: &str) -> Result<Vec<Self>, ConfigProblem> {
        let items = self.value.as_array().ok_or_else(|| self.problem(otherwise))?;
        let node = |(index, value)| Self { value, pointer: format!("{}/{index}", self.pointer) };
        Ok(items.iter().enumerate().map(node).collect())
    }
}
