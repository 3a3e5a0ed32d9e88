//! One request, with everything that a protocol needs to write it.

use std::borrow::Cow;

use serde_json::{Map, Value};
use toolyard_core::{Message, ModelErrorKind};

use crate::failure::Failure;
use crate::lessons::Lessons;
use crate::{ModelFacts, Thinking};

/// Objects in which the provider and the host may both set fields.
const SHARED_OBJECTS: [&str; 3] = ["generationConfig", "output_config", "reasoning"];

/// The tokens of thinking for each effort, for a model that takes only a number.
const BUDGETS: [(&str, u32); 7] = [
    ("none", 0),
    ("minimal", 1_024),
    ("low", 2_048),
    ("medium", 8_192),
    ("high", 16_384),
    ("xhigh", 24_576),
    ("max", 24_576),
];

pub(crate) struct Outgoing<'a> {
    pub(crate) model: &'a str,
    pub(crate) facts: ModelFacts,
    pub(crate) is_own_service: bool,
    /// `None` if it is blank.
    pub(crate) system: Option<&'a str>,
    pub(crate) tools: &'a [Value],
    /// It holds no other protocol's blocks, and no media that the model refuses.
    pub(crate) history: Vec<Cow<'a, Message>>,
    pub(crate) max_tokens: Option<u32>,
    /// `None` for a model that is known not to think.
    pub(crate) effort: Option<&'a str>,
    pub(crate) shows_thinking: bool,
    pub(crate) host_fields: &'a Map<String, Value>,
    pub(crate) lessons: &'a Lessons,
}

impl Outgoing<'_> {
    /// Whether the model will think, as far as is known.
    pub(crate) fn thinks(&self) -> bool {
        match self.effort {
            Some(effort) => effort != "none",
            None => self.facts.thinking == Thinking::ByDefault,
        }
    }

    /// The effort as a number of tokens. `None` if no effort is set, or the model takes a level.
    pub(crate) fn thinking_budget(&self) -> Result<Option<u32>, Failure> {
        let Some(effort) = self.effort else { return Ok(None) };
        if self.facts.thinking != Thinking::Budget {
            return Ok(None);
        }
        for (name, tokens) in BUDGETS {
            if name == effort {
                return Ok(Some(tokens));
            }
        }
        let known = BUDGETS.map(|(name, _)| name).join(", ");
        let message = format!("{} has no effort {effort:?}; use one of {known}", self.model);
        Err(Failure::new(ModelErrorKind::Request, message))
    }

    /// The body with the host's fields on top. Null removes a field.
    pub(crate) fn with_host_fields(&self, mut body: Value) -> Value {
        let Value::Object(fields) = &mut body else { return body };
        for (name, value) in self.host_fields {
            if SHARED_OBJECTS.contains(&name.as_str())
                && let Some(Value::Object(ours)) = fields.get_mut(name)
                && let Value::Object(theirs) = value
            {
                ours.extend(theirs.clone());
                ours.retain(|_, value| !value.is_null());
            } else {
                fields.insert(name.clone(), value.clone());
            }
        }
        fields.retain(|_, value| !value.is_null());
        body
    }
}
