//! Checks JSON against a schema of any draft from 4 to 2020-12.
//!
//! The `jsonschema` crate does this and much else, and takes longer to build than any other crate
//! that a runtime needs. So only its parts that resolve references and read patterns are used. A
//! test compares this module's verdicts with that crate's.
//!
//! `compile` turns each subschema into a list of `rule`s, and `run` applies those to a value.

mod assertion;
mod compile;
mod content;
mod fault;
mod keywords;
mod members;
mod meta;
mod order;
mod pattern;
mod rule;
mod run;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(crate) use fault::{Fault, Kind, Step};
pub(crate) use meta::check as check_schema;
pub(crate) use pattern::Pattern;

use compile::Options;
use rule::{Anchors, Node, NodeId};
use run::Run;

/// A compiled schema.
pub(crate) struct Validator {
    /// The subschemas, with the root first.
    nodes: Vec<Node>,
    /// For each schema resource, the places in it that a dynamic reference can lead to.
    anchors: Vec<Anchors>,
}

const ROOT: NodeId = 0;

impl Validator {
    /// Compiles a schema. It fetches nothing, and `format` is only an annotation.
    pub(crate) fn new(schema: &Value) -> Result<Self, String> {
        Self::with_patterns(schema, Pattern::javascript)
    }

    /// The same, with another way to read the keyword `pattern`.
    pub(crate) fn with_patterns(
        schema: &Value,
        read_pattern: fn(&str) -> Result<Pattern, String>,
    ) -> Result<Self, String> {
        check_schema(schema)?;
        compile::compile(schema, Options { read_pattern, checks_formats: false })
    }

    pub(crate) fn is_valid(&self, value: &Value) -> bool {
        let mut run = Run::new(self);
        run.node(ROOT, value, None) && run.gave_up.is_none()
    }

    /// What is wrong with a value that is not valid.
    pub(crate) fn faults(&self, value: &Value) -> Vec<Fault> {
        Run::new(self).faults_of(ROOT, value)
    }

    /// For a fault of the kind [`Kind::NoChoice`], the faults against each choice. Otherwise none.
    pub(crate) fn faults_of_choices(&self, fault: &Fault, whole: &Value) -> Vec<Vec<Fault>> {
        let Kind::NoChoice(choices) = &fault.kind else { return Vec::new() };
        let part = fault.part_of(whole);
        let mut run = Run::new(self);
        run.scope.clone_from(&choices.scope);
        run.path.clone_from(&fault.path);
        choices.nodes.iter().map(|&choice| run.faults_of(choice, part)).collect()
    }
}
