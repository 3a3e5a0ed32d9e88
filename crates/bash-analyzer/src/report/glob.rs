use std::path::{Path, PathBuf};

use super::Location;

/// An unquoted pattern that the shell would match against a directory.
///
/// Matching errs towards yes: a bracket with a range or a class matches any character, and `?` may
/// stand for one byte of a longer character, since both depend on the locale.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob {
    pub(crate) directory: Location,
    pub(crate) pattern: String,
}

impl Glob {
    /// The directory above the first wildcard.
    pub fn directory(&self) -> &Location {
        &self.directory
    }

    /// The pattern from there on. A backslash makes the next character literal.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// Whether an entry of [`directory`](Self::directory) with this name would expand to a flag.
    pub fn matches_flag(&self, name: &str) -> bool {
        name.starts_with('-')
            && self.pattern.split('/').next().is_some_and(|first| matches(first, name))
    }

    /// The paths that it could expand to, given the resolved [`directory`](Self::directory). If
    /// nothing matches, that is the pattern itself, as in bash.
    ///
    /// `list` gives the names in a directory (none if it is not one), or `None` to give up, which
    /// then is the result.
    pub fn expand(
        &self,
        directory: &Path,
        mut list: impl FnMut(&Path) -> Option<Vec<String>>,
    ) -> Option<Vec<PathBuf>> {
        let mut found = vec![directory.to_owned()];
        for component in self.pattern.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let mut next = Vec::new();
            for parent in &found {
                let names = list(parent)?;
                let matching = names.iter().filter(|name| matches(component, name));
                next.extend(matching.map(|name| parent.join(name)));
            }
            found = next;
        }
        if found.is_empty() {
            found.push(directory.join(crate::value::unescape(&self.pattern)));
        }
        Some(found)
    }
}

/// Whether one component of a pattern could match a name.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    if name.starts_with('.') && !pattern.starts_with('.') {
        return false;
    }
    let mut pattern = pattern.as_bytes();
    let name = name.as_bytes();
    // `reached[n]`: the pattern so far can match the first n bytes.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    while let [first, rest @ ..] = pattern {
        if !reached.contains(&true) {
            return false;
        }
        pattern = rest;
        match (first, rest) {
            (b'*', _) => (1..reached.len()).for_each(|n| reached[n] |= reached[n - 1]),
            (b'?', _) => step(&mut reached, name, |_| true, true),
            (b'[', [_, tail @ ..]) if tail.contains(&b']') => {
                let negated = matches!(rest[0], b'!' | b'^');
                let set = &rest[usize::from(negated)..];
                let end = set.iter().skip(1).position(|&byte| byte == b']').map(|at| at + 1);
                // Where a class or an escape blurs the bracket's end, anything may follow.
                let Some(end) = end.filter(|&end| !set[..end].iter().any(|b| b"[\\".contains(b)))
                else {
                    return reached.contains(&true);
                };
                // To dash, `^` is one of the set.
                let vague = rest[0] == b'^'
                    || set[..end].iter().any(|&byte| byte == b'-' || !byte.is_ascii());
                step(
                    &mut reached,
                    name,
                    |byte| vague || set[..end].contains(&byte) != negated,
                    true,
                );
                pattern = &set[end + 1..];
            }
            (b'\\', [escaped, tail @ ..]) => {
                step(&mut reached, name, |byte| byte == *escaped, false);
                pattern = tail;
            }
            _ => step(&mut reached, name, |byte| byte == *first, false),
        }
    }
    reached[name.len()]
}

/// Consumes one accepted byte and, for a wildcard, optionally the rest of its character.
fn step(reached: &mut [bool], name: &[u8], accepts: impl Fn(u8) -> bool, wildcard: bool) {
    for n in (0..name.len()).rev() {
        reached[n + 1] = reached[n] && accepts(name[n]);
    }
    reached[0] = false;
    for n in (0..name.len()).filter(|&n| wildcard && name[n] & 0xC0 == 0x80) {
        reached[n + 1] |= reached[n];
    }
}
