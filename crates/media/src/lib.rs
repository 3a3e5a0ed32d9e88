//! Turns bytes into text, an image or a PDF that is safe to show a model.
//!
//! Start with [`sniff`], which judges bytes by their content and never by a name. Its [`Kind`]
//! says what to do next:
//!
//! | Kind | Next | Cargo feature |
//! |-|-|-|
//! | Text | [`Encoding`] decodes it (whole, or in pieces through a [`Decoder`]) and encodes it back | |
//! | Image | `Image::prepare` checks it, turns it upright and fits it to `ImageLimits` | `image` |
//! | Pdf | `Pdf::open`, then `select` pages and take their `text` or an `excerpt` | `pdf` |
//! | Binary | Nothing worth showing | |
//!
//! ```
//! use toolyard_media::{Kind, sniff};
//!
//! let saved = b"\xff\xfeh\0\xe9\0";
//! let Kind::Text { encoding, .. } = sniff(saved) else { unreachable!() };
//! assert_eq!(encoding.decode(saved), "hé");
//! assert_eq!([encoding.bom(), &encoding.encode("hé")?].concat(), saved);
//! # Ok::<(), toolyard_media::EncodeError>(())
//! ```
//!
//! Everything here is synchronous. Images and PDFs take real CPU time, so call them from a
//! blocking thread. Errors are worded for a model.

mod doubt;
mod encoding;
#[cfg(any(feature = "image", feature = "pdf"))]
mod guard;
#[cfg(feature = "image")]
mod image;
#[cfg(feature = "pdf")]
mod pdf;
mod sniff;

pub use encoding::{Decoder, EncodeError, Encoding};
#[cfg(feature = "image")]
pub use image::{Image, ImageError, ImageLimits};
#[cfg(feature = "pdf")]
pub use pdf::{PageText, Pages, Pdf, PdfError};
pub use sniff::{Kind, SNIFF_LEN, sniff, sniff_with_charset};
