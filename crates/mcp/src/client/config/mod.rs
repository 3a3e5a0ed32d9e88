//! Which servers to connect to.

mod entry;
mod lists;
mod oauth;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::{Map, Value};
use toolyard_core::Secrets;
use toolyard_media::{Kind, sniff};

pub(super) use self::entry::{Endpoint, Entry, Program};
pub use self::lists::ServerPattern;
#[cfg(feature = "client-oauth")]
pub(super) use self::oauth::SignInSettings;

const MAX_MIB: u64 = 4;
const SERVERS: &str = "mcpServers";

/// JSON with comments and trailing commas, and no further liberties.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// MCP servers by name, as `.mcp.json` lists them. Connecting runs their commands, so read only
/// what the user trusts.
///
/// `${VAR}` and `${VAR:-default}` are expanded from this process's environment. A faulty entry is
/// left out, with a [warning](Self::warnings).
///
/// ```
/// use serde_json::json;
/// use toolyard_mcp::McpConfig;
///
/// let config = McpConfig::from_json(&json!({"docs": {"command": "docs-server"}, "odd": {}}))?;
/// assert_eq!(config.names().collect::<Vec<_>>(), ["docs"]);
/// assert_eq!(config.warnings().len(), 1);
/// # Ok::<(), toolyard_mcp::ConfigError>(())
/// ```
#[derive(Clone, Default)]
pub struct McpConfig {
    pub(super) servers: BTreeMap<String, Entry>,
    /// Switched off or faulty. They still replace an earlier entry of the same name.
    left_out: BTreeSet<String>,
    warnings: Vec<String>,
    /// What was left out because a file asks for that.
    notes: Vec<String>,
}

/// Why a list of servers cannot be read at all.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}{cause}", path.iter().map(|path| format!("{}: ", path.display())).collect::<String>())]
pub struct ConfigError {
    path: Option<PathBuf>,
    cause: String,
}

impl ConfigError {
    fn new(cause: impl Display) -> Self {
        Self { path: None, cause: cause.to_string() }
    }
}

impl McpConfig {
    /// Reads a file of at most 4 MiB, which may have comments and trailing commas. It blocks.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::read_with(path.as_ref(), &[])
    }

    /// As [`read`](Self::read), with variables that come before this process's own.
    #[doc(hidden)] // For the facade, which has those of settings files and plugins.
    pub fn read_with(path: &Path, variables: &[(String, String)]) -> Result<Self, ConfigError> {
        let mut config = read_bounded(path)
            .map_err(|error| ConfigError::new(format!("it cannot be read: {error}")))
            .and_then(|bytes| Self::from_json_with(&parse(&bytes)?, variables))
            .map_err(|error| ConfigError { path: Some(path.to_owned()), ..error })?;
        for warning in &mut config.warnings {
            *warning = format!("{}: {warning}", path.display());
        }
        Ok(config)
    }

    /// Takes a whole `.mcp.json`, or just the value of its `mcpServers`. That may also be a list of
    /// such objects, as in an agent file; a string in the list names a server that is configured
    /// elsewhere, and is skipped.
    pub fn from_json(value: &Value) -> Result<Self, ConfigError> {
        Self::from_json_with(value, &[])
    }

    /// As [`from_json`](Self::from_json), with variables that come before this process's own.
    #[doc(hidden)] // For the facade, which has those of settings files and plugins.
    pub fn from_json_with(
        value: &Value,
        variables: &[(String, String)],
    ) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        let groups = match value.get(SERVERS).unwrap_or(value) {
            Value::Array(items) => items.iter().filter(|item| !item.is_string()).collect(),
            Value::Null => Vec::new(),
            other => vec![other],
        };
        for group in groups {
            let servers = group.as_object().ok_or_else(|| {
                ConfigError::new(format!("`{SERVERS}` must be an object of servers by name"))
            })?;
            config.add(servers, variables);
        }
        Ok(config)
    }

    fn add(&mut self, servers: &Map<String, Value>, variables: &[(String, String)]) {
        // `//` and `$schema` stand beside the servers in hand-written files.
        for (name, value) in servers.iter().filter(|(name, _)| !name.starts_with(['/', '$'])) {
            let mut warn = |text: String| self.warnings.push(format!("MCP server {name:?} {text}"));
            let parsed = Entry::parse(value, variables, &mut warn);
            let parsed = parsed.inspect_err(|fault| warn(format!("is left out: {fault}")));
            if matches!(parsed, Ok(None)) {
                self.notes.push(format!("{name} is disabled in its entry"));
            }
            match parsed {
                Ok(Some(entry)) => drop(self.servers.insert(name.clone(), entry)),
                Ok(None) | Err(_) => {
                    self.servers.remove(name);
                    self.left_out.insert(name.clone());
                }
            }
        }
    }

    /// Adds `other`'s servers, which replace those of the same name. One that `other` has
    /// disabled, or has a faulty entry for, is removed.
    pub fn merge(&mut self, other: Self) {
        for name in self.servers.keys().filter(|name| other.servers.contains_key(*name)) {
            self.notes.push(format!("an earlier entry for {name} is replaced by a later one"));
        }
        self.notes.extend(other.notes);
        self.servers.retain(|name, _| !other.left_out.contains(name));
        self.left_out.extend(other.left_out);
        self.servers.extend(other.servers);
        self.warnings.extend(other.warnings);
    }

    /// The servers' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    /// What was left out, or looks like a mistake. Show these to the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

#[doc(hidden)] // For the facade, which gathers the servers of settings files and plugins.
impl McpConfig {
    /// Adds a warning.
    pub fn warn(&mut self, warning: impl Display) {
        self.warnings.push(warning.to_string());
    }

    /// Removes the warnings, and returns them.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The entries that are disabled or replaced, which gives no warning.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The variables that the entries set for their programs.
    pub fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for entry in self.servers.values() {
            if let Endpoint::Stdio(program) = &entry.endpoint {
                variables.extend_from_slice(&program.env);
            }
        }
        variables
    }

    /// Masks these in the reasons why servers have failed.
    pub fn mask(&mut self, secrets: &Secrets) {
        for entry in self.servers.values_mut() {
            entry.secrets = secrets.clone();
        }
    }

    /// Gives a server's `oauth.clientId` this secret, unless its entry has one.
    pub fn offer_client_secret(&mut self, server: &str, secret: &str) {
        let secret = secret.trim();
        if let Some(entry) = self.servers.get_mut(server).filter(|_| !secret.is_empty()) {
            entry.sign_in.client_secret.get_or_insert_with(|| secret.to_owned());
        }
    }

    /// Puts a variable into the environment of each stdio server that does not set it.
    pub fn export(&mut self, name: &str, value: &str) {
        for entry in self.servers.values_mut() {
            if let Endpoint::Stdio(program) = &mut entry.endpoint
                && !program.env.iter().any(|(own, _)| own == name)
            {
                program.env.push((name.to_owned(), value.to_owned()));
            }
        }
    }

    /// Gives the servers the names that they have as a plugin's: `plugin_PLUGIN_SERVER`.
    #[must_use]
    pub fn of_plugin(self, plugin: &str) -> Self {
        let mut renamed = Self { warnings: self.warnings, notes: self.notes, ..Self::default() };
        for (name, mut entry) in self.servers {
            let full = super::tools::name::legal(&format!("plugin_{plugin}_{name}"));
            entry.other_names = vec![format!("plugin:{plugin}:{name}"), name];
            renamed.servers.insert(full, entry);
        }
        renamed
    }
}

// Arguments, variables, URLs and headers may hold secrets.
impl std::fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("McpConfig").field(&self.servers.keys()).finish()
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is over {MAX_MIB} MiB")));
    }
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> Result<Value, ConfigError> {
    let Kind::Text { encoding, .. } = sniff(bytes) else {
        return Err(ConfigError::new("it is not a text file"));
    };
    let text = encoding.decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
    // A guessed character in a path or a token would fail far from its cause.
    if !encoding.name().starts_with("UTF-") || text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(ConfigError::new("its encoding cannot be told; save it as UTF-8"));
    }
    let parsed = parse_to_ast(&text, &CollectOptions::default(), &SYNTAX).map_err(|error| {
        ConfigError::new(format!("line {}: not valid JSON: {}", error.line_display(), error.kind()))
    })?;
    Ok(parsed.value.map(Value::from).unwrap_or_default())
}
