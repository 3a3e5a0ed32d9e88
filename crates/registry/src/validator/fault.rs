//! What a check can find wrong.

use serde_json::Value;

use super::rule::{NodeId, Scope};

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
    /// The value fits no choice of a union.
    NoChoice(Choices),
    /// It breaks the rule of a `type` or an `enum`.
    Mismatch(String),
    /// It breaks the rule of a `const`.
    NotConstant(String),
    /// It breaks any other rule.
    Other(String),
}

/// The choices of a union. A value's faults against them are listed only on request, because unions
/// within unions multiply those, and nearly all are about choices that were not meant.
pub(crate) struct Choices {
    pub(super) nodes: Vec<NodeId>,
    pub(super) scope: Scope,
}

impl Kind {
    pub(super) fn rule(&self) -> String {
        match self {
            Self::Unknown(name) => format!("may not have the field {name:?}"),
            Self::Missing(name) => format!("lacks the field {name:?}"),
            Self::NoChoice(_) => "fits none of its forms".into(),
            Self::Mismatch(rule) | Self::NotConstant(rule) | Self::Other(rule) => rule.clone(),
        }
    }
}

impl Fault {
    /// Its place as a JSON pointer.
    pub(super) fn pointer(&self) -> String {
        let mut pointer = String::new();
        for step in &self.path {
            pointer.push('/');
            match step {
                Step::Field(name) => referencing::write_escaped_str(&mut pointer, name),
                Step::Item(index) => pointer.push_str(&index.to_string()),
            }
        }
        pointer
    }

    /// The part of the whole value that is at fault.
    pub(super) fn part_of<'a>(&self, whole: &'a Value) -> &'a Value {
        let mut part = whole;
        for step in &self.path {
            part = match step {
                Step::Field(name) => &part[name],
                Step::Item(index) => &part[index],
            };
        }
        part
    }
}
