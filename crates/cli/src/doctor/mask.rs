//! Keeping secrets out of a report, which people paste into bug reports.
//!
//! Saved rules and hooks quote whole command lines, so secrets in them can be told only by their look.

use toolyard::{EnvPolicy, Secrets};

const MASK: &str = "[secret]";
/// Generated keys have at least this many letters and digits in a row.
const MIN_KEY_LENGTH: usize = 20;

pub(super) fn masked(mut text: String, known: &Secrets) -> String {
    known.mask(&mut text);
    let mut words = Vec::new();
    let mut previous = "";
    for word in text.split(' ') {
        words.push(if announces_a_secret(previous) { MASK.to_owned() } else { masked_word(word) });
        previous = word;
    }
    words.join(" ")
}

/// Such as `Bearer`, `--password` and `X-Api-Key:`.
fn announces_a_secret(word: &str) -> bool {
    let is_option = word.starts_with("--") && !word.contains('=');
    let is_header = word.starts_with(['"', '\'']) && word.ends_with(':');
    matches!(word, "Bearer" | "Basic") || (is_option || is_header) && is_secret_name(word)
}

fn masked_word(word: &str) -> String {
    for (at, _) in word.match_indices('=') {
        if is_secret_name(&word[..at]) {
            return format!("{}={MASK}", &word[..at]);
        }
    }
    if let Some((scheme, rest)) = word.split_once("://")
        && let Some((user, place)) = rest.split_once('@')
        && !user.contains('/')
    {
        return format!("{scheme}://{MASK}@{place}");
    }
    // The folder of an installed plugin may be named after a commit.
    if word.starts_with('/') {
        return word.to_owned();
    }
    let mut masked = word.to_owned();
    for run in word.split(|c: char| !c.is_ascii_alphanumeric()) {
        if run.len() >= MIN_KEY_LENGTH && run.contains(|c: char| c.is_ascii_digit()) {
            masked = masked.replace(run, MASK);
        }
    }
    masked
}

/// Judges the name at the end of a text.
fn is_secret_name(text: &str) -> bool {
    let name = text.rsplit(['(', '?', '&', '/']).next().unwrap_or(text);
    !EnvPolicy::default().passes(name)
}
