//! The rules for an object's fields and an array's items.

use serde_json::{Map, Value};

use super::assertion::{Counted, excerpt};
use super::rule::{Contains, Fields, NodeId, Rule, by_length};
use super::run::{Run, Seen};
use super::{Kind, Step};
use crate::schema::Types;

type Object = Map<String, Value>;

impl Run<'_> {
    pub(super) fn object(&mut self, rule: &Rule, object: &Object, mut seen: Seen<'_>) -> bool {
        let mut fits = true;
        if let Rule::Required(names) = rule {
            for name in names {
                fits &= object.contains_key(name) || self.fail(&|| Kind::Missing(name.clone()));
            }
            return fits;
        }
        for (index, (name, value)) in object.iter().enumerate() {
            let verdict = match rule {
                Rule::Fields(fields) => self.declared_field(fields, name, value),
                Rule::UnevaluatedFields(_) if was_seen(&seen, index) => None,
                Rule::UnevaluatedFields(schema) => Some(self.other_field(*schema, name, value)),
                Rule::FieldNames(schema) => {
                    fits &= self.field_name(*schema, name);
                    None
                }
                _ => return true,
            };
            if let Some(verdict) = verdict {
                fits &= verdict;
                mark(&mut seen, index);
            }
            if !fits && !self.is_listing() {
                break;
            }
        }
        fits
    }

    /// `None` if the keywords say nothing of this field.
    fn declared_field(&mut self, fields: &Fields, name: &str, value: &Value) -> Option<bool> {
        let mut verdict = None;
        if let Ok(found) = fields.named.binary_search_by(|known| by_length(&known.0, name)) {
            verdict = Some(self.field(fields.named[found].1, name, value));
        }
        for (pattern, schema) in &fields.patterned {
            let fits = match (pattern.matches)(name) {
                Some(true) => self.field(*schema, name, value),
                Some(false) => continue,
                None => self.too_slow(),
            };
            verdict = Some(fits && verdict != Some(false));
        }
        verdict.or_else(|| Some(self.other_field(fields.others?, name, value)))
    }

    fn other_field(&mut self, schema: NodeId, name: &str, value: &Value) -> bool {
        if self.validator.nodes[schema].is_false() {
            return self.fail(&|| Kind::Unknown(name.to_owned()));
        }
        self.field(schema, name, value)
    }

    fn field(&mut self, schema: NodeId, name: &str, value: &Value) -> bool {
        self.member(schema, value, || Step::Field(name.to_owned()))
    }

    fn field_name(&mut self, schema: NodeId, name: &str) -> bool {
        // A run remembers values by their address, and this one is gone afterwards.
        let mut inner = Run::new(self.validator);
        inner.scope.clone_from(&self.scope);
        inner.depth = self.depth;
        let name = Value::from(name);
        let fits = inner.node(schema, &name, None);
        let refusal =
            |kind: &Kind| format!("has the name {}, which {}", excerpt(&name), kind.rule());
        if let Some(reason) = &inner.gave_up {
            return self.give_up(&refusal(&reason.kind));
        }
        if !fits && self.is_listing() {
            for fault in inner.faults_of(schema, &name) {
                self.fail(&|| Kind::Other(refusal(&fault.kind)));
            }
        }
        fits
    }

    pub(super) fn array(&mut self, rule: &Rule, items: &[Value], mut seen: Seen<'_>) -> bool {
        if let Rule::Contains(contains) = rule {
            return self.contains(contains, items, seen);
        }
        let mut fits = true;
        for (index, item) in items.iter().enumerate() {
            let schema = match rule {
                Rule::Items { first, rest } => first.get(index).copied().or(*rest),
                Rule::UnevaluatedItems(_) if was_seen(&seen, index) => continue,
                Rule::UnevaluatedItems(schema) => Some(*schema),
                _ => None,
            };
            let Some(schema) = schema else { break };
            fits &= self.member(schema, item, || Step::Item(index));
            mark(&mut seen, index);
            if !fits && !self.is_listing() {
                break;
            }
        }
        fits
    }

    fn contains(&mut self, contains: &Contains, items: &[Value], mut seen: Seen<'_>) -> bool {
        let Contains { schema, ref text, at_least, at_most, evaluates } = *contains;
        let mut count = 0;
        for (index, item) in items.iter().enumerate() {
            if self.tries(schema, item, None) {
                count += 1;
                if evaluates {
                    mark(&mut seen, index);
                }
            }
        }
        let (bound, limit) = match count {
            _ if count < at_least => ("least", at_least),
            _ if count > at_most => ("most", at_most),
            _ => return true,
        };
        let amount = Counted::Items.amount(limit);
        self.fail(&|| Kind::Other(format!("must have at {bound} {amount} fitting {text}")))
    }

    fn member(&mut self, schema: NodeId, value: &Value, step: impl Fn() -> Step) -> bool {
        if self.validator.nodes[schema].sure_types.has(Types::of_value(value)) {
            return true;
        }
        if !self.is_listing() {
            return self.node(schema, value, None);
        }
        self.path.push(step());
        let fits = self.node(schema, value, None);
        self.path.pop();
        fits
    }
}

fn was_seen(seen: &Seen<'_>, index: usize) -> bool {
    seen.as_ref().is_some_and(|seen| seen[index])
}

fn mark(seen: &mut Seen<'_>, index: usize) {
    if let Some(seen) = seen {
        seen[index] = true;
    }
}
