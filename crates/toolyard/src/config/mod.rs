//! The Config tool.

mod preference;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use preference::Preference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use self::values::Store;
use crate::{
    Access, BoxError, Context, NamedAccess, Prepared, Reply, SessionState, Tool, ToolError,
    ToolHints, async_trait,
};

/// Reads and sets the host's list of [`Preference`]s, and is not offered while that is empty.
/// Setting one needs approval or the rule `Config(name)`.
///
/// The values are kept apart from the settings files, and the runtime acts on none of them.
#[derive(Debug, Clone, Default)]
pub struct Config {
    preferences: BTreeMap<String, Preference>,
    store: Store,
}

impl Config {
    /// The tool, with no preferences yet. Values last as long as the session and its snapshots.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a preference.
    #[must_use]
    pub fn preference(mut self, preference: Preference) -> Self {
        self.preferences.insert(preference.name.clone(), preference);
        self
    }

    /// Keeps the values in a file of their own, for every session.
    #[must_use]
    pub fn file(mut self, file: impl Into<PathBuf>) -> Self {
        self.store = Store::File(file.into());
        self
    }

    /// Each preference's value, or its default where no valid one is stored. Blocks on the file
    /// system.
    pub fn values(&self, session: &SessionState) -> Result<BTreeMap<String, Value>, BoxError> {
        let stored = self.store.read(session)?;
        let values = self.preferences.iter().map(|(name, preference)| {
            let value = stored.get(name).and_then(|value| preference.admit(value).ok());
            (name.clone(), value.unwrap_or_else(|| preference.default.clone()))
        });
        Ok(values.collect())
    }

    /// The name and value to set, if the call sets one.
    fn change(&self, input: &Input) -> Result<Option<(&str, Value)>, ToolError> {
        if input.setting.is_none() && input.value.is_none() {
            return Ok(None);
        }
        let found = input.setting.as_ref().and_then(|name| self.preferences.get(name));
        let preference = found.ok_or_else(|| {
            let names: Vec<_> = self.preferences.keys().map(String::as_str).collect();
            ToolError::invalid(format!(
                "`setting` must be one of: {}. Only the user can change anything else.",
                names.join(", ")
            ))
        })?;
        let Some(value) = &input.value else { return Ok(None) };
        match preference.admit(&json!(value)) {
            Ok(value) => Ok(Some((&preference.name, value))),
            Err(expected) => Err(ToolError::invalid(format!("`value` must be {expected}."))),
        }
    }

    fn answer(&self, input: &Input, cx: &Context) -> Result<Reply<Value>, ToolError> {
        if let Some((name, mut value)) = self.change(input)? {
            cx.session().secrets.mask_json(&mut value);
            self.store.set(cx, name, &value)?;
        }
        let mut values = self.values(cx.session())?;
        values.retain(|name, _| input.setting.as_ref().is_none_or(|wanted| wanted == name));
        let lines = self.preferences.iter().filter_map(|(name, preference)| {
            let mut line = format!("{name} = {}", values.get(name)?);
            if !preference.options.is_empty() {
                line += &format!(", one of {}", json!(preference.options));
            }
            if !preference.description.is_empty() {
                line += &format!(" ({})", preference.description);
            }
            Some(line)
        });
        Ok(Reply::new(json!(values)).with_text(lines.collect::<Vec<_>>().join("\n")))
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Flag(bool),
    Number(Number),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Input {
    /// The preference's name.
    setting: Option<String>,
    /// Its new value.
    value: Option<Scalar>,
}

#[async_trait]
impl Tool for Config {
    type Input = Input;
    type Output = Value;

    fn name(&self) -> &str {
        "Config"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().closed_world()
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, _: &SessionState) -> bool {
        !self.preferences.is_empty()
    }

    fn is_read_only(&self, input: &Input) -> bool {
        input.value.is_none()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, input: &Input, _: &Context) -> Result<Prepared, ToolError> {
        let access = |(name, _)| Access::Named(NamedAccess::new(self.name(), name));
        Ok(Prepared::new(self.change(input)?.map(access)))
    }

    async fn call(&self, input: Input, cx: Context) -> Result<Reply<Value>, ToolError> {
        let config = self.clone();
        cx.blocking(move |cx| config.answer(&input, cx)).await
    }
}
