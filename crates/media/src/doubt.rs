//! Says how far a guessed encoding can be trusted. It never guesses: [`sniff`](crate::sniff) has.

use std::collections::HashSet;
use std::str::Utf8Error;

use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, GBK, IBM866, ISO_8859_2, ISO_8859_4, ISO_8859_5, ISO_8859_6, ISO_8859_7,
    ISO_8859_13, KOI8_U, SHIFT_JIS, UTF_8, WINDOWS_874, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
    WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256, WINDOWS_1257,
};

use crate::sniff::count_utf8_sequences;
use crate::{Encoding, SNIFF_LEN};

type Charset = &'static encoding_rs::Encoding;

const EAST_ASIAN: [Charset; 5] = [GBK, BIG5, SHIFT_JIS, EUC_JP, EUC_KR];
const LATIN: [Charset; 4] = [WINDOWS_1252, WINDOWS_1250, ISO_8859_2, WINDOWS_1254];
/// These are rare, and read nearly any Latin text, so they are rivals only of each other.
const BALTIC: [Charset; 3] = [WINDOWS_1257, ISO_8859_13, ISO_8859_4];
const OTHER_ALPHABETS: [Charset; 10] = [
    WINDOWS_1251,
    KOI8_U,
    IBM866,
    ISO_8859_5,
    WINDOWS_1253,
    ISO_8859_7,
    WINDOWS_1255,
    WINDOWS_1256,
    ISO_8859_6,
    WINDOWS_874,
];
const FIRST_EAST_ASIAN: char = '\u{2e80}';

/// From this much [evidence](has_evidence) on, a guess is taken at its word. At these amounts
/// wrong guesses became rare on programs' translated messages.
fn enough_evidence_for(guess: Charset) -> usize {
    match guess.name() {
        "Shift_JIS" | "windows-1254" | "windows-1257" => 6,
        "windows-1251" => 16,
        "GBK" | "EUC-JP" | "UTF-8" | "windows-1252" => 20,
        _ => 12,
    }
}

#[doc(hidden)] // For `toolyard-fs`.
impl Encoding {
    /// If this encoding was guessed from `sample`: another that reads the sample as well, has the
    /// letters of `new_text`, and would save it as other bytes.
    pub fn rival(self, sample: &[u8], new_text: &str) -> Option<Self> {
        let guess = self.charset();
        if new_text.is_ascii() || self.is_evident_from(sample) {
            return None;
        }
        let guessed_text = self.decode(sample);
        let added = added_characters(&guessed_text, new_text);
        let is_slight = guess == UTF_8 || !has_evidence(sample, enough_evidence_for(guess));
        let is_rival = |&other: &Charset| {
            added.iter().any(|&character| saves_differently(other, guess, character))
                && added.iter().all(|&it| !it.is_alphabetic() || saved(other, it).is_some())
                && read_cleanly(other, sample).is_some_and(|text| is_slight || text == guessed_text)
        };
        let rival = self.mistakable_for(sample, &added).into_iter().find(is_rival)?;
        Some(Self::new(rival, false))
    }

    /// The encodings that could have led to this guess, in a file that is to get these characters.
    fn mistakable_for(self, sample: &[u8], added: &HashSet<char>) -> Vec<Charset> {
        let guess = self.charset();
        if guess == UTF_8 {
            let may_be_chance = if self.is_valid_utf8(sample) {
                added.iter().any(|&character| character >= FIRST_EAST_ASIAN)
                    && has_jumbled_word(&self.decode(sample))
            } else {
                !is_mostly_utf8(sample)
            };
            return if may_be_chance { EAST_ASIAN.into() } else { Vec::new() };
        }
        let is_baltic = BALTIC.contains(&guess);
        let is_latin = (is_baltic || LATIN.contains(&guess)) && has_only_accents(sample);
        // East Asian encodings hold Greek and Cyrillic too, but seldom get any.
        let gets_letters = guess.is_single_byte() && added.iter().any(|it| it.is_alphabetic());
        let groups = [
            (&EAST_ASIAN[..], !is_latin && !gets_letters),
            (&LATIN, true),
            (&BALTIC, is_baltic),
            (&OTHER_ALPHABETS, !is_latin),
        ];
        groups.into_iter().filter(|group| group.1).flat_map(|group| group.0).copied().collect()
    }

    /// Whether a person's word that a file has this encoding holds against the file's bytes, which
    /// [`sniff`](crate::sniff) took for `sniffed`. One name often covers a folder of mixed files.
    pub fn explains(self, sample: &[u8], sniffed: Self) -> bool {
        let named = self.charset();
        if named == UTF_8 || sample.is_ascii() {
            return sniffed == Self::UTF_8;
        }
        if is_mostly_utf8(sample) || named.is_single_byte() && sniffed.is_valid_utf8(sample) {
            return false;
        }
        let text = self.decode(sample);
        let beyond_ascii = text.chars().filter(|character| !character.is_ascii()).count();
        text.matches(char::REPLACEMENT_CHARACTER).count() * 10 <= beyond_ascii
    }

    /// Whether `sample`, which was sniffed as this encoding, can be in no other.
    pub fn is_evident_from(self, sample: &[u8]) -> bool {
        if !self.bom().is_empty() || !self.charset().is_ascii_compatible() {
            return true;
        }
        if sample.is_ascii() || !self.is_valid_utf8(sample) {
            return false;
        }
        // A few East Asian characters can be valid UTF-8 by chance: GBK's `目录` is UTF-8's `Ŀ¼`.
        let is_only_latin_1 = sample.iter().all(|&byte| byte <= 0xc3);
        is_only_latin_1
            || sample.iter().any(|&byte| byte >= 0xe0)
            || has_only_accents(sample)
            || has_evidence(sample, enough_evidence_for(UTF_8))
    }

    /// Whether this is UTF-8, and `sample` is valid in it.
    pub fn is_valid_utf8(self, sample: &[u8]) -> bool {
        let is_cut = |error: Utf8Error| error.error_len().is_none() && sample.len() >= SNIFF_LEN;
        self == Self::UTF_8 && str::from_utf8(sample).err().is_none_or(is_cut)
    }
}

/// Whether so many different pairs of neighbouring bytes go beyond ASCII. Repeating a word proves
/// nothing more.
fn has_evidence(sample: &[u8], enough: usize) -> bool {
    let mut seen = HashSet::new();
    let pairs = sample.windows(2).filter(|pair| !pair.is_ascii() && seen.insert(*pair));
    pairs.take(enough).count() == enough
}

/// Whether more of it is valid UTF-8 than chance explains.
fn is_mostly_utf8(sample: &[u8]) -> bool {
    let (valid, invalid) = count_utf8_sequences(sample);
    valid >= 8 && valid >= invalid * 4
}

/// `None` if a byte is invalid, or stands for a control character that no text has.
fn read_cleanly(charset: Charset, sample: &[u8]) -> Option<String> {
    let mut decoder = Encoding::new(charset, false).decoder();
    let mut text = String::new();
    decoder.push(sample, &mut text);
    // A full sample may end in the middle of a character.
    if sample.len() < SNIFF_LEN {
        decoder.finish(&mut text);
    }
    let is_bad = |character| matches!(character, '\u{80}'..='\u{9f}' | char::REPLACEMENT_CHARACTER);
    (!text.contains(is_bad)).then_some(text)
}

/// A word that is copied from the file gets its old bytes back, even if the guess is wrong.
fn added_characters(old: &str, new: &str) -> HashSet<char> {
    let is_ascii = |character: char| character.is_ascii();
    let known: HashSet<&str> = old.split(is_ascii).collect();
    new.split(is_ascii).filter(|word| !known.contains(word)).flat_map(str::chars).collect()
}

/// Whether a word without ASCII letters mixes blocks of Unicode, or has what belongs in Latin words.
fn has_jumbled_word(text: &str) -> bool {
    let words = text.split(|character: char| character.is_ascii() && !character.is_alphabetic());
    words.filter(|word| !word.bytes().any(|byte| byte.is_ascii())).any(|word| {
        let blocks: HashSet<u32> =
            word.chars().map(|character| u32::from(character) >> 8).collect();
        blocks.len() > 1 || word.contains(|character| matches!(character, '\u{100}'..='\u{36f}'))
    })
}

/// Whether the bytes beyond ASCII are just signs by themselves, and accents in Latin words.
fn has_only_accents(sample: &[u8]) -> bool {
    let mut words = sample.split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic());
    words.all(|word| word.len() < 2 || word.iter().any(u8::is_ascii))
}

fn saves_differently(other: Charset, guess: Charset, character: char) -> bool {
    saved(other, character).is_some_and(|bytes| Some(bytes) != saved(guess, character))
}

/// `None` if the encoding lacks the character.
fn saved(charset: Charset, character: char) -> Option<Vec<u8>> {
    Encoding::new(charset, false).encode(&character.to_string()).ok().map(Vec::from)
}
