//! What a search gives back.

use serde::{Deserialize, Serialize};
use toolyard_core::Reply;

/// One page of results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchOutput {
    /// The results, in the order shown.
    pub hits: Vec<Hit>,
    /// Whether more results exist beyond this page.
    pub has_more: bool,
    /// What the model is told besides: a cut, files not searched, or why nothing was found.
    pub notes: Vec<String>,
}

/// A file, or a line in one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// Relative to the working directory if it is inside that, else absolute.
    pub path: String,
    /// In `count` mode, how many matches the file has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// In `content` mode, the line's number, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// In `content` mode, the line as shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The line is only near a match.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_context: bool,
}

/// How lines of content are written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    pub(crate) line_numbers: bool,
    /// `--` goes between lines that are not neighbours.
    pub(crate) separators: bool,
}

impl Hit {
    fn render(&self, style: Style) -> String {
        let path = &self.path;
        let mark = if self.is_context { '-' } else { ':' };
        match (self.count, self.line.filter(|_| style.line_numbers), &self.text) {
            (Some(count), ..) => format!("{path}:{count}"),
            (_, Some(line), Some(text)) => format!("{path}{mark}{line}{mark}{text}"),
            (_, None, Some(text)) => format!("{path}{mark}{text}"),
            (.., None) => path.clone(),
        }
    }

    fn follows(&self, previous: &Self) -> bool {
        self.path == previous.path && self.line <= previous.line.map(|line| line + 1)
    }
}

impl SearchOutput {
    pub(crate) fn noting(note: String) -> Self {
        Self { notes: vec![note], ..Self::default() }
    }

    pub(crate) fn into_reply(self, style: Style) -> Reply<Self> {
        let mut text = String::new();
        for (index, hit) in self.hits.iter().enumerate() {
            if style.separators && index > 0 && !hit.follows(&self.hits[index - 1]) {
                text += "--\n";
            }
            text.extend([&hit.render(style), "\n"]);
        }
        if !text.is_empty() && !self.notes.is_empty() {
            text.push('\n');
        }
        for note in &self.notes {
            text.extend([note, "\n"]);
        }
        text.pop();
        Reply::new(self).with_text(text)
    }

    /// One line for a UI.
    pub(crate) fn summary(&self) -> String {
        let Some(first) = self.hits.first() else { return self.notes.join(" ") };
        let noun = if first.text.is_some() { "line" } else { "file" };
        let more = if self.has_more { ", and more" } else { "" };
        format!("{}{more}", counted(self.hits.len(), noun))
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
