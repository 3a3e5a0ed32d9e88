//! What a check can find wrong.

use serde_json::Value;
use toolyard_core::support::clip_bytes;

pub(crate) struct Fault {
    /// The way from the whole value to the part that is at fault.
    pub(crate) path: Vec<Step>,
    pub(crate) kind: Kind,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Step {
    Field(String),
    Item(usize),
}

/// A rule in these is worded to follow the value's name, as in "is shorter than 3 characters".
pub(crate) enum Kind {
    /// The object has this field, and may not.
    Unknown(String),
    /// The object lacks this field.
    Missing(String),
    /// The value fits no choice of a union. These are its faults against each.
    NoChoice(Vec<Vec<Fault>>),
    /// It breaks the rule of a `type` or an `enum`.
    Mismatch(String),
    /// It breaks the rule of a `const`.
    NotConstant(String),
    /// It breaks any other rule.
    Other(String),
}

impl Kind {
    pub(super) fn rule(&self) -> String {
        match self {
            Self::Unknown(name) => format!("may not have the field {name:?}"),
            Self::Missing(name) => format!("lacks the field {name:?}"),
            Self::NoChoice(choices) => {
                let first_faults = choices.iter().filter_map(|faults| faults.first());
                let rules: Vec<_> = first_faults.map(|fault| fault.kind.rule()).collect();
                format!("fits none of its forms: {}", clip_bytes(&rules.join("; "), 200))
            }
            Self::Mismatch(rule) | Self::NotConstant(rule) | Self::Other(rule) => rule.clone(),
        }
    }
}

impl Fault {
    /// For a person, with the place as a JSON pointer.
    pub(super) fn describe(&self, whole: &Value) -> String {
        let mut pointer = String::new();
        for step in &self.path {
            pointer.push('/');
            match step {
                Step::Field(name) => referencing::write_escaped_str(&mut pointer, name),
                Step::Item(index) => pointer.push_str(&index.to_string()),
            }
        }
        let part = whole.pointer(&pointer).unwrap_or(whole);
        let what = format!("{} {}", clip_bytes(&part.to_string(), 80), self.kind.rule());
        let what = clip_bytes(&what, 200);
        if pointer.is_empty() { what } else { format!("at {pointer}, {what}") }
    }
}
