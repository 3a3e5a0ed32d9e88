//! Tells what a body is, and turns text into what the model reads.

use std::sync::Arc;

use toolyard_core::Cancellation;
use toolyard_core::support::first_chars;
use toolyard_media::{Kind, sniff_with_charset};
use url::Url;

use crate::html;

#[derive(Clone)]
pub(super) enum Content {
    Text(Arc<str>),
    Image(Arc<[u8]>),
    Pdf(Arc<[u8]>),
}

impl Content {
    pub(super) fn new(
        bytes: Vec<u8>,
        content_type: &str,
        url: &Url,
        stop: &Cancellation,
    ) -> Result<Self, String> {
        let media_type =
            content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_html = match media_type.as_str() {
            "text/html" | "application/xhtml+xml" => true,
            "" | "application/octet-stream" => starts_like_html(&bytes),
            _ => false,
        };
        let charset = html::charset_parameter(content_type)
            .or_else(|| is_html.then(|| html::meta_charset(&bytes))?);
        match sniff_with_charset(&bytes, charset.as_deref()) {
            Kind::Image => Ok(Self::Image(bytes.into())),
            Kind::Pdf => Ok(Self::Pdf(bytes.into())),
            Kind::Text { encoding, .. } if is_html => Ok(Self::Text(
                html::to_markdown(&encoding.decode(&bytes), url, stop)
                    .ok_or("it was cancelled")?
                    .into(),
            )),
            Kind::Text { encoding, .. } => Ok(Self::Text(encoding.decode(&bytes).into())),
            _ => Err(format!(
                "it is binary data ({} bytes, type {:?}). Download it with a command if you need it",
                bytes.len(),
                first_chars(&media_type, 80)
            )),
        }
    }
}

fn starts_like_html(bytes: &[u8]) -> bool {
    let start = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    let starts_with =
        |tag: &&str| start.get(..tag.len()).is_some_and(|s| s.eq_ignore_ascii_case(tag.as_bytes()));
    ["<!doctype html", "<html", "<head", "<body"].iter().any(starts_with)
}
