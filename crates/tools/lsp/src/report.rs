//! Turning what a server found into what the model may see.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolyard_core::support::clip_to_line;
use toolyard_core::{Access, Context, PathAccess, Verdict};

use crate::checkout;
use crate::input::Operation;
use crate::source::{self, Unit};

const MAX_RESULTS: usize = 200;
const MAX_RESULT_CHARS: usize = 300;
pub(crate) const NOTHING_AT_PLACE: &str =
    "Nothing was found. Check that `line` and `character` are on a symbol, or use Grep.";

/// A place as the server counts it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Finding {
    pub(crate) path: PathBuf,
    pub(crate) row: usize,
    pub(crate) offset: usize,
    /// Without one, the line is quoted.
    pub(crate) label: Option<String>,
}

/// The data of a call.
#[derive(Debug, Default, Serialize)]
pub struct LspOutput {
    results: Vec<Place>,
    /// How many more results there are.
    omitted: usize,
    /// What the model reads.
    pub(crate) text: String,
}

#[derive(Debug, Serialize)]
struct Place {
    path: String,
    line: usize,
    character: usize,
    text: String,
}

impl LspOutput {
    pub(crate) fn prose(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub(crate) fn add_note(&mut self, note: &str) {
        self.text.extend(["\n", note]);
    }
}

/// Blocks on the file system.
pub(crate) fn list(
    found: Vec<Finding>,
    operation: Operation,
    unit: Unit,
    cx: &Context,
) -> LspOutput {
    let mut is_shown = HashMap::new();
    let mut shown = found.into_iter().filter(|finding| {
        let path = &finding.path;
        *is_shown.entry(path.clone()).or_insert_with(|| path.is_file() && !is_hidden(path, cx))
    });
    let mut file = File::default();
    let mut elsewhere = None;
    let place = |finding: Finding| {
        if file.path != finding.path {
            file = File::open(&finding.path, cx);
            if let Some(top) = checkout::other_than(cx.cwd(), &file.path) {
                elsewhere = Some(top.display().to_string());
            }
        }
        let line = file.lines.get(finding.row);
        let quote = line.filter(|_| file.may_be_quoted).cloned();
        let mut text = finding.label.or(quote).unwrap_or_default();
        // Before it is cut, or half a secret would pass.
        cx.session().secrets.mask(&mut text);
        Place {
            path: file.path.strip_prefix(cx.cwd()).unwrap_or(&file.path).display().to_string(),
            line: finding.row + 1,
            character: line.map_or(finding.offset + 1, |line| unit.column(line, finding.offset)),
            text: clip_to_line(&text, MAX_RESULT_CHARS),
        }
    };
    let results: Vec<_> = shown.by_ref().take(MAX_RESULTS).map(place).collect();

    let lines = results.iter().map(|Place { path, line, character, text }| match text.as_str() {
        "" => format!("{path}:{line}:{character}"),
        text => format!("{path}:{line}:{character}: {text}"),
    });
    let text = match (results.is_empty(), operation) {
        (false, _) => lines.collect::<Vec<_>>().join("\n"),
        (true, Operation::Diagnostics) => "No problems were found.".into(),
        (true, Operation::DocumentSymbol | Operation::WorkspaceSymbol) => {
            "No symbols were found.".into()
        }
        (true, _) => NOTHING_AT_PLACE.into(),
    };
    let mut output = LspOutput { results, omitted: shown.count(), text };
    if output.omitted > 0 {
        output.add_note(&format!("[{} more are left out. Narrow the question.]", output.omitted));
    }
    if let Some(top) = elsewhere {
        output.add_note(&format!(
            "[Some results are in another checkout of this repository, {top}. The working \
             directory's own files may differ.]"
        ));
    }
    output
}

#[derive(Default)]
struct File {
    path: PathBuf,
    lines: Vec<String>,
    /// Reading it would need no approval.
    may_be_quoted: bool,
}

impl File {
    fn open(path: &Path, cx: &Context) -> Self {
        let access = resolve(path, cx);
        let text = source::read(access.resolved()).unwrap_or_default();
        let may_be_quoted = cx.policy().check(&Access::Read(access)) == Verdict::Allow;
        Self { path: path.into(), lines: text.lines().map(Into::into).collect(), may_be_quoted }
    }
}

/// Whether a deny rule matches the path, or where it leads. Blocks on the file system.
pub(crate) fn is_hidden(path: &Path, cx: &Context) -> bool {
    let policy = cx.policy();
    policy.hides(path, false) || policy.hides(resolve(path, cx).resolved(), false)
}

fn resolve(path: &Path, cx: &Context) -> PathAccess {
    let mut access = PathAccess::file(path);
    access.resolve(cx.cwd(), cx.home());
    access
}
