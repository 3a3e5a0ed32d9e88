//! Grep's arguments.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_LIMIT: usize = 250;
/// Even "all" has to fit in memory, where a result takes about a kilobyte besides its text.
const MAX_LIMIT: usize = 50_000;
const MAX_CONTEXT: usize = 1_000_000;

/// The arguments of [`Grep`](super::Grep).
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrepInput {
    /// The regular expression.
    pub(super) pattern: String,
    /// The file or folder to search. Default: the working directory.
    pub(super) path: Option<String>,
    /// Only files that fit this, such as `*.rs` (at any depth) or `src/**/*.{ts,tsx}`. A leading `!` excludes.
    pub(super) glob: Option<String>,
    /// Only files of this ripgrep type, such as `rust`, `py` or `js`.
    #[serde(rename = "type")]
    pub(super) file_type: Option<String>,
    /// Default: `files_with_matches`.
    output_mode: Option<Mode>,
    /// Ignore case.
    #[serde(rename = "-i")]
    pub(super) ignore_case: Option<bool>,
    /// Show line numbers in `content` mode. Default: true.
    #[serde(rename = "-n")]
    pub(super) line_numbers: Option<bool>,
    /// Show or count each match instead of its line.
    #[serde(rename = "-o")]
    pub(super) only_matching: Option<bool>,
    /// Lines to show after each match, in `content` mode.
    #[serde(rename = "-A")]
    after: Option<usize>,
    /// Lines to show before each match, in `content` mode.
    #[serde(rename = "-B")]
    before: Option<usize>,
    /// Lines to show before and after each match, in `content` mode.
    #[serde(rename = "-C")]
    around: Option<usize>,
    /// The same as `-C`.
    context: Option<usize>,
    /// Let a match span lines; `.` then matches a line break too.
    pub(super) multiline: Option<bool>,
    /// The most files or lines to give. Default: 250; 0 for as many as fit.
    head_limit: Option<usize>,
    /// How many files or lines to skip first.
    offset: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    FilesWithMatches,
    Content,
    Count,
}

impl GrepInput {
    pub(super) fn root(&self) -> PathBuf {
        self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".").into()
    }

    /// A search of the same files for the first one that matches `pattern`.
    pub(super) fn first_file_with(&self, pattern: &str) -> Self {
        Self {
            pattern: pattern.to_owned(),
            output_mode: None,
            head_limit: Some(1),
            offset: None,
            ..self.clone()
        }
    }

    pub(super) fn mode(&self) -> Mode {
        self.output_mode.unwrap_or(Mode::FilesWithMatches)
    }

    /// The lines to show before and after a match.
    pub(super) fn context(&self) -> (usize, usize) {
        let lines = |own: Option<usize>| match self.mode() {
            Mode::Content => own.or(self.around).or(self.context).unwrap_or(0).min(MAX_CONTEXT),
            _ => 0,
        };
        (lines(self.before), lines(self.after))
    }

    pub(super) fn offset(&self) -> usize {
        self.offset.unwrap_or(0)
    }

    pub(super) fn limit(&self) -> usize {
        match self.head_limit.unwrap_or(DEFAULT_LIMIT) {
            0 => MAX_LIMIT,
            limit => limit.min(MAX_LIMIT),
        }
    }
}
