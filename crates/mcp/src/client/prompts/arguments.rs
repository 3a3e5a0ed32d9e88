//! Reads what a person has typed after a prompt's command.

use serde_json::{Map, Value};

use super::McpPrompt;

/// The values by name. The error says how the prompt is used.
pub(super) fn read(prompt: &McpPrompt, given: &str) -> Result<Map<String, Value>, String> {
    let names = || prompt.arguments.iter().map(|argument| argument.name.as_str());
    let mut values = Map::new();
    let mut rest = given.trim();
    while !rest.is_empty() {
        let open: Vec<_> = names().filter(|name| !values.contains_key(*name)).collect();
        let Some(next) = open.first() else {
            return Err(format!("it has no use for {rest:?}; {}", usage(prompt)));
        };
        let named = rest.split_once('=').filter(|(name, _)| open.contains(name));
        let (name, text) = named.unwrap_or((next, rest));
        let (value, after) = first_value(text, open.len() == 1);
        values.insert(name.to_owned(), value.into());
        rest = after.trim_start();
    }
    for argument in prompt.arguments.iter().filter(|argument| argument.required) {
        if !values.contains_key(&argument.name) {
            return Err(format!("it needs {:?}; {}", argument.name, usage(prompt)));
        }
    }
    Ok(values)
}

/// The value at the start of `text`, and what follows it.
fn first_value(text: &str, is_last: bool) -> (&str, &str) {
    for (opening, closing) in [('"', '"'), ('\'', '\''), ('“', '”')] {
        let Some(inside) = text.strip_prefix(opening) else { continue };
        // A quote within a word is an apostrophe, or the like.
        let ends_word = |after: &str| after.chars().next().is_none_or(char::is_whitespace);
        let mut splits = inside
            .match_indices(closing)
            .map(|(at, quote)| (&inside[..at], &inside[at + quote.len()..]));
        match splits.find(|(_, after)| ends_word(after)) {
            Some((value, after)) if !is_last || after.is_empty() => return (value, after),
            _ => {}
        }
    }
    if is_last { (text, "") } else { text.split_once(char::is_whitespace).unwrap_or((text, "")) }
}

fn usage(prompt: &McpPrompt) -> String {
    let mut usage = format!("write /{}", prompt.command);
    for argument in &prompt.arguments {
        let name = argument.name.escape_debug();
        usage += &if argument.required { format!(" <{name}>") } else { format!(" [{name}]") };
    }
    usage
}
