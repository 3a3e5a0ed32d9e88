use std::ffi::{OsStr, OsString};

/// Found anywhere in a name, these mark a secret: `PGPASSWORD`, `npm_config__authToken`.
const SECRET_PARTS: &[&str] =
    &["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "PRIVATEKEY"];
/// These mark a secret only at the end of a word, so `KEYBOARD` and `TOKENIZERS_PARALLELISM` pass.
const SECRET_ENDINGS: &[&str] = &["KEY", "KEYS", "TOKEN", "TOKENS"];
/// These mark a secret only as a whole word, so `PATH` and `BYPASS` pass.
const SECRET_WORDS: &[&str] = &["PASS", "PAT", "JWT", "DSN", "COOKIE"];

/// Which of this process's environment variables a child process gets.
///
/// By default, all but those whose names look like keys, tokens, secrets or passwords.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct EnvPolicy {
    others: Others,
    /// The names that are always passed.
    named: Vec<OsString>,
    /// The variables that the host has set, with their values.
    fixed: Vec<(OsString, OsString)>,
}

/// Which variables are passed besides the named ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Others {
    #[default]
    UnlessSecret,
    All,
    None,
}

impl EnvPolicy {
    /// Passes everything, secrets too.
    pub fn everything() -> Self {
        Self { others: Others::All, ..Self::default() }
    }

    /// Passes only these names.
    pub fn only<N: Into<OsString>>(names: impl IntoIterator<Item = N>) -> Self {
        let named = names.into_iter().map(Into::into).collect();
        Self { others: Others::None, named, fixed: Vec::new() }
    }

    /// Also passes this name, whatever it looks like.
    pub fn pass(mut self, name: impl Into<OsString>) -> Self {
        self.named.push(name.into());
        self
    }

    /// Gives children this variable, in place of this process's own.
    pub fn set(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let name = name.into();
        self.fixed.retain(|(other, _)| *other != name);
        self.fixed.push((name, value.into()));
        self
    }

    /// Whether a child inherits the variable of this name.
    pub fn passes(&self, name: impl AsRef<OsStr>) -> bool {
        let name = name.as_ref();
        if self.named.iter().any(|named| named == name) {
            return true;
        }
        match self.others {
            Others::UnlessSecret => !looks_secret(&name.to_string_lossy()),
            Others::All => true,
            Others::None => false,
        }
    }

    /// The environment for a child that starts now.
    pub fn current(&self) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        for (name, value) in std::env::vars_os() {
            let is_fixed = self.fixed.iter().any(|(fixed, _)| *fixed == name);
            if self.passes(&name) && !is_fixed {
                variables.push((name, value));
            }
        }
        variables.extend_from_slice(&self.fixed);
        variables
    }
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // git refuses to start if `GIT_CONFIG_COUNT` promises a key that is missing.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    SECRET_PARTS.iter().any(|part| name.contains(part))
        || name.ends_with("_PWD")
        || name.ends_with("_AUTH")
        || name.split(|c: char| !c.is_ascii_alphabetic()).any(is_secret_word)
}

fn is_secret_word(word: &str) -> bool {
    SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}
