//! One check of one value. The same code gives a quick verdict, or lists the faults.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::fault::Choices;
use super::rule::{NodeId, Rule, Scope};
use super::{Fault, Kind, Step, Validator};

/// How deep subschemas may nest during a check, which the stack must hold.
const MAX_DEPTH: usize = 1024;
/// References can multiply one fault without end.
const MAX_FAULTS: usize = 1000;
/// Each scope has verdicts of its own, and the scopes too can multiply without end.
const MAX_SCOPES: usize = 1000;
/// Verdicts are remembered once so many references have been followed. Ordinary input needs no
/// such memory, but references that fork and meet again would take exponential time without it.
const REMEMBER_AFTER: usize = 256;

/// For each field or item of a value, whether some keyword has looked at it. It is `None` unless
/// an `unevaluatedProperties` or `unevaluatedItems` will ask.
pub(super) type Seen<'s> = Option<&'s mut [bool]>;

/// A node, a value's address, and whether the members seen were asked for.
type Question = (NodeId, *const Value, bool);

/// Whether the value fits, and the members seen.
type Answer = (bool, Vec<bool>);

pub(super) struct Run<'v> {
    pub(super) validator: &'v Validator,
    pub(super) scope: Scope,
    pub(super) depth: usize,
    /// Why no verdict can be given. The value is then refused, even under a `not`.
    pub(super) gave_up: Option<Fault>,
    /// `None` while only a verdict is wanted.
    faults: Option<Vec<Fault>>,
    /// It is kept up only while faults are listed.
    pub(super) path: Vec<Step>,
    following: Vec<(NodeId, *const Value)>,
    followed: usize,
    verdicts: BTreeMap<Scope, HashMap<Question, Answer>>,
}

impl<'v> Run<'v> {
    pub(super) fn new(validator: &'v Validator) -> Self {
        Self {
            validator,
            scope: Vec::new(),
            depth: 0,
            gave_up: None,
            faults: None,
            path: Vec::new(),
            following: Vec::new(),
            followed: 0,
            verdicts: BTreeMap::new(),
        }
    }

    pub(super) fn faults_of(&mut self, id: NodeId, value: &Value) -> Vec<Fault> {
        self.faults = Some(Vec::new());
        self.node(id, value, None);
        let faults = self.faults.take().unwrap_or_default();
        match self.gave_up.take() {
            Some(reason) => vec![reason],
            None => faults,
        }
    }

    /// Whether to go on after a fault, to find the others.
    pub(super) fn is_listing(&self) -> bool {
        let has_room = self.faults.as_ref().is_some_and(|faults| faults.len() < MAX_FAULTS);
        has_room && self.gave_up.is_none()
    }

    /// Notes a fault at the current place, and returns the verdict `false`.
    pub(super) fn fail(&mut self, kind: &dyn Fn() -> Kind) -> bool {
        if self.is_listing() {
            self.note(kind());
        }
        false
    }

    fn note(&mut self, kind: Kind) {
        self.faults.get_or_insert_default().push(Fault { path: self.path.clone(), kind });
    }

    pub(super) fn give_up(&mut self, reason: &str) -> bool {
        let kind = Kind::Other(reason.to_owned());
        self.gave_up.get_or_insert(Fault { path: self.path.clone(), kind });
        false
    }

    pub(super) fn too_slow(&mut self) -> bool {
        self.give_up("takes too many steps to match against a pattern, so make it shorter")
    }

    pub(super) fn node(&mut self, id: NodeId, value: &Value, seen: Seen<'_>) -> bool {
        if self.depth == MAX_DEPTH || self.gave_up.is_some() {
            return self.give_up("is nested too deeply to be checked");
        }
        let node = &self.validator.nodes[id];
        let outer_scope = self.scope.len();
        if let Some(anchors) = node.anchors
            && !self.scope.contains(&anchors)
        {
            self.scope.push(anchors);
        }
        self.depth += 1;
        let fits = if node.has_unevaluated {
            // What the keywords outside this subschema have looked at does not count within it.
            let mut own = vec![false; member_count(value)];
            let fits = self.rules(&node.rules, value, Some(&mut own));
            merge(seen, &own);
            fits
        } else {
            self.rules(&node.rules, value, seen)
        };
        self.depth -= 1;
        self.scope.truncate(outer_scope);
        fits
    }

    fn rules(&mut self, rules: &[Rule], value: &Value, mut seen: Seen<'_>) -> bool {
        let mut fits = true;
        for rule in rules {
            fits &= match rule {
                // Most rules are of this kind, so they are spared a call.
                Rule::Assert(assertion) if assertion.holds(value) == Some(true) => true,
                _ => self.rule(rule, value, seen.as_deref_mut()),
            };
            if !fits && !self.is_listing() {
                break;
            }
        }
        fits
    }

    fn rule(&mut self, rule: &Rule, value: &Value, mut seen: Seen<'_>) -> bool {
        match (rule, value) {
            (Rule::Assert(assertion), _) => match assertion.holds(value) {
                Some(holds) => holds || self.fail(&|| assertion.fault()),
                None => self.too_slow(),
            },
            (Rule::Reference(target), _) => self.follow(*target, value, seen),
            (Rule::DynamicReference { name, otherwise }, _) => {
                self.follow(self.outermost(name).unwrap_or(*otherwise), value, seen)
            }
            (Rule::AllOf(all), _) => self.all_of(all, value, seen),
            (Rule::AnyOf(choices), _) => self.any_of(choices, value, seen),
            (Rule::OneOf(choices), _) => self.one_of(choices, value, seen),
            (Rule::Not(schema, text), _) => {
                !self.tries(*schema, value, None)
                    || self.fail(&|| Kind::Other(format!("must not fit {text}")))
            }
            (Rule::If { condition, then, otherwise }, _) => {
                let holds = self.tries(*condition, value, seen.as_deref_mut());
                let branch = if holds { then } else { otherwise };
                branch.is_none_or(|branch| self.node(branch, value, seen))
            }
            (Rule::IfPresent(name, rule), Value::Object(fields)) => {
                !fields.contains_key(name) || self.rule(rule, value, seen)
            }
            (_, Value::Object(fields)) => self.object(rule, fields, seen),
            (_, Value::Array(items)) => self.array(rule, items, seen),
            _ => true,
        }
    }

    /// A subschema that the value is free not to fit. If it does not, no trace is left.
    pub(super) fn tries(&mut self, id: NodeId, value: &Value, seen: Seen<'_>) -> bool {
        let faults = self.faults.take();
        let fits = match seen {
            None => self.node(id, value, None),
            Some(seen) => {
                let mut own = vec![false; seen.len()];
                let fits = self.node(id, value, Some(&mut own));
                merge(fits.then_some(seen), &own);
                fits
            }
        };
        self.faults = faults;
        fits
    }

    fn all_of(&mut self, all: &[NodeId], value: &Value, mut seen: Seen<'_>) -> bool {
        let mut fits = true;
        for &id in all {
            fits &= self.node(id, value, seen.as_deref_mut());
            if !fits && !self.is_listing() {
                break;
            }
        }
        fits
    }

    fn any_of(&mut self, choices: &[NodeId], value: &Value, mut seen: Seen<'_>) -> bool {
        let mut fits = false;
        for &choice in choices {
            fits |= self.tries(choice, value, seen.as_deref_mut());
            if fits && seen.is_none() {
                break;
            }
        }
        fits || self.no_choice(choices)
    }

    fn one_of(&mut self, choices: &[NodeId], value: &Value, mut seen: Seen<'_>) -> bool {
        let mut fitting = 0;
        for &choice in choices {
            fitting += usize::from(self.tries(choice, value, seen.as_deref_mut()));
        }
        match fitting {
            0 => self.no_choice(choices),
            1 => true,
            _ => self.fail(&|| Kind::Other("must fit only one of its forms, and fits more".into())),
        }
    }

    fn no_choice(&mut self, choices: &[NodeId]) -> bool {
        if self.is_listing() {
            let choices = Choices { nodes: choices.to_vec(), scope: self.scope.clone() };
            self.note(Kind::NoChoice(choices));
        }
        false
    }

    fn outermost(&self, name: &str) -> Option<NodeId> {
        let mut anchors = self.scope.iter().flat_map(|&index| &self.validator.anchors[index]);
        anchors.find(|anchor| anchor.0 == name).map(|anchor| anchor.1)
    }

    fn follow(&mut self, target: NodeId, value: &Value, mut seen: Seen<'_>) -> bool {
        // A loop of references that gets no deeper into the value asks nothing more of it.
        let here = (target, std::ptr::from_ref(value));
        let mut on_this_value = self.following.iter().rev().take_while(|step| step.1 == here.1);
        if on_this_value.any(|step| *step == here) {
            return true;
        }
        self.following.push(here);
        self.followed += 1;
        let fits = if self.followed < REMEMBER_AFTER {
            self.node(target, value, seen)
        } else {
            self.remembered(target, value, seen.as_deref_mut())
                || (self.is_listing() && self.node(target, value, seen))
        };
        self.following.pop();
        fits
    }

    fn remembered(&mut self, target: NodeId, value: &Value, seen: Seen<'_>) -> bool {
        if self.verdicts.len() > MAX_SCOPES {
            return self
                .give_up("cannot be checked, because its schema has too many dynamic anchors");
        }
        let question = (target, std::ptr::from_ref(value), seen.is_some());
        if let Some(verdicts) = self.verdicts.get(&self.scope)
            && let Some((fits, looked_at)) = verdicts.get(&question)
        {
            merge(seen, looked_at);
            return *fits;
        }
        let mut own = vec![false; seen.as_ref().map_or(0, |seen| seen.len())];
        let followed_before = self.followed;
        let fits = self.tries(target, value, seen.is_some().then_some(&mut own));
        merge(seen, &own);
        // A target with no reference of its own cannot multiply the work.
        if self.followed > followed_before {
            self.verdicts.entry(self.scope.clone()).or_default().insert(question, (fits, own));
        }
        fits
    }
}

fn member_count(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len(),
        Value::Array(items) => items.len(),
        _ => 0,
    }
}

fn merge(seen: Seen<'_>, more: &[bool]) {
    for (seen, more) in seen.into_iter().flatten().zip(more) {
        *seen |= more;
    }
}
