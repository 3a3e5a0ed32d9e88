//! Tells text, images, PDFs and other binary data apart.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Encoding;

/// How many leading bytes to give [`sniff`] when the whole content is not at hand.
pub const SNIFF_LEN: usize = 64 * 1024;

/// Only this much decides between text and binary, so a first block and a whole file agree.
const BINARY_WINDOW: usize = 8 * 1024;

/// What some bytes hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Text. Empty content is UTF-8 text.
    #[non_exhaustive]
    Text {
        /// How it is stored.
        encoding: Encoding,
    },
    /// It starts as a PNG, JPEG, GIF or WebP image does.
    Image,
    /// It starts as a PDF does, perhaps after a few lines of something else.
    Pdf,
    /// Anything else.
    Binary,
}

/// Judges content by its start: all of it, or at least [`SNIFF_LEN`] bytes.
///
/// A start that is plain ASCII counts as UTF-8, so pass everything that you have. UTF-8 with a few
/// damaged bytes is still UTF-8.
pub fn sniff(start: &[u8]) -> Kind {
    sniff_with_charset(start, None)
}

/// Like [`sniff`], with the charset that an HTTP header or a `<meta>` tag declares.
///
/// A byte order mark beats the label. So does the content where the label is unknown or plainly
/// wrong, such as UTF-8 served as `iso-8859-1`.
pub fn sniff_with_charset(start: &[u8], charset: Option<&str>) -> Kind {
    let window = &start[..start.len().min(BINARY_WINDOW)];
    if is_image(window) {
        return Kind::Image;
    }
    if is_pdf(start) {
        return Kind::Pdf;
    }
    let label = charset.map(|label| label.trim_matches(['"', '\'', ' ']).as_bytes());
    let declared = label.and_then(encoding_rs::Encoding::for_label_no_replacement);
    let encoding = if let Some((marked, _)) = encoding_rs::Encoding::for_bom(window) {
        let encoding = Encoding::new(marked, true);
        Some(encoding).filter(|_| !is_binary(encoding.decode(window).as_bytes()))
    } else if is_binary(window) {
        unmarked_utf16(window, declared)
    } else {
        Some(Encoding::new(ascii_superset(start, declared), false))
    };
    encoding.map_or(Kind::Binary, |encoding| Kind::Text { encoding })
}

fn is_image(start: &[u8]) -> bool {
    // A GIF's signature is plain letters, which a text may start with too.
    let gif = start.starts_with(b"GIF87a") || start.starts_with(b"GIF89a");
    start.starts_with(b"\x89PNG\r\n\x1a\n")
        || start.starts_with(b"\xff\xd8\xff")
        || gif && start.contains(&0)
        || start.starts_with(b"RIFF") && start.get(8..15) == Some(b"WEBPVP8")
}

fn is_pdf(start: &[u8]) -> bool {
    let window = &start[..start.len().min(BINARY_WINDOW)];
    if window.strip_prefix(b"\xef\xbb\xbf").unwrap_or(window).trim_ascii().starts_with(b"%PDF-") {
        return true;
    }
    // Viewers accept a header anywhere in the first kilobyte, such as after a program's banner.
    let is_header = |bytes: &[u8]| matches!(bytes, b"\n%PDF-" | b"\r%PDF-");
    let Some(at) = window.windows(6).take(1024).position(is_header) else { return false };
    let (before, rest) = window.split_at(at);
    let has_object = rest.windows(6).take(1024).any(|bytes| bytes == b" 0 obj");
    // An archive may hold a PDF, and a text may quote one and then go on.
    let may_end_as_pdf = start.len() >= SNIFF_LEN || start.trim_ascii_end().ends_with(b"%%EOF");
    has_object && !before.contains(&0) && (may_end_as_pdf || is_binary(rest))
}

fn is_binary(window: &[u8]) -> bool {
    // Bell, backspace, white space and escape occur in logs and manual pages.
    let is_control = |byte: u8| (byte < 32) & !(7..=13).contains(&byte) & (byte != 27);
    let mut controls = 0;
    // With no branch and a count that fits in a byte, the compiler looks at many bytes at once.
    for chunk in window.chunks(128) {
        controls += usize::from(chunk.iter().map(|&byte| u8::from(is_control(byte))).sum::<u8>());
    }
    window.contains(&0) || controls > 8 && controls * 20 > window.len()
}

/// UTF-16 without a mark shows as zero bytes on one side of most pairs.
fn unmarked_utf16(
    window: &[u8],
    declared: Option<&'static encoding_rs::Encoding>,
) -> Option<Encoding> {
    let pairs = window.as_chunks::<2>().0;
    [(UTF_16LE, 1), (UTF_16BE, 0)].into_iter().find_map(|(order, high)| {
        let ascii = pairs.iter().filter(|pair| pair[high] == 0 && pair[1 - high].is_ascii());
        let likely = declared == Some(order) || pairs.len() > 1 && ascii.count() * 2 > pairs.len();
        let encoding = Encoding::new(order, false);
        let text = encoding.decode(window);
        let control = |c: char| c.is_control() && !c.is_whitespace() && c != '\x1b';
        (likely && !text.contains(control)).then_some(encoding)
    })
}

fn ascii_superset(
    start: &[u8],
    declared: Option<&'static encoding_rs::Encoding>,
) -> &'static encoding_rs::Encoding {
    let (valid, invalid) = count_utf8_sequences(start);
    match declared.filter(|&label| label.output_encoding() != UTF_8) {
        // Many servers say Latin-1 whatever they send.
        Some(label) if label == WINDOWS_1252 && valid > 0 && invalid == 0 => UTF_8,
        Some(label) => label,
        None if valid >= invalid => UTF_8,
        None => guess_legacy(start),
    }
}

/// How many sequences beyond ASCII are valid UTF-8, and how many are not.
pub(crate) fn count_utf8_sequences(start: &[u8]) -> (usize, usize) {
    let beyond_ascii = &start[encoding_rs::Encoding::ascii_valid_up_to(start)..];
    let mut valid = 0;
    let mut invalid = 0;
    let mut last = &[][..];
    for chunk in beyond_ascii.utf8_chunks() {
        valid += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        last = chunk.invalid();
        invalid += usize::from(!last.is_empty());
    }
    let block_ends_mid_character = start.len() >= BINARY_WINDOW
        && std::str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    (valid, invalid - usize::from(block_ends_mid_character))
}

fn guess_legacy(start: &[u8]) -> &'static encoding_rs::Encoding {
    let from = encoding_rs::Encoding::ascii_valid_up_to(start).saturating_sub(16);
    // A lone `£` or `©` is no evidence, yet the detector would make a Polish letter of it.
    let in_word = |pair: &[u8]| {
        !pair.is_ascii() && pair.iter().all(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
    };
    let sample = &start[from..start.len().min(from + SNIFF_LEN)];
    if !sample.windows(2).any(in_word) {
        return WINDOWS_1252;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, start.len() < BINARY_WINDOW);
    detector.guess(None, Utf8Detection::Deny)
}
