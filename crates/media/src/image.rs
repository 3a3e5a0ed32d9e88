//! Checks an image and fits it to a model's limits.

use std::fmt;
use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Rgb, RgbImage};

use crate::guard::contain;
use crate::{Kind, sniff};

const MAX_INPUT_BYTES: usize = 64 << 20;
const MAX_PIXELS: u64 = 100_000_000;
const MAX_DECODED_BYTES: u64 = 400_000_000;
/// Three quarters of the 5 MB of base64 that the strictest API takes.
const MAX_OUTPUT_BYTES: usize = 3_750_000;
const MAX_OUTPUT_SIDE: u32 = 8000;
/// A token is 8 base64 characters.
const BYTES_PER_TOKEN: usize = 6;
/// Shrinking stops here: a smaller picture shows nothing.
const MIN_SIDE: u32 = 16;
const JPEG_QUALITIES: [u8; 3] = [85, 65, 45];

/// How large a prepared [`Image`] may be: by default 2,000 px a side and 25,000 tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLimits {
    side: u32,
    bytes: usize,
}

impl Default for ImageLimits {
    fn default() -> Self {
        Self { side: 2000, bytes: 25_000 * BYTES_PER_TOKEN }
    }
}

impl ImageLimits {
    /// Sets the longest side. APIs take at most 8,000 px, so more counts as that.
    #[must_use]
    pub fn max_side(self, pixels: u32) -> Self {
        Self { side: pixels.clamp(1, MAX_OUTPUT_SIDE), ..self }
    }

    /// Sets the budget, at one token per 8 base64 characters, up to the 5 MB that every API takes.
    #[must_use]
    pub fn max_tokens(self, tokens: usize) -> Self {
        Self { bytes: tokens.saturating_mul(BYTES_PER_TOKEN).min(MAX_OUTPUT_BYTES), ..self }
    }
}

/// Why an image cannot be shown, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct ImageError(Fault);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error("this is not a PNG, JPEG, GIF or WebP image; convert it to one of those first")]
    Unsupported,
    #[error("the image is too large to decode ({size}); make a smaller copy first")]
    TooLarge { size: String },
    #[error("the image is damaged or incomplete ({cause}); get or export it again")]
    Broken { cause: String },
    #[error("the image does not fit the token budget at any useful size")]
    OverBudget,
}

/// An upright PNG or JPEG within [`ImageLimits`].
///
/// It is always encoded afresh from decoded pixels, so no fault or metadata of the original
/// reaches an API. Of an animation it is the first frame.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    data: Vec<u8>,
    media_type: &'static str,
    size: (u32, u32),
    original_size: (u32, u32),
}

impl Image {
    /// Decodes a PNG, JPEG, GIF or WebP file, and scales and compresses it until it fits.
    ///
    /// # Errors
    /// If it is not such a file, is damaged, or is over 64 MiB or 100 million pixels.
    pub fn prepare(file: &[u8], limits: ImageLimits) -> Result<Self, ImageError> {
        if file.len() > MAX_INPUT_BYTES {
            let size = format!("{} bytes; the limit is 64 MiB", file.len());
            return Err(ImageError(Fault::TooLarge { size }));
        }
        let format = image::guess_format(file).ok().filter(|_| sniff(file) == Kind::Image);
        let format = format.ok_or(ImageError(Fault::Unsupported))?;
        contain(broken, || fit(decode(file, format)?, format, limits)).map_err(ImageError)
    }

    /// The encoded image (not base64).
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// `image/png` or `image/jpeg`.
    pub fn media_type(&self) -> &'static str {
        self.media_type
    }

    /// Width and height as prepared.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Width and height of the original, upright.
    pub fn original_size(&self) -> (u32, u32) {
        self.original_size
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image")
            .field("media_type", &self.media_type)
            .field("size", &self.size)
            .field("original_size", &self.original_size)
            .finish_non_exhaustive()
    }
}

fn broken(cause: impl ToString) -> Fault {
    Fault::Broken { cause: cause.to_string().trim().to_owned() }
}

fn decode(file: &[u8], format: ImageFormat) -> Result<DynamicImage, Fault> {
    let failed = |error| match error {
        image::ImageError::Limits(_) => {
            Fault::TooLarge { size: "it needs over 400 MB of memory".to_owned() }
        }
        other => broken(other),
    };
    if format == ImageFormat::Jpeg && jpeg_end(file).is_none() {
        return Err(broken("it ends before the picture does"));
    }
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(file), format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(failed)?;
    let (width, height) = decoder.dimensions();
    let pixels = u64::from(width) * u64::from(height);
    if pixels == 0 {
        return Err(broken("it has no pixels"));
    }
    if pixels > MAX_PIXELS || decoder.total_bytes() > MAX_DECODED_BYTES {
        let size = format!("{width}x{height} px; the limit is 100 million pixels or 400 MB");
        return Err(Fault::TooLarge { size });
    }
    let orientation = decoder.orientation();
    let mut picture = DynamicImage::from_decoder(decoder).map_err(failed)?;
    if let Ok(orientation) = orientation {
        picture.apply_orientation(orientation);
    }
    Ok(picture)
}

/// Finds the end marker, because the decoder would silently paint the missing part grey.
fn jpeg_end(file: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        match *file.get(at..)? {
            [0xff, 0xda, ..] => return file[at..].windows(2).position(|pair| pair == b"\xff\xd9"),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                at += 2 + usize::from(u16::from_be_bytes([high, low]));
            }
            _ => at += 1,
        }
    }
}

fn fit(picture: DynamicImage, from: ImageFormat, limits: ImageLimits) -> Result<Image, Fault> {
    let original_size = (picture.width(), picture.height());
    let mut side = picture.width().max(picture.height()).min(limits.side);
    let full = eight_bit(shrink(picture, side));
    let image = |data, media_type, size| Image { data, media_type, size, original_size };

    // Screenshots and diagrams stay lossless where they can.
    if from != ImageFormat::Jpeg {
        let mut data = Vec::new();
        let encoder =
            PngEncoder::new_with_quality(&mut data, CompressionType::Default, PngFilter::Adaptive);
        full.write_with_encoder(encoder).map_err(broken)?;
        if data.len() <= limits.bytes {
            return Ok(image(data, "image/png", (full.width(), full.height())));
        }
    }
    let full = on_white(full);
    loop {
        let scaled = shrink(full.clone(), side);
        let mut smallest = 0;
        for quality in JPEG_QUALITIES {
            let mut data = Vec::new();
            let encoder = JpegEncoder::new_with_quality(&mut data, quality);
            scaled.write_with_encoder(encoder).map_err(broken)?;
            smallest = data.len();
            if smallest <= limits.bytes {
                return Ok(image(data, "image/jpeg", (scaled.width(), scaled.height())));
            }
        }
        // Size follows area, so the square root comes close in one step.
        side = (f64::from(side) * (limits.bytes as f64 / smallest as f64).sqrt().min(0.9)) as u32;
        if side < MIN_SIDE {
            return Err(Fault::OverBudget);
        }
    }
}

fn shrink(mut picture: DynamicImage, side: u32) -> DynamicImage {
    let longest = picture.width().max(picture.height());
    if longest <= side {
        return picture;
    }
    let scale = |length: u32| {
        let scaled = f64::from(length) * f64::from(side) / f64::from(longest);
        (scaled.round() as u32).max(1)
    };
    let width = scale(picture.width());
    let height = scale(picture.height());
    if longest > side * 3 {
        // Averaging first bounds the time and memory of the finer filter.
        picture = picture
            .thumbnail_exact(picture.width().min(width * 2), picture.height().min(height * 2));
    }
    picture.resize_exact(width, height, FilterType::Triangle)
}

fn eight_bit(picture: DynamicImage) -> DynamicImage {
    match (picture.color().has_color(), picture.color().has_alpha()) {
        (_, true) => picture.into_rgba8().into(),
        (true, false) => picture.into_rgb8().into(),
        (false, false) => picture.into_luma8().into(),
    }
}

/// JPEG has no transparency, and dropping it would turn dark text on nothing into a black box.
fn on_white(picture: DynamicImage) -> DynamicImage {
    let DynamicImage::ImageRgba8(pixels) = picture else { return picture };
    let flat = RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|value| ((value * alpha) / 255 + 255 - alpha) as u8))
    });
    flat.into()
}
