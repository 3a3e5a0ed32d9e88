/// Replaces `${VAR}` and `${VAR:-default}`, once: a value is never expanded again. Also returns
/// the names that had neither a value nor a default.
pub(super) fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> (String, Vec<&str>) {
    let mut expanded = String::new();
    let mut unset = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(n, d)| (n, Some(d)));
        let value = match (lookup(name), default) {
            (Some(value), Some(default)) if value.is_empty() => default.to_owned(),
            (Some(value), _) => value,
            (None, Some(default)) => default.to_owned(),
            (None, None) => {
                unset.push(name);
                format!("${{{inside}}}")
            }
        };
        expanded.extend([before, &value]);
        rest = after;
    }
    (expanded + rest, unset)
}

/// The given variables come before this process's own.
pub(super) fn value_of(name: &str, variables: &[(String, String)]) -> Option<String> {
    let given = variables.iter().find(|(own, _)| own == name);
    given.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn variables_expand_once_as_in_a_shell() {
        let lookup = |name: &str| match name {
            "A" => Some("${B}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        let text = "${A} ${A:-x} ${B:-y:-z} [${EMPTY}] ${EMPTY:-e} ${GONE} $A ${open";
        let expected = "${B} ${B} y:-z [] e ${GONE} $A ${open";
        assert_eq!(expand(text, lookup), (expected.to_owned(), vec!["GONE"]));
    }
}
