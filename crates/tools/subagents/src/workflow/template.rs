//! A step's input, with the places for arguments and earlier outputs.

use serde_json::{Map, Value};

use crate::shell_text::Spot;

#[derive(Clone)]
pub(super) enum Template {
    Fixed(Value),
    /// A text that is just one reference, whose value keeps its type.
    Whole(Reference),
    Text(Vec<Piece>),
    List(Vec<Template>),
    Fields(Vec<(String, Template)>),
}

#[derive(Clone)]
pub(super) enum Piece {
    Text(String),
    Value(Reference, Option<Spot>),
}

/// Such as `args.name` or `steps.find.data.files.0`.
#[derive(Clone)]
pub(super) struct Reference(String);

/// Says how a value is quoted after the given start of a command.
type Quoting = fn(&str) -> Result<Spot, String>;

/// What a step's input is read with.
pub(super) struct Reader<'a> {
    pub(super) tool: &'a str,
    /// The references that exist by then. Those to a step's `data` may go deeper.
    pub(super) known: &'a [String],
}

impl Reader<'_> {
    pub(super) fn read(&self, value: Value, quoting: Option<Quoting>) -> Result<Template, String> {
        Ok(match value {
            Value::String(text) => self.text(&text, quoting)?,
            Value::Array(items) => Template::List(
                items.into_iter().map(|it| self.read(it, quoting)).collect::<Result<_, _>>()?,
            ),
            Value::Object(fields) => {
                let shell: Quoting =
                    if self.tool == "PowerShell" { Spot::in_powershell } else { Spot::in_bash };
                let field = |(key, value): (String, Value)| {
                    let quoting = match (self.tool, key.as_str()) {
                        (_, "command") => Some(shell),
                        ("Terminal", "text") => Some(Spot::in_terminal as Quoting),
                        _ => None,
                    };
                    let template = self.read(value, quoting)?;
                    Ok::<_, String>((key, template))
                };
                Template::Fields(fields.into_iter().map(field).collect::<Result<_, _>>()?)
            }
            other => Template::Fixed(other),
        })
    }

    fn text(&self, text: &str, quoting: Option<Quoting>) -> Result<Template, String> {
        let mut pieces = Vec::new();
        let mut done = 0;
        let mut outline = String::new();
        for (at, _) in text.match_indices('{') {
            let inside = text[at..].strip_prefix("{{").and_then(|rest| rest.split_once("}}"));
            // Other braces are somebody else's, as in `docker ps --format '{{.ID}}'`.
            let is_ours =
                |it: &&str| ["args.", "steps."].iter().any(|start| it.trim().starts_with(start));
            let Some(inside) =
                inside.map(|(inside, _)| inside).filter(is_ours).filter(|_| at >= done)
            else {
                continue;
            };
            let reference = self.reference(inside.trim())?;
            if quoting.is_none() && inside.len() + 4 == text.len() {
                return Ok(Template::Whole(reference));
            }
            outline += &text[done..at];
            let spot = quoting.map(|spot| spot(&outline)).transpose()?;
            outline.push('x');
            pieces.extend([Piece::Text(text[done..at].to_owned()), Piece::Value(reference, spot)]);
            done = at + inside.len() + 4;
        }
        pieces.push(Piece::Text(text[done..].to_owned()));
        Ok(Template::Text(pieces))
    }

    fn reference(&self, path: &str) -> Result<Reference, String> {
        let leads_to = |known: &String| {
            path.strip_prefix(known).is_some_and(|rest| {
                rest.is_empty() || rest.starts_with('.') && known.ends_with(".data")
            })
        };
        if self.known.iter().any(leads_to) {
            Ok(Reference(path.to_owned()))
        } else {
            Err(format!("`{path}` is neither an argument nor an earlier step's `text` or `data`"))
        }
    }
}

impl Template {
    /// `scope` has `args` and `steps`.
    pub(super) fn fill(&self, scope: &Value) -> Result<Value, String> {
        Ok(match self {
            Self::Fixed(value) => value.clone(),
            Self::Whole(reference) => reference.find(scope)?.clone(),
            Self::Text(pieces) => {
                pieces.iter().map(|it| it.fill(scope)).collect::<Result<String, _>>()?.into()
            }
            Self::List(items) => {
                items.iter().map(|it| it.fill(scope)).collect::<Result<Vec<_>, _>>()?.into()
            }
            Self::Fields(fields) => {
                let field =
                    |(key, template): &(String, Self)| Ok((key.clone(), template.fill(scope)?));
                fields.iter().map(field).collect::<Result<Map<_, _>, String>>()?.into()
            }
        })
    }
}

impl Piece {
    fn fill(&self, scope: &Value) -> Result<String, String> {
        let (value, spot) = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::Value(reference, spot) => (reference.find(scope)?, spot),
        };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(spot.map_or_else(|| text.clone(), |spot| spot.quote(&text)))
    }
}

impl Reference {
    /// Null counts as missing, so that `rm {{…}}` never gets a value by accident.
    fn find<'a>(&self, scope: &'a Value) -> Result<&'a Value, String> {
        let step = |value: &'a Value, key: &str| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            other => other.get(key),
        };
        let found = self.0.split('.').try_fold(scope, step).filter(|value| !value.is_null());
        found.ok_or_else(|| format!("`{}` has no value", self.0))
    }
}
