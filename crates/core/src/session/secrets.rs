use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use memchr::memmem;
use serde_json::{Value, json};

use crate::{Message, Role};

const MASK: &str = "[secret]";
/// A secret shorter than this can occur in a signature by chance.
const MIN_SECRET_IN_TOKEN: usize = 8;
/// One line of a longer secret is masked by itself only if it has this many bytes.
const MIN_SECRET_LINE: usize = 16;

/// Values that are replaced by `[secret]` wherever they would be shown or stored. Clones share them.
///
/// A value is found as it is and as JSON escapes it, not in other encodings such as base64.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Clone, Default)]
struct Known {
    own: Arc<[String]>,
    /// Others, whose own values count here too.
    followed: Vec<Secrets>,
}

impl Secrets {
    /// Adds a value. Space around it is ignored, and so is a blank value.
    pub fn add(&self, secret: &str) {
        let plain = secret.trim();
        if plain.is_empty() {
            return;
        }
        let quoted = Value::from(plain).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let mut forms = vec![plain.to_owned(), escaped.to_owned()];
        // Tools number and filter lines, so a secret of several lines may not appear in one piece.
        for line in plain.lines().map(str::trim) {
            if line.len() >= MIN_SECRET_LINE {
                forms.push(line.to_owned());
            }
        }

        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut all = known.own.to_vec();
        all.extend(forms);
        all.sort();
        all.dedup();
        known.own = all.into();
    }

    /// Also masks what has been added to `other`, and whatever is added to it later.
    #[doc(hidden)] // For the tokens of MCP servers, which change while a session runs.
    pub fn follow(&self, other: &Self) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if !known.followed.iter().chain([self]).any(|each| Arc::ptr_eq(&each.0, &other.0)) {
            known.followed.push(other.clone());
        }
    }

    /// An independent copy. Unlike a clone, it does not share values that are added later.
    #[doc(hidden)] // For `toolyard-dispatch`.
    #[must_use]
    pub fn copy(&self) -> Self {
        Self(Arc::new(RwLock::new(self.known())))
    }

    /// Masks a text in place.
    pub fn mask(&self, text: &mut String) {
        mask_text(&self.current(), text);
    }

    /// Masks every string and key of a JSON value in place.
    pub fn mask_json(&self, value: &mut Value) {
        let secrets = self.current();
        if !secrets.is_empty() {
            mask_value(&secrets, value);
        }
    }

    /// A message as JSON, with secrets masked in its texts, inputs and results.
    ///
    /// Its structure, ids, signatures and base64 data are kept. A short secret could occur there by
    /// chance, and masking it would make the message unreadable or make an API refuse it.
    #[doc(hidden)] // For the transcripts of `toolyard-agent` and `toolyard-hooks`.
    pub fn masked_message(&self, message: &Message) -> Value {
        let secrets = self.current();
        let mut written = json!(message);
        if !secrets.is_empty() {
            mask_blocks(&secrets, &mut written["content"], message.role);
        }
        written
    }

    /// A filter for output that arrives in pieces.
    pub fn filter(&self) -> SecretFilter {
        SecretFilter { secrets: self.current(), held: Vec::new() }
    }

    /// Whether there is nothing to mask. Asking is quicker than masking.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn is_empty(&self) -> bool {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if known.followed.is_empty() {
            return known.own.is_empty();
        }
        drop(known);
        self.current().is_empty()
    }

    fn current(&self) -> Arc<[String]> {
        let Known { mut own, followed } = self.known();
        for other in followed {
            let theirs = other.known().own;
            if own.is_empty() {
                own = theirs;
            } else if !theirs.is_empty() {
                own = own.iter().chain(theirs.iter()).cloned().collect();
            }
        }
        own
    }

    fn known(&self) -> Known {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Masks a stream of bytes, even where a secret is split between two pieces.
pub struct SecretFilter {
    secrets: Arc<[String]>,
    held: Vec<u8>,
}

impl SecretFilter {
    /// Takes the next piece, and returns what is safe to pass on. An ending that could be the
    /// start of a secret is held back.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(piece);
        if self.secrets.is_empty() {
            return std::mem::take(&mut self.held);
        }
        let mut undecided = 0;
        for secret in self.secrets.iter() {
            undecided = undecided.max(overlap(&self.held, secret.as_bytes()));
        }
        let mut ready = self.held.len() - undecided;
        let mut found = find(&self.secrets, &self.held);
        // A whole secret that reaches into the undecided bytes is held back with them.
        if let Some(straddling) = found.iter().find(|range| range.end > ready) {
            ready = ready.min(straddling.start);
        }
        found.retain(|range| range.end <= ready);
        let masked = replace(&self.held[..ready], &found);
        self.held.drain(..ready);
        masked
    }

    /// Returns what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        replace(&held, &find(&self.secrets, &held))
    }
}

/// How many bytes at the end of `bytes` could be the start of an unfinished `secret`.
fn overlap(bytes: &[u8], secret: &[u8]) -> usize {
    (1..secret.len()).rev().find(|&length| bytes.ends_with(&secret[..length])).unwrap_or(0)
}

/// Where the secrets are, in order, with overlapping ones merged.
fn find(secrets: &[String], bytes: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for secret in secrets {
        for start in memmem::find_iter(bytes, secret) {
            found.push(start..start + secret.len());
        }
    }
    found.sort_by_key(|range| range.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in found {
        match merged.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

fn replace(bytes: &[u8], found: &[Range<usize>]) -> Vec<u8> {
    let mut masked = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for range in found {
        masked.extend_from_slice(&bytes[from..range.start]);
        masked.extend_from_slice(MASK.as_bytes());
        from = range.end;
    }
    masked.extend_from_slice(&bytes[from..]);
    masked
}

fn mask_text(secrets: &[String], text: &mut String) {
    let found = find(secrets, text.as_bytes());
    if !found.is_empty() {
        *text = String::from_utf8_lossy(&replace(text.as_bytes(), &found)).into_owned();
    }
}

fn mask_value(secrets: &[String], value: &mut Value) {
    match value {
        Value::String(text) => mask_text(secrets, text),
        Value::Array(items) => {
            for item in items {
                mask_value(secrets, item);
            }
        }
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                mask_text(secrets, &mut key);
                mask_value(secrets, &mut field);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

/// As `mask_value`, but it spares the keys and the fields that an API needs back unchanged.
fn mask_blocks(secrets: &[String], value: &mut Value, author: Role) {
    match value {
        Value::Array(items) => {
            for item in items {
                mask_blocks(secrets, item, author);
            }
        }
        Value::Object(fields) => {
            let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
            let is_encoded = matches!(kind, "base64" | "redacted_thinking");
            let is_call = kind.ends_with("tool_use");
            for (key, field) in fields {
                match key.as_str() {
                    "type" | "id" | "tool_use_id" | "media_type" | "signature" => {}
                    "data" if is_encoded => {}
                    "name" if is_call => {}
                    "input" => mask_value(secrets, field),
                    "text" | "thinking" if field.is_string() => mask_value(secrets, field),
                    _ => mask_blocks(secrets, field, author),
                }
            }
        }
        // Servers attach signatures and labels under field names of their own, so these can be
        // recognised only by their look. Only long secrets are masked in them.
        Value::String(text) if author == Role::Assistant && is_token(text) => {
            let mut long_secrets = secrets.to_vec();
            long_secrets.retain(|secret| secret.len() >= MIN_SECRET_IN_TOKEN);
            mask_text(&long_secrets, text);
        }
        _ => mask_value(secrets, value),
    }
}

/// Whether a text has only the characters that occur in base64, ids and labels.
fn is_token(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.".contains(&byte))
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for SecretFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SecretFilter").finish_non_exhaustive()
    }
}
