//! What a key of frontmatter is: prose, a setting, or only a description of the file.

/// Fields of prose, in which a colon, a `#` or a leading bracket is only text.
const PROSE: &[&str] = &["description", "whentouse", "argumenthint", "compatibility"];
/// The fields that restrict what a skill or an agent may do.
const RESTRICTIONS: &[&str] = &[
    "agent",
    "allowedtools",
    "context",
    "disablemodelinvocation",
    "disallowedtools",
    "hooks",
    "isolation",
    "maxturns",
    "paths",
    "permissionmode",
    "tools",
    "userinvocable",
];
/// The other fields that change how it works.
const OTHER_SETTINGS: &[&str] = &[
    "arguments",
    "background",
    "effort",
    "initialprompt",
    "mcpservers",
    "memory",
    "model",
    "name",
    "shell",
    "skills",
];
/// An unknown key with one of these in it was meant to restrict, perhaps for another program.
const RESTRICTING_WORDS: &[&str] = &[
    "allow",
    "approval",
    "blocked",
    "confirm",
    "denied",
    "deny",
    "disable",
    "forbid",
    "permission",
    "readonly",
    "restrict",
    "sandbox",
    "toolaccess",
];
/// Real words that are one slip away from a setting.
const NO_SLIPS: &[&str] = &["agents", "content", "path", "skill"];

/// A key without its case, hyphens and underscores.
pub(super) fn plain(key: &str) -> String {
    key.trim().trim_matches(['"', '\'']).to_lowercase().replace(['-', '_', ' '], "")
}

pub(super) fn is_prose(key: &str) -> bool {
    PROSE.contains(&plain(key).as_str())
}

pub(super) fn is_setting(key: &str) -> bool {
    let key = plain(key);
    RESTRICTIONS.contains(&key.as_str()) || OTHER_SETTINGS.contains(&key.as_str())
}

/// Whether it is a restriction, or looks like a try at one.
pub(super) fn may_restrict(key: &str) -> bool {
    let key = plain(key);
    let is_near = |known: &&str| strsim::osa_distance(known, &key) <= 1 + known.len() / 12;
    RESTRICTIONS.iter().any(is_near) && !NO_SLIPS.contains(&key.as_str())
        || RESTRICTING_WORDS.iter().any(|word| key.contains(word))
}

/// People keep whatever they like in frontmatter: a category, a source, keywords.
pub(super) fn is_descriptive(key: &str) -> bool {
    !is_setting(key) && !may_restrict(key)
}

pub(super) fn unsupported(key: &str) -> String {
    if may_restrict(key) {
        format!("the field `{key}` is not supported here, so what it restricts is not restricted")
    } else {
        format!("the field `{key}` is not supported, and has no effect")
    }
}
