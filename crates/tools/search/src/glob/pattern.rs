//! Splits a glob into the place that it names and the part that must be matched.

use std::path::{Path, PathBuf};

use toolyard_core::ToolError;
use toolyard_disk::names::forms;

use crate::names::Globs;
use crate::walk::Reach;

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

pub(super) struct Pattern {
    /// `path` and the pattern's literal start. Permission is asked for this.
    pub(super) base: PathBuf,
    /// For paths relative to `base`; `None` if the whole pattern is literal.
    pub(super) rest: Option<Globs>,
    pub(super) reach: Reach,
}

impl Pattern {
    pub(super) fn parse(pattern: &str, path: Option<&str>) -> Result<Self, ToolError> {
        if pattern.trim().is_empty() {
            return Err(ToolError::invalid("`pattern` is empty. Use `**/*` to list every file."));
        }
        let pattern = pattern.replace(std::path::MAIN_SEPARATOR, "/");
        let literal_len = match pattern.find(SPECIAL) {
            Some(special) => pattern[..special].rfind('/').map_or(0, |slash| slash + 1),
            None => pattern.len(),
        };
        let (literal, rest) = pattern.split_at(literal_len);
        let path = if Path::new(literal).starts_with("~") { None } else { path };
        let base = Path::new(path.unwrap_or_default()).join(literal);
        let base = if base.as_os_str().is_empty() { ".".into() } else { base };
        if rest.is_empty() {
            return Ok(Self { base, rest: None, reach: Reach::default() });
        }
        let leaves_base = rest.starts_with("{/")
            || rest.starts_with("{~/")
            || rest.split(['/', '{', ',', '}']).any(|part| part == "..");
        if leaves_base {
            return Err(ToolError::invalid(
                "`pattern` cannot have `..` or an absolute path after a wildcard or in braces. Put \
                 it at the start, and make one call for each place.",
            ));
        }
        if rest.ends_with('/') {
            return Err(ToolError::invalid(format!(
                "Glob lists files, not folders. Use `{pattern}*` for the files in those folders."
            )));
        }
        Ok(Self { base, rest: Some(compile(rest)?), reach: reach(rest) })
    }
}

fn compile(rest: &str) -> Result<Globs, ToolError> {
    // globset would read `**.rs` as `*.rs`.
    let crossing = |part: &str| match part.strip_prefix("**") {
        Some(tail) if !tail.is_empty() && !tail.starts_with([',', '}']) => format!("**/*{tail}"),
        _ => part.to_owned(),
    };
    let parts = rest.split('/').filter(|part| !matches!(*part, "" | "."));
    let rest = parts.map(crossing).collect::<Vec<_>>().join("/");
    Globs::new([rest]).map_err(|why| {
        ToolError::invalid(format!(
            "`pattern` is not a valid glob: {why}. To match a special character, put it in \
             brackets, as in `[[]`."
        ))
    })
}

fn reach(rest: &str) -> Reach {
    let folders = rest.rsplit_once('/').map_or("", |(folders, _)| folders);
    let names = folders.split(['/', '{', ',', '}']);
    let literal = |name: &&str| !matches!(*name, "" | ".") && !name.contains(SPECIAL);
    Reach {
        depth: (!rest.contains("**")).then(|| rest.split('/').count()),
        named: names.filter(literal).flat_map(forms).collect(),
    }
}
