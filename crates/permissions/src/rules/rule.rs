use std::fmt;
use std::str::FromStr;

use crate::Origin;

/// One rule as it is written: `Tool` or `Tool(specifier)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Rule {
    pub(crate) name: String,
    pub(crate) specifier: Option<String>,
}

impl Rule {
    /// The tool, or the kind of access, that it names.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What stands between the parentheses.
    pub fn specifier(&self) -> Option<&str> {
        self.specifier.as_deref()
    }
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let malformed = |cause| RuleError::new(text, cause);
        let (name, specifier) = match text.trim().split_once('(') {
            None => (text.trim(), None),
            Some((name, rest)) => {
                let unclosed = || malformed("it must end with the `)` that closes its `(`");
                (name.trim_end(), Some(rest.strip_suffix(')').ok_or_else(unclosed)?.trim()))
            }
        };
        if name.is_empty() {
            return Err(malformed("it names no tool; write `Tool` or `Tool(pattern)`"));
        }
        if !name.chars().all(|c| c.is_alphanumeric() || "_-.*".contains(c)) {
            return Err(malformed(
                "a tool's name has only letters, digits and `_-.*`; write `Tool` or \
                 `Tool(pattern)`, one rule in each entry",
            ));
        }
        match specifier {
            Some("") => Err(malformed("its parentheses are empty; add a pattern or remove them")),
            Some(specifier) if holds_another_rule(specifier) => {
                Err(malformed("it holds several rules; give each an entry of its own"))
            }
            _ => Ok(Self { name: name.to_owned(), specifier: specifier.map(str::to_owned) }),
        }
    }
}

/// Whether this is the inside of something like `Read(a), Read(b)`.
fn holds_another_rule(specifier: &str) -> bool {
    let Some((first, rest)) = specifier.split_once(')') else { return false };
    let Some((next, _)) = rest.trim_start_matches([',', ' ']).split_once('(') else { return false };
    !first.contains('(')
        && !first.ends_with('\\')
        && next.starts_with(|c: char| c.is_ascii_uppercase())
        && next.chars().all(|c| c.is_ascii_alphabetic())
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.specifier {
            Some(specifier) => write!(f, "{}({specifier})", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A malformed rule. Its text names the rule, the cause, and the file if there is one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the rule `{rule}`{place} is malformed: {cause}")]
pub struct RuleError {
    rule: String,
    place: String,
    cause: &'static str,
}

impl RuleError {
    pub(crate) fn new(rule: &str, cause: &'static str) -> Self {
        Self { rule: rule.to_owned(), place: String::new(), cause }
    }

    pub(crate) fn found_in(self, origin: &Origin) -> Self {
        Self { place: format!(" from {origin}"), ..self }
    }
}
