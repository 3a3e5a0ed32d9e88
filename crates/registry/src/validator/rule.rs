//! The compiled form of a schema.

use super::Pattern;
use super::assertion::Assertion;
use crate::schema::Types;

/// A place in the validator's list of nodes.
pub(super) type NodeId = usize;

/// The `$dynamicAnchor`s of one schema resource. Its `$recursiveAnchor` has the empty name.
pub(super) type Anchors = Vec<(String, NodeId)>;

/// Which of the validator's anchors are those of the resources entered so far, outermost first.
pub(super) type Scope = Vec<usize>;

/// One subschema. A value fits if it passes every rule.
pub(super) struct Node {
    pub(super) rules: Vec<Rule>,
    /// Every value of these types fits. Most fields have only a type, and so skip the rules.
    pub(super) sure_types: Types,
    /// Which of the validator's anchors are those of its resource, if that has any.
    pub(super) anchors: Option<usize>,
    /// Whether its last rules need to know which members the others have looked at.
    pub(super) has_unevaluated: bool,
}

impl Node {
    /// Whether this is the schema `false`.
    pub(super) fn is_false(&self) -> bool {
        matches!(self.rules[..], [Rule::Assert(Assertion::Never)])
    }
}

pub(super) enum Rule {
    /// Any rule that has no subschema.
    Assert(Assertion),
    Reference(NodeId),
    /// It leads to the outermost anchor of this name among the resources entered so far.
    DynamicReference {
        name: String,
        otherwise: NodeId,
    },
    AllOf(Vec<NodeId>),
    AnyOf(Vec<NodeId>),
    OneOf(Vec<NodeId>),
    /// With the subschema's text, for the message.
    Not(NodeId, String),
    If {
        condition: NodeId,
        then: Option<NodeId>,
        otherwise: Option<NodeId>,
    },
    Required(Vec<String>),
    /// A rule for an object that has this field.
    IfPresent(String, Box<Rule>),
    Fields(Fields),
    FieldNames(NodeId),
    Items {
        first: Vec<NodeId>,
        rest: Option<NodeId>,
    },
    Contains(Contains),
    UnevaluatedFields(NodeId),
    UnevaluatedItems(NodeId),
}

/// `properties`, `patternProperties` and `additionalProperties`.
#[derive(Default)]
pub(super) struct Fields {
    /// In the order of [`by_length`].
    pub(super) named: Vec<(String, NodeId)>,
    pub(super) patterned: Vec<(Pattern, NodeId)>,
    pub(super) others: Option<NodeId>,
}

/// Most names differ in length, so a search in this order compares few bytes.
pub(super) fn by_length(left: &str, right: &str) -> std::cmp::Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

pub(super) struct Contains {
    pub(super) schema: NodeId,
    /// The subschema's text, for the message.
    pub(super) text: String,
    pub(super) at_least: u64,
    pub(super) at_most: u64,
    /// Whether an item that fits counts as evaluated, which it does from draft 2020-12 on.
    pub(super) evaluates: bool,
}
