use std::ffi::{OsStr, OsString};

/// Found anywhere in a name, these mark a secret: `PGPASSWORD`, `npm_config__authToken`.
const SECRET_PARTS: &[&str] =
    &["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "PRIVATEKEY"];
/// These mark a secret only at the end of a word, so `KEYBOARD` and `TOKENIZERS_PARALLELISM` pass.
const SECRET_ENDINGS: &[&str] = &["KEY", "KEYS", "TOKEN", "TOKENS"];
/// These mark a secret only as a whole word, so `PATH` and `BYPASS` pass.
const SECRET_WORDS: &[&str] = &["PASS", "PAT", "JWT", "DSN", "COOKIE"];
/// A name that ends so says where a secret is kept.
const PLACE_ENDINGS: &[&str] = &["_FILE", "_PATH", "_DIR"];
/// A shorter value would be masked wherever it occurs by chance.
const MIN_MASKED: usize = 8;
/// The same for a value that is a plain word or a number, such as `postgres` or `128000`.
const MIN_MASKED_WORD: usize = 16;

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
    /// The names that children never get.
    unset: Vec<OsString>,
    /// The names among `fixed` that no overlay changes.
    pinned: Vec<OsString>,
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
        Self { others: Others::None, named, ..Self::default() }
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
        self.unset.retain(|other| *other != name);
        self.fixed.push((name, value.into()));
        self
    }

    /// Keeps this variable from children, whether it is inherited or was set.
    #[doc(hidden)] // For `toolyard-hooks`.
    pub fn unset(mut self, name: impl Into<OsString>) -> Self {
        let name = name.into();
        self.fixed.retain(|(other, _)| *other != name);
        if !self.unset.contains(&name) {
            self.unset.push(name);
        }
        self
    }

    /// Like [`set`](Self::set), for a variable that guards something: no overlay changes it.
    #[doc(hidden)] // For toolyard's own guards.
    pub fn pin(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let name = name.into();
        self.pinned.push(name.clone());
        self.set(name, value)
    }

    /// The variables that have been [pinned](Self::pin), with their values.
    #[doc(hidden)] // For `toolyard-remote`, since a guard must also hold in the workspace.
    pub fn pinned(&self) -> Vec<(String, String)> {
        let mut pinned = Vec::new();
        for (name, value) in self.fixed.iter().filter(|(name, _)| self.pinned.contains(name)) {
            pinned.push((name.to_string_lossy().into(), value.to_string_lossy().into()));
        }
        pinned
    }

    /// Takes over what `overlay` passes by name, sets and unsets. The rest stays as it is.
    #[doc(hidden)] // For the facade's settings.
    pub fn overlaid(mut self, overlay: &Self) -> Self {
        self.named.extend_from_slice(&overlay.named);
        for name in &overlay.unset {
            if !self.pinned.contains(name) {
                self = self.unset(name);
            }
        }
        for (name, value) in &overlay.fixed {
            if !self.pinned.contains(name) {
                self = self.set(name, value);
            }
        }
        self
    }

    /// The values that are set or passed by name, and that are worth masking.
    pub(crate) fn secret_values(&self) -> Vec<String> {
        let mut variables = self.fixed.clone();
        for name in &self.named {
            if let Some(value) = std::env::var_os(name) {
                variables.push((name.clone(), value));
            }
        }
        let mut secrets = Vec::new();
        for (name, value) in variables {
            let value = value.to_string_lossy();
            if is_worth_masking(&name.to_string_lossy(), &value) {
                secrets.push(value.into_owned());
            }
        }
        secrets
    }

    /// Whether a child inherits the variable of this name.
    pub fn passes(&self, name: impl AsRef<OsStr>) -> bool {
        let name = name.as_ref();
        if self.unset.iter().any(|unset| unset == name) {
            return false;
        }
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

/// Masking a common word or a path would garble every file that mentions it.
fn is_worth_masking(name: &str, value: &str) -> bool {
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase())
        || value.bytes().all(|byte| byte.is_ascii_digit());
    let shortest = if is_word { MIN_MASKED_WORD } else { MIN_MASKED };
    // Base64 may start with a slash too, but it has no dot.
    let is_path = value.starts_with(['/', '~', '.']) && value.contains('/') && value.contains('.');
    let names_a_place = PLACE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    looks_secret(name) && value.len() >= shortest && !is_path && !names_a_place
}

fn is_secret_word(word: &str) -> bool {
    SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}
