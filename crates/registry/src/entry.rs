use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolyard_core::support::{clip_bytes, estimate_tokens};
use toolyard_core::{AnyTool, Dialect, ToolError};

use crate::definition::Definition;
use crate::validator::Validator;
use crate::{RegistryError, input, patterns, schema};

const MAX_NAME: usize = 64;

/// A registered tool, with its schema. It is cheap to clone.
#[derive(Clone)]
pub struct Entry(Arc<Inner>, Option<Arc<Definition>>);

struct Inner {
    tool: AnyTool,
    aliases: Vec<String>,
    schema: Value,
    /// It stands for a remote worker's tool. That worker checks its schema and its input, because a
    /// schema can make a validator recurse or run without end.
    is_far: bool,
    definition: OnceLock<Arc<Definition>>,
    tokens: OnceLock<usize>,
    compiled: OnceLock<Result<input::Compiled, String>>,
}

impl Entry {
    /// Checks a tool's names and the root of its schema.
    pub fn new(tool: AnyTool) -> Result<Self, RegistryError> {
        Self::placed(tool, false)
    }

    /// For a remote worker's tool, whose schema is the worker's [`flat_schema`](Self::flat_schema).
    pub(crate) fn from_workspace(tool: AnyTool) -> Result<Self, RegistryError> {
        Self::placed(tool, true)
    }

    fn placed(tool: AnyTool, is_far: bool) -> Result<Self, RegistryError> {
        let aliases = tool.aliases();
        let mut names = std::iter::once(tool.name()).chain(aliases.iter().map(String::as_str));
        if let Some(name) = names.find(|name| !is_legal(name)) {
            return Err(RegistryError::IllegalName { name: clip_bytes(name, 2 * MAX_NAME) });
        }
        let mut schema = schema::with_object_root(tool.input_schema())
            .map_err(|reason| RegistryError::Schema { name: tool.name().to_owned(), reason })?;
        schema::remove_null_bounds(&mut schema);
        let inner = Inner {
            tool,
            aliases,
            schema,
            is_far,
            definition: OnceLock::new(),
            tokens: OnceLock::new(),
            compiled: OnceLock::new(),
        };
        Ok(Self(Arc::new(inner), None))
    }

    /// The same tool and compiled schema, with a paragraph added to its description.
    pub(crate) fn with_paragraph(self, text: &str) -> Self {
        let description = self.neutral_definition().description.trim();
        let longer = format!("{description}\n\n{}", text.trim());
        self.with_description(longer)
    }

    /// The same tool and compiled schema, with another description.
    pub(crate) fn with_description(self, text: String) -> Self {
        let mut definition = Definition::clone(self.neutral_definition());
        definition.description = text;
        Self(self.0, Some(Arc::new(definition)))
    }

    /// Also checks the rest of the schema: a stranger's bad one would fail every request.
    pub(crate) fn from_source(tool: AnyTool) -> Result<Self, RegistryError> {
        let entry = Self::new(tool)?;
        let checked = if entry.is_served() {
            schema::check(&patterns::for_checking(&entry.0.schema))
        } else {
            schema::check(&entry.0.schema)
        };
        checked
            .map_err(|reason| RegistryError::Schema { name: entry.name().to_owned(), reason })?;
        Ok(entry)
    }

    /// The tool.
    pub fn tool(&self) -> &AnyTool {
        &self.0.tool
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        self.0.tool.name()
    }

    /// The tool's other names.
    pub fn aliases(&self) -> &[String] {
        &self.0.aliases
    }

    /// The tool's definition for one API.
    pub fn definition(&self, dialect: Dialect) -> Value {
        self.neutral_definition().render(dialect)
    }

    /// The schema that its definitions are written from.
    #[doc(hidden)] // For `toolyard-dispatch`, which lists a worker's tools.
    pub fn flat_schema(&self) -> Value {
        self.neutral_definition().schema.clone()
    }

    /// Turns what a model sent into input that fits the schema, or says all that is wrong with it.
    ///
    /// - A string is raw argument text, and is parsed. Empty arguments mean `{}`.
    /// - Where the schema rules a string out, one that holds a number, a boolean, an array or an
    ///   object becomes that value. Cut-off JSON is never repaired.
    /// - Null for an optional field means absent, unless the schema lists null for that field.
    /// - A parameter that a dialect had to rename gets its own name back.
    ///
    /// For a tool in a remote workspace it only parses text. The worker does the rest.
    pub fn check_input(&self, input: &Value) -> Result<Value, ToolError> {
        let Inner { tool, schema, is_far, compiled, .. } = &*self.0;
        if *is_far && !tool.changes_input() {
            // The worker also says what is wrong with text that is not JSON.
            return Ok(input::parse(input).unwrap_or_else(|_| input.clone()));
        }
        // A wrapper counts on the required fields and their types.
        let outline = is_far.then(|| schema::outline(schema));
        let schema = outline.as_ref().unwrap_or(schema);
        let compile = if self.is_served() { schema::compile_served } else { Validator::new };
        match compiled.get_or_init(|| Ok(input::Compiled::new(schema, compile(schema)?))) {
            Ok(compiled) => input::check(self.name(), schema, compiled, input),
            Err(reason) => Err(ToolError::failed(format!(
                "{} cannot be called, because its input schema is faulty: {reason}. Use another \
                 tool, and tell the user.",
                self.name()
            ))),
        }
    }

    /// Whether an MCP server stands behind the tool, and checks its input again.
    fn is_served(&self) -> bool {
        self.0.tool.mcp_origin().is_some()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name()).chain(self.0.aliases.iter().map(String::as_str))
    }

    pub(crate) fn neutral_definition(&self) -> &Arc<Definition> {
        let define = if self.0.is_far { Definition::from_workspace } else { Definition::new };
        let own = || define(&self.0.tool, &self.0.schema);
        self.1.as_ref().unwrap_or_else(|| self.0.definition.get_or_init(|| Arc::new(own())))
    }

    /// About how many tokens its definition takes.
    pub(crate) fn tokens(&self) -> usize {
        *self
            .0
            .tokens
            .get_or_init(|| estimate_tokens(&self.definition(Dialect::Anthropic).to_string()))
    }
}

impl std::fmt::Debug for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Entry").field(&self.name()).finish()
    }
}

fn is_legal(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}
