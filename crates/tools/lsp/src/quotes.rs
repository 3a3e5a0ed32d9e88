//! Takes what comes from denied files out of the words of a server that was able to read them.
//!
//! A server does not say where a type or a message came from, so this compares the text itself.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use toolyard_core::Context;

use crate::confinement::Hold;
use crate::{LanguageServer, source};

const WITHHELD: &str = "[withheld]";
const QUOTE_MARKS: [char; 3] = ['"', '\'', '`'];
const MOST_ENTRIES: usize = 2000;
const MOST_BYTES: u64 = 4 << 20;
/// Shorter runs of unquoted words, such as "is not", are in any text.
const SHORTEST_PHRASE: usize = 3;
/// Shorter ones, such as `int` and `return`, are words of the language.
const SHORTEST_LONE_VALUE: usize = 7;
/// A value that the server has cut short is known by a beginning of this many bytes.
const SHORTEST_BEGINNING: usize = 32;

/// The default withholds nothing.
#[derive(Debug, Default)]
pub(crate) struct Quotes {
    /// The [`words`] of the denied files.
    denied: String,
    /// The words that are all of a line there, or all that follows its `=` or `:`.
    lone_values: HashSet<String>,
    /// Any value may be from there: there was more than that, or there is code, from which the
    /// server can work out values that no file holds.
    is_partial: bool,
    /// The words of the files in question, which the model may read anyway.
    known: String,
    judged: HashMap<(String, bool), bool>,
}

impl Quotes {
    /// Reads what `Read` deny rules match, unless the server cannot. Blocks on the file system.
    pub(crate) fn new(server: &LanguageServer, hold: &Hold, cx: &Context) -> Self {
        if hold.keeps_denied_files_out() {
            return Self::default();
        }
        let limits = cx.policy().path_limits();
        Self::of(server, limits.unreadable, limits.incomplete)
    }

    fn of(server: &LanguageServer, denied: Vec<PathBuf>, is_partial: bool) -> Self {
        let mut quotes = Self { is_partial, ..Self::default() };
        let mut entries_left = MOST_ENTRIES;
        let mut bytes_left = MOST_BYTES;
        let mut paths = VecDeque::from(denied);
        while let Some(path) = paths.pop_front() {
            let Ok(entry) = path.symlink_metadata() else { continue };
            if entry.is_dir() {
                for inner in path.read_dir().into_iter().flatten().flatten() {
                    if entries_left == 0 {
                        quotes.is_partial = true;
                        break;
                    }
                    entries_left -= 1;
                    paths.push_back(inner.path());
                }
            } else if entry.len() > bytes_left {
                quotes.is_partial = true;
            } else if let Ok(text) = source::read(&path) {
                bytes_left -= entry.len();
                quotes.add(&text);
                quotes.is_partial |= server.serves(&path);
            }
        }
        quotes
    }

    fn add(&mut self, text: &str) {
        self.denied += &words(text);
        for value in text.lines().filter_map(|line| line.rsplit(['=', ':']).next()) {
            let value = value.trim_matches(|c: char| !c.is_alphanumeric());
            if value.len() >= SHORTEST_LONE_VALUE && value.chars().all(char::is_alphanumeric) {
                self.lone_values.insert(value.to_owned());
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.denied.is_empty() && !self.is_partial
    }

    /// What is also in this readable text is no secret.
    pub(crate) fn allow(&mut self, text: &str) {
        if !self.is_idle() {
            self.known += &words(text);
        }
    }

    /// Replaces each quoted value, phrase and unusual word that is found only in denied files.
    pub(crate) fn withhold(&mut self, text: &str) -> String {
        if self.is_idle() {
            return text.to_owned();
        }
        let mut result = String::new();
        for line in text.split_inclusive('\n') {
            for (index, piece) in line.split_inclusive(QUOTE_MARKS).enumerate() {
                let content = piece.trim_end_matches(QUOTE_MARKS).trim_end();
                // What stands between two quoted values begins and ends with a space.
                let is_value = index > 0 && piece.ends_with(QUOTE_MARKS) && !piece.starts_with(' ');
                let is_phrase = words(content).split_whitespace().count() >= SHORTEST_PHRASE;
                if (is_value || is_phrase) && self.is_denied(content, is_value) {
                    result.extend([WITHHELD, &piece[content.len()..]]);
                } else {
                    self.withhold_words(piece, &mut result);
                }
            }
        }
        result
    }

    fn withhold_words(&mut self, piece: &str, result: &mut String) {
        let ends_a_word = |c: char| c.is_whitespace() || "()[]{}<>,;:=\"'`".contains(c);
        for run in piece.split_inclusive(ends_a_word) {
            let word = run.trim_end_matches(ends_a_word);
            let has_digits = word.contains(|c: char| c.is_ascii_digit());
            let is_unusual = word.len() >= 3
                && word.trim_end_matches('.').chars().skip(1).any(|c| !c.is_lowercase());
            if (is_unusual || self.lone_values.contains(word)) && self.is_denied(word, has_digits) {
                result.extend([WITHHELD, &run[word.len()..]]);
            } else {
                result.push_str(run);
            }
        }
    }

    fn is_denied(&mut self, text: &str, is_value: bool) -> bool {
        let mut sought = words(text);
        if sought.trim().is_empty() {
            return false;
        }
        if (text.ends_with("...") || text.ends_with('…')) && sought.len() >= SHORTEST_BEGINNING {
            sought.pop();
        }
        *self.judged.entry((sought.clone(), is_value)).or_insert_with(|| {
            !self.known.contains(&sought)
                && (is_value && self.is_partial || self.denied.contains(&sought))
        })
    }
}

/// The runs of letters and digits, with a space before and after each. Servers change the rest when
/// they quote, with escapes, markup and new line breaks.
fn words(text: &str) -> String {
    let text = text.replace("\\n", " ").replace("\\r", " ").replace("\\t", " ");
    let mut words = String::from(" ");
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        // clangd gives a number in both bases.
        match word.strip_prefix("0x").and_then(|digits| u128::from_str_radix(digits, 16).ok()) {
            Some(number) => words += &number.to_string(),
            None => words += word,
        }
        words.push(' ');
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    const DENIED: &str = "# It is not for a model\nWORD = 'swordfish'\nPORT = 4711\nMODE = 'fast'\n\
        LONG = 'abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz'\nDSN=db://made:up@host\n";

    fn server() -> LanguageServer {
        LanguageServer::new("server", ["py"])
    }

    #[test]
    fn values_and_phrases_go_and_the_servers_own_words_stay() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("denied.txt"), DENIED)?;
        let mut quotes = Quotes::of(&server(), vec![folder.path().to_owned()], false);
        quotes.allow("mode = 'fast'");
        for (text, expected) in [
            ("x: Literal['swordfish']", "x: Literal['[withheld]']"),
            (r#""Literal[4711]" is not "str""#, r#""Literal[[withheld]]" is not "str""#),
            ("Literal['fast']", "Literal['fast']"),
            ("'abcdefghijklmnopqrstuvwxyzabcdefghijk…'", "'[withheld]'"),
            ("def f()\n\nIt is not for a model.\n", "def f()\n\n[withheld]\n"),
            ("Value = 4711 (0x1267)", "Value = [withheld] ([withheld])"),
            ("unknown name swordfish", "unknown name [withheld]"),
            ("bad value up@host here", "bad value [withheld] here"),
        ] {
            assert_eq!(quotes.withhold(text), expected);
        }
        Ok(())
    }

    #[test]
    fn every_unknown_value_goes_if_there_is_too_much_to_compare() {
        let mut quotes = Quotes::of(&server(), Vec::new(), true);
        quotes.allow("int");
        assert_eq!(
            quotes.withhold("Type 'other' is not 'int', but 1234"),
            "Type '[withheld]' is not 'int', but [withheld]"
        );
    }
}
