//! Gives a command the paths that it names as `${CLAUDE_PLUGIN_ROOT}` and the like. A path always
//! stays text, whatever characters it has.

use std::ffi::{OsStr, OsString};

type Variables = [(String, OsString)];

/// For a program that no shell starts.
pub(super) fn in_argument(word: &str, variables: &Variables) -> OsString {
    replace(word, variables, |_, value| value.to_owned())
}

pub(super) fn in_powershell(command: &str, variables: &Variables) -> OsString {
    replace(command, variables, |name, _| format!("${{env:{name}}}").into())
}

/// People write the placeholder within double quotes, single quotes or none, and expect it to work.
/// A path of plain characters means the same in all three. Any other is left for the shell to take
/// from the environment, with quotes added where it is certain that there are none.
pub(super) fn in_bash(command: &str, variables: &Variables) -> OsString {
    let has_quoting = command.contains(['"', '\'', '`', '\\']) || command.contains("<<");
    let mut command = command.to_owned();
    for (name, value) in variables {
        if !is_plain(value)
            && let Some(rest) = command.strip_prefix(&format!("'${{{name}}}"))
        {
            command = format!("\"${{{name}}}\"'{rest}");
        }
    }
    replace(&command, variables, |name, value| {
        if is_plain(value) {
            value.to_owned()
        } else if has_quoting {
            format!("${{{name}}}").into()
        } else {
            format!("\"${{{name}}}\"").into()
        }
    })
}

fn is_plain(value: &OsStr) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+:@".contains(c);
    value.to_str().is_some_and(|text| text.chars().all(is_plain))
}

/// What has been put in is not searched again.
fn replace(text: &str, variables: &Variables, with: impl Fn(&str, &OsStr) -> OsString) -> OsString {
    let mut filled = OsString::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        filled.push(before);
        let known = variables.iter().find_map(|(name, value)| {
            let after = after.strip_prefix(name.as_str())?.strip_prefix('}')?;
            Some((with(name, value), after))
        });
        let (value, after) = known.unwrap_or(("${".into(), after));
        filled.push(value);
        rest = after;
    }
    filled.push(rest);
    filled
}
