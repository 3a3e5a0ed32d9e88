//! The variables that give a known program more options, more settings or more code.
//!
//! Only those that settings or hooks have set are looked at. The host's own are taken on trust.

use std::path::Path;

use super::programs::without_version;
use crate::git;
use crate::run::Environment;
use crate::run::writable::Writable;
use crate::words::is_listed;

/// Programs, and the variables that they heed. A final `*` stands for any ending.
const HEEDED: &[(&str, &str)] = &[
    ("git", GITS),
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

/// Those of git's variables with which it may run, write or read something else. People's own
/// variables often start as git's do, such as `GIT_TOKEN` and `GIT_ROOT`.
const GITS: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_ASKPASS GIT_ATTR_SOURCE GIT_COMMON_DIR \
    GIT_CONFIG GIT_CONFIG_GLOBAL GIT_CONFIG_KEY_* GIT_CONFIG_PARAMETERS GIT_CONFIG_SYSTEM \
    GIT_CONFIG_VALUE_* GIT_DIFFTOOL_EXTCMD GIT_DIR GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_GRAFT_FILE \
    GIT_INDEX_FILE GIT_MAN_VIEWER GIT_OBJECT_DIRECTORY GIT_PROXY_COMMAND GIT_REDIRECT_* \
    GIT_SHALLOW_FILE GIT_SSH GIT_SSH_COMMAND GIT_TEMPLATE_DIR GIT_TEST_* GIT_TRACE* GIT_WORK_TREE \
    HOME XDG_CONFIG_HOME";

/// These say where the user's own files are, and matter only if the model can write there.
const PLACES: &str = "CURL_HOME GIT_ASKPASS GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_EXEC_PATH GIT_SSH* \
    GIT_TEMPLATE_DIR HOME PERL5LIB PYTHONHOME PYTHONPATH PYTHONUSERBASE RIPGREP_CONFIG_PATH RUBYLIB \
    XDG_CONFIG_HOME";

/// Variables, and the options in them that load no code and write nothing.
const TUNING: &[(&str, &str)] = &[
    ("NODE_OPTIONS", "--enable-source-maps --max-old-space-size=* --max_old_space_size=* --no-*"),
    ("JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS", "-Dfile.encoding=* -Xms* -Xmx* -Xss*"),
    ("GNUMAKEFLAGS MAKEFLAGS", "--jobs=* --no-print-directory -j*"),
];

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
        if !HEEDED.iter().any(heeds) || is_harmless(&name, &value, environment) {
            continue;
        }
        let is_writable = names_writable(&value, directory, writable);
        if is_writable || !fits(PLACES, &name) {
            found.push(Heeded { name: name.into_owned(), is_writable });
        }
    }
    found
}

fn is_harmless(name: &str, value: &str, environment: &Environment) -> bool {
    let is_harmless_key = |key: &str| key == "safe.directory" || git::is_harmless_key(key);
    if name.starts_with("GIT_CONFIG_KEY_") {
        return is_harmless_key(value);
    }
    if let Some(number) = name.strip_prefix("GIT_CONFIG_VALUE_") {
        let key = environment.get(&format!("GIT_CONFIG_KEY_{number}"));
        return key.is_none_or(|key| is_harmless_key(&key.to_string_lossy()));
    }
    let only_tunes = |(names, options): &(&str, &str)| {
        is_listed(names, name) && value.split_whitespace().all(|word| fits(options, word))
    };
    matches!(value, "" | "/dev/null") || TUNING.iter().any(only_tunes)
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
