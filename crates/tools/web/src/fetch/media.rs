//! Images and PDFs, or an explanation in a build without them.

use std::sync::Arc;

#[cfg(any(feature = "image", feature = "pdf"))]
use base64::prelude::{BASE64_STANDARD, Engine};
use toolyard_core::{Block, Context, ToolError};

/// Text, and the block that goes with it.
type Shown = (Arc<str>, Option<Block>);

fn unshown(reason: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!("The download cannot be shown: {reason}."))
}

#[cfg(feature = "image")]
pub(crate) fn image(bytes: &[u8], cx: &Context) -> Result<Shown, ToolError> {
    use toolyard_media::{Image, ImageLimits};

    if !cx.session().model_info.images {
        return Err(unshown(
            "it is an image, and this model takes none; ask the user to describe it",
        ));
    }
    let image = Image::prepare(bytes, ImageLimits::default()).map_err(unshown)?;
    let [original, shown] = [image.original_size(), image.size()]
        .map(|(width, height)| format!("{width} x {height} px"));
    let block = Block::image(image.media_type(), BASE64_STANDARD.encode(image.data()));
    Ok((format!("Image of {original}, shown at {shown}.").into(), Some(block)))
}

#[cfg(not(feature = "image"))]
pub(crate) fn image(_: &[u8], _: &Context) -> Result<Shown, ToolError> {
    Err(unshown("it is an image, and this program was built without the `image` feature"))
}

#[cfg(feature = "pdf")]
pub(super) fn pdf(bytes: &[u8], pages: Option<&str>, cx: &Context) -> Result<Shown, ToolError> {
    let pdf = toolyard_media::Pdf::open(bytes).map_err(unshown)?;
    let pages = pdf.select(pages.filter(|pages| !pages.trim().is_empty())).map_err(unshown)?;
    let mut parts = vec![format!("PDF, pages {pages} of {}.", pdf.page_count())];
    parts.extend(pdf.text(&pages).iter().map(ToString::to_string));
    let mut document = None;
    match cx.session().model_info.pdfs.then(|| pdf.excerpt(&pages)) {
        Some(Ok(excerpt)) => document = Some(Block::pdf(BASE64_STANDARD.encode(excerpt))),
        Some(Err(error)) => parts.push(format!("[Only the text is shown: {error}.]")),
        None => {}
    }
    Ok((parts.join("\n\n").into(), document))
}

#[cfg(not(feature = "pdf"))]
pub(super) fn pdf(_: &[u8], _: Option<&str>, _: &Context) -> Result<Shown, ToolError> {
    Err(unshown("it is a PDF, and this program was built without the `pdf` feature"))
}
