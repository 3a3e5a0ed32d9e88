//! A workflow's file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::template::{Reader, Template};
use crate::library::frontmatter::Fields;
use crate::library::{Definition, Source, hyphenated};

const FORMAT_VERSION: &str = "1";
const MAX_STEPS: usize = 100;

#[derive(Clone)]
pub(crate) struct Workflow {
    /// With its arguments.
    pub(super) description: String,
    pub(super) arguments: BTreeMap<String, Argument>,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Argument {
    description: String,
    /// Without one, it is required.
    pub(super) default: Option<Value>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) input: Template,
    pub(super) continue_on_error: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a step with `tool` and `input`")]
struct WrittenStep {
    id: Option<String>,
    tool: String,
    #[serde(default)]
    input: Map<String, Value>,
    #[serde(default)]
    continue_on_error: bool,
}

impl Definition for Workflow {
    fn parse(text: &str, source: &mut Source<'_>) -> Result<(String, Self), String> {
        let mut fields = Fields::parse(text)?;
        if let Some(version) = fields.text("version")?.filter(|version| version != FORMAT_VERSION) {
            return Err(format!(
                "its `version` is {version}, and this toolyard knows only {FORMAT_VERSION}"
            ));
        }
        let stem = || source.file.stem();
        let name = hyphenated(&fields.text("name")?.unwrap_or_else(stem));
        let arguments = arguments(fields.take("arguments"))?;
        let mut description = fields.text("description")?.unwrap_or_default();
        for (name, Argument { description: about, default }) in &arguments {
            let need = default.as_ref().map_or("required".to_owned(), |it| format!("default {it}"));
            description += &format!(" Argument `{name}` ({need}). {about}");
        }
        let Some(Value::Array(written)) = fields.take("steps") else {
            return Err("it needs a list of `steps`".to_owned());
        };
        if !(1..=MAX_STEPS).contains(&written.len()) {
            return Err(format!("it must have 1 to {MAX_STEPS} steps"));
        }
        let mut known: Vec<_> = arguments.keys().map(|name| format!("args.{name}")).collect();
        let read = |(number, step)| {
            Step::read(number, step, &mut known).map_err(|why| format!("in step {number}: {why}"))
        };
        let steps = (1..).zip(written).map(read).collect::<Result<_, _>>()?;
        fields.warn_of_the_rest(source);
        Ok((name, Self { description, arguments, steps }))
    }
}

fn arguments(written: Option<Value>) -> Result<BTreeMap<String, Argument>, String> {
    let shape = || {
        "`arguments` must be a list of names, or names with a `description` and a `default`"
            .to_owned()
    };
    let read = |(name, value): (String, Value)| match value {
        _ if name.contains('.') => {
            Err(format!("the argument `{name}` must have no dot in its name"))
        }
        Value::Null => Ok((name, Argument::default())),
        Value::String(description) => Ok((name, Argument { description, default: None })),
        other => Argument::deserialize(other)
            .map(|it| (name, it))
            .map_err(|error| format!("in `arguments`: {error}")),
    };
    match written {
        None => Ok(BTreeMap::new()),
        Some(Value::Object(all)) => all.into_iter().map(read).collect(),
        Some(Value::Array(names)) => names
            .iter()
            .map(|it| read((it.as_str().ok_or_else(shape)?.to_owned(), Value::Null)))
            .collect(),
        Some(_) => Err(shape()),
    }
}

impl Step {
    /// Adds its outputs to the `known` references.
    fn read(number: usize, written: Value, known: &mut Vec<String>) -> Result<Self, String> {
        let WrittenStep { id, tool, input, continue_on_error } =
            WrittenStep::deserialize(written).map_err(|error| error.to_string())?;
        let id = id.unwrap_or_else(|| number.to_string());
        let outputs = ["text", "data"].map(|output| format!("steps.{id}.{output}"));
        if id.contains('.') || outputs.iter().any(|output| known.contains(output)) {
            return Err(format!("the id `{id}` must be new, and have no dot"));
        }
        let input = Reader { tool: &tool, known }.read(input.into(), None)?;
        known.extend(outputs);
        Ok(Self { id, tool, input, continue_on_error })
    }
}
