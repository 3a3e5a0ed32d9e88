//! The index never rules out a file in which a pattern matches.

use fastrand::Rng;
use serde_json::json;

use super::Pair;
use crate::project::{Project, assert_starts};
use crate::random_files::one_of;

const PIECES: [&str; 9] = ["ab", "AB", "ks", "s", "b ", "é", "É", "\u{17f}", "\u{212a}"];

fn pattern(random: &mut Rng, depth: usize) -> String {
    let mut pattern = String::new();
    for _ in 0..random.usize(1..4 + depth) {
        let mut inner = || self::pattern(&mut random.fork(), depth.saturating_sub(1));
        let groups = if depth == 0 { [String::new(), String::new()] } else { [inner(), inner()] };
        let [one, other] = groups;
        pattern += &match random.u8(..12) {
            0 => format!("({one}|{other})"),
            1 => format!("(?i:{one})"),
            2 | 3 => {
                format!("(?:{one}){}", one_of(random, &["?", "*", "+", "{2}", "{2,3}", "{5}"]))
            }
            4 => one_of(random, &["[abk]", "[^a]", ".", r"\b", "^", "$", r"\s", r"(?-u:\xc3.)"])
                .into(),
            _ => one_of(random, &PIECES).into(),
        };
    }
    pattern
}

#[test]
fn random_patterns_find_what_a_scan_finds() {
    let random = &mut Rng::with_seed(1);
    let project = Project::of(&[]);
    for number in 0..60 {
        let piece = |_| if random.u8(..12) == 0 { "\n" } else { one_of(random, &PIECES) };
        project.write(&number.to_string(), (0..40).map(piece).collect::<String>(), 0);
    }
    let pair = Pair::built(&project.path(""));
    let mut partly_matching = 0;
    for _ in 0..150 {
        let pattern = pattern(random, 2);
        let input = json!({"pattern": pattern, "-i": random.bool(), "multiline": random.bool()});
        partly_matching += usize::from((2..50).contains(&pair.call("Grep", input).lines().count()));
    }
    assert!(partly_matching > 35, "{partly_matching}");
    assert!(pair.index.status().searches >= 150);
}

#[test]
fn a_huge_or_deeply_nested_pattern_is_still_answered() {
    let project = Project::new(&[("a", "399words\n"), ("b", "abcdabcd\n"), ("c", "other\n")]);
    let pair = Pair::built(&project.path(""));
    let words: Vec<_> = (100..400).map(|number| format!("{number}wo?rds")).collect();
    assert_eq!(pair.grep(&words.join("|")), "a");
    assert_eq!(pair.grep(&format!("{}abcd{}", "(".repeat(60), ")+".repeat(60))), "b");
}

#[test]
fn a_match_across_two_chunks_is_found() {
    let project = Project::of(&["other"]);
    project.write("large", format!("opening\n{}closing\n", "filler\n".repeat(20_000)), 0);
    let pair = Pair::built(&project.path(""));
    let input = json!({"pattern": "opening.*closing", "multiline": true});
    assert_eq!(pair.call("Grep", input), "large");
    let input = json!({"pattern": "closing", "output_mode": "content"});
    assert_eq!(pair.call("Grep", input), "large:20002:closing");
}

#[test]
fn a_repeated_part_may_be_longer_than_its_least() {
    let project = Project::new(&[("a", "abxxxxxxcd\n"), ("b", "abxxxcd\n")]);
    let pair = Pair::built(&project.path(""));
    assert_eq!(pair.grep("abx+cd"), "a\nb");
    assert_eq!(pair.grep("abx{2,3}cd"), "b");
}

#[test]
fn large_files_are_searched_as_a_scan_searches_them() {
    let project = Project::of(&[]);
    let filler = "filler\n".repeat(10_000);
    let utf_16 = format!("\u{feff}{filler}converted\n{filler}");
    project.write("a", format!("{}astride\n{filler}", ".".repeat(64 * 1024 - 3)), 0);
    project.write("b", Vec::from_iter(utf_16.encode_utf16().flat_map(u16::to_le_bytes)), 0);
    project.write("c", format!("{filler}\0"), 0);
    let pair = Pair::built(&project.path(""));
    assert_eq!(pair.grep("astride"), "a");
    assert_eq!(pair.grep("converted"), "b");
    assert_starts(&pair.grep("nowhere"), "No matches in 2 files. Left out: 1 binary file");
}
