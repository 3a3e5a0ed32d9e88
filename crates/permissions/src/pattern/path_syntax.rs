//! Reading and writing the gitignore syntax of path rules.

use std::path::Path;
use std::str::Chars;

use super::glob::{Segment, Token};
use super::path::{Anchor, PathPattern};

impl PathPattern {
    /// `root` is where `/x` starts. A pattern that `restricts` is a deny or an ask rule's.
    pub(crate) fn parse(
        text: &str,
        root: Option<&Path>,
        restricts: bool,
    ) -> Result<Self, &'static str> {
        let (anchor, rest) = if let Some(rest) = text.strip_prefix("//") {
            (Anchor::FileSystem, rest)
        } else if let Some(rest) = text.strip_prefix('/') {
            (root.map_or(Anchor::Project, |root| Anchor::Folder(root.to_owned())), rest)
        } else if text == "~" || text.starts_with("~/") {
            (Anchor::Home, &text[1..])
        } else if text.is_empty() {
            return Err("its pattern is empty");
        } else {
            (Anchor::Cwd, text)
        };

        let mut segments = Vec::new();
        let mut levels_up = 0;
        for name in rest.split('/') {
            match name {
                "" | "." => {}
                ".." => match segments.pop() {
                    Some(Segment::AnyDepth) => return Err("`..` cannot follow `**`"),
                    Some(Segment::Name(_)) => {}
                    None => levels_up += 1,
                },
                "**" if segments.last() == Some(&Segment::AnyDepth) => {}
                "**" => segments.push(Segment::AnyDepth),
                _ => segments.push(Segment::Name(tokens(name)?)),
            }
        }

        let floats = anchor == Anchor::Cwd
            && levels_up == 0
            && match segments.as_slice() {
                [Segment::Name(_)] => restricts || !text.starts_with("./"),
                [Segment::Name(_), Segment::AnyDepth] => restricts,
                _ => false,
            };
        if floats {
            segments.insert(0, Segment::AnyDepth);
        }
        let folders_only = rest.ends_with('/') && !segments.is_empty();
        let was_relative = anchor == Anchor::Cwd;
        Ok(Self { anchor, levels_up, segments, folders_only, restricts, was_relative })
    }

    /// The same pattern from another folder: from `root` if it was written as `/x`, and from
    /// `start` if it is relative.
    pub(crate) fn moved_start(&self, root: Option<&Path>, start: Option<&Path>) -> Option<Self> {
        let folder = match self.anchor {
            Anchor::Project | Anchor::Folder(_) => root?,
            Anchor::Cwd => start?,
            Anchor::FileSystem | Anchor::Home => return None,
        };
        Some(Self { anchor: Anchor::Folder(folder.to_owned()), ..self.clone() })
    }
}

fn tokens(name: &str) -> Result<Vec<Token>, &'static str> {
    let mut chars = name.chars();
    let mut tokens = Vec::with_capacity(name.len());
    while let Some(c) = chars.next() {
        tokens.push(match c {
            '*' => Token::Star,
            '?' => Token::AnyChar,
            '[' => class(&mut chars)?,
            '\\' => {
                Token::Char(chars.next().ok_or("a `\\` escapes nothing; separate names with `/`")?)
            }
            c => Token::Char(c),
        });
    }
    Ok(tokens)
}

/// Reads what follows a `[`.
fn class(chars: &mut Chars<'_>) -> Result<Token, &'static str> {
    const UNCLOSED: &str = "a `[` is not closed; write `\\[` for the character itself";
    let negated = chars.as_str().starts_with(['!', '^']);
    if negated {
        chars.next();
    }
    let member = |chars: &mut Chars<'_>| match chars.next() {
        Some('\\') => chars.next().ok_or(UNCLOSED),
        other => other.ok_or(UNCLOSED),
    };
    let mut ranges = Vec::new();
    while ranges.is_empty() || !chars.as_str().starts_with(']') {
        if chars.as_str().starts_with("[:") {
            return Err("named classes are not supported; write a range such as `[0-9]`");
        }
        let first = member(chars)?;
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        let last = if is_range {
            chars.next();
            member(chars)?
        } else {
            first
        };
        if last < first {
            return Err("a range in `[…]` runs backwards");
        }
        ranges.push(first..=last);
    }
    chars.next();
    Ok(Token::Class { negated, ranges: ranges.into() })
}

/// The pattern that matches just these names, which are joined by `/`.
pub(crate) fn escape_path(path: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in path.char_indices() {
        let closes_nothing = c == ')' && !path[..at].contains('(');
        if c.is_whitespace() && at + c.len_utf8() == path.len() {
            // A specifier is trimmed, so a backslash would be left with nothing to escape.
            escaped.extend(['[', c, ']']);
        } else if closes_nothing || "*?[]\\".contains(c) {
            escaped.extend(['\\', c]);
        } else {
            escaped.push(c);
        }
    }
    escaped
}
