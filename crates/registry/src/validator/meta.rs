//! Checks a schema against the meta-schema of its draft.

use std::cmp::Reverse;
use std::sync::OnceLock;

use referencing::{Draft, meta};
use serde_json::{Map, Value};
use toolyard_core::support::clip_bytes;

use super::compile::{Options, compile};
use super::{Fault, Pattern, Validator};

/// Says what is wrong with a schema, without following its references.
pub(crate) fn check(schema: &Value) -> Result<(), String> {
    let draft = Draft::default().detect(schema);
    // A part that names another draft is checked by itself, and counts as `{}` in the whole.
    let mut foreign = Vec::new();
    find_foreign(schema, draft, &mut foreign);
    let copy = (!foreign.is_empty()).then(|| without(schema, &foreign));
    let own = copy.as_ref().unwrap_or(schema);

    let validator = validator_of(draft)?;
    if !validator.is_valid(own) {
        let Some(first) = validator.faults(own).into_iter().next() else {
            return Err("it is not a schema".into());
        };
        return Err(describe(&innermost(first, validator, own), own));
    }
    for part in foreign {
        check(part).map_err(|reason| format!("in the part for {}: {reason}", part["$schema"]))?;
    }
    Ok(())
}

/// Goes into each union, by the choice that got furthest into the schema.
fn innermost(mut fault: Fault, validator: &Validator, schema: &Value) -> Fault {
    loop {
        let within = validator.faults_of_choices(&fault, schema).into_iter().flatten();
        match within.min_by_key(|inner| Reverse(inner.path.len())) {
            Some(inner) => fault = inner,
            None => return fault,
        }
    }
}

fn describe(fault: &Fault, schema: &Value) -> String {
    let part = clip_bytes(&fault.part_of(schema).to_string(), 80);
    let what = clip_bytes(&format!("{part} {}", fault.kind.rule()), 200);
    if fault.path.is_empty() { what } else { format!("at {}, {what}", fault.pointer()) }
}

fn validator_of(draft: Draft) -> Result<&'static Validator, String> {
    static COMPILED: [OnceLock<Result<Validator, String>>; 5] = [const { OnceLock::new() }; 5];
    let (compiled, meta_schema) = match draft {
        Draft::Draft4 => (&COMPILED[0], &meta::DRAFT4),
        Draft::Draft6 => (&COMPILED[1], &meta::DRAFT6),
        Draft::Draft7 => (&COMPILED[2], &meta::DRAFT7),
        Draft::Draft201909 => (&COMPILED[3], &meta::DRAFT201909),
        _ => (&COMPILED[4], &meta::DRAFT202012),
    };
    let checks_formats = draft <= Draft::Draft7;
    let options = Options { read_pattern: Pattern::javascript, checks_formats };
    compiled.get_or_init(|| compile(meta_schema, options)).as_ref().map_err(String::clone)
}

fn find_foreign<'a>(schema: &'a Value, draft: Draft, found: &mut Vec<&'a Value>) {
    for part in draft.subresources_of(schema) {
        let its_draft = draft.detect(part);
        if its_draft == draft || its_draft == Draft::Unknown {
            find_foreign(part, draft, found);
        } else {
            found.push(part);
        }
    }
}

fn without(value: &Value, parts: &[&Value]) -> Value {
    let mut copy = Map::new();
    match value {
        _ if parts.iter().any(|part| std::ptr::eq(*part, value)) => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                copy.insert(name.clone(), without(field, parts));
            }
        }
        Value::Array(items) => return items.iter().map(|item| without(item, parts)).collect(),
        _ => return value.clone(),
    }
    Value::Object(copy)
}
