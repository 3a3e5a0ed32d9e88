//! Permission rules as frontmatter has them: checking them, and filling in their variables.

use std::path::Path;

use toolyard_core::Verdict;
use toolyard_permissions::{self as permissions, RuleSet, literal};

use crate::library::Variables;
use crate::library::frontmatter::split_list;
use crate::shell_text::{Spot, is_plain};

/// Fails if a permission rule is malformed, and returns a warning if it can never match.
pub(crate) fn check_rule(verdict: Verdict, rule: &str) -> Result<Option<String>, String> {
    let origin = permissions::Origin::new(permissions::Source::Skill);
    let placeless = |text: String| text.replace(&format!(" from {origin}"), "");
    // This set follows no link, which for a remote workspace's rule would be on the wrong machine.
    let added = RuleSet::elsewhere().add(verdict, rule, &origin);
    added.map(|warning| warning.map(placeless)).map_err(|error| placeless(error.to_string()))
}

/// The same for a rule whose variables will be filled in.
pub(crate) fn check_unfilled(verdict: Verdict, rule: &str) -> Result<Option<String>, String> {
    let has_variable =
        rule.match_indices("${").any(|(at, _)| Variables::name_at_start(&rule[at..]).is_some());
    Ok(check_rule(verdict, rule)?.filter(|_| !has_variable))
}

/// The types in `Agent(a, b)`.
pub(crate) fn agent_types(entry: &str) -> Option<Vec<String>> {
    let (tool, rest) = entry.split_once('(')?;
    let is_agent = ["Agent", "Task"].iter().any(|name| name.eq_ignore_ascii_case(tool));
    Some(split_list(rest.strip_suffix(')').filter(|_| is_agent)?))
}

/// Makes a rule for each type in `Agent(a, b)`, which as one rule would match nothing.
pub(crate) fn one_each(entries: Vec<String>) -> Vec<String> {
    let mut rules = Vec::new();
    for entry in entries {
        match agent_types(&entry) {
            Some(types) if types.len() > 1 => {
                rules.extend(types.iter().map(|name| format!("Agent({name})")));
            }
            _ => rules.push(entry),
        }
    }
    rules
}

/// The rules with their variables filled in. A value matches only itself.
pub(crate) fn filled(verdict: Verdict, rules: &[String], variables: &Variables) -> Vec<String> {
    let mut all = Vec::new();
    for rule in rules {
        let Some((tool, pattern)) = rule.strip_suffix(')').and_then(|it| it.split_once('(')) else {
            all.push(rule.clone());
            continue;
        };
        let unquoted = variables.fill_with(pattern, |_, value| literal::text(value));
        let mut patterns = match tool {
            "Read" | "Edit" => vec![variables.fill_with(pattern, in_path)],
            "Bash" => in_command(pattern, variables),
            "PowerShell" => vec![variables.fill_with(pattern, |_, value| {
                literal::text(&Spot::PowerShell.quote_if_needed(value))
            })],
            _ => vec![unquoted.clone()],
        };
        // A restriction is also matched with the command as it is once its quotes are gone.
        if verdict != Verdict::Allow && matches!(tool, "Bash" | "PowerShell") {
            patterns.push(unquoted);
        }
        all.extend(patterns.iter().map(|pattern| format!("{tool}({pattern})")));
    }
    all.dedup();
    all
}

fn in_path(before: &str, value: &str) -> String {
    // In a rule, one leading slash would mean the project's folder.
    if before.trim().is_empty() && Path::new(value).is_absolute() {
        return literal::path(Path::new(value));
    }
    literal::path_part(value)
}

/// Rules match a command as it is typed, so a value that needs quotes gives a pattern for each
/// usual way of quoting it.
fn in_command(pattern: &str, variables: &Variables) -> Vec<String> {
    let as_a_skill_runs_it = variables.fill_with(pattern, |before, value| {
        let spot = Spot::in_bash(&before.replace(r"\\", r"\")).unwrap_or(Spot::Bare);
        literal::text(&spot.quote_if_needed(value))
    });
    let mut patterns = vec![as_a_skill_runs_it];
    if pattern.contains(['\'', '"', '\\']) {
        return patterns;
    }
    for quote in ['"', '\''] {
        let words = pattern.split(' ').map(|word| quoted_word(word, quote, variables));
        if let Some(words) = words.collect::<Option<Vec<_>>>() {
            patterns.push(words.join(" "));
        }
    }
    patterns
}

/// A word in quotes if its values need them, or `None` if these quotes would not do.
fn quoted_word(word: &str, quote: char, variables: &Variables) -> Option<String> {
    let (word, tail) = word.strip_suffix(":*").map_or((word, ""), |word| (word, ":*"));
    let mut values = String::new();
    let filled = variables.fill_with(word, |_, value| {
        values += value;
        literal::text(value)
    });
    if is_plain(&values) {
        return Some(filled + tail);
    }
    let spot = if quote == '"' { Spot::InDoubleQuotes } else { Spot::InSingleQuotes };
    // A final `*` spans the closing quote, and the arguments after it.
    let closing = if word.ends_with('*') { String::new() } else { quote.to_string() };
    (spot.quote_if_needed(&values) == values).then(|| format!("{quote}{filled}{closing}{tail}"))
}
