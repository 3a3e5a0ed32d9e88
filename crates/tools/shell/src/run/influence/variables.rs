//! The variables that give a known program more options, more settings or more code.
//!
//! Only those that settings or hooks have set are looked at. The host's own are taken on trust.

use std::path::Path;

use super::programs::{is_listed, without_version};
use crate::run::Environment;
use crate::run::writable::Writable;

/// Programs, and the variables that they heed. A final `*` stands for any ending.
const HEEDED: &[(&str, &str)] = &[
    ("git", "GIT_* HOME XDG_CONFIG_HOME"),
    ("rg", "RIPGREP_CONFIG_PATH"),
    ("grep egrep fgrep zgrep", "GREP GREP_OPTIONS"),
    ("awk gawk mawk nawk", "AWKLIBPATH AWKPATH GAWK_* MAWKOPTIONS"),
    ("jq", "HOME"),
    ("tar", "TAPE TAR_OPTIONS"),
    ("tar gzip gunzip zcat zgrep", "GZIP"),
    ("tar bzip bzcat", "BZIP BZIP2"),
    ("tar xz xzcat", "XZ_DEFAULTS XZ_OPT"),
    ("unzip zipinfo", "UNZIP UNZIPOPT ZIPINFO ZIPINFOOPT"),
    ("bc", "BC_ENV_ARGS"),
    ("file", "MAGIC"),
    ("less man more", "LESSCLOSE LESSKEY* LESSOPEN MANOPT"),
    ("curl", "CURL_HOME HOME XDG_CONFIG_HOME"),
    ("wget", "HOME WGETRC"),
    ("perl shasum", "PERL5DB PERL5LIB PERL5OPT PERLLIB"),
    // These count as read-only when they print their version.
    ("npm", "NODE_OPTIONS"),
    ("pip", "PYTHONHOME PYTHONPATH PYTHONUSERBASE"),
    ("ruby", "RUBYLIB RUBYOPT"),
    ("php", "PHPRC PHP_INI_SCAN_DIR"),
    ("java javac", "JAVA_TOOL_OPTIONS JDK_JAVAC_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS"),
    ("make", "GNUMAKEFLAGS MAKEFLAGS"),
    ("openssl", "OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES"),
];

/// Of git's variables, those that run nothing and write nothing.
const HARMLESS: &str = "GIT_ALLOW_PROTOCOL GIT_AUTHOR_* GIT_CEILING_DIRECTORIES GIT_COMMITTER_* \
    GIT_CONFIG_NOSYSTEM GIT_HTTP_* GIT_LFS_SKIP_* GIT_MERGE_* GIT_OPTIONAL_LOCKS GIT_SSL_*";

/// These say where the user's own files are, and matter only if the model can write there.
const PLACES: &str = "CURL_HOME GIT_ASKPASS GIT_SSH* HOME XDG_CONFIG_HOME";

/// A variable that is set, and that a program heeds.
pub(super) struct Heeded {
    pub(super) name: String,
    /// Its value names something that the model can write.
    pub(super) is_writable: bool,
}

pub(super) fn heeded(
    program: &str,
    environment: &Environment,
    directory: &Path,
    writable: &Writable,
) -> Vec<Heeded> {
    let program = without_version(program);
    let mut found = Vec::new();
    for (name, value) in environment.overlaid() {
        let name = name.to_string_lossy();
        let value = value.to_string_lossy();
        let heeds =
            |(programs, names): &(&str, &str)| is_listed(programs, program) && fits(names, &name);
        if !HEEDED.iter().any(heeds) || fits(HARMLESS, &name) || matches!(&*value, "" | "/dev/null")
        {
            continue;
        }
        let is_writable = names_writable(&value, directory, writable);
        if is_writable || !fits(PLACES, &name) {
            found.push(Heeded { name: name.into_owned(), is_writable });
        }
    }
    found
}

/// The variable with which the shell would not read its line as UTF-8 or as single bytes.
pub(super) fn foreign_locale(environment: &Environment) -> Option<&'static str> {
    let is_set = |name: &&str| environment.get(name).is_some_and(|value| !value.is_empty());
    let name = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find(is_set)?;
    let (_, value) = environment.overlaid().find(|(other, _)| *other == name)?;
    let locale = value.to_string_lossy().to_ascii_lowercase().replace('-', "");
    (!matches!(&*locale, "c" | "posix") && !locale.ends_with("utf8")).then_some(name)
}

fn fits(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    })
}

/// The value may be a path, a list of them, or a command with its arguments.
fn names_writable(value: &str, directory: &Path, writable: &Writable) -> bool {
    let words = value.split([' ', ':', '=', '|', '\'', '"']).filter(|word| !word.is_empty());
    words.chain([value]).any(|word| {
        let path = Path::new(word);
        if path.is_absolute() {
            return writable.holds(path);
        }
        word.starts_with('.') || directory.join(path).exists()
    })
}
