//! Lists of names that are written as one string, with spaces between them.

pub(crate) fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|each| each == name)
}
