//! Checking a file's keys against the table, so that none that matters is dropped in silence.

mod table;

use serde_json::Value;
use toolyard_permissions::Source;

use self::table::{Files, Support};
use super::document::{Document, child};
use super::{Settings, SettingsFile, SettingsProblem};

/// A key that toolyard has never heard of is likely to forbid something if it starts like this.
const RESTRICTING_STARTS: &[&str] =
    &["allowed", "allowManaged", "block", "denied", "deny", "disable", "disallow", "strict"];

const FORBID_WHEN_EMPTY: &[&str] = &["allowedHttpHookUrls", "httpHookAllowedEnvVars"];

/// The keys of one file that got no warning here.
#[derive(Debug, Clone, Default)]
pub(super) struct QuietKeys {
    pub(super) read: Vec<String>,
    pub(super) meaningless: Vec<String>,
    pub(super) unknown: Vec<String>,
}

impl Settings {
    /// Warns of each key that is left out, unless it means nothing here.
    pub(super) fn check_keys(&mut self, file: &SettingsFile, document: &Document) {
        let mut check = Check { file, document, warnings: Vec::new(), quiet: QuietKeys::default() };
        check.section("");
        check.warnings.sort_by_key(|warning| warning.line);
        self.warnings.append(&mut check.warnings);
        self.keys.push(check.quiet);
    }
}

/// The keys that this file sets, and that count only in a trusted one. Each is a JSON Pointer.
pub(super) fn needing_trust(document: &Document) -> Vec<String> {
    let mut pointers = Vec::new();
    for (key, _) in table::all().filter(|(_, it)| *it == Support::Honoured(Files::Trusted)) {
        let pointer = format!("/{}", key.replace('.', "/"));
        let is_set = match document.get(&pointer) {
            Some(Value::Array(items)) => !items.is_empty() || FORBID_WHEN_EMPTY.contains(&key),
            Some(Value::Object(fields)) => !fields.is_empty(),
            other => other.is_some(),
        };
        if is_set {
            pointers.push(pointer);
        }
    }
    pointers
}

struct Check<'a> {
    file: &'a SettingsFile,
    document: &'a Document,
    warnings: Vec<SettingsProblem>,
    quiet: QuietKeys,
}

impl Check<'_> {
    fn section(&mut self, pointer: &str) {
        // A section of the wrong type is the fault of whatever reads it.
        let Some(Value::Object(members)) = self.document.get(pointer) else { return };
        let prefix: String = pointer.split('/').skip(1).map(|name| format!("{name}.")).collect();
        for (name, value) in members {
            let pointer = child(pointer, name);
            let key = format!("{prefix}{name}");
            // `"sandbox.enabled": true` is not the key inside the section.
            let warning = match table::support_of(&key).filter(|_| !name.contains('.')) {
                _ if value.is_null() => None,
                Some(Support::Section) => {
                    self.section(&pointer);
                    None
                }
                Some(support) => self.known(key, support, value),
                None if is_comment(name) => None,
                None => self.unknown(&prefix, name),
            };
            self.warnings.extend(warning.map(|text| self.document.problem(&pointer, text)));
        }
    }

    fn known(&mut self, key: String, support: Support, value: &Value) -> Option<String> {
        let source = self.file.source;
        match support {
            Support::Honoured(Files::Managed) if source != Source::Managed && *value != false => {
                Some(format!(
                    "`{key}` counts only in managed settings, so this restriction is not enforced"
                ))
            }
            Support::Honoured(Files::OutsideProject) if self.file.is_a_projects() => {
                Some(format!("`{key}` is ignored in a project; put it into your own settings"))
            }
            // One warning names them all.
            Support::Honoured(Files::Trusted) if !self.file.trusted => None,
            Support::Section | Support::Honoured(_) => {
                self.warnings.extend(self.document.doubt_about(&key).cloned());
                // Nothing else in the report says what the sandbox hides or opens.
                let shows_value = key.starts_with("sandbox.");
                self.quiet.read.push(if shows_value { format!("{key} = {value}") } else { key });
                None
            }
            Support::Unenforced(advice) if *value != false => Some(format!(
                "`{key}` is not supported, so this restriction is not enforced; {advice}"
            )),
            Support::Unsupported(advice) => Some(format!("`{key}` is not supported; {advice}")),
            Support::Meaningless | Support::Unenforced(_) => {
                self.quiet.meaningless.push(key);
                None
            }
        }
    }

    fn unknown(&mut self, prefix: &str, name: &str) -> Option<String> {
        if let Some(meant) = nearest_key(prefix, name) {
            return Some(format!("the key `{name}` is ignored; did you mean `{meant}`?"));
        }
        if let Some(section) = section_with(name) {
            return Some(format!("the key `{name}` is ignored here; it belongs {section}"));
        }
        let may_restrict = !prefix.is_empty()
            || self.file.source == Source::Managed
            || RESTRICTING_STARTS.iter().any(|start| name.starts_with(start));
        if may_restrict {
            return Some(format!(
                "the key `{prefix}{name}` is unknown; if it is a restriction, it is not enforced"
            ));
        }
        self.quiet.unknown.push(name.to_owned());
        None
    }
}

/// Strict JSON has no comments, so people write them as keys: `//`, `_comment`, `$comment`.
fn is_comment(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic) || name.eq_ignore_ascii_case("comment")
}

fn keys_that_count() -> impl Iterator<Item = &'static str> {
    let counts = |support| matches!(support, Support::Section | Support::Honoured(_));
    table::all().filter(move |(_, support)| counts(*support)).map(|(key, _)| key)
}

/// The key of the same section that `name` looks like a misspelling of.
fn nearest_key(prefix: &str, name: &str) -> Option<&'static str> {
    let slips = |known: &str| strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase());
    let siblings = keys_that_count().filter_map(|key| key.strip_prefix(prefix));
    let nearest = siblings.filter(|key| !key.contains('.')).min_by_key(|key| slips(key))?;
    (slips(nearest) <= (nearest.len() / 3).clamp(1, 3)).then_some(nearest)
}

/// Where a key of this name would count.
fn section_with(name: &str) -> Option<String> {
    keys_that_count().find_map(|key| match key.rsplit_once('.') {
        // `enabled` is too common a word to be a sign of anything.
        Some((section, own)) if own == name && name != "enabled" => Some(format!("in `{section}`")),
        Some((section, own)) if key == name => Some(format!("in `{section}`, as `{own}`")),
        None if key == name => Some("at the top of the file".to_owned()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::table::{self, Support};

    #[test]
    fn the_manual_lists_each_key_under_the_heading_that_the_table_gives_it() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings-keys.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let mut listed = BTreeMap::new();
        for part in manual.split("\n## ").skip(1) {
            let heading = part.lines().next().unwrap();
            for first_cell in part.lines().filter_map(|line| line.split('|').nth(1)) {
                for key in first_cell.split('`').skip(1).step_by(2) {
                    assert_eq!(listed.insert(key, heading), None, "{key} is listed twice");
                }
            }
        }
        let mut expected = BTreeMap::new();
        for (key, support) in table::all() {
            let heading = match support {
                Support::Section => continue,
                Support::Honoured(_) => "Honoured",
                Support::Meaningless => "Without meaning here",
                Support::Unsupported(_) => "Not supported",
                Support::Unenforced(_) => "Restrictions that are not enforced",
            };
            assert_eq!(expected.insert(key, heading), None, "{key} is in the table twice");
        }
        assert_eq!(listed, expected);
    }
}
