//! What programs print when a sandbox is in their way. All phrases are in lower case.

/// A mount causes these, and little else does.
pub(super) const MOUNTS: &[&str] = &[
    "read-only file system",
    "device or resource busy",
    "cross-device link",
    "readonly database",
    "erofs",
];

/// These have many causes, and the sandbox is only one.
pub(super) const PERMISSIONS: &[&str] =
    &["permission denied", "operation not permitted", "eacces", "eperm"];

/// The sandbox takes privileges away, and refuses some system calls.
pub(super) const PRIVILEGES: &[&str] =
    &["operation not permitted", "address family not supported", "no new privileges", "eperm"];

pub(super) const SOCKETS: &[&str] =
    &["sock", "address family", "unix", "listen", "connect", "bind"];

/// A program that does not use the proxy cannot even look a name up.
pub(super) const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "name resolution",
    "name or service not known",
    "could not resolve host",
    "couldn't resolve host",
    "unknownhostexception",
    "no such host",
    "eai_again",
    "enotfound ",
    "enetunreach",
];

pub(super) const NO_SERVER: &[&str] = &[
    "connection refused",
    "failed to connect",
    "couldn't connect",
    "cannot connect",
    "unable to connect",
    "econnrefused",
];

pub(super) const MISSING_FILES: &[&str] =
    &["no such file", "not found", "does not exist", "cannot find", "cannot open", "can't open"];

/// What git puts before and after the name of a file that it could not check out.
const GIT_FAILURES: [(&str, &str); 3] = [
    ("unable to unlink old '", "': "),
    ("unable to unlink '", "': "),
    ("unable to create file ", ": "),
];

pub(super) fn mentions(output: &str, phrases: &[&str]) -> bool {
    let output = output.to_ascii_lowercase();
    phrases.iter().any(|phrase| output.contains(phrase))
}

/// Whether a command that has failed was after a process. Some programs say nothing when they find none.
pub(super) fn looks_for_a_process(command: &str, output: &str) -> bool {
    mentions(output, &["no such process", "no process found", "no server running", "not running"])
        || command.split(is_separator).any(|word| ["pgrep", "pidof", "pkill"].contains(&word))
}

/// The words that may be paths, in the lines that have one of `phrases`.
pub(super) fn paths_beside<'a>(output: &'a str, phrases: &[&str]) -> Vec<&'a str> {
    let lines = output.lines().filter(|line| mentions(line, phrases));
    let words = lines.flat_map(|line| line.split(is_separator));
    words.filter(|word| word.contains('/') || word.starts_with('.') && word.len() > 2).collect()
}

/// Whether `text` has `path`, or something beneath it, as a word.
pub(super) fn names_path(text: &str, path: &str) -> bool {
    text.match_indices(path).any(|(start, _)| {
        let before = &text[..start];
        let before = before.strip_suffix("./").unwrap_or(before).chars().next_back();
        let after = text[start + path.len()..].chars().next();
        before.is_none_or(is_separator)
            && after.is_none_or(|next| next == '/' || is_separator(next))
    })
}

/// The files that git says it could not check out, from the top of its work tree.
pub(super) fn left_behind_by_git(output: &str) -> Vec<&str> {
    let mut files = Vec::new();
    for line in
        output.lines().filter(|line| line.starts_with("error: ") || line.starts_with("warning: "))
    {
        for (before, after) in GIT_FAILURES {
            let file = line.split_once(before).and_then(|(_, rest)| rest.rsplit_once(after));
            files.extend(file.map(|(file, _)| file));
        }
    }
    files
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "'\"`‘’:;,=()[]<>|&".contains(c)
}
