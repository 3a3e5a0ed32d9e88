//! Explains why some text was not found: shows the nearest text, and names what cannot be seen.

use std::cmp::Reverse;
use std::collections::HashMap;

use toolyard_core::support::clip;
use unicode_normalization::UnicodeNormalization;

use super::straighten;
use crate::stand_ins::SECRET_MASK;

const MAX_SHOWN_LINES: usize = 20;
const MAX_SHOWN_CHARS: usize = 300;
/// How much of a long wanted line is looked for.
const MAX_TRIPLES: usize = 200;
const RUN_BYTES: usize = 8;

/// A difference that is hard to see, and a way to erase it from a line.
type Difference = (&'static str, fn(&str) -> String);

const DIFFERENCES: [Difference; 9] = [
    ("one has a no-break space or another unusual space where the other has a plain one", |line| {
        line.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ")
    }),
    ("one has a zero-width character, a soft hyphen or a control character", |line| {
        line.replace(is_invisible, "")
    }),
    ("accented letters are composed differently (Unicode NFC and NFD)", |line| {
        line.nfc().collect()
    }),
    ("the kind of dash differs", |line| line.replace(['‐', '‑', '–', '—', '−'], "-")),
    ("letter case differs", str::to_lowercase),
    ("white space at the end of a line differs", |line| {
        line.trim_end_matches([' ', '\t']).to_owned()
    }),
    ("the amount of indentation or spacing differs", |line| {
        let words = line.trim_end_matches([' ', '\t']);
        words.replace([' ', '\t'], "") + &line[words.len()..]
    }),
    ("the style of quotes differs", |line| line.chars().map(straighten).collect()),
    ("one has a carriage return that is no part of a line ending", |line| line.replace('\r', "")),
];
const SPACING: usize = 6;

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
        || character.is_control() && !matches!(character, '\t' | '\r')
}

/// Sentences to follow the one that says that `old` was not found. The model knows that text as
/// `name`. Both texts have LF endings.
pub(crate) fn explain_miss(text: &str, old: &str, name: &str) -> String {
    let unnumbered: Option<Vec<&str>> = old.lines().map(without_line_number).collect();
    let mut causes = Vec::new();
    if unnumbered.is_some() && !old.is_empty() {
        causes.push(format!("{name} includes Read's line numbers, which are not in the file"));
    }
    let wanted = unnumbered.unwrap_or_else(|| old.lines().collect());

    let mut message = String::new();
    let start = by_whole_lines(text, &wanted).or_else(|| by_longest_line(text, &wanted));
    let nearest: Vec<&str> = start.map_or(Vec::new(), |start| {
        text.split_terminator('\n').skip(start).take(wanted.len()).collect()
    });
    causes.extend(invisible_differences(&nearest, &wanted, name));
    if old.strip_suffix('\n').is_some_and(|lines| text.ends_with(lines)) {
        causes.push(format!("{name} ends with a line break, and the file does not"));
    }
    if old.contains(SECRET_MASK) {
        causes.push("[secret] hides a value from you, so match only the text around it".to_owned());
    }
    if !causes.is_empty() {
        message += &format!("Likely cause: {}. ", causes.join("; "));
    }
    let Some(start) = start else {
        return message + "Nothing in the file is close. Read it again and copy the text exactly.";
    };

    let differs = nearest.iter().zip(&wanted).position(|(has, wants)| !has.contains(wants));
    let from = differs.map_or(0, |line| line.saturating_sub(MAX_SHOWN_LINES / 2));
    message += "The nearest text is:\n";
    for (index, line) in nearest.iter().enumerate().skip(from).take(MAX_SHOWN_LINES) {
        message += &format!("{:>6}\t{}\n", start + index + 1, excerpt(line, wanted[index]));
    }
    if let Some(index) = differs {
        message += &format!("Line {} is the first that differs. ", start + index + 1);
    }
    message + "Copy the text exactly, without the line numbers."
}

fn without_line_number(line: &str) -> Option<&str> {
    let digits = line.trim_start_matches(' ');
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let after = if rest.is_empty() && digits.len() < line.len() {
        Some("")
    } else {
        rest.strip_prefix(['\t', '→'])
    };
    after.filter(|_| rest.len() < digits.len())
}

/// A line without its spacing and every other difference. Most lines can take the short way.
fn plain(line: &str) -> Vec<u8> {
    let erased = (!line.is_ascii()).then(|| erase(line, None));
    let visible = erased.as_deref().unwrap_or(line).bytes().filter(|&byte| byte > b' ');
    visible.map(|byte| byte.to_ascii_lowercase()).collect()
}

/// Each line of the file that is also wanted votes for the start that would put it in its place.
fn by_whole_lines(text: &str, wanted: &[&str]) -> Option<usize> {
    let mut places = HashMap::new();
    for (index, line) in wanted.iter().enumerate() {
        places.entry(plain(line)).or_insert(index);
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (number, line) in text.lines().map(plain).enumerate() {
        if let Some(&index) = places.get(&line).filter(|_| line.len() > 3) {
            *votes.entry(number.saturating_sub(index)).or_default() += line.len();
        }
    }
    votes
        .into_iter()
        .max_by_key(|&(start, weight)| (weight, Reverse(start)))
        .map(|(start, _)| start)
}

/// The line that has most, and at least half, of the longest wanted line's byte triples.
fn by_longest_line(text: &str, wanted: &[&str]) -> Option<usize> {
    let (index, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let longest = plain(longest);
    let width = longest.len().clamp(1, 3);
    let mut triples: Vec<&[u8]> = longest.windows(width).take(MAX_TRIPLES).collect();
    triples.sort_unstable();
    let mut most = triples.len().div_ceil(2);
    let score = |line: &str| {
        let line = plain(line);
        let mut used = vec![false; triples.len()];
        for triple in line.windows(width) {
            let from = triples.partition_point(|wanted| *wanted < triple);
            let mut same = (from..triples.len()).take_while(|&at| triples[at] == triple);
            if let Some(at) = same.find(|&at| !used[at]) {
                used[at] = true;
            }
        }
        // Between lines with the same triples, an unbroken run of them decides.
        let has = |run: &&[u8]| memchr::memmem::find(&line, run).is_some();
        let runs = longest.windows(RUN_BYTES).take(MAX_TRIPLES).filter(has);
        let shared = used.iter().filter(|&&used| used).count();
        let runs = if shared >= most { runs.count() } else { 0 };
        most = most.max(shared);
        (shared, runs, Reverse(line.len()))
    };
    let scores = text.lines().map(score).enumerate();
    let (number, (shared, ..)) = scores.max_by_key(|&(number, score)| (score, Reverse(number)))?;
    (shared > 0 && shared * 2 >= triples.len()).then(|| number.saturating_sub(index))
}

/// Erases every difference but one.
fn erase(line: &str, except: Option<usize>) -> String {
    let others = DIFFERENCES.iter().enumerate().filter(|(index, _)| Some(*index) != except);
    others.fold(line.to_owned(), |line, (_, (_, erase))| erase(&line))
}

/// A difference is named if some line matches with it erased, and not without.
fn invisible_differences(nearest: &[&str], wanted: &[&str], name: &str) -> Vec<String> {
    let mut causes = Vec::new();
    for (has, wants) in nearest.iter().zip(wanted) {
        let matches = |except| erase(has, except).contains(&erase(wants, except));
        let whole = erase(has, None) == erase(wants, None);
        if has == wants || !matches(None) || !whole && has.contains(wants) {
            continue;
        }
        let blames = |index| {
            if whole && wanted.len() > 1 {
                erase(has, Some(index)) != erase(wants, Some(index))
            } else {
                !matches(Some(index))
            }
        };
        for index in (0..DIFFERENCES.len()).filter(|&index| blames(index)) {
            let cause = match (index, has.contains('\t'), wants.contains('\t')) {
                (SPACING, true, false) => format!("the file has tabs where {name} has spaces"),
                (SPACING, false, true) => format!("{name} has tabs where the file has spaces"),
                _ => DIFFERENCES[index].0.to_owned(),
            };
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
    }
    causes
}

/// Of a long line, the part where the wanted text seems to be.
fn excerpt(line: &str, wanted: &str) -> String {
    let longest_word =
        wanted.split_whitespace().filter(|word| line.contains(word)).max_by_key(|word| word.len());
    let at = longest_word.and_then(|word| line.find(word)).unwrap_or(0);
    if at < MAX_SHOWN_CHARS {
        return clip(line, MAX_SHOWN_CHARS);
    }
    format!(
        "…{}",
        clip(&line[line.floor_char_boundary(at - MAX_SHOWN_CHARS / 3)..], MAX_SHOWN_CHARS)
    )
}
