//! A set of instruction files as the model sees it: inside a tag, and cut to size.

use std::fmt::Write;

use serde_json::json;
use toolyard_core::support::{estimate_tokens, fair_share, head_and_tail};

use super::entry::Entry;

// Stored histories hold the opening tag, so its form must never change.
pub(super) const TAG_START: &str = "<instructions ";
const TAG_END: &str = "</instructions>";
const CUT_REMARK: &str = "[The rest is cut for lack of room. Read the file if you need it.]";
/// What an entry takes besides its name and text, at most.
const TOKENS_AROUND_ENTRY: usize = 25;
/// What the tag and the sentence after it take, without a folder's name.
const TOKENS_AROUND_SECTION: usize = 60;

/// What an opening tag says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Label {
    /// The folder, relative to the project's root. It is `None` for the main instructions, which
    /// are the user's and those from the root down to the working directory.
    pub(super) folder: Option<String>,
    /// A short hash of the files before they were cut.
    pub(super) version: String,
}

impl Label {
    /// Reads the tag that a text starts with.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let attributes = text.strip_prefix(TAG_START)?.lines().next()?.strip_suffix("\">")?;
        let (before, version) = attributes.rsplit_once("version=\"")?;
        let folder = match before.strip_prefix("folder=") {
            Some(quoted) => Some(serde_json::from_str(quoted).ok()?),
            None => None,
        };
        Some(Self { folder, version: version.to_owned() })
    }

    fn opening_tag(&self) -> String {
        let version = &self.version;
        match &self.folder {
            Some(folder) => format!("{TAG_START}folder={} version=\"{version}\">", json!(folder)),
            None => format!("{TAG_START}version=\"{version}\">"),
        }
    }
}

#[derive(Debug)]
pub(super) struct Section {
    pub(super) label: Label,
    entries: Vec<Entry>,
}

impl Section {
    pub(super) fn new(folder: Option<String>, entries: Vec<Entry>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for entry in &entries {
            let parts = match entry {
                Entry::File { name, text, .. } => [name.as_str(), "\0", text, "\0"],
                Entry::LeftOut { name, why } => [name.as_str(), "\0", why.words(), "\0"],
            };
            for part in parts {
                hasher.update(part.as_bytes());
            }
        }
        let version = format!("{:.8}", hasher.finalize().to_hex().as_str());
        Self { label: Label { folder, version }, entries }
    }

    /// Each file's name, with the reason if it is left out.
    pub(super) fn files(&self) -> Vec<(String, Option<&'static str>)> {
        let file = |entry: &Entry| match entry {
            Entry::File { name, .. } => (name.clone(), None),
            Entry::LeftOut { name, why } => (name.clone(), Some(why.words())),
        };
        self.entries.iter().map(file).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The text for the model. The longest files are cut until it takes about `room` tokens, but
    /// every file is at least named.
    pub(super) fn render(&self, room: usize, is_replacement: bool) -> String {
        let mut body = String::from(match self.label.folder {
            Some(_) => "Follow these standing instructions for the files in this folder.",
            None => "Follow these standing instructions.",
        });
        if self.is_empty() {
            body = "The instructions that you were given for this no longer apply.".to_owned();
        } else if is_replacement {
            body.push_str(" They replace the earlier version.");
        }

        let share = self.share_of(room);
        for entry in &self.entries {
            // Writing to a string cannot fail.
            let _ = match entry {
                Entry::File { name, text, is_whole } => {
                    let kept = first_tokens(text, share);
                    if *is_whole && kept.len() == text.len() {
                        write!(body, "\n\nFrom {name}:\n{kept}")
                    } else {
                        write!(body, "\n\nFrom {name}:\n{kept}\n{CUT_REMARK}")
                    }
                }
                Entry::LeftOut { name, why } => {
                    write!(body, "\n\n[Left out: {name}, as {}.]", why.words())
                }
            };
        }
        // A file must not be able to close the tag, or to open another.
        let body = body.replace("</instructions", "<\\/instructions");
        let body = body.replace(TAG_START, "<\\instructions ");
        format!("{}\n{body}\n{TAG_END}", self.label.opening_tag())
    }

    /// How many tokens each file's text may take.
    fn share_of(&self, room: usize) -> usize {
        let mut sizes = Vec::new();
        let mut overhead = TOKENS_AROUND_SECTION;
        for entry in &self.entries {
            let (Entry::File { name, .. } | Entry::LeftOut { name, .. }) = entry;
            overhead += TOKENS_AROUND_ENTRY + estimate_tokens(name);
            if let Entry::File { text, .. } = entry {
                sizes.push(estimate_tokens(text));
            }
        }
        fair_share(sizes, room.saturating_sub(overhead))
    }
}

/// The start of a text that takes at most this many tokens, in whole lines if possible.
fn first_tokens(text: &str, max_tokens: usize) -> &str {
    if estimate_tokens(text) <= max_tokens {
        return text;
    }
    // This is the most that can fit. Other scripts than Latin take more tokens, so try again.
    let mut chars = max_tokens * 4;
    loop {
        let (head, _) = head_and_tail(text, "", chars);
        if estimate_tokens(head) <= max_tokens {
            return head;
        }
        chars = chars * 9 / 10;
    }
}
