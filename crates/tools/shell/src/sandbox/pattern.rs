//! The patterns of `excludedCommands`.

use toolyard_core::RunAccess;

/// Whether `pattern` covers the command as an allow rule would.
pub(super) fn covers(pattern: &str, run: &RunAccess) -> bool {
    if run.opaque || run.exact_rule_only {
        return !run.opaque && pattern == run.text;
    }
    std::iter::once(&run.text).chain(&run.forms).any(|form| matches(pattern.trim(), form))
}

fn matches(pattern: &str, text: &str) -> bool {
    match pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *")) {
        Some(words) => words == text || wildcard(&format!("{words} *"), text),
        None => wildcard(pattern, text),
    }
}

fn wildcard(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_whole_words_unless_a_star_says_otherwise() {
        let texts = ["docker", "docker ps", "dockerd", "git push origin main"];
        for (pattern, expected) in [
            ("docker", [true, false, false, false]),
            ("docker *", [true, true, false, false]),
            ("docker:*", [true, true, false, false]),
            ("docker*", [true, true, true, false]),
            ("git * main", [false, false, false, true]),
            ("*r*r", [false, false, false, false]),
        ] {
            assert_eq!(texts.map(|text| matches(pattern, text)), expected, "{pattern}");
        }
    }
}
