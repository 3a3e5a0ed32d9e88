use std::io::Cursor;

use image::{DynamicImage, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use proptest::prelude::*;
use toolyard_media::{Image, ImageError, ImageLimits};

use crate::assert_says;

const FORMATS: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];

fn saved(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn noise(width: u32, height: u32) -> RgbImage {
    let mut state = 1u32;
    RgbImage::from_fn(width, height, |_, _| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        Rgb([8, 16, 24].map(|shift| (state >> shift) as u8))
    })
}

fn prepare(file: &[u8]) -> Result<Image, ImageError> {
    Image::prepare(file, ImageLimits::default())
}

/// Decodes the result as the type that it declares.
fn pixels(image: &Image) -> RgbImage {
    let format = ImageFormat::from_mime_type(image.media_type()).unwrap();
    let pixels = image::load_from_memory_with_format(image.data(), format).unwrap().into_rgb8();
    assert_eq!(pixels.dimensions(), image.size());
    pixels
}

#[test]
fn each_format_is_read_and_a_small_png_keeps_its_pixels() {
    for format in FORMATS {
        assert_eq!(pixels(&prepare(&saved(noise(12, 8), format)).unwrap()).dimensions(), (12, 8));
    }
    assert_eq!(pixels(&prepare(&saved(noise(12, 8), ImageFormat::Png)).unwrap()), noise(12, 8));
    assert_says(prepare(b"<svg/>"), "not a PNG");
}

#[test]
fn a_large_image_is_scaled_in_shape() {
    for (original, scaled) in [((2400, 60), (2000, 50)), ((1, 9000), (1, 2000))] {
        let image = prepare(&saved(RgbImage::new(original.0, original.1), ImageFormat::Png));
        let image = image.unwrap();
        assert_eq!((image.original_size(), pixels(&image).dimensions()), (original, scaled));
    }
}

#[test]
fn a_heavy_image_is_compressed_and_shrunk_to_the_budget() {
    let file = saved(noise(200, 100), ImageFormat::Png);
    let image = Image::prepare(&file, ImageLimits::default().max_tokens(400)).unwrap();
    assert!(image.data().len().div_ceil(3) * 4 <= 400 * 8);
    assert!((16..200).contains(&pixels(&image).width()));
    let tiny = ImageLimits::default().max_tokens(10);
    assert_says(Image::prepare(&file, tiny), "token budget");
}

#[test]
fn transparency_turns_white_in_a_jpeg() {
    let colours = noise(64, 64);
    let clear = RgbaImage::from_fn(64, 64, |x, y| {
        let [red, green, blue] = colours.get_pixel(x, y).0;
        Rgba([red, green, blue, 0])
    });
    let limits = ImageLimits::default().max_tokens(400);
    let image = Image::prepare(&saved(clear, ImageFormat::Png), limits).unwrap();
    assert_eq!(pixels(&image), RgbImage::from_pixel(64, 64, Rgb([255; 3])));
}

#[test]
fn a_photo_is_turned_upright() {
    let left_is_white = RgbImage::from_fn(32, 16, |x, _| Rgb([if x < 16 { 255 } else { 0 }; 3]));
    let mut file = saved(left_is_white, ImageFormat::Jpeg);
    let turn_right =
        b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    file.splice(2..2, *turn_right);
    let image = prepare(&file).unwrap();
    assert_eq!(image.original_size(), (16, 32));
    assert_eq!([4, 28].map(|y| pixels(&image).get_pixel(8, y).0[0] > 128), [true, false]);
}

#[test]
fn a_file_cut_short_is_refused() {
    for format in FORMATS {
        let file = saved(noise(40, 40), format);
        assert_says(prepare(&file[..file.len() * 3 / 4]), "damaged");
    }
}

#[test]
fn a_header_that_promises_billions_of_pixels_is_refused() {
    let mut file = saved(noise(4, 4), ImageFormat::Gif);
    file[6..10].fill(0xff);
    assert_says(prepare(&file), "too large");
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn whatever_comes_of_a_damaged_file_decodes(place: prop::sample::Index, byte: u8) {
        for format in FORMATS {
            let mut file = saved(noise(8, 8), format);
            let at = place.index(file.len());
            file[at] = byte;
            if let Ok(image) = Image::prepare(&file, ImageLimits::default().max_side(32)) {
                prop_assert!(pixels(&image).width() <= 32);
            }
        }
    }
}
