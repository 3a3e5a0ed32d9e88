//! What is wrong with an input, in words that a model can act on.

use serde_json::Value;
use toolyard_core::support::{clip_bytes, json};

use super::{coerce, shape};
use crate::nearest::nearest;
use crate::schema;
use crate::validator::{Fault, Kind, Step, Validator};

const MAX_PROBLEMS: usize = 30;
const MAX_CHOICES: usize = 6;
/// How many unions one report may look into. Further ones are only said not to fit.
const MAX_UNIONS: usize = 300;
const MAX_QUOTED: usize = 80;

pub(super) fn of_text(text: &str, error: &serde_json::Error) -> String {
    if !error.is_eof()
        && let Some(half) = json::first_half(text)
    {
        format!(
            "The arguments hold `{half}`, which is half of a surrogate pair and not a character. \
             Write the whole character, or leave it out."
        )
    } else if error.is_eof() {
        "The arguments are cut off before the JSON ends. Send them again in full; if they are \
         long, split the work into smaller calls."
            .into()
    } else {
        format!("The arguments are not valid JSON: {error}.")
    }
}

pub(super) fn of_input(root: &Value, validator: &Validator, input: &Value) -> Vec<String> {
    let mut report = Report { root, validator, input, problems: Vec::new(), unions: 0 };
    validator.faults(input).iter().for_each(|fault| report.add(fault));
    let mut problems = report.problems;
    if problems.is_empty() {
        problems.push("The input does not fit the schema.".into());
    }
    problems.sort();
    problems.dedup();
    if problems.len() > MAX_PROBLEMS {
        problems.truncate(MAX_PROBLEMS);
        problems.push("There are more problems than these.".into());
    }
    problems
}

struct Report<'a> {
    root: &'a Value,
    validator: &'a Validator,
    input: &'a Value,
    problems: Vec<String>,
    unions: usize,
}

/// A place in the input.
struct Place<'a> {
    /// Such as `edits[0].old_string`; empty at the root.
    path: String,
    value: &'a Value,
    schemas: Vec<&'a Value>,
}

impl Place<'_> {
    fn name(&self) -> String {
        if self.path.is_empty() { "The input".into() } else { format!("`{}`", self.path) }
    }

    fn field(&self, name: &str) -> String {
        let dot = if self.path.is_empty() { "" } else { "." };
        format!("{}{dot}{}", self.path, clip_bytes(name, MAX_QUOTED))
    }
}

impl<'a> Report<'a> {
    fn add(&mut self, fault: &Fault) {
        if self.problems.len() > MAX_PROBLEMS {
            return;
        }
        let place = self.locate(fault);
        let problem = match &fault.kind {
            Kind::Unknown(name) => self.unknown(&place, name),
            Kind::Missing(name) => format!("`{}` is required.", place.field(name)),
            Kind::NoChoice(_) if self.unions < MAX_UNIONS => {
                self.unions += 1;
                let choices = self.validator.faults_of_choices(fault, self.input);
                match closest_choice(fault, &choices) {
                    Some(faults) => return faults.iter().for_each(|inner| self.add(inner)),
                    None if place.value.is_object() => self.misfit(&place, &choices),
                    None => self.mismatch(&place),
                }
            }
            Kind::NoChoice(_) | Kind::Mismatch(_) | Kind::NotConstant(_) => self.mismatch(&place),
            Kind::Other(rule) => {
                let rule = clip_bytes(rule, 300);
                format!("{} {rule}; it is {}.", place.name(), quoted(place.value))
            }
        };
        self.problems.push(problem);
    }

    fn unknown(&self, place: &Place<'_>, name: &str) -> String {
        let parts = schema::parts(self.root, &place.schemas);
        let declared = parts.iter().filter_map(|part| schema::properties(part)).flatten();
        let unused = declared.map(|(known, _)| &**known).filter(|k| place.value.get(k).is_none());
        let hint = did_you_mean(nearest(name, unused));
        format!("`{}` is not a known field.{hint}", place.field(name))
    }

    /// An object's faults against each choice of a union.
    fn misfit(&mut self, place: &Place<'_>, choices: &[Vec<Fault>]) -> String {
        let mut faults = Vec::new();
        for choice in choices.iter().take(MAX_CHOICES) {
            let mut report = Report { problems: Vec::new(), ..*self };
            choice.iter().for_each(|fault| report.add(fault));
            self.unions = report.unions;
            faults.push(format!("({})", clip_bytes(&report.problems.join(" "), 200)));
        }
        faults.dedup();
        format!("{} fits none of its forms: {}", place.name(), faults.join(" or "))
    }

    fn mismatch(&self, place: &Place<'_>) -> String {
        let mut shapes: Vec<_> = place.schemas.iter().map(|s| shape::of(self.root, s)).collect();
        shapes.dedup();
        let wanted = match shapes.join(" | ") {
            _ if place.path.is_empty() && !place.value.is_object() => "a JSON object".into(),
            unknown if unknown.is_empty() => "what its schema says".into(),
            shape => clip_bytes(&shape, 400),
        };
        let parts = schema::parts(self.root, &place.schemas);
        let listed =
            parts.iter().flat_map(|p| schema::list(p, "enum").iter().chain(p.get("const")));
        let sent = place.value.as_str();
        let choices = listed.filter_map(Value::as_str).filter(|choice| Some(*choice) != sent);
        let hint = did_you_mean(sent.and_then(|sent| nearest(sent, choices)));
        format!("{} must be {wanted}, not {}.{hint}", place.name(), quoted(place.value))
    }

    fn locate(&self, fault: &Fault) -> Place<'a> {
        let mut place = Place { path: String::new(), value: self.input, schemas: vec![self.root] };
        for step in &fault.path {
            let parts = schema::parts(self.root, &place.schemas);
            place = match step {
                Step::Item(index) => Place {
                    path: format!("{}[{index}]", place.path),
                    value: &place.value[index],
                    schemas: coerce::item_schemas(&parts, *index),
                },
                Step::Field(name) => Place {
                    path: place.field(name),
                    value: &place.value[name],
                    schemas: coerce::field_schemas(&parts, name),
                },
            };
        }
        place
    }
}

/// The faults of the one choice that the value was evidently meant for, if there is one.
fn closest_choice<'f>(union: &Fault, choices: &'f [Vec<Fault>]) -> Option<&'f [Fault]> {
    let rules_out = |fault: &Fault| match fault.kind {
        Kind::NotConstant(_) => true,
        Kind::Mismatch(_) => fault.path == union.path,
        _ => false,
    };
    let mut plausible = choices.iter().filter(|faults| !faults.iter().any(rules_out));
    plausible.next().filter(|_| plausible.next().is_none()).map(Vec::as_slice)
}

fn quoted(value: &Value) -> String {
    clip_bytes(&value.to_string(), MAX_QUOTED)
}

fn did_you_mean(name: Option<&str>) -> String {
    name.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default()
}
