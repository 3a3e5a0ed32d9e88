//! Images and PDFs, or an explanation in a build without them.

#[cfg(any(feature = "image", feature = "pdf"))]
use base64::prelude::{BASE64_STANDARD, Engine};
use toolyard_core::{Block, ToolError};

use super::load::{Request, Shown};

/// An image block, and its sizes in words.
#[cfg(feature = "image")]
pub(super) fn picture(
    bytes: &[u8],
    tokens: usize,
    request: &Request<'_>,
) -> Result<(Block, String), String> {
    use toolyard_media::{Image, ImageLimits};

    if !request.cx.session().model_info.images {
        return Err(
            "it is an image, and this model takes none; ask the user to describe it".to_owned()
        );
    }
    let image = Image::prepare(bytes, ImageLimits::default().max_tokens(tokens))
        .map_err(|error| error.to_string())?;
    let ((width, height), (shown_width, shown_height)) = (image.original_size(), image.size());
    let sizes = format!("{width} x {height} px, shown at {shown_width} x {shown_height} px");
    Ok((Block::image(image.media_type(), BASE64_STANDARD.encode(image.data())), sizes))
}

#[cfg(not(feature = "image"))]
pub(super) fn picture(_: &[u8], _: usize, _: &Request<'_>) -> Result<(Block, String), String> {
    Err("it is an image, and this program was built without the `image` feature; ask the user to describe it".to_owned())
}

pub(super) fn image(bytes: &[u8], request: &Request<'_>) -> Result<Shown, ToolError> {
    let (block, sizes) = picture(bytes, request.limits.image_tokens, request)
        .map_err(|cause| request.unshowable(bytes, cause))?;
    let summary = format!("Image of {sizes}.");
    Ok(Shown::new("image", summary.clone(), vec![Block::text(summary), block], None))
}

#[cfg(feature = "pdf")]
pub(super) fn pdf(bytes: &[u8], request: &Request<'_>) -> Result<Shown, ToolError> {
    use super::load::Paging;
    use crate::text::counted;

    let pdf = toolyard_media::Pdf::open(bytes).map_err(|error| request.unshowable(bytes, error))?;
    let pages =
        pdf.select(request.input.pages.as_deref()).map_err(|error| request.failed(error))?;
    let total = pdf.page_count();

    let mut parts = Vec::new();
    let mut has_text = false;
    for page in pdf.text(&pages) {
        let text = match page.text {
            Ok(text) if text.trim().is_empty() => "[This page has no text.]".to_owned(),
            Ok(text) => {
                has_text = true;
                text.trim_end().to_owned()
            }
            Err(error) => format!("[This page cannot be read: {error}.]"),
        };
        parts.push(format!("--- Page {} of {total} ---\n{text}", page.number));
    }
    let document = request.cx.session().model_info.pdfs.then(|| pdf.excerpt(&pages));
    if let Some(Err(error)) = &document {
        parts.push(format!("[The pages are not attached as a document: {error}.]"));
    }
    let document = document.and_then(Result::ok);
    if !has_text && document.is_none() {
        parts.push("No text was found. If these pages are scans, render them as images (with pdftoppm, say) and Read those.".to_owned());
    }

    let mut blocks = vec![Block::text(parts.join("\n\n"))];
    blocks.extend(document.map(|document| Block::pdf(BASE64_STANDARD.encode(document))));
    let first = pages.numbers().first().copied().unwrap_or(1);
    let count = pages.numbers().len();
    let paging = Paging { unit: "page", first, count, overflowed: false };
    Ok(Shown::new("pdf", counted(count, "page"), blocks, Some(paging)))
}

#[cfg(not(feature = "pdf"))]
pub(super) fn pdf(bytes: &[u8], request: &Request<'_>) -> Result<Shown, ToolError> {
    Err(request.unshowable(
        bytes,
        "it is a PDF, and this program was built without the `pdf` feature; extract its text with a program such as pdftotext",
    ))
}
