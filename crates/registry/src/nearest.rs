/// Longer than any real name; comparing more would only cost time.
const MAX_COMPARED: usize = 128;

/// The candidate that `wrong` most likely stands for, if any is close.
pub(crate) fn nearest<'a>(
    wrong: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let wrong = folded(wrong);
    let scored = candidates.into_iter().map(|name| (likeness(&wrong, &folded(name)), name));
    let close = scored.filter(|(score, _)| *score >= 0.5);
    close.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))).map(|(_, name)| name)
}

fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.take(MAX_COMPARED).flat_map(char::to_lowercase).collect()
}

fn likeness(a: &str, b: &str) -> f64 {
    let spelling = strsim::normalized_damerau_levenshtein(a, b);
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    // `path` for `file_path`, or `read_file` for `Read`.
    if short.len() >= 3 && (long.starts_with(short) || long.ends_with(short)) {
        return spelling.max(0.6 + spelling / 10.0);
    }
    spelling
}
