//! Random files in every kind of encoding, with mixed line endings and invalid bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::Project;

#[derive(Clone, Copy, Debug)]
enum Format {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    Windows1252,
    ShiftJis,
}

impl Format {
    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 | Self::Utf8WithBom => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Windows1252 => encoding_rs::WINDOWS_1252.encode(text).0.into(),
            Self::ShiftJis => encoding_rs::SHIFT_JIS.encode(text).0.into(),
        }
    }

    /// Enough text for the encoding to be recognised.
    fn prose(self) -> String {
        match self {
            Self::ShiftJis => "これは日本語の文章です。東京はとても大きい都市です。",
            _ => "Le café de l'été était très apprécié à Noël, près du château. ",
        }
        .repeat(8)
    }

    fn bom(self) -> &'static str {
        if matches!(self, Self::Utf8WithBom | Self::Utf16Le | Self::Utf16Be) {
            "\u{feff}"
        } else {
            ""
        }
    }

    fn word(self, choice: usize) -> &'static str {
        match self {
            Self::Windows1252 => ["", "\t", "été", "ça va "][choice],
            Self::ShiftJis => ["", "\t", "表示", "ソフト "][choice],
            _ => ["", "\t", "日本", "🙂 "][choice],
        }
    }

    /// Bytes that decoding and encoding again would not give back, and what they show as.
    fn oddity(self) -> (&'static [u8], &'static str) {
        match self {
            Self::Utf8 | Self::Utf8WithBom => (b"\xf0\x9f", "\u{fffd}"),
            Self::Utf16Le => (b"\x00\xd8", "\u{fffd}"),
            Self::Utf16Be => (b"\xdc\x00", "\u{fffd}"),
            Self::Windows1252 => (b"", ""),
            Self::ShiftJis => (b"\x87\x90", "≒"),
        }
    }
}

#[derive(Clone, Debug)]
struct Line {
    word: usize,
    odd: bool,
    crlf: bool,
    fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Kept,
    Changed,
    Followed,
    Deleted,
}

fn lines() -> impl Strategy<Value = Vec<Line>> {
    let fate =
        prop::sample::select(&[Fate::Kept, Fate::Changed, Fate::Followed, Fate::Deleted][..]);
    let line = (0..4_usize, any::<bool>(), any::<bool>(), fate);
    vec(line.prop_map(|(word, odd, crlf, fate)| Line { word, odd, crlf, fate }), 1..8)
}

/// One side of a change: the bytes on disk, and the text as a model would give it.
#[derive(Default)]
struct Side {
    bytes: Vec<u8>,
    text: String,
}

impl Side {
    fn push(&mut self, format: Format, label: &str, line: &Line) {
        let (odd_bytes, odd_text) = if line.odd { format.oddity() } else { (&[][..], "") };
        let (word, ending) = (format.word(line.word), if line.crlf { ";\r\n" } else { ";\n" });
        self.bytes.extend(
            [&format.encode(&format!("{label}{word}"))[..], odd_bytes, &format.encode(ending)]
                .concat(),
        );
        self.text += &format!("{label}{word}{odd_text};\n");
    }
}

/// Every other line is an anchor that stays, so that each change has only one reading.
fn sides(format: Format, lines: &[Line]) -> (Side, Side) {
    let (mut old, mut new) = (Side::default(), Side::default());
    for (number, line) in lines.iter().enumerate() {
        old.push(format, &format!("line {number}"), line);
        match line.fate {
            Fate::Kept | Fate::Followed => new.push(format, &format!("line {number}"), line),
            Fate::Changed => new.push(format, &format!("{}LINE {number}", format.word(2)), line),
            Fate::Deleted => {}
        }
        if line.fate == Fate::Followed {
            new.push(format, "added", &Line { odd: false, ..line.clone() });
        }
        for side in [&mut old, &mut new] {
            side.push(
                format,
                &format!("anchor {number}"),
                &Line { crlf: number % 2 == 0, ..line.clone() },
            );
        }
    }
    (old, new)
}

fn patch(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new);
    let lines: String = diff.iter_all_changes().map(|it| format!("{}{it}", it.tag())).collect();
    format!("*** Begin Patch\n*** Update File: a\n{lines}*** End Patch")
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_tool_leaves_every_untouched_byte_as_it_was(
        format in prop::sample::select(&[
            Format::Utf8, Format::Utf8WithBom, Format::Utf16Le, Format::Utf16Be, Format::Windows1252, Format::ShiftJis,
        ][..]),
        lines in lines(),
        tool in prop::sample::select(&["Edit", "Write", "ApplyPatch"][..]),
    ) {
        let (old, new) = sides(format, &lines);
        prop_assume!(old.text != new.text);
        let (head, tail) = (format!("{}\n", format.prose()), "no ending");
        let file = |side: &Side| [format.encode(&format!("{}{head}", format.bom())), side.bytes.clone(), format.encode(tail)].concat();

        let saved = tokio::runtime::Runtime::new().unwrap().block_on(async {
            let project = Project::having_read("a", file(&old)).await;
            let answer = match tool {
                "Edit" => project.edit("a", &old.text, &new.text).await,
                "Write" => project.write("a", &format!("{head}{}{tail}", new.text)).await,
                _ => project.call(tool, json!({"patch": patch(&old.text, &new.text)})).await,
            };
            answer.unwrap();
            project.bytes("a")
        });
        prop_assert_eq!(saved, file(&new));
    }

    #[test]
    fn any_edit_gives_the_text_that_plain_replacement_would(
        before in "([ab é]{0,3}(\n|\r\n)){0,4}",
        old in "([ab é]{0,3}(\n|\r\n)){0,4}X[ab\n]{0,3}",
        new in "[ab éX\n]{0,12}",
        after in "([ab é]{0,3}(\n|\r\n)){0,4}",
    ) {
        let plain = |text: &str| text.replace("\r\n", "\n");
        prop_assume!(plain(&old) != new);
        let saved = tokio::runtime::Runtime::new().unwrap().block_on(async {
            let project = Project::having_read("a", format!("{before}{old}{after}")).await;
            project.edit("a", &plain(&old), &new).await.unwrap();
            String::from_utf8(project.bytes("a")).unwrap()
        });
        let middle = saved.strip_prefix(&before).and_then(|rest| rest.strip_suffix(&after));
        prop_assert_eq!(middle.map(plain), Some(new));
    }
}
