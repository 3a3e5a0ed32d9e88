//! Which encoding a file is taken to have, and on whose word. Reading and editing both decide here,
//! so they see the same text.

use std::path::Path;

use toolyard_core::{ChildKind, Context, Extension, Inherit};
use toolyard_media::{Encoding, Kind, SNIFF_LEN, sniff};

use super::editorconfig;
use crate::target::is_notebook;

/// How to name an encoding, for the model.
pub(super) const HOW_TO_NAME: &str = "name it in an .editorconfig file in the file's folder or \
    above (a line such as `[*.c]`, then one such as `charset = gbk`), or have the user set \
    `fileEncoding` in the settings. Then Read the file again";

/// The encoding of a session's text files that are not Unicode, so that it need not be guessed.
///
/// Give it to a session as an extension. An `.editorconfig` file takes precedence, and so do a
/// file's own bytes if they cannot be in this encoding.
///
/// ```
/// use toolyard_fs::FileEncoding;
///
/// assert!(FileEncoding::named("Shift_JIS").is_some());
/// assert!(FileEncoding::named("Japanese").is_none());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileEncoding(Encoding);

impl FileEncoding {
    /// Takes a name that web browsers know, such as `gbk`, `big5`, `euc-kr` or `windows-1251`.
    /// Gives `None` for any other, and for UTF-16 and ISO-2022-JP.
    pub fn named(name: &str) -> Option<Self> {
        Encoding::for_label(name).map(Self)
    }
}

impl Extension for FileEncoding {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Assumed {
    pub(crate) encoding: Encoding,
    basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Basis {
    /// The bytes leave no doubt.
    Evident,
    /// So little of it that it could be chance, though it seldom is.
    ValidUtf8,
    Guessed,
    NamedBy(&'static str),
}

impl Assumed {
    pub(crate) const ASCII: Self = Self { encoding: Encoding::UTF_8, basis: Basis::Evident };

    /// For a file whose `sample` was sniffed as this encoding. Blocks on the file system.
    pub(crate) fn of(sniffed: Encoding, sample: &[u8], path: &Path, cx: &Context) -> Self {
        // Jupyter reads only UTF-8, whatever a folder's other files are in.
        if sniffed.is_evident_from(sample) || is_notebook(path) && sniffed.is_valid_utf8(sample) {
            return Self { encoding: sniffed, basis: Basis::Evident };
        }
        let configured = editorconfig::charset(path).and_then(|name| Encoding::for_label(&name));
        if let Some(encoding) = configured.filter(|named| named.explains(sample, sniffed)) {
            return Self { encoding, basis: Basis::NamedBy(".editorconfig") };
        }
        // The setting is about files that are not UTF-8, and one in plain ASCII is.
        if sample.is_ascii() {
            return Self::ASCII;
        }
        match cx.session().extensions.get::<FileEncoding>() {
            Some(set) if set.0.explains(sample, sniffed) => {
                Self { encoding: set.0, basis: Basis::NamedBy("the fileEncoding setting") }
            }
            _ if sniffed.is_valid_utf8(sample) => {
                Self { encoding: sniffed, basis: Basis::ValidUtf8 }
            }
            _ => Self { encoding: sniffed, basis: Basis::Guessed },
        }
    }

    pub(crate) fn is_guess(self) -> bool {
        matches!(self.basis, Basis::Guessed | Basis::ValidUtf8)
    }

    /// The encoding and the reason for it, unless it is plainly Unicode.
    pub(crate) fn describe(self) -> Option<String> {
        let name = self.encoding.name();
        match self.basis {
            Basis::Evident | Basis::ValidUtf8 => None,
            Basis::NamedBy(_) if self.encoding == Encoding::UTF_8 => None,
            Basis::NamedBy(source) => Some(format!("{name}, as {source} says")),
            Basis::Guessed => Some(format!("{name}, which is a guess")),
        }
    }
}

/// A first block of plain ASCII fits UTF-8 and every legacy encoding alike.
pub(crate) fn is_undecided(encoding: Encoding, first_block: &[u8]) -> bool {
    encoding == Encoding::UTF_8 && first_block.is_ascii()
}

/// Sniffs an undecided file by the block that starts with its first byte beyond ASCII.
pub(crate) fn sniff_later_block(block: &[u8]) -> Encoding {
    match sniff(block) {
        Kind::Text { encoding, .. } if encoding.bom().is_empty() => encoding,
        _ => Encoding::UTF_8,
    }
}

/// The encoding that a whole file is sniffed as, and the block that decides. `None` if it is not text.
pub(super) fn sniff_whole(bytes: &[u8]) -> Option<(Encoding, &[u8])> {
    let block_at = |start: usize| &bytes[start..bytes.len().min(start + SNIFF_LEN)];
    let Kind::Text { encoding, .. } = sniff(block_at(0)) else { return None };
    if is_undecided(encoding, block_at(0))
        && let Some(start) = bytes.iter().position(|byte| !byte.is_ascii())
    {
        return Some((sniff_later_block(block_at(start)), block_at(start)));
    }
    Some((encoding, block_at(0)))
}
