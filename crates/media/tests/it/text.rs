use proptest::collection::vec;
use proptest::prelude::*;
use toolyard_media::{Encoding, Kind, SNIFF_LEN, sniff, sniff_with_charset};

const FRENCH: &str = "Où est passé le bâton ? L'élève préfère la fenêtre, déjà fermée.\n";
const JAPANESE: &str = "今日は天気が良いので、公園へ散歩に行きました。\n";
const RUSSIAN: &str = "Сегодня хорошая погода, и мы идём гулять в парк.\n";

fn encoding_of(kind: Kind) -> Encoding {
    let Kind::Text { encoding, .. } = kind else { panic!("{kind:?} is not text") };
    encoding
}

fn named(label: &str) -> Encoding {
    encoding_of(sniff_with_charset(b"", Some(label)))
}

fn every_kind_of_encoding() -> Vec<Encoding> {
    let marked =
        [&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"].map(|bom| encoding_of(sniff(bom)));
    let plain = ["utf-8", "latin1", "shift_jis", "euc-jp", "gb18030", "big5", "euc-kr"].map(named);
    marked.into_iter().chain(plain).collect()
}

#[test]
fn legacy_encodings_are_detected() {
    for (name, text) in [
        ("windows-1252", FRENCH),
        ("Shift_JIS", JAPANESE),
        ("EUC-JP", JAPANESE),
        ("windows-1251", RUSSIAN),
        ("windows-1252", "café"),
        ("windows-1252", "price £5\n"),
        ("windows-1252", "a,¥300,½\n"),
    ] {
        let bytes = named(name).encode(text).unwrap();
        let found = encoding_of(sniff(&bytes));
        assert_eq!((found.name(), &*found.decode(&bytes)), (name, text));
    }
}

#[test]
fn marks_are_dropped_and_utf16_needs_none() {
    for (bytes, name, bom) in [
        (&b"\xef\xbb\xbfhi\xc3\xa9"[..], "UTF-8", 3),
        (b"\xff\xfeh\0i\0\xe9\0", "UTF-16LE", 2),
        (b"\xfe\xff\0h\0i\0\xe9", "UTF-16BE", 2),
        (b"h\0i\0\xe9\0", "UTF-16LE", 0),
        (b"\0h\0i\0\xe9", "UTF-16BE", 0),
    ] {
        let found = encoding_of(sniff(bytes));
        assert_eq!(
            (found.name(), found.bom(), &*found.decode(bytes)),
            (name, &bytes[..bom], "hié")
        );
    }
}

#[test]
fn utf8_stays_utf8_with_a_damaged_byte_or_a_cut_block() {
    let damaged = [FRENCH.as_bytes(), b"\xff"].concat();
    let cut = format!("{}é", "a".repeat(SNIFF_LEN - 1));
    for bytes in [&damaged, &cut.as_bytes()[..SNIFF_LEN], b"", b"\x1b[1mlog\x1b[0m"] {
        assert_eq!(encoding_of(sniff(bytes)), Encoding::UTF_8);
    }
}

#[test]
fn a_label_counts_unless_the_content_contradicts_it() {
    let name = |bytes: &[u8], label| encoding_of(sniff_with_charset(bytes, Some(label))).name();
    assert_eq!(name(b"5 \xa4", "\"ISO-8859-15\""), "ISO-8859-15");
    assert_eq!(name(b"\xef\xbb\xbfa", "shift_jis"), "UTF-8");
    assert_eq!(name(FRENCH.as_bytes(), "iso-8859-1"), "UTF-8");
    assert_eq!(name(b"<p>plain</p>", "utf-16"), "UTF-8");
    assert_eq!(name(&named("latin1").encode(FRENCH).unwrap(), "utf-8"), "windows-1252");
    assert_eq!(name(b"plain", "nonsense"), "UTF-8");
}

#[test]
fn other_kinds_are_told_by_content() {
    assert_eq!(sniff(b"\x7fELF\x02\x01\x01\0\0\0\0\0"), Kind::Binary);
    assert_eq!(sniff(b"\x01\0\x02\0\x03\0\x04\0"), Kind::Binary);
    assert_eq!(sniff(b"\xff\xfe\0\0a\0\0\0"), Kind::Binary);
    assert_eq!(sniff(b"\n%PDF-1.7\n"), Kind::Pdf);
    assert_eq!(sniff(b"GIF89a\x01\0\x01\0"), Kind::Image);
    assert_eq!(encoding_of(sniff(b"GIF89a is a format, like %PDF-1.7")), Encoding::UTF_8);
}

#[test]
fn text_that_would_not_read_back_is_refused() {
    let refusal = named("latin1").encode("é 日").unwrap_err();
    assert_eq!(refusal.to_string(), "windows-1252 cannot hold '日' (U+65E5)");
    let error = named("shift_jis").encode("100¥").unwrap_err();
    assert_eq!(error.to_string(), "Shift_JIS cannot hold '¥' (U+00A5)");
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn pieces_decode_as_the_whole_does(body in vec(any::<u8>(), 0..80), size in 1..9usize) {
        for encoding in every_kind_of_encoding() {
            let content = [encoding.bom(), &body].concat();
            let (mut decoder, mut text) = (encoding.decoder(), String::new());
            content.chunks(size).for_each(|piece| decoder.push(piece, &mut text));
            decoder.finish(&mut text);
            prop_assert_eq!(text, encoding.decode(&content));
        }
    }

    #[test]
    fn source_offsets_split_bytes_where_the_text_splits(
        body in vec(prop_oneof![any::<u8>(), 0x30..0x3au8, 0xd8..0xe0u8], 0..200),
        place: prop::sample::Index,
    ) {
        for encoding in every_kind_of_encoding() {
            let content = [encoding.bom(), &body].concat();
            let text = encoding.decode(&content);
            let at = text.floor_char_boundary(place.index(text.len() + 1));
            if encoding.name() == "Big5" && text[at..].starts_with(['\u{304}', '\u{30c}']) {
                continue; // One Big5 code stands for the letter and its accent.
            }
            let offsets = encoding.source_offsets(&content, &[at, text.len()]).unwrap();
            let (head, tail) = content.split_at(offsets[0]);
            let tail = [encoding.bom(), tail].concat();
            // Without the newline, a broken sequence would count as one cut short.
            let newline = if at < text.len() { "\n" } else { "" };
            let head = [head, &encoding.encode(newline).unwrap()].concat();
            let head = encoding.decode(&head);
            let halves = (head.strip_suffix(newline).unwrap(), &*encoding.decode(&tail));
            prop_assert_eq!(halves, text.split_at(at), "{}", encoding.name());
            prop_assert_eq!(offsets[1], content.len());
        }
    }
}
