//! `$'…'`

use super::Part;
use super::parser::{Parser, Result};

impl Parser<'_> {
    /// Reads from the opening quote on; `start` is where the dollar stands.
    pub(super) fn ansi_c(&mut self, start: usize) -> Result<Part> {
        self.at += 1;
        let first = self.at;
        loop {
            self.skip_until(|byte| matches!(byte, b'\'' | b'\\'));
            match self.rest() {
                [b'\'', ..] => break,
                [b'\\', _, ..] => self.at += 2,
                _ => return Err(self.unclosed(start)),
            }
        }
        let value = decode(self.since(first).of(self.text));
        self.at += 1;
        Ok(Part::AnsiC(value.map(String::into_boxed_str)))
    }
}

fn decode(mut rest: &str) -> Option<String> {
    let mut value = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        value.push_str(plain);
        let (code, length) = match escape.bytes().next()? {
            b'a' => (7, 1),
            b'b' => (8, 1),
            b't' => (9, 1),
            b'n' => (10, 1),
            b'v' => (11, 1),
            b'f' => (12, 1),
            b'r' => (13, 1),
            b'e' | b'E' => (27, 1),
            byte @ (b'\\' | b'\'' | b'"' | b'?') => (byte, 1),
            b'0'..=b'7' => number(escape, 0, 3, 8)?,
            b'x' => number(escape, 1, 2, 16)?,
            b'u' => number(escape, 1, 4, 16)?,
            b'U' => number(escape, 1, 8, 16)?,
            b'c' => return None,
            _ => (b'\\', 0),
        };
        if code == 0 {
            // Bash's strings end at a NUL.
            return Some(value);
        }
        value.push(char::from(code));
        rest = escape.get(length..)?;
    }
    value.push_str(rest);
    Some(value)
}

/// An ASCII code of at most `digits` digits that starts at `skip`, and where it ends.
fn number(escape: &str, skip: usize, digits: usize, radix: u32) -> Option<(u8, usize)> {
    let end = skip
        + escape.chars().skip(skip).take(digits).take_while(|digit| digit.is_digit(radix)).count();
    let code = u8::from_str_radix(escape.get(skip..end)?, radix).ok()?;
    code.is_ascii().then_some((code, end))
}
