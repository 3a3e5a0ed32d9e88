//! Turns text that is nearly JSON into JSON.

use serde_json::Value;
use toolyard_core::support::clip_bytes;
use toolyard_core::support::json::first_half;

/// serde_json gives up at 128 levels.
const MAX_DEPTH: usize = 120;
const TOO_DEEP: &str = r#""[left out: nested too deeply]""#;

/// One JSON object, and what its outermost level was seen to hold.
#[derive(Default)]
pub(super) struct Object {
    /// The text after the repairs. It may have faults that no repair covers.
    pub(super) json: Vec<u8>,
    /// How many bytes of the input it took.
    pub(super) length: usize,
    /// The first thing that had to be changed, other than in the `_meta` of a request.
    pub(super) damage: Option<String>,
    /// The text of its keys, each with its value if that is a string or a number.
    fields: Vec<(String, String)>,
}

impl Object {
    pub(super) fn field(&self, name: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|(key, _)| key.trim_matches('"') == name)?;
        Some(value)
    }

    pub(super) fn id(&self) -> Option<Value> {
        serde_json::from_str(self.field("id")?).ok().filter(super::is_id)
    }
}

/// Reads the object that `input` starts with.
///
/// Half a surrogate pair stays, for `json::parse` to replace. A number that JSON cannot hold
/// becomes null, as JavaScript would have written it.
pub(super) fn object(input: &[u8]) -> Object {
    let mut reader = Reader::default();
    while let Some(token) = next_token(&input[reader.object.length..]) {
        reader.object.length += token.len();
        reader.take(token);
        if reader.depth == 0 {
            break;
        }
    }
    reader.object
}

/// A string with its quotes, a bare word or number, or one other byte.
fn next_token(input: &[u8]) -> Option<&[u8]> {
    let length = match input.first()? {
        b'"' => string_length(input),
        first if is_in_word(first) => input.iter().take_while(|byte| is_in_word(byte)).count(),
        _ => 1,
    };
    input.get(..length)
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.".contains(byte)
}

fn string_length(input: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = input.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    input.len()
}

#[derive(Default)]
struct Reader<'a> {
    object: Object,
    depth: usize,
    /// The last token that was not white space.
    previous: &'a [u8],
    is_in_meta: bool,
}

impl<'a> Reader<'a> {
    fn take(&mut self, token: &'a [u8]) {
        if matches!(token, b"{" | b"[") {
            self.depth += 1;
            if self.depth == MAX_DEPTH + 1 {
                self.note(|| format!("It is nested more than {MAX_DEPTH} levels deep."));
                self.object.json.extend(TOO_DEEP.as_bytes());
            }
        }
        if self.depth <= MAX_DEPTH {
            self.write(token);
        }
        if matches!(token, b"}" | b"]") {
            self.depth = self.depth.saturating_sub(1);
        }
        if !token.trim_ascii().is_empty() {
            self.follow_keys(token);
            self.previous = token;
        }
    }

    fn follow_keys(&mut self, token: &[u8]) {
        let text = |token: &[u8]| String::from_utf8_lossy(&token[..token.len().min(256)]).into();
        if self.depth <= 2 {
            self.is_in_meta = match token {
                b":" => self.depth == 2 && self.previous == br#""_meta""#,
                b"," => false,
                _ => self.is_in_meta,
            };
        }
        if self.depth != 1 {
            return;
        }
        if token == b":" && self.object.fields.len() < 16 {
            self.object.fields.push((text(self.previous), String::new()));
        } else if self.previous == b":"
            && let Some((_, value)) = self.object.fields.last_mut()
        {
            *value = text(token);
        }
    }

    fn write(&mut self, token: &[u8]) {
        if token.starts_with(b"\"") {
            return self.write_string(token);
        }
        let word = str::from_utf8(token).unwrap_or_default();
        // This reads `NaN`, `Infinity`, `-inf` and `1e999` alike.
        if word.parse::<f64>().is_ok_and(|number| !number.is_finite()) {
            self.note(|| format!("`{}` is not a number that JSON can hold.", clip_bytes(word, 40)));
            self.object.json.extend(b"null");
        } else {
            self.object.json.extend(token);
        }
    }

    fn write_string(&mut self, token: &[u8]) {
        let text = String::from_utf8_lossy(token);
        if text.as_bytes() != token {
            self.note(|| "It is not valid UTF-8.".into());
        }
        if let Some(half) = first_half(&text) {
            self.note(|| {
                format!("`{half}` is half of a surrogate pair. Send the whole character.")
            });
        }
        let mut rest = text.as_bytes();
        while let Some((&byte, after)) = rest.split_first() {
            let mut length = 1;
            if byte < b' ' {
                self.note(|| format!("A string holds U+{byte:04X}, which must be escaped."));
                self.object.json.extend(format!("\\u{byte:04x}").as_bytes());
            } else if byte != b'\\' {
                self.object.json.push(byte);
            } else if is_escape(after) {
                length = 2;
                self.object.json.extend(&rest[..length]);
            } else {
                self.note(|| "A string holds a backslash that starts no escape.".into());
                self.object.json.extend(br"\\");
            }
            rest = &rest[length..];
        }
    }

    fn note(&mut self, damage: impl FnOnce() -> String) {
        if !self.is_in_meta {
            self.object.damage.get_or_insert_with(damage);
        }
    }
}

/// Whether JSON allows this after a backslash.
fn is_escape(text: &[u8]) -> bool {
    match text {
        [b'u', digits @ ..] => {
            digits.get(..4).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))
        }
        [letter, ..] => br#""\/bfnrt"#.contains(letter),
        [] => false,
    }
}
