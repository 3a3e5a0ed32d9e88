//! One settings file as JSON, with the line of each value.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use serde_json::{Map, Value};
use toolyard_media::{Encoding, Kind, sniff};
use toolyard_permissions::Source;

use super::{SettingsFile, SettingsProblem};

const MAX_MIB: u64 = 4;
/// Each pointer repeats the keys above it, so a small file could otherwise fill the memory.
const POINTER_BYTES_PER_BYTE: usize = 64;
pub(super) const FORMAT_VERSION: u64 = 1;
/// The top-level keys in which a repeated key or a garbled letter is a fault. Elsewhere it is a
/// [doubt](Document::doubt_about).
const SECTIONS: &[&str] = &[
    "permissions",
    "hooks",
    "sandbox",
    "lsp",
    "disableAllHooks",
    "statusLine",
    "triggers",
    "config",
    "fileEncoding",
    "formatVersion",
];

/// JSON with comments and trailing commas, and no further liberties.
pub(super) const SYNTAX: ParseOptions = ParseOptions {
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

/// Values are named by JSON Pointers, such as `/permissions/deny/0`.
#[derive(Clone)]
pub(super) struct Document {
    path: PathBuf,
    root: Value,
    offsets: HashMap<String, usize>,
    text_bytes: usize,
    pointer_bytes: usize,
    line_starts: Vec<usize>,
    /// By top-level key.
    doubts: HashMap<String, SettingsProblem>,
}

impl Document {
    /// `None` if there is no such file.
    pub(super) fn read(path: &Path) -> Result<Option<Self>, SettingsProblem> {
        let fault = |cause: &dyn Display| SettingsProblem::new(path, None, cause);
        if fs::symlink_metadata(path).is_err_and(|error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        }) {
            return Ok(None);
        }
        let unreadable = |error: std::io::Error| fault(&format!("it cannot be read: {error}"));
        let real_path = fs::canonicalize(path).map_err(unreadable)?;
        let file = toolyard_disk::open_regular(&real_path).map_err(|error| fault(&error))?;
        let mut bytes = Vec::new();
        file.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        Self::parse(path, &bytes).map(Some)
    }

    /// Those of the files that exist. One that was given by name must.
    pub(super) fn read_all(
        files: Vec<SettingsFile>,
    ) -> Result<Vec<(SettingsFile, Self)>, SettingsProblem> {
        let mut found = Vec::new();
        for file in files {
            match Self::read(&file.path)? {
                Some(document) => found.push((file, document)),
                None if file.source == Source::GivenFile => {
                    return Err(SettingsProblem::new(&file.path, None, "there is no such file"));
                }
                None => {}
            }
        }
        Ok(found)
    }

    pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Self, SettingsProblem> {
        if bytes.len() as u64 > MAX_MIB << 20 {
            return Err(SettingsProblem::new(path, None, format!("it is over {MAX_MIB} MiB")));
        }
        let encoding = encoding_of(path, bytes)?;
        let text = encoding.decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let mut document = Self {
            path: path.to_owned(),
            root: Map::new().into(),
            offsets: HashMap::new(),
            text_bytes: text.len(),
            pointer_bytes: 0,
            line_starts: line_starts.collect(),
            doubts: HashMap::new(),
        };
        let parsed = parse_to_ast(&text, &CollectOptions::default(), &SYNTAX).map_err(|error| {
            document.problem_at(error.range().start, format!("not valid JSON: {}", error.kind()))
        })?;
        let Some(root) = parsed.value else { return Ok(document) };
        if root.as_object().is_none() {
            return Err(document.problem_at(root.start(), "settings must be one JSON object"));
        }
        document.index("", &root)?;
        document.root = root.into();

        if !encoding.name().starts_with("UTF-") || text.contains(char::REPLACEMENT_CHARACTER) {
            document.distrust_guessed_characters()?;
        }
        if document.get("/formatVersion").is_some_and(|version| *version != FORMAT_VERSION) {
            let cause = format!("this version of toolyard reads `formatVersion` {FORMAT_VERSION}");
            return Err(document.problem("/formatVersion", cause));
        }
        Ok(document)
    }

    fn index(&mut self, pointer: &str, value: &ast::Value<'_>) -> Result<(), SettingsProblem> {
        self.pointer_bytes += pointer.len();
        if self.pointer_bytes > self.text_bytes * POINTER_BYTES_PER_BYTE {
            return Err(self.problem_at(value.start(), "the keys above this are too long"));
        }
        for (index, item) in value.as_array().iter().flat_map(|list| &list.elements).enumerate() {
            let pointer = format!("{pointer}/{index}");
            self.offsets.insert(pointer.clone(), item.start());
            self.index(&pointer, item)?;
        }
        for property in value.as_object().iter().flat_map(|object| &object.properties) {
            let key = property.name.as_str();
            let pointer = child(pointer, key);
            let is_repeated = self.offsets.insert(pointer.clone(), property.start()).is_some();
            // JSON readers keep the last one, which would drop the first one's deny rules. `"//"`
            // keys stand in for comments, and may repeat.
            if is_repeated && key.starts_with(char::is_alphabetic) {
                self.distrust(&pointer, &format!("`{key}` appears twice; merge the two"))?;
            }
            self.index(&pointer, &property.value)?;
        }
        Ok(())
    }

    /// A rule with a wrongly guessed letter would silently match nothing.
    fn distrust_guessed_characters(&mut self) -> Result<(), SettingsProblem> {
        let mut guessed = Vec::new();
        for (pointer, offset) in &self.offsets {
            if self.get(pointer).and_then(Value::as_str).is_some_and(|text| !text.is_ascii()) {
                guessed.push((*offset, pointer.clone()));
            }
        }
        guessed.sort();
        for (_, pointer) in guessed {
            self.distrust(&pointer, "this is not valid UTF-8; save the file as UTF-8")?;
        }
        Ok(())
    }

    /// The value at `pointer` may not be what its writer meant.
    fn distrust(&mut self, pointer: &str, why: &str) -> Result<(), SettingsProblem> {
        let problem = self.problem(pointer, why);
        let key = pointer.split('/').nth(1).unwrap_or_default();
        if SECTIONS.contains(&key) {
            return Err(problem);
        }
        self.doubts.entry(key.to_owned()).or_insert(problem);
        Ok(())
    }

    /// The first reason why the value of a top-level key may not be what its writer meant.
    pub(super) fn doubt_about(&self, key: &str) -> Option<&SettingsProblem> {
        self.doubts.get(key)
    }

    /// Null counts as absent.
    pub(super) fn get(&self, pointer: &str) -> Option<&Value> {
        self.root.pointer(pointer).filter(|value| !value.is_null())
    }

    /// The value, if it is there, which must be what `expected` says.
    pub(super) fn typed<'a, T>(
        &'a self,
        pointer: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
        expected: &str,
    ) -> Result<Option<T>, SettingsProblem> {
        let wrong = || {
            let name = pointer.trim_start_matches('/').replace('/', ".");
            self.problem(pointer, format!("`{name}` must be {expected}"))
        };
        self.get(pointer).map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    /// The items of a list. A lone value stands for a list of one, so that a restriction with that
    /// fault still binds.
    #[cfg(any(feature = "mcp", feature = "shell"))]
    pub(super) fn items(&self, pointer: &str) -> &[Value] {
        match self.get(pointer) {
            Some(Value::Array(items)) => items,
            Some(other) => std::slice::from_ref(other),
            None => &[],
        }
    }

    /// A list of strings, each with its pointer.
    pub(super) fn strings(&self, pointer: &str) -> Result<Vec<(String, &str)>, SettingsProblem> {
        let length = self.typed(pointer, Value::as_array, "a list of strings")?.map_or(0, Vec::len);
        let mut strings = Vec::new();
        for pointer in (0..length).map(|index| format!("{pointer}/{index}")) {
            strings.extend(
                self.typed(&pointer, Value::as_str, "a string")?.map(|text| (pointer, text)),
            );
        }
        Ok(strings)
    }

    /// A problem with a value or, if that is missing, with the nearest one around it.
    pub(super) fn problem(&self, pointer: &str, message: impl Display) -> SettingsProblem {
        let mut around = iter::successors(Some(pointer), |inner| Some(inner.rsplit_once('/')?.0));
        match around.find_map(|pointer| self.offsets.get(pointer)) {
            Some(offset) => self.problem_at(*offset, message),
            None => SettingsProblem::new(&self.path, None, message),
        }
    }

    fn problem_at(&self, offset: usize, message: impl Display) -> SettingsProblem {
        SettingsProblem::new(&self.path, Some(self.line_at(offset)), message)
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }
}

/// Sending a part of a file to a worker.
#[cfg(feature = "remote")]
impl Document {
    /// The length of its text and of its keys, which tell two files apart and give no secret away.
    pub(super) fn shape(&self) -> (usize, usize) {
        (self.text_bytes, self.pointer_bytes)
    }

    /// The line of each value that `part` has too.
    pub(super) fn lines_within(&self, part: &Value) -> Vec<(String, usize)> {
        let mut lines = Vec::new();
        for (pointer, offset) in self.offsets.iter().filter(|(it, _)| part.pointer(it).is_some()) {
            lines.push((pointer.clone(), self.line_at(*offset)));
        }
        lines
    }

    /// The doubts about the keys that `part` has too.
    pub(super) fn doubts_within(&self, part: &Value) -> Vec<(String, String)> {
        let doubts = self.doubts.iter().filter(|(key, _)| part.get(key).is_some());
        doubts.map(|(key, doubt)| (key.clone(), doubt.message.clone())).collect()
    }

    pub(super) fn from_parts(
        path: &Path,
        root: Value,
        lines: &[(String, usize)],
        doubts: &[(String, String)],
    ) -> Self {
        // As if each line had one byte.
        let last_line = lines.iter().map(|(_, line)| *line).max().unwrap_or(0);
        let mut document = Self {
            path: path.to_owned(),
            root,
            offsets: lines.iter().cloned().collect(),
            text_bytes: 0,
            pointer_bytes: 0,
            line_starts: (1..=last_line.min((MAX_MIB << 20) as usize)).collect(),
            doubts: HashMap::new(),
        };
        for (key, why) in doubts {
            document.doubts.insert(key.clone(), document.problem(&child("", key), why));
        }
        document
    }
}

pub(super) fn encoding_of(path: &Path, bytes: &[u8]) -> Result<Encoding, SettingsProblem> {
    match sniff(bytes) {
        Kind::Text { encoding, .. } => Ok(encoding),
        _ => Err(SettingsProblem::new(path, None, "it is not a text file")),
    }
}

pub(super) fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}
