//! What programs print when a sandbox is in their way.

/// In lower case: the C library's words, then those of programs that have their own.
const REFUSALS: &[&str] = &[
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "device or resource busy",
    "cross-device link",
    "network is unreachable",
    "connection refused",
    "name resolution",
    "name or service not known",
    "address family not supported",
    "could not resolve",
    "couldn't resolve",
    "failed to connect",
    "couldn't connect",
    "cannot connect",
    "unable to connect",
    "unknownhostexception",
    "no such host",
    "readonly database",
    "no new privileges",
    "eai_again",
    "enotfound ",
    "econnrefused",
    "enetunreach",
];

const MISSING_FILES: &[&str] =
    &["no such file", "not found", "does not exist", "cannot find", "cannot open", "can't open"];

pub(super) fn names_a_refusal(output: &str) -> bool {
    mentions(output, REFUSALS)
}

pub(super) fn names_a_missing_file(output: &str) -> bool {
    mentions(output, MISSING_FILES)
}

fn mentions(output: &str, phrases: &[&str]) -> bool {
    let output = output.to_ascii_lowercase();
    phrases.iter().any(|phrase| output.contains(phrase))
}
