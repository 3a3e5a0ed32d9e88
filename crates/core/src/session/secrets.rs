use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use memchr::memmem;
use serde_json::{Value, json};

use crate::{Message, Role};

const MASK: &str = "[secret]";
/// A secret shorter than this can occur in a signature by chance.
const MIN_SECRET_IN_TOKEN: usize = 8;

/// Values that are replaced by `[secret]` wherever they would be shown or stored. Clones share them.
///
/// A value is found as it is and as JSON escapes it, not in other encodings such as base64.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Arc<[String]>>>);

impl Secrets {
    /// Adds a value. Space around it is ignored, and so is a blank value.
    pub fn add(&self, secret: &str) {
        let plain = secret.trim().to_owned();
        let quoted = Value::from(plain.as_str()).to_string();
        let escaped = quoted[1..quoted.len() - 1].to_owned();
        // Tools number and filter lines, so a secret of several must be found line by line too.
        let lines = plain.lines().map(str::trim).filter(|line| line.len() >= 16);
        let forms: Vec<_> = lines.map(str::to_owned).chain([escaped, plain.clone()]).collect();
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut all: Vec<_> =
            known.iter().cloned().chain(forms).filter(|s| !s.is_empty()).collect();
        all.sort();
        all.dedup();
        *known = all.into();
    }

    /// A set that starts with these values, and whose additions this one does not get.
    #[doc(hidden)] // For `toolyard-dispatch`.
    #[must_use]
    pub fn copy(&self) -> Self {
        Self(Arc::new(RwLock::new(self.current())))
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

    /// A message as JSON, with what it says masked. Its structure, ids, signatures and base64 data
    /// are kept, so that a short secret cannot make it unreadable or an API refuse it.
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

    fn current(&self) -> Arc<[String]> {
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
        let undecided = self.secrets.iter().map(|secret| overlap(&self.held, secret.as_bytes()));
        let mut ready = self.held.len() - undecided.max().unwrap_or(0);
        let mut found = find(&self.secrets, &self.held);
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

/// The length of the longest ending of `bytes` that is a proper start of `secret`.
fn overlap(bytes: &[u8], secret: &[u8]) -> usize {
    (1..secret.len()).rev().find(|&length| bytes.ends_with(&secret[..length])).unwrap_or(0)
}

/// Where the secrets are, in order, with overlapping ones merged.
fn find(secrets: &[String], bytes: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for secret in secrets {
        found.extend(memmem::find_iter(bytes, secret).map(|start| start..start + secret.len()));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

fn replace(bytes: &[u8], found: &[Range<usize>]) -> Vec<u8> {
    let (mut masked, mut from) = (Vec::with_capacity(bytes.len()), 0);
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
        Value::Array(items) => items.iter_mut().for_each(|item| mask_value(secrets, item)),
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

fn mask_blocks(secrets: &[String], value: &mut Value, author: Role) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_blocks(secrets, item, author)),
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
        // Servers attach signatures and labels under names of their own, so the form decides.
        Value::String(text) if author == Role::Assistant && is_token(text) => {
            let long = secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_IN_TOKEN);
            mask_text(&long.cloned().collect::<Vec<_>>(), text);
        }
        _ => mask_value(secrets, value),
    }
}

/// Whether a text is written as base64, an id or a label is.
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
